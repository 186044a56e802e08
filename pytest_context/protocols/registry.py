"""Which HTTP requests are model calls, and in whose format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias
from urllib.parse import unquote

# "other" is the rest of a provider's API: token counts, embeddings, files. It is never a turn.
Api: TypeAlias = Literal["messages", "chat", "responses", "other"]

_VERTEX = re.compile(r"/publishers/anthropic/models/([^/:]+):(?:rawPredict|streamRawPredict)$")
_BEDROCK = re.compile(r"/model/(.+)/invoke(-with-response-stream)?$")
_SDK_USER_AGENT = re.compile(r"(Async)?(Anthropic|OpenAI|AzureOpenAI)\w*/")
_COUNTING = ("/count_tokens", "/count-tokens", "/input_tokens", "/count-tokens:rawPredict")


@dataclass(frozen=True)
class Endpoint:
    api: Api
    # Request fields that this provider moves from the body into the URL.
    implied: Mapping[str, object]


def identify(method: str, path: str, user_agent: str) -> Endpoint | None:
    """The endpoint that a request goes to, or None if it has nothing to do with a model."""
    if path.endswith(_COUNTING):
        return Endpoint("other", {"path": "count_tokens"})
    if method == "POST":
        if path.endswith("/v1/messages"):
            return Endpoint("messages", {})
        if path.endswith("/chat/completions"):
            return Endpoint("chat", {})
        if path.endswith("/responses"):
            return Endpoint("responses", {})
        if vertex := _VERTEX.search(path):
            return Endpoint("messages", {"model": unquote(vertex[1])})
        if bedrock := _BEDROCK.search(path):
            return Endpoint("messages", {"model": unquote(bedrock[1]), "stream": bool(bedrock[2])})
    if _SDK_USER_AGENT.match(user_agent) and not path.endswith("/token"):
        return Endpoint("other", {"path": f"{method} {path}"})
    return None


def conversation_field(api: Api) -> str:
    return "input" if api == "responses" else "messages"


def is_model_request(api: Api, body: Mapping[str, object]) -> bool:
    """Whether the body fits the path: other services have a `/v1/messages` too."""
    if api == "responses":
        return "model" in body or "prompt" in body
    return isinstance(body.get("messages"), list)
