"""Which call of Claude Code's `Agent` tool started a window, and the type of agent that it named.

A window is the sub-agent of an earlier call whose `prompt` ends its first request. Each call starts
one window. Where several calls have the same prompt, the first rule that singles one out decides.

1. The call's result has the id that the window's requests carry.
2. The call's result, or the notification about it, has the window's answer.
3. Calls and windows are paired in order.

Example: a lead asks `optimist` and `sceptic` one question, in the background. Either may start
first, and the receipt of the second call says "agentId: a7f3". Requests with that id are `sceptic`.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from html import unescape
from typing import NamedTuple

from pytest_context.content import Block
from pytest_context.exchange import Conversation
from pytest_context.windows.call_site import WindowLabel
from pytest_context.windows.message_flow import answer_of, received_blocks
from pytest_context.windows.text_matching import spaced

# Earlier versions call it `Task`.
_TOOLS = ("Agent", "Task")
_DEFAULT_TYPE = "general-purpose"
_RECEIPT = "Async agent launched"
_NOTIFICATION = re.compile(r"<tool-use-id>([^<]*)</tool-use-id>(.*?)</task-notification>", re.S)


class Launch(NamedTuple):
    caller: Conversation
    call: Block
    tick: int
    prompt: str
    # All that the caller was told about it, the call's own result first.
    reports: list[str]

    @property
    def agent_type(self) -> str:
        return str((self.call.arguments or {}).get("subagent_type") or _DEFAULT_TYPE)

    @property
    def is_in_background(self) -> bool:
        return bool(self.reports) and self.reports[0].startswith(_RECEIPT)


def find_launches(labels: Mapping[Conversation, WindowLabel]) -> dict[Conversation, Launch]:
    launches = [launch for conversation in labels for launch in _launches_of(conversation)]
    pairs = [
        (_doubt(launch, child, labels[child]), child.started, launch.tick, position, child)
        for child in (labels if launches else ())
        for brief in [_brief(child)]
        for position, launch in enumerate(launches)
        if launch.tick < child.started
        and launch.caller is not child
        and (brief == launch.prompt or brief.endswith((f"\n{launch.prompt}", f": {launch.prompt}")))
    ]
    found: dict[Conversation, int] = {}
    for *_, position, child in sorted(pairs, key=lambda pair: pair[:-1]):
        if child not in found and position not in found.values():
            found[child] = position
    return {child: launches[position] for child, position in found.items()}


def _launches_of(caller: Conversation) -> list[Launch]:
    calls = [
        (call, turn.finished, str(call.arguments["prompt"]).strip())
        for turn in caller.turns
        for call in turn.open_calls
        if call.tool in _TOOLS and call.arguments and {"prompt", "description"} <= {*call.arguments}
    ]
    reports: defaultdict[str, list[str]] = defaultdict(list)
    for block in (each.block for each in received_blocks(caller)) if calls else ():
        if block.kind == "tool_result":
            reports[block.call_id].append(block.text)
        for call_id, report in _NOTIFICATION.findall(block.text):
            reports[call_id].append(unescape(report))
    return [Launch(caller, *each, reports[each[0].call_id]) for each in calls]


def _brief(child: Conversation) -> str:
    messages = child.turns[0].prompt.history.messages()
    return next((m.text.strip() for m in reversed(messages) if m.role == "user"), "")


def _doubt(launch: Launch, child: Conversation, label: WindowLabel) -> tuple[bool, bool]:
    """Sorts first the pairs that rule 1 singles out, and then those of rule 2."""
    told = "\n".join(launch.reports)
    has_id = bool(label.agent_id) and label.agent_id in told
    has_answer = spaced(answer_of(child)) in spaced(told)
    return not has_id, not has_answer
