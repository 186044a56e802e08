"""Requests and exchanges for the meter's tests, and a counter whose figures are plain to see."""

from pytest_context.counting.counters.estimate import Estimator
from pytest_context.counting.meter import Meter
from pytest_context.exchange import Charge, Exchange, Usage
from pytest_context.protocols.anthropic import PromptReader
from pytest_context.trace import PART_NAMES, largest_result_tool

MODEL = "claude-sonnet-4-5"


def default_meter():
    return Meter(Estimator(), "estimate")


class WordCounter:
    def __init__(self, source="counted"):
        self.source = source
        self.texts = []

    def count(self, text, model):
        self.texts.append(text)
        return len(text.split())


def word_meter(source="counted"):
    return Meter(WordCounter(source), "words")


def words(number, word="word"):
    return " ".join([word] * number)


def tool(name, size=20):
    return {"name": name, "description": words(size), "input_schema": {"type": "object"}}


def user(*content):
    return _message("user", content)


def assistant(*content):
    return _message("assistant", content)


def _message(role, content):
    blocks = [{"type": "text", "text": c} if isinstance(c, str) else c for c in content]
    return {"role": role, "content": blocks}


def call(call_id, name="read"):
    return {"type": "tool_use", "id": call_id, "name": name, "input": {}}


def result(call_id, content):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content}


def turn(call_id, size, name="read"):
    return [assistant(call(call_id, name)), user(result(call_id, words(size)))]


def usage(context, output=10, **fields):
    return Usage(context, (Charge(context, output),), **fields)


def exchange(prompt, context=None, **fields):
    reported = None if context is None else usage(context)
    return Exchange(prompt, **{"origin": "live", "usage": reported, **fields})


class Requests:
    """Makes the prompts of one window. A call's keywords replace the window's."""

    def __init__(self, **fields):
        self._reader = PromptReader()
        self._fields = {"model": MODEL, **fields}

    def __call__(self, *messages, **fields):
        return self._reader.read({**self._fields, **fields, "messages": list(messages)})


def assert_consistent(parts):
    assert min(getattr(parts, name) for name in PART_NAMES) >= 0
    assert min([0, *parts.tools_by_name.values(), *parts.tool_results_by_name.values()]) == 0
    assert sum(parts.tools_by_name.values()) <= parts.tools
    assert sum(parts.tool_results_by_name.values()) == parts.tool_results
    assert parts.largest_tool_result <= parts.tool_results_by_name.get(
        largest_result_tool(parts), 0
    )
    assert 0 <= parts.inferred <= parts.system
