"""How often a conversation was cut down: within its window, or by starting another.

A turn is a compaction, whether or not the context fell, if its request does not add to the last
one, and either of these holds:

1. It lacks replies or results that the last one held, as after a trim or cleared results. A lone
   message after a final answer is a new task instead, unless the window has been summarised.
2. A summary was written for it since the last turn: by a known summariser, or by a lone call that
   was asked for one and whose words stand in the place of the last reply.

Example: [task, call, result], then [summary], then [another summary]. The first change is a
compaction by rule 1. The second drops a call and a result that no request ever held: rule 2.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from pytest_context.content import History, Message
from pytest_context.exchange import Exchange
from pytest_context.trace import Window, conversation_of, exchange_of
from pytest_context.windows.continuation import PromptText, asks_for_summary, holds_reply

# Characters that have to leave the history for that to count as a compaction.
_LEAST_DROPPED = 50


class Cuts(NamedTuple):
    """A window's turns that meet rule 1, those that meet rule 2, and its number of new tasks."""

    dropping: list[int]
    summarised: list[int]
    fresh_starts: int

    @property
    def turns(self) -> set[int]:
        return {*self.dropping, *self.summarised}


def cuts_of(windows: Iterable[Window]) -> dict[Window, Cuts]:
    windows = list(windows)
    lone = _lone_summaries(windows)
    return {window: _cuts_in(window, lone) for window in windows}


def _cuts_in(window: Window, lone: Sequence[Exchange]) -> Cuts:
    sent: set[Message] = set()
    visited: set[History] = set()
    known = sorted(conversation_of(window).summaries, key=_started)
    dropping, summarised, fresh_starts = [], [], 0
    for turn, (earlier, later) in enumerate(pairwise(map(exchange_of, window.calls)), 2):
        before, now = earlier.seen.history, later.seen.history
        if added := now.since(before):
            continue
        if _between(known, earlier, later) or _quotes_summary(lone, earlier, later):
            summarised.append(turn)
        if added is not None:
            continue
        if now.length == 1 and not (earlier.open_calls or later.edited or known):
            fresh_starts += 1
            continue
        sent.update(before.unvisited(visited))
        if _traffic_lost(before, now, sent) > _LEAST_DROPPED:
            dropping.append(turn)
    return Cuts(dropping, summarised, fresh_starts)


def _traffic_lost(before: History, now: History, sent: set[Message]) -> int:
    """A new reply, and what follows it, makes up for nothing. `sent` holds all of `before`."""
    reply = next((step for step in now.backwards() if step.message.role == "assistant"), None)
    if reply and reply.previous:
        earlier = (step.message for step in before.backwards())
        if reply.message not in sent or reply.message not in earlier:
            now = reply.previous
    dropped, added = now.changes_from(before)
    return sum(map(_traffic_in, dropped)) - sum(map(_traffic_in, added))


def _lone_summaries(windows: Iterable[Window]) -> list[Exchange]:
    """A summariser that read nothing which a request had held looks like a window of its own."""
    lone = (exchange_of(window.calls[0]) for window in windows if len(window.calls) == 1)
    asked = (each for each in lone if not each.open_calls and asks_for_summary(each.prompt))
    return sorted(asked, key=_started)


def _quotes_summary(lone: Sequence[Exchange], earlier: Exchange, later: Exchange) -> bool:
    replies = [each.reply.text for each in _between(lone, earlier, later) if each.reply]
    is_conversation = earlier.open_calls or earlier.prompt.history.length > 1
    if not (replies and is_conversation) or holds_reply(later.prompt.history.messages(), earlier):
        return False
    return any(map(PromptText(later.prompt).holds_opening, replies))


def _between(calls: Sequence[Exchange], earlier: Exchange, later: Exchange) -> Sequence[Exchange]:
    first = bisect_left(calls, earlier.finished, key=_started)
    found = calls[first : bisect_left(calls, later.started, key=_started)]
    return [call for call in found if call is not earlier]


def _started(exchange: Exchange) -> int:
    return exchange.started


def last_run(turns: list[int]) -> int:
    """How many of the last turns follow one another."""
    return sum(turns[-1] - turn == back for back, turn in enumerate(reversed(turns)))


def _traffic_in(message: Message) -> int:
    """The characters of its replies, calls and results. A user's reminder may come and go."""
    kinds = ("tool_call", "tool_result", *(["text"] if message.role == "assistant" else []))
    return sum(len(b.text) + len(b.call_id) for b in message.blocks if b.kind in kinds)


def restarts_of(windows: Iterable[Window]) -> dict[Window, int]:
    """For each window, how often its conversation was begun again with no reply kept.

    Such a compaction makes a new window. It is one of the same role that starts after the last has
    ended, if that one broke off in a tool loop, or if it opens with the first's brief and more.
    """
    chains: dict[Window, list[Window]] = {}
    latest: dict[object, list[Window]] = {}
    for window in sorted(windows, key=lambda each: exchange_of(each.calls[0]).started):
        role = exchange_of(window.calls[0]).prompt.role
        if role not in latest or not _begins_again(latest[role], window):
            latest[role] = []
        latest[role].append(window)
        chains[window] = latest[role]
    return {window: len(chain) - 1 for window, chain in chains.items()}


def compacted_from(windows: Sequence[Window]) -> dict[Window, Window]:
    """The restarts that are plain to see, each with the window that it goes on from.

    A worker that ran out of steps also breaks off. So the new window must open with the first's
    brief and more, or with a summary that was written in between.
    """
    lone, found = _lone_summaries(windows), {}
    chains: dict[object, list[Window]] = {}
    for window in sorted(windows, key=lambda each: exchange_of(each.calls[0]).started):
        first = exchange_of(window.calls[0])
        chain = chains.setdefault(first.prompt.role, [])
        if chain and (last := exchange_of(chain[-1].calls[-1])).finished <= first.started:
            keeps_task = last.open_calls and _adds_to_brief(chain[0], window)
            if keeps_task or _quotes_summary(lone, last, first):
                found[window] = chain[-1]
        chain[:] = [chain[0], window] if window in found else [window]
    return found


def _begins_again(chain: list[Window], window: Window) -> bool:
    last = exchange_of(chain[-1].calls[-1])
    if last.finished > exchange_of(window.calls[0]).started:
        return False
    return bool(last.open_calls and len(chain[-1].calls) > 1) or _adds_to_brief(chain[0], window)


def _adds_to_brief(first: Window, window: Window) -> bool:
    task, brief = _opening_of(first), _opening_of(window)
    return bool(task) and brief.startswith(task) and brief[len(task) : len(task) + 1].isspace()


def _opening_of(window: Window) -> str:
    messages = exchange_of(window.calls[0]).prompt.history.messages()
    return messages[0].text.strip() if messages else ""
