import pytest

from pytest_context.protocols.credentials import blank_credential_fields
from pytest_context.redaction import redact


@pytest.mark.parametrize(
    "body",
    [
        {"api_key": "tiger"},
        {"extra_headers": {"X-Api-Key": "tiger", "Authorization": "tiger"}},
        {"sources": [{"parameters": {"authentication": {"type": "api_key", "key": "tiger"}}}]},
        {"sources": [{"parameters": {"connection_string": "tiger"}}]},
        {"tools": [{"type": "search", "login": {"password": "tiger"}}]},
        {"mcp_servers": [{"url": "tiger", "authorization_token": "tiger"}]},
    ],
)
def test_a_credential_among_the_settings_is_blanked_whatever_its_value(body):
    blanked = blank_credential_fields(body)
    assert redact(str(blanked)) == str(body).replace("tiger", "[redacted]")
    assert blank_credential_fields(blanked) == blanked


def test_schemas_limits_and_the_conversation_are_left():
    properties = {"password": {"type": "string", "examples": [{"password": "tiger"}]}}
    body = {
        "max_tokens": 9,
        "eos_token": "</s>",
        "filter": {"key": "ship", "value": "Alondra"},
        "tools": [{"input_schema": {"properties": properties, "required": ["password"]}}],
        "messages": [{"content": [{"type": "tool_use", "input": {"password": "tiger"}}]}],
    }
    assert blank_credential_fields(body) == body
