"""A test's turns, and which of them answers a request.

1. Turns go out in order.
2. Calls wait for a request that offers all their tools.
3. A text waits for a request that can take it. One that requires JSON, or a call of its answer
   tool, takes only JSON, unless that tool is a framework's and has one text parameter.
4. Workers with the same tools may run at once. So once a window has been sent a call, the turns up
   to the next text are kept for it, and another such worker starts on the calls after them.

Example: the turns are `read(a)`, "A", `read(b)`, "B", and two workers start together. The first
gets `read(a)` and later "A". The second gets `read(b)` and "B", whichever ends first.
"""

import json
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from pytest_context.capture.script.demands import Demands, is_known_answer_tool, parameters_of
from pytest_context.content import Tool
from pytest_context.errors import UsageError
from pytest_context.protocols.wire import ToolCall
from pytest_context.wording import excerpt, plain

# A text, or the calls of one reply.
Said: TypeAlias = str | tuple[ToolCall, ...]


def tool_call(name: str, /, **arguments: Any) -> ToolCall:
    """A turn for `token_budget.script`, in which the model calls this tool."""
    __tracebackhide__ = True
    if not (isinstance(name, str) and name):
        raise UsageError(f"tool_call takes the tool's name as a string, not {plain(repr(name))}")
    try:
        return ToolCall(name, json.loads(json.dumps(arguments, allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise UsageError(f"the arguments of `{plain(name)}` must be JSON: {error}") from None


class _Keeper(NamedTuple):
    window: Hashable
    tools: frozenset[str]


@dataclass(eq=False)
class Turn:
    number: int
    said: Said
    kept_for: _Keeper | None = None

    def __str__(self) -> str:
        if isinstance(self.said, str):
            return f"turn {self.number}, {excerpt(self.said)}"
        return f"turn {self.number}, a call of {' and '.join(_quoted(self.said))}"


class Turns:
    def __init__(self) -> None:
        self.unsent: list[Turn] = []
        self.given = 0

    def add(self, turns: Iterable[object]) -> None:
        __tracebackhide__ = True
        for said in [_read_turn(turn) for turn in turns]:
            self.given += 1
            self.unsent.append(Turn(self.given, said))

    def take(self, demands: Demands, window: Hashable) -> tuple[int, Said] | None:
        """The number of the turn that answers this request, and what it says there."""
        asker = _Keeper(window, frozenset(tool.full_name for tool in demands.tools))
        turn = self._next_for(asker, demands)
        said = _fitted(turn.said, demands) if turn else None
        if turn is None or said is None:
            return None
        position = self.unsent.index(turn)
        del self.unsent[position]
        if not isinstance(turn.said, str):
            for later in self.unsent[position:]:
                later.kept_for = asker
                if isinstance(later.said, str):
                    break
        return turn.number, said

    def _next_for(self, asker: _Keeper, demands: Demands) -> Turn | None:
        first = next(iter(self.unsent), None)
        if not (first and first.kept_for and first.kept_for.tools == asker.tools):
            return first
        own = next((turn for turn in self.unsent if turn.kept_for == asker), None)
        free = next((turn for turn in self.unsent if turn.kept_for is None), None)
        can_start = free and not isinstance(free.said, str) and _fitted(free.said, demands)
        return own or (free if can_start else first)


def _read_turn(turn: object) -> Said:
    __tracebackhide__ = True
    if isinstance(turn, str) and turn.strip():
        return turn
    calls = tuple(turn) if isinstance(turn, list | tuple) else (turn,)
    if calls and all(isinstance(call, ToolCall) for call in calls):
        return calls
    advice = " For structured output, give json.dumps(...)." if isinstance(turn, dict) else ""
    raise UsageError(
        "a turn of a script is a non-blank string, a tool_call(...) or a list of tool calls, "
        f"not {excerpt(repr(turn))}.{advice}"
    )


def _fitted(said: Said, demands: Demands) -> Said | None:
    """What the turn says in reply to this request, or None if it has to wait."""
    if isinstance(said, str):
        return _fitted_text(said, demands)
    tools = [demands.tool_named(call.name) for call in said]
    calls = [call_of(tool, call.arguments) for tool, call in zip(tools, said, strict=True) if tool]
    return tuple(calls) if all(tools) else None


def _fitted_text(text: str, demands: Demands) -> Said | None:
    value = _as_json(text)
    if tool := demands.answer_tool:
        parameters = parameters_of(tool).get("properties") or {}
        name = next(iter(parameters)) if len(parameters) == 1 else None
        takes_text = name and parameters[name].get("type", "string") == "string"
        if isinstance(value, dict) and not (takes_text and name not in value):
            return (call_of(tool, value),)
        if name and takes_text and is_known_answer_tool(tool):
            return (call_of(tool, {name: text}),)
    return None if demands.must_call or (demands.schema and value is None) else text


def _as_json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None


def call_of(tool: Tool, arguments: Any) -> ToolCall:
    return ToolCall(tool.name, arguments, tool.namespace)


def _quoted(calls: Iterable[ToolCall]) -> list[str]:
    return list(dict.fromkeys(f"`{plain(call.name)}`" for call in calls))
