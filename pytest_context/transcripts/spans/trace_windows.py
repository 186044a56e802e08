"""The windows of one trace, with their names and parents.

1. A call's place is the agents and tools whose spans hold it. The innermost names its window.
2. Calls in one place are sorted into windows as live calls are, by what they continue.
3. A call whose messages are missing continues the latest window of its place that has no call
   running. A graph's model node has a new span for each step, so there it also continues a window
   of an earlier span, if it is larger than that window's last call.
4. A window's parent is the window of the nearest agent or tool around it. Without one, it is found
   as for live calls.

Example: `invoke_agent lead` holds two calls and `execute_tool ask`, which holds `invoke_agent
reader` with two more. The windows are `lead` and its child `reader`.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from pytest_context.exchange import Conversation, Exchange
from pytest_context.transcripts.spans.kinds import Kind, name_of
from pytest_context.transcripts.spans.reports import mark_unseen_cuts
from pytest_context.transcripts.spans.span import Span
from pytest_context.windows.call_site import MODEL_NODES, UNNAMED, CallSite, WindowLabel, label_of
from pytest_context.windows.grouping import OpenWindow, WindowGrouper
from pytest_context.windows.parents import link_windows

_CALL_IDS = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")


def find_trace_windows(
    calls: Mapping[Exchange, Span], kinds: Mapping[Span, Kind], root_name: str
) -> list[Conversation]:
    """The calls have their ticks. `root_name` is for a window that nothing names."""
    sites: dict[Span, CallSite] = {}
    labels = {exchange: _label(span, kinds, sites) for exchange, span in calls.items()}
    windows = _group(labels)
    for window in windows:
        mark_unseen_cuts(window.exchanges)
    conversations = link_windows({window: window.exchanges for window in windows})
    _nest([each for each in conversations if each.turns], labels)
    for conversation in conversations:
        is_unnamed = conversation.name == UNNAMED and conversation.parent is None
        if is_unnamed and not any(labels[turn].path for turn in conversation.turns):
            conversation.name = "side" if conversation.auxiliary else root_name
    return conversations


def _label(span: Span, kinds: Mapping[Span, Kind], sites: dict[Span, CallSite]) -> WindowLabel:
    site = None
    for holder in reversed([span, *span.ancestors()]):
        name = name_of(holder, kinds[holder])
        if kinds[holder] == "agent":
            site = sites.setdefault(holder, CallSite("window", name, site))
        elif kinds[holder] == "tool":
            call_id = str(holder.first(*_CALL_IDS) or "")
            site = sites.setdefault(holder, CallSite("tool", name, site, call_id=call_id))
    # What a tool's span says it returned is not read, so only the calls show what crossed.
    return replace(label_of(site), output_site=None)


def _group(labels: Mapping[Exchange, WindowLabel]) -> list[OpenWindow]:
    grouper = WindowGrouper()
    running: dict[Exchange, OpenWindow] = {}
    moments = {tick: each for each in labels for tick in (each.started, each.finished)}
    for _, exchange in sorted(moments.items()):
        label = labels[exchange]
        if exchange in running:
            grouper.end_call(running.pop(exchange), exchange)
        elif window := _continued_unseen(grouper.all, exchange, label):
            window.label, window.busy, running[exchange] = label, True, window
        else:
            running[exchange] = grouper.start_call(exchange.prompt, label)
    return grouper.all


def _continued_unseen(
    windows: list[OpenWindow], exchange: Exchange, label: WindowLabel
) -> OpenWindow | None:
    if "messages" not in exchange.prompt.missing:
        return None
    free = [w for w in windows if not w.busy and w.label.path == label.path]
    grown = {w for w in free if _context(w.last) < _context(exchange)}
    candidates = [w for w in free if w.label.group is label.group]
    if not candidates and label.name in MODEL_NODES:
        candidates = list(grown)
    return max(
        candidates,
        key=lambda window: (window in grown, window.last.finished),
        default=None,
    )


def _context(exchange: Exchange) -> int:
    return exchange.usage.context if exchange.usage else 0


def _nest(conversations: list[Conversation], labels: Mapping[Exchange, WindowLabel]) -> None:
    """The spans' own nesting overrules what the content suggests."""
    hosts: defaultdict[CallSite | None, list[Conversation]] = defaultdict(list)
    for conversation in conversations:
        for group in dict.fromkeys(labels[turn].group for turn in conversation.turns):
            hosts[group].append(conversation)
    for child in conversations:
        label = labels[child.turns[0]]
        around = label.group.parent.outwards() if label.group and label.group.parent else ()
        nearest = next(filter(None, map(hosts.get, around)), [])
        earlier = [each for each in nearest if each.started < child.started] or nearest
        parent = max(earlier, key=lambda c: (not c.auxiliary, c.started), default=None)
        is_helper = child.auxiliary and label.group and label.group.kind == "tool"
        if parent is None or parent is child or is_helper:
            continue
        for ancestor in list(parent.ancestry()):
            ancestor.parent = None if ancestor.parent is child else ancestor.parent
        child.parent, child.auxiliary, parent.auxiliary = parent, False, False
