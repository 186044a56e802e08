"""Gemini's and Bedrock's requests in Anthropic's shape, so that one script answers them all.

It shares nothing with the plugin's own translations, which the scripted model is there to check.
"""

import json
import re
from urllib.parse import unquote

_BEDROCK = re.compile(r"/model/(.+)/(converse|invoke)(-stream|-with-response-stream)?$")
_GEMINI = re.compile(r"([^/]+):(stream)?generateContent$", re.IGNORECASE)


def as_messages(path, query, body):
    if (found := _BEDROCK.search(path)) and "messages" in body:
        read = _converse(body) if found[2] == "converse" else body
        return {**read, "model": unquote(found[1]), "stream": bool(found[3])}
    if (found := _GEMINI.search(path)) and "contents" in body:
        alt = "sse" if "alt=sse" in query else "json"
        return {**_gemini(body), "model": found[1], "stream": bool(found[2]), "alt": alt}
    return body


def _either(fields, name):
    """A field that may be in camel case or in snake case."""
    return fields.get(name) or fields.get(re.sub("([A-Z])", r"_\1", name).lower())


def _other(block):
    return (
        {"type": "text", "text": block["text"]} if "text" in block else {"type": "other", **block}
    )


def _gemini(body):
    def block(part):
        if call := _either(part, "functionCall"):
            return {
                "type": "tool_use",
                "id": call["name"],
                "name": call["name"],
                "input": call.get("args", {}),
            }
        if result := _either(part, "functionResponse"):
            values = result["response"].values()
            text = "\n".join(v if isinstance(v, str) else json.dumps(v) for v in values)
            return {"type": "tool_result", "tool_use_id": result["name"], "content": text}
        return _other(part)

    system = (_either(body, "systemInstruction") or {}).get("parts", [])
    return {
        "system": "\n".join(part["text"] for part in system),
        "tools": [
            _tool(each, each.get("parameters") or _either(each, "parametersJsonSchema"))
            for tool in body.get("tools", [])
            for each in _either(tool, "functionDeclarations") or []
        ],
        "messages": [
            {
                "role": "assistant" if each.get("role") == "model" else "user",
                "content": list(map(block, each["parts"])),
            }
            for each in body["contents"]
        ],
    }


def _converse(body):
    def block(part):
        if call := part.get("toolUse"):
            return {
                "type": "tool_use",
                "id": call["toolUseId"],
                "name": call["name"],
                "input": call["input"],
            }
        if result := part.get("toolResult"):
            text = "\n".join(each.get("text") or json.dumps(each) for each in result["content"])
            return {"type": "tool_result", "tool_use_id": result["toolUseId"], "content": text}
        return _other(part)

    tools = [each.get("toolSpec") for each in body.get("toolConfig", {}).get("tools", [])]
    return {
        "system": "\n".join(each["text"] for each in body.get("system", []) if "text" in each),
        "tools": [_tool(each, each["inputSchema"]["json"]) for each in tools if each],
        "messages": [
            {"role": each["role"], "content": list(map(block, each["content"]))}
            for each in body["messages"]
        ],
    }


def _tool(tool, schema):
    return {
        "name": tool["name"],
        "description": tool.get("description"),
        "input_schema": schema or {},
    }
