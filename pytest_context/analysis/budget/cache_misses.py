"""Why calls pay again for what an earlier call has already sent.

A call is compared with the one before it in its window. A window's first call is compared with
the latest first call that opens much as it does, if there is one. Of the tokens that the shorter
of the two has:

1. those from the first difference on are lost to that difference;
2. those before it that are not read are `unmarked`, or if nothing differs, lost to the place of
   the `breakpoints`;
3. those that would be read if the model had no minimum are lost to that;
4. those that would be read if the calls ran one at a time are lost to their overlap.

Example: two calls of 3,000 and 3,400 tokens first differ after 500, where the system prompt gives
the time. 2,500 tokens are lost to the system prompt.
"""

from __future__ import annotations

import json
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from pytest_context.analysis.budget.counterparts import Cause
from pytest_context.analysis.budget.text_diff import changed_passages, short_diff
from pytest_context.checks import Place
from pytest_context.counting.billing import AS_IT_RAN, Simulation
from pytest_context.counting.cache.difference import Difference, first_difference
from pytest_context.counting.cache.prefixes import SYSTEM, Position, Prefixes
from pytest_context.redaction import redact
from pytest_context.sequences import common_start
from pytest_context.trace import Call, billing_of, exchange_of
from pytest_context.wording import counted, excerpt, plain

# Which calls overlap is a matter of timing, so a baseline takes them one at a time.
IN_TURN = Simulation(overlaps=False)
AT_ANY_SIZE = Simulation(overlaps=False, minimum=False)

# Sizes within a request are estimates, so a smaller loss is none.
_LEAST_LOSS = 20
_RECENT_WINDOWS, _ALIKE, _LEAD_IN = 8, 0.7, 40
_SAMPLES, _SAMPLE_CHARACTERS = 16, 30


class _Miss(NamedTuple):
    tokens: int
    earlier: Prefixes
    later: Prefixes
    difference: Difference | None = None


@dataclass(frozen=True)
class Misses:
    by_kind: dict[str, list[_Miss]]
    # How many calls had an earlier one to be compared with.
    compared: int

    @property
    def tokens(self) -> dict[str, int]:
        return {kind: sum(miss.tokens for miss in each) for kind, each in self.by_kind.items()}

    def explain(self, kind: str) -> Cause:
        misses = self.by_kind[kind]
        first = misses[0]
        if kind == "minimum":
            return under_minimum(first.later, first.tokens)
        if kind == "overlap":
            phrase = (
                f"{counted(len(misses), 'call')} started before an earlier one had written "
                "the cache"
            )
            return Cause(phrase, advice="Let one call go first, and then start the others.")
        if kind == "unmarked" or first.difference is None:
            return _breakpoint_cause(max(reversed(misses), key=lambda miss: miss.tokens))
        if len(misses) == self.compared > 1:
            when = "at every call"
        else:
            when = f"at {len(misses):,} of {counted(self.compared + 1, 'call')}"
        cause = _difference_cause(first, first.difference, when)
        gist = cause.phrase.replace(when, "", 1).partition(', at "')[0]
        return replace(cause, gist=gist, place=_where(first.later.call, first.difference))


def _where(call: Call, difference: Difference) -> Place:
    if difference.kind in ("system", "tools"):
        return Place(call, [difference.kind], difference.new)
    return Place(call, subject=difference.block)


def find_misses(calls: Sequence[Call]) -> Misses:
    found: defaultdict[str, list[_Miss]] = defaultdict(list)
    compared = 0
    for earlier, later in _pairs(calls):
        compared += 1
        difference = first_difference(earlier, later)
        most = min(earlier.total, later.total) - later.rules.tail
        shared = min(difference.shared, most) if difference else most
        ran, in_turn, any_size = (read_by(later.call, s) for s in (AS_IT_RAN, IN_TURN, AT_ANY_SIZE))
        if difference and most >= max(shared, any_size):
            # However little it loses, it counts towards how often the text changes.
            lost = most - max(shared, any_size)
            found[difference.kind].append(_Miss(lost, earlier, later, difference))
        unread = shared - any_size if later.breakpoints or later.is_explicit else 0
        losses = {
            "unmarked" if difference else "breakpoints": unread,
            "minimum": any_size if any_size < later.rules.minimum and not in_turn else 0,
            "overlap": in_turn - ran,
        }
        for kind, tokens in losses.items():
            if tokens >= _LEAST_LOSS:
                found[kind].append(_Miss(tokens, earlier, later, difference))
    kinds = (kind for kind in found if max(miss.tokens for miss in found[kind]) >= _LEAST_LOSS)
    return Misses({kind: found[kind] for kind in kinds}, compared)


def leading_kind(tokens: Mapping[str, float]) -> str:
    """A text that changes is the fault, even where more breakpoints would have saved more."""
    return max(
        tokens, key=lambda kind: tokens[kind] / (10 if kind == "unmarked" else 1), default=""
    )


def read_by(call: Call, simulation: Simulation) -> int:
    return sum(charge.cache_read for charge in billing_of(call).charges(call, simulation))


def requests_of(calls: Sequence[Call]) -> list[Prefixes]:
    """Those that are simulated, in order of start."""
    found = filter(None, (billing_of(call).requests.get(call) for call in calls))
    return sorted(found, key=lambda request: exchange_of(request.call).span)


def _pairs(calls: Sequence[Call]) -> Iterator[tuple[Prefixes, Prefixes]]:
    firsts: deque[tuple[str, Prefixes]] = deque(maxlen=_RECENT_WINDOWS)
    for request in requests_of(calls):
        billing = billing_of(request.call)
        if before := billing.previous.get(request.call):
            yield billing.requests[before], request
            continue
        opening = _opening_text(request)
        near = [
            (text, other) for text, other in firsts if other.history.root is request.history.root
        ]
        alike = (
            o for text, o in near if o.call.model == request.call.model and _alike(text, opening)
        )
        on_another_model = (other for text, other in near if text == opening)
        if earlier := next(chain(alike, on_another_model), None):
            yield earlier, request
        firsts.appendleft((opening, request))


def _opening_text(request: Prefixes) -> str:
    """The same whatever the order of the tools."""
    tools = sorted(tool.text for tool in request.prompt.declared_tools)
    return "".join([*tools, *request.prompt.system]) or "".join(request.prompt.texts()[:1])


def _alike(one: str, other: str) -> bool:
    """Whether most samples of the longer text are in the other."""
    shorter, longer = sorted([one, other], key=len)
    starts = range(0, len(longer), len(longer) // _SAMPLES + 1)
    found = sum(longer[at : at + _SAMPLE_CHARACTERS] in shorter for at in starts)
    return bool(starts) and found >= _ALIKE * len(starts)


def under_minimum(request: Prefixes, tokens: int) -> Cause:
    gist = f"the prefix is under the minimum of {plain(request.call.model) or 'the model'}"
    return Cause(f"{gist}, {tokens:,} tokens against {request.rules.minimum:,}", gist=gist)


def _breakpoint_cause(miss: _Miss) -> Cause:
    earlier, later = miss.earlier, miss.later
    if not (earlier.breakpoints and later.breakpoints):
        who = "some requests have" if earlier.breakpoints or later.breakpoints else "there is"
        return Cause(f"{who} no breakpoint")
    if miss.difference:
        place = _place_of(miss.difference)
        advice = "Put a breakpoint on the last block that stays the same."
        return Cause(
            f"no breakpoint marks the end of the unchanging text, before {place}", "", advice
        )
    if (last := max(earlier.breakpoints)) < earlier.end:
        phrase = f"the last breakpoint stays {_position_name(last)} while the conversation goes on"
        return Cause(phrase, advice="Move a breakpoint to the last block of each request.")
    lookback = later.rules.lookback
    phrase = f"the last cache entry is more than {lookback} blocks before the breakpoint"
    return Cause(phrase, advice="Keep a second breakpoint where the previous request ended.")


def _position_name(position: Position) -> str:
    if position.history:
        return f"at message {position.count:,}"
    return "on the system prompt" if position.section == SYSTEM else "on the tools"


def _place_of(difference: Difference) -> str:
    places = {"message": f"message {difference.place}", "system": "the system prompt changes"}
    return places.get(difference.kind, f"the change of {difference.place or difference.kind}")


def _difference_cause(miss: _Miss, difference: Difference, when: str) -> Cause:
    kind, old, new = difference.kind, difference.old, difference.new
    if kind == "key":
        return Cause(f"`prompt_cache_key` changes {when}")
    if kind == "setting" and difference.place == "images":
        return Cause(f"images come or go {when}")
    if kind in ("model", "setting"):
        subject = f"`{difference.place or kind}`"
        return Cause(f"{subject} changes {when}, from {plain(old)[:60]} to {plain(new)[:60]}")
    if kind == "tools":
        return _tools_cause(miss.earlier, miss.later, difference, when)
    subject = "the system prompt" if kind == "system" else f"message {difference.place}"
    if difference.block and difference.block.kind == "tool_result":
        subject += f", a result of `{plain(difference.block.tool)}`,"
    text = short_diff(
        f"From one call to the next, {subject.rstrip(',')}", changed_passages(old, new)
    )
    advice = "Move what varies to the end of the last message." if kind == "system" else ""
    return Cause(f"{subject} changes {when}{_quoted_at(old, new)}", text, advice)


def _tools_cause(earlier: Prefixes, later: Prefixes, difference: Difference, when: str) -> Cause:
    old, new = ([tool.name for tool in each.caching.tools] for each in (earlier, later))
    if old != new:
        text = short_diff(
            "From one call to the next", changed_passages(*map("\n".join, (old, new)))
        )
        if moved := (Counter(old) - Counter(new)) + (Counter(new) - Counter(old)):
            return Cause(f"the tools change {when}: `{plain(min(moved))}` comes or goes", text)
        return Cause(f"the tools change their order {when}", text, "Sort the tools by name.")
    name = plain(next(tool.name for tool in later.caching.tools if tool.text == difference.new))
    passages = changed_passages(difference.old, difference.new)
    text = short_diff(f"From one call to the next, `{name}`", passages)
    if json.loads(difference.old) == json.loads(difference.new):
        return Cause(f"the keys of the tool `{name}` change their order {when}", text)
    return Cause(
        f"the tool `{name}` changes {when}{_quoted_at(difference.old, difference.new)}", text
    )


def _quoted_at(old: str, new: str) -> str:
    """The words that lead up to the first character that differs, and that character."""
    old, new = redact(old), redact(new)
    end = common_start(old, new) + 1
    return f", at {quote_up_to(new or old, end)}"


def quote_up_to(text: str, end: int) -> str:
    start = max(end - _LEAD_IN, text.rfind("\n", 0, max(end - 1, 0)) + 1, 0)
    if start and not text[start - 1].isspace():
        start = text.find(" ", start, end - 1) + 1 or start
    return excerpt(text[start : max(end, start + 20)])
