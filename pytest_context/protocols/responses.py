"""What a provider's HTTP response says."""

import json
import re
from dataclasses import dataclass, field, replace

from pytest_context.content import MALFORMED, Json, Message
from pytest_context.exchange import Usage
from pytest_context.protocols import anthropic, openai
from pytest_context.protocols.event_streams import Folded, fold_stream
from pytest_context.protocols.registry import Api

_OVERFLOW = re.compile(
    r"(prompt|input) is too long|context_length_exceeded|exceed_context_size|request_too_large"
    r"|maximum context length|exceeds? (the )?(available )?context (limit|window|size)",
    re.IGNORECASE,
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


def mentions_overflow(text: str) -> bool:
    return bool(_OVERFLOW.search(text))


def read_reply(api: Api, response: Response) -> Reply:
    if response.status >= 300:
        text = response.content.decode(errors="replace")
        overflowed = response.status in (400, 413, 422) and mentions_overflow(text)
        return Reply(error=f"HTTP {response.status} {text}", overflowed=overflowed)
    try:
        return Reply() if api == "other" else _read_success(api, response)
    except MALFORMED:
        # What the SDK makes of it is the agent's affair. The call is still weighed, by estimate.
        return Reply()


def _read_success(api: Api, response: Response) -> Reply:
    folded = _fold(api, response)
    body = folded.body
    if body.get("error"):
        text = json.dumps(body["error"])
        return Reply(error=f"an error in the response {text}", overflowed=mentions_overflow(text))
    message, usage = _read_body(api, body)
    if usage and not folded.complete:
        usage = replace(usage, final=False)
    overflowed = body.get("stop_reason") == "model_context_window_exceeded"
    return Reply(body, message, usage, folded.complete, overflowed=overflowed)


def _fold(api: Api, response: Response) -> Folded:
    if response.streamed:
        return fold_stream(api, response.content_type, response.content)
    try:
        body = json.loads(response.content)
    except ValueError:
        # Mocks and proxies sometimes stream under another content type.
        return fold_stream(api, "", response.content)
    return Folded(body, complete=True) if isinstance(body, dict) else Folded()


def _read_body(api: Api, body: Json) -> tuple[Message, Usage | None]:
    if api == "messages":
        message = anthropic.read_message({"role": "assistant", "content": body.get("content")})
        return message, anthropic.read_usage(body.get("usage"), message)
    translated = openai.translate_messages(said(api, body))
    content = [block for item in translated for block in item["content"]]
    message = anthropic.read_message({"role": "assistant", "content": content})
    usage = openai.read_usage(body.get("usage"))
    if usage and any(block.on_server for block in message.blocks):
        usage = replace(usage, upper_bound=True)
    return message, usage


def said(api: Api, body: Json) -> list[Json]:
    """The reply as the items that it adds to the conversation, in the provider's own shape."""
    if api == "messages":
        return [{"role": "assistant", "content": body.get("content") or []}]
    if api == "chat":
        return [choice.get("message") or {} for choice in (body.get("choices") or [])[:1]]
    return list(body.get("output") or [])
