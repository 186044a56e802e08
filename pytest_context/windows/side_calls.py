"""Which calls stand beside an agent's work: a title, a classifier, a tool's helper.

A side call is neither a parent nor a worker, and never the main window. It is a window of one call,
with no tool of the program's to choose from, in a trace that has an agent: a window with such tools
or with several calls. The first rule that fits decides.

1. It is a `Send` task, or both it and an agent have been given names: no.
2. It runs inside an agent's tool call, and has no role of its own: yes, it is the tool's helper.
   Either it is made to run one of the provider's tools, or its system prompt is only a part of its
   caller's.
3. Its reply is more than a label, or another window reads it: no. A label has up to 25 words, or up
   to 120 as JSON or in tags.
4. It runs inside an agent's tool call: yes, if its reply is a verdict, which is structured or under
   five words. But one that the call briefs is a worker, unless it is shown the tool's name too.
5. It is asked for a title, tags or a class, in its system prompt or at either end of its last
   message: yes.
6. The window just before or after it is one call in the same role: no, code has shared a job out.
7. It reads the answer of anything but one agent, or the tool traffic of one that has ended: no, it
   is the next stage of the work.
8. Otherwise yes.

Example: an agent reads three pages and answers. A last call is shown the answer, and says "done".
It is a side call by rule 8. Had it written a report, it would be the agent's parent, by rule 3.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise

from pytest_context.exchange import Conversation, Exchange
from pytest_context.windows.call_site import UNNAMED, WindowLabel
from pytest_context.windows.continuation import PromptText, holds_reply
from pytest_context.windows.message_flow import (
    MessageFlow,
    answer_of,
    is_forced,
    structured_output,
)
from pytest_context.windows.text_matching import PHRASE_WORDS, spaced, words

_LABEL_WORDS, _STRUCTURED_LABEL_WORDS = 25, 120
_STRUCTURED_OPENINGS = ("{", "<", "```json")
_ASKS_FOR_LABEL = re.compile(
    r"\b(title|tags?|classif(y|ier|ication)|categori[sz]e|sentiment)\b", re.IGNORECASE
)
_INSTRUCTION_CHARACTERS = 120


class SideCallFinder:
    def __init__(self, labels: Mapping[Conversation, WindowLabel], flow: MessageFlow) -> None:
        self._labels = labels
        self._flow = flow
        self._agents = set(filter(_is_agent, labels))
        self._receivers: defaultdict[Conversation, list[Conversation]] = defaultdict(list)
        self._senders: defaultdict[Conversation, list[Conversation]] = defaultdict(list)
        for sender, receiver in flow.reached:
            self._receivers[sender].append(receiver)
            self._senders[receiver].append(sender)

    def find(self) -> set[Conversation]:
        if not self._agents:
            return set()
        has_named_agent = any(self._labels[agent].name != UNNAMED for agent in self._agents)
        lone = [
            conversation
            for conversation, label in self._labels.items()
            if conversation not in self._agents
            and not (label.is_sent or (has_named_agent and label.name != UNNAMED))
        ]
        helpers = {each for each in lone if any(_helps(each, c) for c in self._callers(each))}
        unread = {each for each in lone if _is_label(each) and not self._is_read(each)}
        inside = {each for each in unread if self._callers(each)}
        outside = unread - inside - self._shared_out()
        return (
            helpers
            | set(filter(self._judges_a_call, inside))
            | set(filter(_asks_for_label, unread - inside))
            | {each for each in outside if not self._is_next_stage(each, helpers | unread)}
        )

    def _callers(self, call: Conversation) -> list[Exchange]:
        """The turns of agents whose tool calls were running all through it."""
        return [
            turn
            for other, turn in self._flow.waiting_for(call).items()
            if other in self._agents and turn.open_calls
        ]

    def _is_read(self, call: Conversation) -> bool:
        return any(self._flow.reads_label(call, other) for other in self._receivers[call])

    def _judges_a_call(self, call: Conversation) -> bool:
        if not _is_structured(call) and len(words(answer_of(call))) >= PHRASE_WORDS:
            return False
        request, callers = PromptText(call.turns[0].prompt), self._callers(call)
        briefing = [
            tool_call
            for turn in callers
            for tool_call in turn.open_calls
            if self._flow.brief_length(tool_call, call)
        ]
        if briefing:
            return any(request.holds(tool_call.tool) for tool_call in briefing)
        return not any(_reads_tool_traffic(call, turn) for turn in callers)

    def _shared_out(self) -> set[Conversation]:
        """The one-call windows whose neighbour among all the calls is one in the same role."""
        calls = sorted(
            ((turn, conversation) for conversation in self._labels for turn in conversation.turns),
            key=lambda each: each[0].started,
        )
        return {
            conversation
            for (earlier, first), (later, second) in pairwise(calls)
            if self._agents.isdisjoint((first, second))
            and any(earlier.prompt.role)
            and earlier.prompt.role == later.prompt.role
            for conversation in (first, second)
        }

    def _is_next_stage(self, call: Conversation, aside: set[Conversation]) -> bool:
        senders = [sender for sender in self._senders[call] if sender not in aside]
        if len(senders) > 1 or not self._agents.issuperset(senders):
            return True
        return any(_reads_tool_traffic(call, sender.turns[-1]) for sender in senders)


def _is_agent(conversation: Conversation) -> bool:
    first, *later = conversation.turns
    own_tools = [tool for tool in first.prompt.declared_tools if not tool.builtin]
    is_output_schema = len(own_tools) == 1 and is_forced(first.prompt)
    return bool(later) or (bool(own_tools or first.open_calls) and not is_output_schema)


def _helps(call: Conversation, caller: Exchange) -> bool:
    prompt = call.turns[0].prompt
    runs_a_tool = any(tool.builtin for tool in prompt.declared_tools) and is_forced(prompt)
    return runs_a_tool or set() < set(prompt.system) < set(caller.prompt.system)


def _is_structured(call: Conversation) -> bool:
    in_text = answer_of(call).lstrip().startswith(_STRUCTURED_OPENINGS)
    return in_text or bool(structured_output(call))


def _is_label(call: Conversation) -> bool:
    most = _STRUCTURED_LABEL_WORDS if _is_structured(call) else _LABEL_WORDS
    return bool(answer_of(call) or structured_output(call)) and len(words(answer_of(call))) <= most


def _asks_for_label(call: Conversation) -> bool:
    prompt = call.turns[0].prompt
    text = prompt.history.message.text
    ends = text[:_INSTRUCTION_CHARACTERS], text[-_INSTRUCTION_CHARACTERS:]
    return any(map(_ASKS_FOR_LABEL.search, (*prompt.system, *ends)))


def _reads_tool_traffic(call: Conversation, turn: Exchange) -> bool:
    """Whether its request holds the turn's tool call, or a result that the turn had not quoted."""
    prompt = call.turns[0].prompt
    if turn.open_calls and holds_reply(prompt.history.messages(), turn):
        return True
    request, said = PromptText(prompt), spaced(turn.reply.text if turn.reply else "")
    results = (b.text for b in turn.prompt.history.blocks() if b.kind == "tool_result")
    return any(
        len(words(text)) >= PHRASE_WORDS
        and request.holds_opening(text)
        and spaced(text) not in said
        for text in results
    )
