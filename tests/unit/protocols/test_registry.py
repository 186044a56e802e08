import pytest

from pytest_context.protocols.registry import PROTOCOLS, identify, name_of, protocol_of_response
from tests.support import replies


def test_recordings_keep_their_names_for_the_protocols():
    assert [*map(name_of, (*PROTOCOLS[:3], None))] == ["messages", "chat", "responses", "other"]


@pytest.mark.parametrize(
    ("method", "path", "user_agent", "expected"),
    [
        ("POST", "/v1/messages", "", ("messages", {})),
        ("POST", "/openai/v1/chat/completions", "", ("chat", {})),
        ("POST", "/v1/responses", "", ("responses", {})),
        ("POST", "/publishers/anthropic/models/m:rawPredict", "", ("messages", {"model": "m"})),
        ("POST", "/model/a%3A0/invoke", "", ("messages", {"model": "a:0", "stream": False})),
        ("POST", "/v1/responses/input_tokens", "", ("other", {"path": "count_tokens"})),
        (
            "GET",
            "/v1/responses",
            "AsyncAzureOpenAI/Python",
            ("other", {"path": "GET /v1/responses"}),
        ),
        ("POST", "/oauth/token", "Anthropic/Python", None),
        ("GET", "/v1/messages", "python-httpx", None),
    ],
)
def test_a_request_is_identified(method, path, user_agent, expected):
    endpoint = identify(method, path, user_agent)
    assert (endpoint and (name_of(endpoint.protocol), endpoint.implied)) == expected


@pytest.mark.parametrize("path", ["/v1/messages", "/v1/chat/completions", "/v1/responses"])
def test_a_saved_response_is_known_by_its_shape(path):
    body = replies.for_path(path)("id", {"model": "m"}, [{"type": "text", "text": "West."}], 20, 7)
    protocol = protocol_of_response(body)
    assert protocol is identify("POST", path, "").protocol
    reply, usage = protocol.read_response(body)
    assert (reply.text, usage.context, usage.output_tokens) == ("West.", 20, 7)
