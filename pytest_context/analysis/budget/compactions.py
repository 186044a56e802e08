"""How often a conversation was cut down: within its window, or by starting another."""

from collections.abc import Iterable
from functools import cache
from itertools import pairwise

from pytest_context.content import Message
from pytest_context.trace import Window, conversation_of, exchange_of

# Characters that have to leave the history for that to count as a compaction.
_LEAST_DROPPED = 50


def compacting_turns(window: Window) -> tuple[list[int], int]:
    """The turns whose request lacks replies or results that the one before it held.

    That covers summaries, trimming and cleared results, whether or not the context fell. A lone
    message after a final answer is a new task instead, unless a call summarised. Those are counted.
    """
    size, has_summaries = cache(_traffic_in), bool(conversation_of(window).summaries)
    turns, fresh_starts = [], 0
    for turn, (earlier, later) in enumerate(pairwise(map(exchange_of, window.calls)), 2):
        before, now = earlier.seen.history, later.seen.history
        if now.since(before) is not None:
            continue
        if now.length == 1 and not (earlier.open_calls or later.edited or has_summaries):
            fresh_starts += 1
        else:
            old, new = before.messages(), now.messages()
            replies = [n for n, each in enumerate(new) if each.role == "assistant"]
            kept = new[: replies[-1]] if replies and new[replies[-1]] not in old else new
            turns += [turn] if sum(map(size, old)) - sum(map(size, kept)) > _LEAST_DROPPED else []
    return turns, fresh_starts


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


def _begins_again(chain: list[Window], window: Window) -> bool:
    last = exchange_of(chain[-1].calls[-1])
    if last.finished > exchange_of(window.calls[0]).started:
        return False
    if last.open_calls and len(chain[-1].calls) > 1:
        return True
    task, brief = _opening_of(chain[0]), _opening_of(window)
    return bool(task) and brief.startswith(task) and brief[len(task) : len(task) + 1].isspace()


def _opening_of(window: Window) -> str:
    messages = exchange_of(window.calls[0]).prompt.history.messages()
    return messages[0].text.strip() if messages else ""
