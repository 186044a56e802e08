"""Sorts calls into windows as they are made, by their label and by what they continue.

A call can join only a window that has no call running, and that is the same agent's: the same
place in the program, and the same node or a like system prompt. The first rule that fits decides.

1. A call that the framework marks as a summary starts a window.
2. It repeats a window's last request and adds to it.
3. It holds a summary, or a part of one, in the place of what it dropped from a window. Or it holds
   new text there, just after a call in the same role has read the window's last request again.
4. It goes on from a window's last call, although its history was cut or rewritten.
5. The window has only warmed the provider's cache, with a request that had no messages.
6. It keeps the task of a window that is in mid-loop. Or it restates a window's last request, with
   the answer of a window that began since. Neither holds for a request that branches.
7. It is made in the same `window(...)` block, or by a later step of one node's loop.
8. Otherwise it starts a window.

A request branches if it goes on from a call that is no longer its window's last. One of the two
lines is then a fork, and `branches` decides which once they have ended.

`continuation` has the evidence for rules 2 to 6. Rules 3 to 7 look at the 64 latest windows.

Example: a lead sends [task], then [task, call, result], which joins it by rule 2. In between, a
worker sends [brief], which continues nothing: rule 8. The lead then trims its history to
[task, second call, second result], which holds its last reply: rule 4.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from itertools import islice

from pytest_context.content import Block, History, Message, Prompt
from pytest_context.exchange import Exchange
from pytest_context.windows import continuation
from pytest_context.windows.call_site import WindowLabel
from pytest_context.windows.continuation import PromptText

# A conversation that is trimmed or compacted is looked for among this many, the latest first.
_RECENT_WINDOWS = 64
# A summariser whose reply is not quoted from its start is looked for among this many.
_LATEST_WINDOWS = 4


@dataclass(eq=False)
class OpenWindow:
    """A window while it is being observed. `label` is that of its latest call."""

    number: int
    name: str
    label: WindowLabel
    exchanges: list[Exchange] = field(default_factory=list)
    # Those of its exchanges that summarised a window, which may be this one.
    summarised: dict[Exchange, OpenWindow] = field(default_factory=dict)
    busy: bool = False
    # Whether its calls have come from more than one step of a graph.
    spans_steps: bool = False
    # The call of another window from which its first request branches.
    branches_from: Exchange | None = None

    @property
    def last(self) -> Exchange:
        return self.exchanges[-1]


class WindowGrouper:
    def __init__(self) -> None:
        self.all: list[OpenWindow] = []
        self._ending_at: defaultdict[History, list[OpenWindow]] = defaultdict(list)
        self._by_recency: dict[OpenWindow, None] = {}
        # The calls that are no longer their window's last, by their request. And by their tool
        # calls, where the window went on without them.
        self._passed: defaultdict[History | Block, list[tuple[WindowLabel, Exchange]]]
        self._passed = defaultdict(list)
        self._picks_an_option = cache(continuation.picks_an_option)
        self._asks_for_summary = cache(lambda last: continuation.asks_for_summary(last.prompt))
        self._opening_of = cache(continuation.opening_of)
        self._own_passages = cache(continuation.own_passages)

    def start_call(self, prompt: Prompt, label: WindowLabel) -> OpenWindow:
        """The window of a call that is starting. It takes no other call until `end_call`."""
        window = branch = None
        if not label.summarises and not (window := self._extended(prompt, label)):
            branch = self._branch(prompt, label)
            window = self._rewritten(prompt, label, branch is not None)
        if window is None:
            window = OpenWindow(len(self.all), label.name, label, branches_from=branch)
            self.all.append(window)
        else:
            self._pass(window, prompt)
        window.spans_steps |= label.task is not window.label.task
        window.label, window.busy = label, True
        return window

    def end_call(self, window: OpenWindow, exchange: Exchange | None) -> None:
        """End the window's call. An attempt that failed has no exchange, and is not a turn."""
        window.busy = False
        if exchange is None:
            return
        if window.exchanges:
            self._ending_at[window.last.prompt.history].remove(window)
        window.exchanges.append(exchange)
        self._ending_at[exchange.prompt.history].append(window)
        self._by_recency.pop(window, None)
        self._by_recency[window] = None
        if exchange.reply and [block.kind for block in exchange.reply.blocks] == ["compaction"]:
            window.summarised[exchange] = window

    def add_call(self, exchange: Exchange, label: WindowLabel) -> None:
        """Group a call that has already ended."""
        self.end_call(self.start_call(exchange.prompt, label), exchange)

    def _extended(self, prompt: Prompt, label: WindowLabel) -> OpenWindow | None:
        """The window whose last request this one repeats and adds to."""
        following = None
        for history in prompt.history.backwards():
            if following is not None and (ending := self._ending_at.get(history)):
                candidates = self._open(ending, prompt, label)
                for window in candidates:
                    if continuation.echoes(following, window.last):
                        return window
                for window in candidates:
                    if continuation.accepts_other_reply(window.last, prompt, history):
                        return window
                for window in filter(_is_free, ending):
                    is_in_place = _place(window.label) == _place(label)
                    if is_in_place and continuation.chats_on(window.last, prompt, following):
                        return window
            following = history.message
        return None

    def _pass(self, window: OpenWindow, prompt: Prompt) -> None:
        """Note that `prompt` takes the place of the window's last call."""
        last = window.last
        self._passed[last.prompt.history].append((window.label, last))
        if not continuation.holds_reply((h.message for h in prompt.history.backwards()), last):
            for call in last.open_calls:
                self._passed[call].append((window.label, last))

    def _branch(self, prompt: Prompt, label: WindowLabel) -> Exchange | None:
        """The passed call whose open tool call this request takes up, or the latest it repeats."""
        messages = prompt.history.messages()
        calls = next((m.tool_calls for m in reversed(messages) if m.role == "assistant"), [])
        passed = [each for call in calls for each in self._passed.pop(call, ())]
        if not passed:
            starts = prompt.history.backwards()
            shared = next((h for h in starts if h in self._passed or h in self._ending_at), None)
            if shared is None:
                return None
            passed, messages = self._passed.get(shared, []), messages[shared.length :]
        for known, exchange in reversed(passed):
            is_same_agent = _is_same_agent(known, exchange.prompt, label, prompt)
            if is_same_agent and continuation.holds_reply(messages, exchange):
                return exchange
        return None

    def _rewritten(self, prompt: Prompt, label: WindowLabel, branches: bool) -> OpenWindow | None:
        """The window that this request continues after a trim, a compaction or a re-rendering."""
        recent = list(islice(reversed(self._by_recency), _RECENT_WINDOWS))
        candidates = self._open(recent, prompt, label)
        if not candidates or not prompt.history.length:
            return None
        prompt_text, messages = PromptText(prompt), prompt.history.messages()
        quoted = [each for each in recent if self._is_quoted(each, prompt, prompt_text)]
        if window := self._summarised(candidates, quoted, recent, prompt_text):
            return window
        # Most requests that come this far are new, and hold no turn of any window.
        has_turns = any(m.role == "assistant" or any(b.call_id for b in m.blocks) for m in messages)
        if has_turns and (window := _compacted(candidates, recent, prompt)):
            return window
        for window in candidates:
            if has_turns and continuation.holds_reply(reversed(messages), window.last):
                return window
            if continuation.carries_on(window.last, messages, prompt_text):
                return window
        if window := next((c for c in candidates if continuation.is_warm_up(c.last)), None):
            return window
        if not branches and (window := _retold(candidates, quoted, messages, prompt_text)):
            return window
        is_delegated = any(o.label.group is label.group and o.last.open_calls for o in recent)
        if is_delegated and label.group and label.group.kind == "window":
            return None
        return next((c for c in candidates if _stays_in_place(c, label, prompt_text)), None)

    def _summarised(
        self,
        candidates: list[OpenWindow],
        quoted: list[OpenWindow],
        recent: list[OpenWindow],
        prompt_text: PromptText,
    ) -> OpenWindow | None:
        """The window whose summary the request holds. The call that wrote it is marked."""
        writers = list(quoted)
        if conversations := [window for window in candidates if len(window.exchanges) > 1]:
            asked = [c for c in conversations if self._asks_for_summary(c.last)]
            writers += [
                writer
                for writer in (*asked, *_lone_calls(recent))
                if prompt_text.holds_any(self._own_passages(writer.last))
            ]
        for window in candidates:
            for writer in writers:
                may_be_summariser = writer is window or len(writer.exchanges) == 1
                if may_be_summariser and prompt_text.replaces(window.exchanges, writer.last):
                    writer.summarised[writer.last] = window
                    return window
        return None

    def _is_quoted(self, window: OpenWindow, prompt: Prompt, prompt_text: PromptText) -> bool:
        if window.busy or not prompt_text.holds_any(self._opening_of(window.last)):
            return False
        # Requests from one template offer the same options, and do not quote each other's choice.
        return not (window.last.prompt.role == prompt.role and self._picks_an_option(window.last))

    def _open(
        self, windows: list[OpenWindow], prompt: Prompt, label: WindowLabel
    ) -> list[OpenWindow]:
        """Those that could take the call, beginning with any in the same group."""
        fitting = [
            window
            for window in windows
            if _is_free(window) and _is_same_agent(window.label, window.last.prompt, label, prompt)
        ]
        return sorted(fitting, key=lambda window: window.label.group is not label.group)


def _lone_calls(recent: list[OpenWindow]) -> list[OpenWindow]:
    latest = recent[:_LATEST_WINDOWS]
    return [window for window in latest if len(window.exchanges) == 1 and _is_free(window)]


def _compacted(
    candidates: list[OpenWindow], recent: list[OpenWindow], prompt: Prompt
) -> OpenWindow | None:
    """The window that was compacted, by its last call or a lone one. That call is marked."""
    lone_calls = _lone_calls(recent)
    for window in candidates:
        pairs = [(window.last, writer) for writer in lone_calls]
        pairs += [(earlier, window) for earlier in window.exchanges[-2:-1]]
        for earlier, writer in pairs:
            if continuation.follows_compaction(earlier, writer.last, prompt):
                writer.summarised[writer.last] = window
                return window
    return None


def _retold(
    candidates: list[OpenWindow],
    quoted: list[OpenWindow],
    messages: list[Message],
    prompt_text: PromptText,
) -> OpenWindow | None:
    """The window of which the request keeps the task, and none of the turns."""
    for window in candidates:
        if continuation.cuts_down(window.exchanges, messages, prompt_text):
            return window
    for window in candidates if quoted else ():
        has_news = any(other.exchanges[0].started > window.last.finished for other in quoted)
        # A lead whose prompt is built afresh, from the notes that its workers have sent.
        if has_news and prompt_text.restates(window.last.prompt):
            return window
    return None


def _is_free(window: OpenWindow) -> bool:
    is_summariser = (
        window.label.summarises or window.summarised.get(window.last, window) is not window
    )
    return not window.busy and not is_summariser


def _place(label: WindowLabel) -> tuple[str, str, str]:
    return label.key, label.name, label.agent_id


def _is_same_agent(known: WindowLabel, earlier: Prompt, label: WindowLabel, prompt: Prompt) -> bool:
    if label.path != known.path or label.agent_id != known.agent_id:
        return False
    if label.path and label.name != known.name:
        return False
    if label.group and label.group is known.group and label.node == known.node:
        return True
    return continuation.same_role(earlier, prompt, across_nodes=label.node != known.node)


def _stays_in_place(window: OpenWindow, label: WindowLabel, prompt_text: PromptText) -> bool:
    """Whether the label alone, with little help from the content, keeps the call in the window."""
    known = window.label
    if label.group is None or label.group is not known.group:
        return False
    if label.group.kind == "window":
        return True
    if label.task is known.task or label.node != known.node:
        return False
    # A later step of one node: its loop goes on, unless it has been handed a fresh brief.
    return (
        bool(window.last.open_calls)
        or window.spans_steps
        or prompt_text.restates(window.last.prompt)
    )
