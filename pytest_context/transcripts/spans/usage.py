"""The token counts of a span.

The conventions include cached tokens in the input. Some instrumentations pass on Anthropic's or
Bedrock's count, which leaves them out. They are taken to be apart from it if any of these holds:

1. They exceed the input.
2. The total is the input, the output and the cached tokens together.
3. The model is Claude, and the text of the request is too long for the input alone.

Langfuse keeps each kind of token apart, so there all the kinds of input are added up, unless its
total shows that `input` holds them already.

Example: an input of 12, with 9,000 read from the cache, is a context of 9,012 by rule 1.
"""

import re
from contextlib import suppress
from dataclasses import replace

from pytest_context.content import Json
from pytest_context.exchange import Charge, Usage
from pytest_context.protocols.openai import read_either_usage, usage_of
from pytest_context.protocols.registry import protocol_of_response
from pytest_context.transcripts.source import SHAPE_ERRORS, Malformed
from pytest_context.transcripts.spans.kinds import model_of
from pytest_context.transcripts.spans.span import Span, decoded

_PREFIXES = ("gen_ai.usage.", "llm.token_count.", "llm.usage.", "ai.usage.")
_INPUT = ("input_tokens", "prompt_tokens", "prompt", "inputTokens", "promptTokens")
_OUTPUT = ("output_tokens", "completion_tokens", "completion", "outputTokens", "completionTokens")
_TOTAL = ("total_tokens", "total", "totalTokens")
_CACHE_READ = (
    *("cache_read.input_tokens", "cache_read_input_tokens", "prompt_details.cache_read"),
    *("details.cache_read_input_tokens", "details.cache_read_tokens", "details.cached_tokens"),
    *("cached_tokens", "input_tokens.cached", "cachedInputTokens"),
)
_CACHE_WRITE = (
    *("cache_creation.input_tokens", "cache_write.input_tokens", "prompt_details.cache_write"),
    *("cache_creation_input_tokens", "cache_write_input_tokens"),
    *("details.cache_creation_input_tokens", "details.cache_write_tokens"),
)
_REASONING = (
    *("reasoning.output_tokens", "reasoning_tokens", "completion_details.reasoning"),
    *("details.reasoning_tokens", "reasoningTokens"),
)
# Claude's tokens are shorter than this, on average, in any ordinary text.
_LONG_TOKEN_BYTES = 5


def read_usage(span: Span, text_bytes: int = 0) -> Usage | None:
    """`text_bytes` is the size of the request's text, as far as the span holds it."""
    counts = {
        name.removeprefix(prefix): value
        for prefix in reversed(_PREFIXES)
        for name, value in span.attributes.items()
        if name.startswith(prefix)
    }
    read, written = _count(counts, *_CACHE_READ), _count(counts, *_CACHE_WRITE)
    if not read and not written:
        kept = _read_langfuse(decoded(span.first("langfuse.observation.usage_details")) or {})
        if not _count(counts, *_INPUT):
            return kept or _read_response(span)
        if kept and any(charge.cache_read or charge.cache_write for charge in kept.charges):
            # Langfuse has found cached tokens under a name that we do not know.
            return kept
    charge = Charge(_count(counts, *_INPUT), _count(counts, *_OUTPUT), read, written)
    cached, total = read + written, _count(counts, *_TOTAL)
    is_claude = "claude" in model_of(span).lower()
    if (
        cached > charge.input_tokens
        or total == charge.input_tokens + charge.output_tokens + cached
        or (is_claude and text_bytes > _LONG_TOKEN_BYTES * charge.input_tokens)
    ):
        charge = replace(charge, input_tokens=charge.input_tokens + cached)
    if is_claude and charge.input_tokens and charge.output_tokens:
        # Its output includes its thinking, so what only the total holds came from the cache.
        inputs = max(charge.input_tokens, total - charge.output_tokens)
        charge = replace(charge, input_tokens=inputs)
    usage = usage_of(charge, _count(counts, *_REASONING), total)
    return replace(usage, final=bool(usage.output_tokens))


def _read_response(span: Span) -> Usage | None:
    """The counts are the first attributes to be dropped from a long span, but its reply stays."""
    body = decoded(span.first("output.value", "langfuse.observation.output"))
    with suppress(*SHAPE_ERRORS):
        if protocol := protocol_of_response(body):
            return protocol.read_response(body)[1]
    return None


def _read_langfuse(details: Json) -> Usage | None:
    if "prompt_tokens" in details or "input_tokens_details" in details:
        return read_either_usage(details)
    counts = {k: _count(details, k) for k, value in details.items() if not isinstance(value, dict)}
    # These say how the tokens were billed, and are no tokens of their own.
    counts = {k: count for k, count in counts.items() if "priority" not in k and "flex" not in k}
    cached = {name: count for name, count in counts.items() if "cache" in name}
    writes = {k: n for k, n in cached.items() if "creation" in k or "write" in k}
    by_lifetime = sum(n for name, n in writes.items() if re.search(r"\d[mh]", name))
    written = max([by_lifetime, *writes.values()])
    read = max((n for name, n in cached.items() if name not in writes), default=0)
    inputs, outputs = _count(counts, "input", *_INPUT), _count(counts, "output", *_OUTPUT)
    total = _count(counts, *_TOTAL)
    if total != inputs + outputs or read + written > inputs:
        others = {k: n for k, n in counts.items() if k not in (*cached, *_INPUT, *_OUTPUT)}
        inputs += read + written
        inputs += sum(n for k, n in others.items() if k.startswith("input_") and "ephem" not in k)
        outputs += sum(n for k, n in others.items() if k.startswith(("output_", "thought")))
    reasoning = max((n for name, n in counts.items() if "reasoning" in name), default=0)
    charge = Charge(inputs, outputs, read, written)
    return Usage(inputs, (charge,), reasoning, final=bool(outputs)) if inputs else None


def _count(counts: Json, *names: str) -> int:
    """A count may be written as text, or as `12.0` by a data frame, whose blank is NaN."""
    for name in names:
        try:
            number = float(counts.get(name) or 0)
        except (TypeError, ValueError):
            raise Malformed("a token count is not a number") from None
        if number > 0 or number < 0:
            return int(number)
    return 0
