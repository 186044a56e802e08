"""The tools, as the model sees them."""

from collections.abc import Callable
from dataclasses import dataclass

from anthropic.types import ToolParam

from magallanes.desk import Desk
from magallanes.library import Library


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, str]
    """The JSON type of each parameter. All are required."""
    run: Callable[..., str]

    def definition(self) -> ToolParam:
        return {
            "name": self.name,
            "description": self.description,
            "input_schema": {
                "type": "object",
                "properties": {name: {"type": kind} for name, kind in self.parameters.items()},
                "required": list(self.parameters),
            },
        }


def search(library: Library) -> Tool:
    return Tool(
        "search",
        "List the nearest documents, each with its id and first sentence.",
        {"query": "string", "limit": "integer"},
        library.search,
    )


def read(library: Library) -> Tool:
    return Tool("read", "Get the full text of one document.", {"id": "string"}, library.read)


def read_snippets(library: Library) -> Tool:
    return Tool(
        "read_snippets",
        "Get the few paragraphs of one document that are nearest to a subject.",
        {"id": "string", "about": "string"},
        library.read_snippets,
    )


def write_section(desk: Desk) -> Tool:
    return Tool(
        "write_section",
        "Save one section of the report.",
        {"title": "string", "text": "string"},
        desk.write_section,
    )


def delegate(researcher: Callable[..., str]) -> Tool:
    return Tool(
        "delegate", "Have a researcher answer one question.", {"question": "string"}, researcher
    )


def verify(verifier: Callable[..., str]) -> Tool:
    return Tool(
        "verify", "Have claims checked against their sources.", {"claims": "string"}, verifier
    )
