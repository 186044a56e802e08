import json

from hypothesis import Phase, find, given, settings

import pytest_context
from pytest_context import strategies
from tests.support.histories import assert_valid_request, blocks_of


def traits(messages):
    if len(messages) > 40:
        yield "long"
    for message in messages:
        blocks = blocks_of(message)
        kinds = [block["type"] for block in blocks]
        yield from kinds
        if kinds.count("tool_use") > 1:
            yield "parallel"
        for result in (block for block in blocks if block["type"] == "tool_result"):
            if len(json.dumps(result)) > 500_000:
                yield "huge"
            if result.get("is_error"):
                yield "failed"
            if not result["content"]:
                yield "empty"


def test_conversations_are_valid_and_hold_every_hard_case():
    seen = set()

    @settings(max_examples=100)
    @given(strategies.conversations())
    def check(messages):
        assert_valid_request(messages)
        pytest_context.assert_well_formed(messages)
        seen.update(traits(messages))
        # Code under test may edit in place, which must not reach a later example.
        for message in messages:
            for block in blocks_of(message):
                block.clear()

    check()
    assert seen >= {"long", "parallel", "huge", "failed", "empty", "thinking", "redacted_thinking"}


def test_a_counterexample_is_minimal():
    smallest = find(
        strategies.conversations(),
        lambda messages: "tool_result" in traits(messages[-1:]),
        settings=settings(phases=[Phase.generate, Phase.shrink]),
    )
    call = {"type": "tool_use", "id": "toolu_1_1", "name": "search", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "toolu_1_1", "content": ""}
    assert [message["content"] for message in smallest] == ["Task", [call], [result]]
