"""Hypothesis strategies, for property tests of code that trims or compacts a history."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from pytest_context.content import Json
from pytest_context.extras import require

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn, SearchStrategy

__all__ = ["conversations"]

_LINE = "One more line of a tool's long output.\n"
# A few sizes, far apart: a result shrunk to just the size that fails would pin all the rest.
_LINES = [0] * 16 + [25, 250, 2_500, 25_000]
_MOST_ROUNDS = 60
_USUAL_ROUNDS = 10
# What follows a message's label. Arbitrary text would use up the shrinker's patience.
_TAILS = [
    "",
    ": na\u00efve \u65e5\u672c\u8a9e \U0001f642",
    '\n\n  "quoted" {braces} <tag> \\',
    " and so on" * 100,
]
_THOUGHTS: dict[str, list[Json]] = {
    "none": [],
    "open": [{"type": "thinking", "thinking": "Let me see.", "signature": "c2lnbmF0dXJl"}],
    "redacted": [{"type": "redacted_thinking", "data": "cmVkYWN0ZWQ="}],
}


class _Call(NamedTuple):
    tool: str
    text: str
    lines: int
    form: str


class _Round(NamedTuple):
    """The assistant's message, and the user's that follows it."""

    calls: list[_Call]
    text: str
    thought: str
    form: str


def conversations() -> SearchStrategy[list[Json]]:
    """Valid lists of Anthropic messages, which start and end with the user's.

    They hold parallel tool calls, failed, empty and huge results, and thinking blocks.
    A failing example shrinks towards the fewest and plainest messages.
    """
    require("hypothesis", extra="hypothesis", purpose="strategies.conversations()")
    from hypothesis import strategies as st

    texts = st.sampled_from(_TAILS)
    # The shrinker deletes at most five draws at a time, so a call or a plain round takes no more.
    calls = st.tuples(
        st.sampled_from(["search", "read", "write"]),
        texts,
        st.sampled_from(_LINES),
        st.sampled_from(["string", "blocks", "error"]),
    ).map(_Call._make)
    rounds = st.tuples(
        st.lists(calls, max_size=3),
        texts,
        st.sampled_from(list(_THOUGHTS)),
        st.sampled_from(["plain", "blocks"]),
    ).map(_Round._make)

    @st.composite
    def next_round(draw: DrawFn) -> _Round | None:
        return draw(rounds) if draw(st.integers(0, _USUAL_ROUNDS)) else None

    # st.lists seldom gets past ten items, and a trim only starts on a long history.
    @st.composite
    def conversations(draw: DrawFn) -> list[Json]:
        messages: list[Json] = [{"role": "user", "content": f"Task{draw(texts)}"}]
        while len(messages) < 2 * _MOST_ROUNDS and (drawn := draw(next_round())):
            messages += _messages(drawn, number=len(messages) // 2 + 1)
        return messages

    return conversations()


def _messages(drawn: _Round, number: int) -> list[Json]:
    said: list[Json] = [dict(block) for block in _THOUGHTS[drawn.thought]]
    answered: list[Json] = []
    with_text = drawn.form == "blocks" or not drawn.calls
    if with_text:
        said.append(_text_block(f"Answer {number}{drawn.text}"))
    for index, call in enumerate(drawn.calls, 1):
        call_id = f"toolu_{number}_{index}"
        arguments = {"query": call.text} if call.text else {}
        said.append({"type": "tool_use", "id": call_id, "name": call.tool, "input": arguments})
        answered.append({"type": "tool_result", "tool_use_id": call_id, **_outcome(call)})
    if not drawn.calls or (with_text and drawn.text):
        answered.append(_text_block(f"Question {number}{drawn.text}"))
    return [_message("assistant", said, drawn.form), _message("user", answered, drawn.form)]


def _message(role: str, blocks: list[Json], form: str) -> Json:
    as_string = form == "plain" and blocks[0]["type"] == "text"
    return {"role": role, "content": blocks[0]["text"] if as_string else blocks}


def _outcome(call: _Call) -> Json:
    output = call.text + _LINE * call.lines
    if call.form == "error":
        return {"content": f"Failed{output}", "is_error": True}
    return {"content": [_text_block(f"Result{output}")] if call.form == "blocks" else output}


def _text_block(text: str) -> Json:
    return {"type": "text", "text": text}
