"""Where in a program a call is made: inside which graph, node, tool or named window."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

UNNAMED = "agent"
MODEL_NODES = ("model", "agent")
# The label of calls that are not the agent's. Recordings store it, so it never changes.
EXCLUDED_KEY = "(judge)"

SiteKind: TypeAlias = Literal["window", "node", "tool", "run"]

_UNNAMED_GRAPH = "LangGraph"


@dataclass(eq=False, slots=True)
class CallSite:
    """One entry into a named window, or one run in LangChain's run tree."""

    kind: SiteKind
    name: str
    parent: CallSite | None = field(repr=False)
    # A node that was started by `Send`, and so runs beside its namesakes.
    sent: bool = False
    call_id: str = ""
    summarises: bool = False
    received: object = field(default=None, repr=False)
    returned: object = field(default=None, repr=False)
    # For a window: the pinned site to go back to. It is kept here so that threads share nothing.
    outer: CallSite | None = field(default=None, repr=False)

    def outwards(self) -> Iterator[CallSite]:
        site: CallSite | None = self
        while site:
            yield site
            site = site.parent


# The innermost named window, or the site from which this thread was handed its work.
pinned_site: ContextVar[CallSite | None] = ContextVar("pytest_context_site", default=None)


def innermost(*sites: CallSite | None) -> CallSite | None:
    return max(filter(None, sites), key=lambda site: len(list(site.outwards())), default=None)


@dataclass(frozen=True, slots=True)
class WindowLabel:
    """What a site says about the window of a call that is made there."""

    name: str = UNNAMED
    # The names of the enclosing windows, tools and workers' nodes. The same on every run.
    path: tuple[str, ...] = ()
    # The graph run, `Send` task, tool run or window entry that holds the call.
    group: CallSite | None = None
    # The node's task, in a graph.
    task: CallSite | None = None
    # The tool run or node whose output is what this window hands back.
    output_site: CallSite | None = None
    started_by: str = ""
    summarises: bool = False
    # The id that a Claude Code sub-agent's requests carry. It differs on every run.
    agent_id: str = ""

    @property
    def node(self) -> str:
        return self.task.name if self.task else ""

    @property
    def is_sent(self) -> bool:
        return any(site.sent for site in self.output_sites())

    def output_sites(self) -> Iterator[CallSite]:
        """Each site that its output leaves through, outwards as far as a tool."""
        for site in self.output_site.outwards() if self.output_site else ():
            if site.kind != "run":
                yield site
            if site.kind == "tool":
                return

    def encloses(self, other: WindowLabel) -> bool:
        inner = other.group.parent if other.group else None
        return inner is not None and any(site is self.group for site in inner.outwards())

    @property
    def key(self) -> str:
        purpose = "summary" if self.summarises else ""
        return "/".join((*self.path, self.node, purpose)).strip("/")


def label_of(site: CallSite | None) -> WindowLabel:
    sites = list(site.outwards()) if site else []
    summarises = any(each.summarises for each in sites)
    holders = [each for each in sites if each.kind != "run"]
    if not holders:
        return WindowLabel(summarises=summarises)
    first = holders[0]
    in_graph = first.kind == "node" and not first.sent
    enclosing = holders[1:] if in_graph else holders
    group = first.parent if in_graph else first
    return WindowLabel(
        name=_graph_window_name(first, enclosing) if in_graph else first.name,
        path=tuple(each.name for each in reversed(enclosing)),
        group=group,
        task=first if in_graph else None,
        output_site=next((each for each in enclosing if each.kind != "window"), first),
        started_by=next((each.call_id for each in enclosing if each.kind == "tool"), ""),
        summarises=summarises,
    )


def _graph_window_name(node: CallSite, enclosing: list[CallSite]) -> str:
    graph = node.parent.name if node.parent and node.parent.name != _UNNAMED_GRAPH else ""
    if enclosing:
        return enclosing[0].name if enclosing[0].kind == "window" else graph or enclosing[0].name
    return (graph or UNNAMED) if node.name in MODEL_NODES else node.name


# Set while LangChain is watched: it gives the run that the calling code is inside.
run_finders: list[Callable[[], CallSite | None]] = []


def current_site() -> CallSite | None:
    return innermost(pinned_site.get(), *(find() for find in run_finders[-1:]))
