"""The protocols that we read, and which of them an HTTP request speaks."""

import re
from dataclasses import dataclass

from pytest_context.content import Json
from pytest_context.protocols.anthropic_messages import MESSAGES
from pytest_context.protocols.converse import CONVERSE
from pytest_context.protocols.gemini_generate import GENERATE_CONTENT
from pytest_context.protocols.openai_chat import CHAT
from pytest_context.protocols.openai_responses import RESPONSES
from pytest_context.protocols.wire import WireProtocol

PROTOCOLS = (MESSAGES, CHAT, RESPONSES, GENERATE_CONTENT, CONVERSE)

SDKS = tuple(dict.fromkeys(protocol.sdk for protocol in PROTOCOLS))
CONVERSATION_FIELDS = frozenset(protocol.conversation_field for protocol in PROTOCOLS)
SHARED_FIELDS = frozenset(name for protocol in PROTOCOLS for name in protocol.shared_fields)

_COUNTING_PATHS = tuple(path for protocol in PROTOCOLS for path in protocol.counting_paths)
_SDK_USER_AGENT = re.compile("|".join(sdk.user_agent for sdk in SDKS if sdk.user_agent))
# Vertex has the caller's project in its paths, and a replay may run in another, or in none.
_PROJECT = re.compile(r"/projects/[^/]+/locations/[^/]+(?=/publishers/google/|/cachedContents)")


@dataclass(frozen=True)
class Endpoint:
    # None for the rest of a provider's API: token counts, embeddings, files. That is never a turn.
    protocol: WireProtocol | None
    # Request fields that the URL stands for.
    implied: Json


def identify(method: str, path: str, user_agent: str) -> Endpoint | None:
    """The endpoint that a request goes to, or None if it has nothing to do with a model."""
    if path.endswith(_COUNTING_PATHS):
        return Endpoint(None, {"path": "count_tokens"})
    for protocol in PROTOCOLS:
        if method == "POST" and (implied := protocol.match(path)) is not None:
            return Endpoint(protocol, implied)
    if _SDK_USER_AGENT.match(user_agent) and not path.endswith("/token"):
        return Endpoint(None, {"path": f"{method} {_PROJECT.sub('', path)}"})
    return None


def name_of(protocol: WireProtocol | None) -> str:
    """What a recording stores as a call's `api`."""
    return protocol.name if protocol else "other"


def protocol_named(name: str) -> WireProtocol | None:
    return next((protocol for protocol in PROTOCOLS if protocol.name == name), None)


def protocol_of_response(body: Json) -> WireProtocol | None:
    """For a saved response, whose URL is not known."""
    return next((protocol for protocol in PROTOCOLS if protocol.is_response(body)), None)
