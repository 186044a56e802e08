"""Finds a system prompt that is dropped partway through a conversation, as by a careless trim.

A prompt that is shorter in every call has been shortened, which is no fault.

1. `worst_loss` compares each call of a window with its first.
2. Without its prompt, the rest of a conversation may be taken for a new window. `takes_over` says
   whether a window may be that rest. The baseline then decides: see `baseline.py`.

Example: calls 1 to 4 open with 300 tokens of rules, and call 5 with "Summary: calm weather". The
loss is 300 tokens, at call 5.
"""

from typing import NamedTuple

from pytest_context.analysis.budget.likeness import share_held, terms_of
from pytest_context.analysis.budget.measures import UNNAMED, family_name
from pytest_context.content import Prompt
from pytest_context.trace import Call, Window, exchange_of

# A prompt that is so far made of another's terms is what is left of that one.
_REMNANT = 0.9


class Loss(NamedTuple):
    """How many tokens of a system prompt are gone, of how many, and at which call."""

    tokens: int
    whole: int
    turn: int

    @property
    def is_most(self) -> bool:
        return 2 * self.tokens > self.whole


def worst_loss(window: Window) -> Loss:
    losses = (loss_at(window.calls[0], call, turn) for turn, call in enumerate(window.calls, 1))
    return max(losses, key=lambda loss: loss.tokens)


def loss_at(first: Call, later: Call, turn: int) -> Loss:
    """What `later` lacks of the system prompt of `first`. Text that has only moved is not lost."""
    before, after = exchange_of(first).prompt, exchange_of(later).prompt
    whole = first.parts.system - first.parts.inferred
    if before.system == after.system or after.partial or not any(before.system):
        return Loss(0, whole, turn)
    old, new = ("\n".join(prompt.system).splitlines() for prompt in (before, after))
    gone, added = _lines_beyond(old, new), _lines_beyond(new, old)
    length = len("\n".join(old))
    share = len(gone) / max(length, 1)
    if gone:
        share *= 1 - min(share_held(terms_of(gone), terms_of(added)), len(added) / len(gone))
    # Lines and terms that repeat are still there when most of their copies have gone.
    share = max(share, 1 - len("\n".join(new)) / max(length, 1))
    if share > 0.5 and _holds_as_message(after, before.system):
        share = 0
    return Loss(round(whole * share), whole, turn)


def _lines_beyond(lines: list[str], others: list[str]) -> str:
    known = set(others)
    return "\n".join(line for line in lines if line not in known)


def _holds_as_message(prompt: Prompt, system: tuple[str, ...]) -> bool:
    texts = prompt.texts()
    return all(any(part in text for text in texts) for part in system)


def takes_over(later: Window, earlier: Window) -> bool:
    """Whether `later` may be the rest of `earlier`.

    It starts once `earlier` has ended, with the same tools and under no other name. And it has no
    system prompt of its own, or answers the tool call on which `earlier` ended, or keeps the last
    reply of `earlier` without its first message.
    """
    last, first = exchange_of(earlier.calls[-1]), exchange_of(later.calls[0])
    before, after = last.prompt, first.prompt
    names = {family_name(earlier), family_name(later)}.difference(UNNAMED)
    same_tools = {t.name for t in before.declared_tools} == {t.name for t in after.declared_tools}
    if later is earlier or first.started < last.finished or len(names) > 1 or not same_tools:
        return False
    own, inherited = (terms_of("\n".join(prompt.system)) for prompt in (after, before))
    if not own or share_held(own, inherited) >= _REMNANT or answers(later, earlier):
        return True
    messages = after.history.messages()
    said = last.reply.text if last.reply else ""
    keeps_reply = any(said and m.role == "assistant" and m.text == said for m in messages)
    return keeps_reply and messages[:1] != before.history.messages()[:1]


def answers(later: Window, earlier: Window) -> bool:
    """Whether `later` starts with the result of the tool call on which `earlier` ended."""
    awaited = {call.call_id for call in exchange_of(earlier.calls[-1]).open_calls}
    blocks = exchange_of(later.calls[0]).prompt.history.blocks() if awaited else ()
    return any(block.kind == "tool_result" and block.call_id in awaited for block in blocks)
