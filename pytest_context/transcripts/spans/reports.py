"""What one span reports about a model call, and what it leaves unknown.

Instrumentations cut long texts, often without a mark. So messages also count as cut where the
reported tokens exceed half the bytes of the text, by more than a provider's own framing. That is
tested on the whole request, and on what it adds to the one before it in its window.

Without counts, they count as cut if the span's longest attribute is a text of the request, and has
a round length: a multiple of 500, or a power of two.

Some instrumentations report Anthropic's uncached input alone. The size of a call is unknown if the
part of its request that is shown has over twice as many words as it has reported tokens.

Example: a request gains a tool result of 1,000 bytes, and its count rises by 9,000. It was cut.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

from pytest_context.content import Json, Message, Missing, Prompt
from pytest_context.exchange import Exchange, Usage
from pytest_context.protocols import anthropic, openai
from pytest_context.protocols.responses import mentions_overflow
from pytest_context.transcripts.source import checked_usage
from pytest_context.transcripts.spans.content import find_reply, find_request
from pytest_context.transcripts.spans.kinds import model_of
from pytest_context.transcripts.spans.messages import Request
from pytest_context.transcripts.spans.span import Span
from pytest_context.transcripts.spans.usage import read_usage

_SHORT_TOKEN_BYTES = 2
_REQUEST_FRAMING, _TURN_FRAMING = 1_000, 200
_LEAST_LIMIT = 256
_WORDS_PER_TOKEN = 2


@dataclass(eq=False)
class Report:
    span: Span
    prompt: Prompt
    reply: Message | None
    usage: Usage | None

    @property
    def response_id(self) -> str:
        return str(self.span.first("gen_ai.response.id", "ai.response.id") or "")

    @property
    def is_failure(self) -> bool:
        """Whether the provider neither answered nor billed it."""
        return self.span.failed and not self.usage and not self.reply

    def as_exchange(self) -> Exchange:
        prompt = self.prompt
        if self.usage is None:
            said = [*prompt.history.messages(), *filter(None, [self.reply])]
            lacks_tools = not prompt.tools and any(message.tool_calls for message in said)
            if "messages" in prompt.missing or lacks_tools:
                prompt = with_missing(prompt, "size")
        elif prompt.partial and _counts_too_little(prompt, self.usage):
            prompt = with_missing(prompt, "size")
        exchange = Exchange(prompt, "transcript", self.reply, self.usage)
        exchange.seconds = self.span.end - self.span.start
        exchange.overflowed = self.is_failure and mentions_overflow(self.span.failure)
        return exchange


def read_report(span: Span, reader: anthropic.PromptReader, default_model: str) -> Report:
    request = find_request(span)
    body = {
        "model": model_of(span) or default_model,
        "system": request.system,
        "tools": request.tools,
        "messages": [_translated(message) for message in request.messages],
    }
    # A span does not keep the cache's breakpoints, so the reported cache figures stand.
    prompt = replace(reader.read(body), caching=None)
    fixed = [*prompt.system, *(tool.text for tool in prompt.tools)]
    size = sum(map(_bytes, fixed)) + _size(prompt.history.messages())
    usage = checked_usage(read_usage(span, size))
    reply = find_reply(span)
    said = anthropic.read_message(_translated(reply)) if reply else None
    given: dict[Missing, object] = {"system": request.system, "tools": request.tools}
    gaps = [part for part, value in given.items() if not value]
    is_short = (
        _holds_too_little(request, prompt, usage, size) if usage else _met_limit(span, prompt)
    )
    if request.is_cut or is_short:
        gaps.append("messages")
    return Report(span, with_missing(prompt, *gaps), said, usage)


def _translated(message: Json) -> Json:
    """OpenAI's own parts, such as images, are still in its shape."""
    return openai.translate_messages([message])[0]


def _holds_too_little(request: Request, prompt: Prompt, usage: Usage, size: int) -> bool:
    """A system prompt or tools that the span does not show would explain the tokens too."""
    shows_all = request.system and request.tools and not any(tool.builtin for tool in prompt.tools)
    tokens = usage.context - _REQUEST_FRAMING
    is_short = _is_too_short(prompt.history.messages(), size, tokens)
    return is_short and bool(shows_all or request.is_bare)


def _counts_too_little(prompt: Prompt, usage: Usage) -> bool:
    read = (block for block in prompt.history.blocks() if block.kind in ("text", "tool_result"))
    texts = [*prompt.system, *(block.text for block in read)]
    most_words = _WORDS_PER_TOKEN * usage.context
    # A word takes two characters, which spares most calls the count of words.
    return sum(map(len, texts)) > 2 * most_words and sum(len(t.split()) for t in texts) > most_words


def _met_limit(span: Span, prompt: Prompt) -> bool:
    longest = max((len(v) for v in span.attributes.values() if isinstance(v, str)), default=0)
    is_round = longest % 500 == 0 or longest.bit_count() == 1
    return is_round and longest >= _LEAST_LIMIT and longest in map(len, prompt.texts())


def mark_unseen_cuts(turns: list[Exchange]) -> None:
    """`turns` are one window's. Once a message is cut, it is so in each request that repeats it."""
    for before, after in pairwise(turns):
        added = after.prompt.history.since(before.prompt.history)
        if added is None or not before.prompt.history.length:
            continue
        is_cut = "messages" in before.prompt.missing
        if before.usage and after.usage and before.prompt.role == after.prompt.role:
            # Reasoning that the span does not show may be sent back with the reply.
            rise = after.usage.context - before.usage.context - before.usage.output_tokens
            is_cut |= _is_too_short(added, _size(added), rise - _TURN_FRAMING)
        if is_cut:
            after.prompt = with_missing(after.prompt, "messages")


def _is_too_short(messages: list[Message], size: int, tokens: int) -> bool:
    blocks = (block for message in messages for block in message.blocks)
    return size < _SHORT_TOKEN_BYTES * tokens and not any(block.media for block in blocks)


def with_missing(prompt: Prompt, *parts: Missing) -> Prompt:
    missing = prompt.missing.union(parts)
    return replace(prompt, missing=missing, partial=bool(missing))


def _size(messages: list[Message]) -> int:
    return sum(_bytes(block.text) for message in messages for block in message.blocks)


def _bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))
