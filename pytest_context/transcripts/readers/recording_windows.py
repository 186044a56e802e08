"""The windows of a recording, with their names and parents.

1. A call with a label stays with the others of its stored window, since the graph that placed it
   is not stored. A call without one is sorted afresh, by today's rules.
2. A label is the names of what enclosed the call, such as `tools/delegate/model`. It does not say
   what each name is. The last is taken for a node of a graph if it is a model's node or a hook of
   a middleware, or if the window has several labels. Otherwise it names the window.
3. The names around a node, or around a call that a tool call started, are taken for the tools of a
   graph. Others are taken for `window(...)` blocks.
4. Parents and summaries are then found as for live calls.

A graph's own name is not stored, so its window is named as that of an unnamed graph.

Example: `model` gives `agent`, `tools/delegate/model` gives `delegate`, and `lead/critic` gives
`critic`.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from pytest_context.exchange import Conversation, Exchange
from pytest_context.storage.recording import RecordedCall
from pytest_context.windows.call_site import MODEL_NODES, CallSite, SiteKind, WindowLabel, label_of
from pytest_context.windows.grouping import OpenWindow, WindowGrouper
from pytest_context.windows.parents import link_windows

_MIDDLEWARE_HOOKS = (".before_agent", ".before_model", ".after_model", ".after_agent")


class StoredTurn(NamedTuple):
    call: RecordedCall
    exchange: Exchange


def find_stored_windows(turns: Sequence[StoredTurn]) -> list[Conversation]:
    """`turns` are in order of completion."""
    sites = _Sites()
    windows = {}
    for window, own in _group(turns).items():
        calls = [turn.call for turn in own]
        spans_nodes = len({call.label for call in calls}) > 1
        window.name = sites.label(calls[0], ends_in_node=spans_nodes).name
        window.label = sites.label(calls[-1], ends_in_node=spans_nodes)
        windows[window] = sorted((turn.exchange for turn in own), key=attrgetter("started"))
    return link_windows(dict(sorted(windows.items(), key=lambda pair: pair[1][0].started)))


def _group(turns: Sequence[StoredTurn]) -> dict[OpenWindow, list[StoredTurn]]:
    grouper = WindowGrouper()
    windows: defaultdict[OpenWindow, list[StoredTurn]] = defaultdict(list)
    by_number: dict[int, OpenWindow] = {}
    # For each window that the grouper found: the one that its calls were put in.
    homes: dict[OpenWindow, OpenWindow] = {}
    for turn in turns:
        call, exchange = turn
        label = WindowLabel(path=(call.label,), summarises=_is_summary(call.label.split("/")))
        found = grouper.start_call(exchange.prompt, label)
        if found.exchanges:
            _inherit_partial(exchange, found.last)
        grouper.end_call(found, None if exchange.rejected else exchange)
        home = (by_number.get(call.window) if call.label else None) or homes.get(found, found)
        by_number[call.window] = homes[found] = home
        windows[home].append(turn)
    summarised = {e: homes[subject] for found in homes for e, subject in found.summarised.items()}
    for window in windows:
        window.summarised = summarised
    return windows


def _inherit_partial(exchange: Exchange, earlier: Exchange) -> None:
    """A history that the server holds lacks its unseen start in every later call too."""
    if earlier.prompt.partial and exchange.prompt.history.since(earlier.prompt.history):
        exchange.prompt = replace(exchange.prompt, partial=True)


def _is_summary(names: Sequence[str]) -> bool:
    """A user's own node or window may be called `summary` too."""
    if len(names) < 2 or names[-1] != "summary":
        return False
    return not names[-2] or names[-2].endswith(_MIDDLEWARE_HOOKS)


class _Sites:
    """Call sites made from labels. Labels that begin alike share the sites of those names."""

    def __init__(self) -> None:
        self._known: dict[tuple[SiteKind, str, CallSite | None], CallSite] = {}

    def label(self, call: RecordedCall, *, ends_in_node: bool) -> WindowLabel:
        names = call.label.split("/")
        summarises = _is_summary(names)
        names = list(filter(None, names[:-1] if summarises else names))
        last = names[-1] if names else ""
        is_node = last in MODEL_NODES or last.endswith(_MIDDLEWARE_HOOKS)
        node = names.pop() if names and (ends_in_node or is_node) else ""
        site = None
        for name in names:
            if node or call.started_by:
                site = self._site("tool", name, self._site("run", "", site))
            else:
                site = self._site("window", name, site)
        if node:
            site = self._site("node", node, self._site("run", "", site))
        return replace(label_of(site), started_by=call.started_by, summarises=summarises)

    def _site(self, kind: SiteKind, name: str, parent: CallSite | None) -> CallSite:
        return self._known.setdefault((kind, name, parent), CallSite(kind, name, parent))
