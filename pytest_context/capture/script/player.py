"""Answers each request of a scripted test, and says what became of the script."""

import json
from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches

from pytest_context.capture.broken_replay import latest_errors
from pytest_context.capture.excluded import exclusion
from pytest_context.capture.observed_call import ObservedCall
from pytest_context.capture.script.demands import (
    Demands,
    is_known_answer_tool,
    parameters_of,
    read_demands,
)
from pytest_context.capture.script.least import least_value
from pytest_context.capture.script.turns import Said, Turns, call_of
from pytest_context.checks import Check
from pytest_context.content import Json, Prompt
from pytest_context.counting.meter import Meter
from pytest_context.errors import LimitReached, UsageError
from pytest_context.protocols.anthropic import PromptReader
from pytest_context.protocols.anthropic_messages import MESSAGES
from pytest_context.protocols.registry import PROTOCOLS
from pytest_context.protocols.responses import Reply, Response, read_reply, response_to
from pytest_context.protocols.wire import Draft
from pytest_context.wording import counted, excerpt, plain

_FINAL_ANSWER = "Done."
# An agent that does not accept our short answer may ask for ever.
_MOST_UNSCRIPTED = 1_000
_MOST_TOOLS_SHOWN = 12
# What Anthropic and OpenAI, Gemini and Bedrock call the result of a token count.
_COUNT_FIELDS = ("input_tokens", "totalTokens", "inputTokens")


class Player:
    def __init__(self, meter: Meter) -> None:
        # Each tool that returned an error, as a phrase, and that error. By where it stands.
        self.tool_errors: dict[object, tuple[str, str]] = {}
        self._meter = meter
        self._turns = Turns()
        self._unscripted = 0
        # Since the latest turn went out: the requests that took none, and the tools they offered.
        self._waited = 0
        self._offered: dict[str, None] = {}

    def add(self, turns: Iterable[object]) -> None:
        __tracebackhide__ = True
        self._turns.add(turns)

    def answer(self, call: ObservedCall) -> tuple[Response, Reply]:
        """The response for the agent, and the reply to measure, which has no usage."""
        __tracebackhide__ = True
        protocol, prompt = call.http.protocol, call.exchange.prompt
        if protocol is None:
            return self._count(call.http.body), Reply()
        name, said = self._choose(call, read_demands(prompt))
        text, calls = (said, ()) if isinstance(said, str) else ("", said)
        written = text + "".join(each.name + json.dumps(each.arguments) for each in calls)
        draft = Draft(
            name,
            text,
            {f"call_{name}_{position}": each for position, each in enumerate(calls, 1)},
            input_tokens=self._size(prompt),
            output_tokens=self._meter.text(written, prompt.model),
        )
        request = call.request.body
        response = response_to(request, protocol, protocol.write_reply(draft, request))
        return response, replace(read_reply(protocol, response), usage=None)

    def unused(self) -> Check | None:
        """The failure of a test that has ended, if it has left a turn unused."""
        if not (unsent := self._turns.unsent):
            return None
        turn, more = unsent[0], len(unsent) - 1
        headline = f"the script's {turn}, was not used"
        headline += f", nor {counted(more, 'later turn')}" if more else ""
        if not self._waited:
            reason = "The agent made no further model call."
        elif isinstance(turn.said, str):
            reason = "Each later request required JSON or a tool call. Give this turn as one."
        else:
            reason = self._why_not_offered([call.name for call in turn.said])
        return Check("script", "failed", headline, reason)

    def warnings(self) -> list[str]:
        return [
            f"{tool} returned an error, which was measured instead of its result: "
            + excerpt(text, 160)
            for tool, text in dict.fromkeys(self.tool_errors.values())
        ]

    def _choose(self, call: ObservedCall, demands: Demands) -> tuple[str, Said]:
        __tracebackhide__ = True
        if exclusion.get() == "judge":
            raise UsageError(
                "a judge cannot run after token_budget.script: a script's answers are never scored"
            )
        if exclusion.get() is None:
            prompt = call.exchange.prompt
            for position, error in enumerate(latest_errors(prompt)):
                self.tool_errors[call.window, prompt.history.length, position] = error
            if taken := self._turns.take(demands, call.window):
                self._waited, self._offered = 0, {}
                return f"script_{taken[0]}", taken[1]
            self._waited += 1
            self._offered |= dict.fromkeys(tool.full_name for tool in demands.tools)
        self._unscripted += 1
        if self._unscripted > _MOST_UNSCRIPTED:
            raise LimitReached(
                f"the agent has made {_MOST_UNSCRIPTED:,} model calls that the script has no turn "
                "for, so it may be looping: end the script with an answer that it accepts"
            )
        return f"default_{self._unscripted}", _least_reply(demands)

    def _why_not_offered(self, names: list[str]) -> str:
        offered = list(self._offered)
        missing = next((name for name in names if name not in offered), None)
        if missing is None:
            return "No later request offered all of these tools at once."
        # An MCP server's tool has a prefix, as in `mcp__archive__read`.
        alike = [name for name in offered if name.endswith(missing)]
        alike = alike or get_close_matches(missing, offered, 1)
        shown = ", ".join(plain(name) for name in offered[:_MOST_TOOLS_SHOWN])
        shown += ", ..." if offered[_MOST_TOOLS_SHOWN:] else ""
        reason = f"No later request offered `{plain(missing)}`. They offered {shown or 'no tool'}."
        return f"{reason} Did you mean `{plain(alike[0])}`?" if alike else reason

    def _count(self, body: Json) -> Response:
        """For a request that is not a turn. Only a token count can be answered."""
        __tracebackhide__ = True
        if body.get("path") != "count_tokens":
            raise unscriptable(str(body.get("path")))
        protocol = next((each for each in PROTOCOLS if each.is_request(body)), MESSAGES)
        size = self._size(PromptReader().read_sent(protocol, body))
        content = json.dumps(dict.fromkeys(_COUNT_FIELDS, size)).encode()
        return Response(200, "application/json", content)

    def _size(self, prompt: Prompt) -> int:
        return self._meter.count(prompt, {}).total


def unscriptable(request: str) -> UsageError:
    return UsageError(
        f"a script cannot answer {plain(request)}, and a scripted test never reaches a provider. "
        "Replace that call with a stand-in of your own, or record the test instead"
    )


def _least_reply(demands: Demands) -> Said:
    __tracebackhide__ = True
    if tool := demands.answer_tool:
        arguments = least_value(parameters_of(tool))
        if is_known_answer_tool(tool) and list(arguments.values()) == [""]:
            arguments = dict.fromkeys(arguments, _FINAL_ANSWER)
        return (call_of(tool, arguments),)
    if demands.must_call:
        names = ", ".join(plain(each.full_name) for each in demands.tools[:_MOST_TOOLS_SHOWN])
        raise UsageError(
            f"a request forces a call of one of {names}, and the script has no turn for it: "
            "add the tool_call(...) with which the agent ends"
        )
    return json.dumps(least_value(demands.schema)) if demands.schema else _FINAL_ANSWER
