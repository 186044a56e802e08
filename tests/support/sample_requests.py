"""For each protocol, its path and a request that holds each shape that its reader knows."""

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

SAMPLES = {
    "messages": ("/v1/messages", _MESSAGES),
    "chat": ("/v1/chat/completions", _CHAT),
    "responses": ("/v1/responses", _RESPONSES),
}
