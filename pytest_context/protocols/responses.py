"""What a provider's HTTP response says, and the response that says a given thing."""

import json
import re
from dataclasses import dataclass, field, replace

from pytest_context.content import MALFORMED, Json, Message
from pytest_context.exchange import Exchange, Usage
from pytest_context.protocols.endings import stop_of
from pytest_context.protocols.event_streams import (
    fold_events,
    fold_stream,
    read_events,
    write_stream,
)
from pytest_context.protocols.server_state import after_server_edits
from pytest_context.protocols.wire import REFUSAL_STATUSES, Folded, WireProtocol
from pytest_context.storage.recording import RecordedCall

# Punctuation is left open, since a message may arrive inside JSON or a `repr`.
_OVERFLOW = "|".join(
    (
        r"(prompt|input) is too long|request_too_large",  # Anthropic
        r"context_length_exceeded|maximum context length",  # OpenAI
        r"exceeds? (the )?(available )?context (limit|window|size|length)|exceed_context_size",
        r"(longer than|exceeds) the maximum (model|allowed) length",  # vLLM, SGLang
        r"(longer|greater) than the (model\S{1,7} )?context length",  # SGLang, LM Studio
        r"exceeds the maximum number of tokens allowed|input token count is \d+ but",  # Gemini
        r"too many (input tokens|total text bytes)|exceeds? model (maximum|token)",  # Bedrock
        r"input tokens exceeded",  # Nova
        r"inputs\W* tokens \+ \W*max_new_tokens|inputs\W* must have less than",  # TGI
        r"current length is \d+ while limit is|maximum prompt length",  # Cerebras, xAI
        r"reduce the length of the messages|(entity|payload|content) too large",
    )
)


@dataclass(frozen=True)
class Response:
    """An HTTP response, decompressed. It is all that a recording keeps of one."""

    status: int
    content_type: str
    content: bytes

    @property
    def streamed(self) -> bool:
        return "event-stream" in self.content_type or "eventstream" in self.content_type


@dataclass(frozen=True)
class Reply:
    body: Json = field(default_factory=dict)
    message: Message | None = None
    usage: Usage | None = None
    complete: bool = True
    error: str = ""
    overflowed: bool = False


def recorded_response(call: RecordedCall) -> Response:
    return Response(call.status, call.content_type, call.content)


def mentions_overflow(text: str) -> bool:
    return bool(re.search(_OVERFLOW, text, re.IGNORECASE))


def read_reply(protocol: WireProtocol | None, response: Response) -> Reply:
    """Without a protocol, only whether the request was refused."""
    if response.status >= 300:
        text = response.content.decode(errors="replace")
        overflowed = response.status in REFUSAL_STATUSES and mentions_overflow(text)
        return Reply(error=f"HTTP {response.status} {text}", overflowed=overflowed)
    try:
        return _read_success(protocol, response) if protocol else Reply()
    except MALFORMED:
        # What the SDK makes of it is the agent's affair. The call is still weighed, by estimate.
        return Reply()


def take_reply(exchange: Exchange, reply: Reply) -> None:
    exchange.reply, exchange.usage = reply.message, reply.usage
    exchange.overflowed = reply.overflowed and bool(reply.error)
    exchange.stop = stop_of(reply.body)
    exchange.edited = after_server_edits(exchange.prompt, reply.message, reply.body)


def take_answer(exchange: Exchange, reply: Reply) -> None:
    """For a saved call that met no outage, so that any error is a refusal."""
    take_reply(exchange, reply)
    exchange.rejected = bool(reply.error) and not reply.overflowed


def whole_body(protocol: WireProtocol, response: Response) -> Json:
    """The body that an unstreamed call would have returned, fit to hand to an SDK."""
    folded = _fold(protocol, response)
    if folded.body.get("error"):
        return folded.body
    if not folded.complete:
        raise ValueError("its stream was not read to the end")
    events = list(read_events(response.content_type, response.content))
    return protocol.complete_body(folded.body, events) if events else folded.body


def response_to(request: Json, protocol: WireProtocol, body: Json) -> Response:
    """A response with this body, which is unfolded if the request asks for a stream."""
    if not request.get("stream"):
        return Response(200, "application/json", json.dumps(body).encode())
    stream = protocol.unfold(body, request)
    return Response(200, stream.content_type, write_stream(stream))


def _read_success(protocol: WireProtocol, response: Response) -> Reply:
    folded = _fold(protocol, response)
    body = folded.body
    if body.get("error"):
        text = json.dumps(body["error"])
        return Reply(error=f"an error in the response {text}", overflowed=mentions_overflow(text))
    message, usage = protocol.read_response(body)
    if usage and not folded.complete:
        usage = replace(usage, final=False)
    ending = body.get("stop_reason") or body.get("stopReason")
    overflowed = ending == "model_context_window_exceeded"
    return Reply(body, message, usage, folded.complete, overflowed=overflowed)


def _fold(protocol: WireProtocol, response: Response) -> Folded:
    if response.streamed:
        return fold_stream(protocol, response.content_type, response.content)
    try:
        body = json.loads(response.content)
    except ValueError:
        # Mocks and proxies sometimes stream under another content type.
        return fold_stream(protocol, "", response.content)
    if isinstance(body, list):
        # Gemini streams an array, unless it is asked for server-sent events.
        return fold_events(protocol, body)
    return Folded(body, complete=True) if isinstance(body, dict) else Folded()
