"""The reader of tool catalogues: an MCP `tools/list` result, or any list of tool definitions."""

from typing import Any

import pluggy

from pytest_context.content import Json
from pytest_context.protocols import openai
from pytest_context.transcripts.source import SHAPE_ERRORS, Malformed, as_data, explain, items
from pytest_context.transcripts.transcript import Transcript, builder_of

_MCP_LISTS = ("tools", "prompts", "resources", "resourceTemplates", "resource_templates", "icons")


@pluggy.HookimplMarker("pytest")(trylast=True)
def pytest_context_read_transcript(records: list[Any], transcript: Transcript) -> bool | None:
    found = [as_data(item) for item in items(records)]
    listings = [listing for item in found if (listing := _find_listing(item)) is not None]
    tools = [tool for listing in listings for tool in listing["tools"]] if listings else found
    if not any(map(_has_schema, tools)):
        return None
    builder = builder_of(transcript)
    definitions: dict[str, Json] = {}
    for number, tool in enumerate(tools, 1):
        try:
            definition = translate_tool(tool)
        except SHAPE_ERRORS as error:
            raise Malformed(f"tool {number}: {explain(error)}") from None
        # A session's log may list the same tools more than once.
        definitions[repr(definition)] = definition
    last = listings[-1] if listings else {}
    if last.get("nextCursor"):
        builder.warn("the catalogue has a further page (nextCursor), which is not in the file")
    builder.conversation.name = builder.source.path.stem if builder.source.path else "catalogue"
    system = last.get("system") or ""
    transcript.configure(model=last.get("model"), system=system, tools=definitions.values())
    transcript.add_call()
    return True


def translate_tool(tool: object) -> Json:
    """An MCP, Anthropic or OpenAI tool as Anthropic's. MCP's other fields reach no model."""
    data = as_data(tool)
    if not isinstance(data, dict):
        raise Malformed("a tool definition is not an object")
    if not isinstance(data.get("type") or "", str):
        raise Malformed("the type of a tool definition is not text")
    if data.get("type") in ("function", "namespace") or "parameters" in data or "custom" in data:
        data = openai.translate_tool(data)
    if not data.get("name") and data.get("type") in (None, "custom"):
        raise Malformed("a tool definition has no name")
    if "inputSchema" not in data:
        return dict(data)
    return {
        "name": data["name"],
        "description": data.get("description"),
        "input_schema": data["inputSchema"],
    }


def _find_listing(item: object) -> Json | None:
    if not isinstance(item, dict):
        return None
    listing = item["result"] if isinstance(item.get("result"), dict) else item
    if not isinstance(listing.get("tools"), list):
        return None
    # Tools beside another list of objects belong to a conversation in a format that we do not read.
    others = (value for key, value in listing.items() if key not in (*_MCP_LISTS, "system"))
    if listing.get("messages") or any(_lists_objects(value) for value in others):
        return None
    return listing


def _lists_objects(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _has_schema(tool: object) -> bool:
    data = as_data(tool)
    if isinstance(data, dict) and isinstance(data.get("function"), dict):
        return "name" in data["function"] and "arguments" not in data["function"]
    if not isinstance(data, dict) or "name" not in data:
        return False
    parameters = data.get("parameters")
    is_schema = isinstance(parameters, dict) and not {"type", "properties"}.isdisjoint(parameters)
    return is_schema or "inputSchema" in data or "input_schema" in data
