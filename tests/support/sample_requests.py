"""For each protocol, its path and a request that holds each shape that its reader knows."""

import json

SCHEMA = {"type": "object", "properties": {"id": {"type": "string", "description": "Which one."}}}
URL = "https://example.com/chart.png"
FUNCTION = {"name": "read", "description": "Read a page.", "parameters": SCHEMA}
FORMAT = {"name": "answer", "description": "The berth.", "schema": SCHEMA}


def _text(words, kind="text"):
    return {"type": kind, "text": words}


_MESSAGES = {
    "model": "claude-sonnet-4-6",
    "max_tokens": 99,
    "system": [{**_text("Be brief."), "cache_control": {"type": "ephemeral"}}],
    "tools": [
        {"name": "read", "description": "Read.", "input_schema": SCHEMA, "input_examples": [{}]},
        {"type": "web_search_20250305", "name": "web_search"},
    ],
    "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
    "stop_sequences": ["Done"],
    "messages": [
        {
            "role": "user",
            "content": [
                _text("Find the berth."),
                {"type": "image", "source": {"type": "url", "url": URL}},
                {"type": "document", "title": "Log", "source": {"type": "text", "data": "West."}},
                {"type": "search_result", "source": "log", "content": [_text("East.")]},
                {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "read"}},
            ],
        },
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "The log first.", "signature": "c2ln"},
                {"type": "tool_use", "id": "a", "name": "read", "input": {"page": "one"}},
            ],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "a", "content": [_text("Far.")]}],
        },
    ],
}

_CALL = {"name": "read", "arguments": '{"page": "one"}'}
_CHAT = {
    "model": "gpt-5.5",
    "tools": [{"type": "function", "function": FUNCTION}],
    "functions": [{**FUNCTION, "name": "look"}],
    "response_format": {"type": "json_schema", "json_schema": FORMAT},
    "messages": [
        {"role": "system", "content": "Be brief."},
        {
            "role": "user",
            "name": "mate",
            "content": [
                _text("Find the berth."),
                {"type": "image_url", "image_url": {"url": URL, "detail": "high"}},
                {"type": "file", "file": {"file_id": "file-1", "filename": "log.pdf"}},
            ],
        },
        {
            "role": "assistant",
            "content": "I will look.",
            "reasoning_content": "The log first.",
            "tool_calls": [{"id": "a", "type": "function", "function": _CALL}],
        },
        {"role": "tool", "tool_call_id": "a", "content": "Far."},
        {"role": "assistant", "refusal": "No.", "reasoning_details": [_text("Too far.")]},
        {"role": "user", "content": "Why?"},
    ],
}

_TOOL = {"type": "function", **FUNCTION}
_RESPONSES = {
    "model": "gpt-5.5",
    "instructions": "Be brief.",
    "prompt": {"id": "pmpt_1", "variables": {"ship": "Victoria"}},
    "tools": [
        {"type": "namespace", "name": "log", "description": "The log.", "tools": [_TOOL]},
        {"type": "custom", "name": "patch", "format": {"type": "grammar", "definition": "a: b"}},
        {"type": "mcp", "server_label": "port", "server_description": "The port's records."},
    ],
    "text": {"format": {"type": "json_schema", **FORMAT}},
    "input": [
        {"type": "additional_tools", "role": "developer", "tools": [{**_TOOL, "name": "look"}]},
        {
            "role": "user",
            "content": [
                _text("Find the berth.", "input_text"),
                {"type": "input_image", "image_url": URL, "detail": "high"},
            ],
        },
        {"type": "additional_tools", "role": "developer", "tools": [{**_TOOL, "name": "ask"}]},
        {
            "type": "reasoning",
            "summary": [_text("The log.", "summary_text")],
            "content": [_text("The log first.", "reasoning_text")],
        },
        {"type": "web_search_call", "id": "s", "action": {"query": "berth"}},
        {"type": "message", "role": "assistant", "content": [_text("Next.", "output_text")]},
        {"type": "function_call", "call_id": "a", **_CALL},
        {"type": "function_call_output", "call_id": "a", "output": "Far."},
        {"type": "current_time_reminder", "current_time": "Noon."},
    ],
}

_DECLARATION = {**FUNCTION, "parameters": {**SCHEMA, "type": "OBJECT"}}
_GEMINI = {
    "systemInstruction": {"parts": [{"text": "Be brief."}]},
    "tools": [
        {"functionDeclarations": [_DECLARATION]},
        {"function_declarations": [{"name": "look", "parameters_json_schema": SCHEMA}]},
        {"googleSearch": {}},
    ],
    "toolConfig": {"functionCallingConfig": {"mode": "AUTO"}},
    "generationConfig": {"responseJsonSchema": SCHEMA, "stopSequences": ["Done"]},
    "contents": [
        {
            "role": "user",
            "parts": [
                {"text": "Find the berth."},
                {"fileData": {"fileUri": URL, "mimeType": "image/png"}},
            ],
        },
        {
            "role": "model",
            "parts": [
                {"text": "The log first.", "thought": True},
                {"executableCode": {"language": "PYTHON", "code": "print(1)"}},
                {
                    "functionCall": {"name": "read", "args": {"page": "one"}},
                    "thoughtSignature": "c2ln",
                },
            ],
        },
        {
            "role": "user",
            "parts": [{"functionResponse": {"name": "read", "response": {"result": "Far."}}}],
        },
    ],
}

_POINT = {"cachePoint": {"type": "default"}}
_SPEC = {"name": "read", "description": "Read.", "inputSchema": {"json": SCHEMA}}
_CONVERSE = {
    "system": [{"text": "Be brief."}, _POINT, {"guardContent": {"text": {"text": "Be kind."}}}],
    "toolConfig": {"tools": [{"toolSpec": _SPEC}, _POINT], "toolChoice": {"auto": {}}},
    "inferenceConfig": {"maxTokens": 99, "stopSequences": ["Done"]},
    "additionalModelRequestFields": {"thinking": {"type": "adaptive"}},
    "promptVariables": {"ship": {"text": "Victoria"}},
    "outputConfig": {
        "textFormat": {
            "type": "json_schema",
            "structure": {"jsonSchema": {**FORMAT, "schema": json.dumps(SCHEMA)}},
        }
    },
    "messages": [
        {
            "role": "user",
            "content": [
                {"text": "Find the berth."},
                {"image": {"format": "png", "source": {"s3Location": {"uri": URL}}}},
                {"document": {"format": "txt", "name": "Log", "source": {"text": "West."}}},
                {"searchResult": {"source": "log", "content": [{"text": "East."}]}},
            ],
        },
        {
            "role": "assistant",
            "content": [
                {"reasoningContent": {"reasoningText": {"text": "The log.", "signature": "c2ln"}}},
                {"citationsContent": {"content": [{"text": "West."}], "citations": []}},
                {"toolUse": {"toolUseId": "a", "name": "read", "input": {"page": "one"}}},
            ],
        },
        {
            "role": "user",
            "content": [
                {
                    "toolResult": {
                        "toolUseId": "a",
                        "content": [{"text": "Far."}, {"json": {"side": "west"}}],
                    }
                },
                _POINT,
            ],
        },
    ],
}

SAMPLES = {
    "messages": ("/v1/messages", _MESSAGES),
    "chat": ("/v1/chat/completions", _CHAT),
    "responses": ("/v1/responses", _RESPONSES),
    "gemini": ("/v1beta/models/gemini-2.5-flash:generateContent", _GEMINI),
    "converse": ("/model/us.anthropic.claude-sonnet-4-6/converse", _CONVERSE),
}
