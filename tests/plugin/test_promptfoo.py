import pytest

from tests.support.model import error, overflow

HEADER = """
import anthropic
import pytest
from pytest_context import from_promptfoo, scorers

pytestmark = pytest.mark.sweep(lengths=[0, 1, 2, 3], seed=5)

def observed(prompt, options, context):
    messages = [{"role": "user", "content": prompt}]
    try:
        client = anthropic.Anthropic(max_retries=0)
        reply = client.messages.create(model="m", max_tokens=9, messages=messages)
    except Exception as error:
        return {"output": "", "error": str(error)}
    return {"output": reply.content[0].text, "tokenUsage": {"total": 1_000_000}}
"""


@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_an_unobserved_provider_declares_its_tokens(pytester, keyword):
    pytester.makepyfile(
        HEADER
        + f"""
{keyword} call_api(prompt, options, context):
    size = context["vars"]["size"]
    if size == 3:
        return {{"error": "prompt is too long: 250000 tokens > 200000 maximum"}}
    return {{"output": prompt, "tokenUsage": {{"prompt": 100 * (size + 1), "completion": 7}}}}

def test_it(sweep):
    system = from_promptfoo(call_api, "seed {{{{seed}}}}", length_var="size")
    curve = sweep(system, score=scorers.contains("seed 5"))
    assert [(p.score, p.tokens, p.overflows) for p in curve.points] == [
        (1, 107, 0), (1, 207, 0), (1, 307, 0), (0, None, 1)
    ]
    assert curve[0].trials[0].trace.calls[0].source == "declared"
"""
    )
    pytester.runpytest().assert_outcomes(passed=1)


def test_observed_calls_are_counted_once_and_replay(pytester, model):
    model.script = lambda body: overflow() if body["messages"][0]["content"][0] == "3" else "ok"
    pytester.makepyfile(
        HEADER
        + """
def test_it(sweep):
    curve = sweep(from_promptfoo(observed, "{{length}} {{filler}}"), score=scorers.contains("ok"))
    assert [point.score for point in curve.points] == [1, 1, 1, 0]
    assert [call.source for call in curve[2].trials[0].trace.calls] == ["reported"]
    assert curve[0].tokens < curve[2].tokens < 1_000
"""
    )
    for mode in ("record", "replay"):
        pytester.runpytest(f"--context-mode={mode}").assert_outcomes(passed=1)
    assert len(model.requests) == 4


def test_an_error_fails_the_test_and_names_the_trial(pytester, model):
    model.script = lambda body: error(529, "Overloaded")
    pytester.makepyfile(
        HEADER + "def test_it(sweep): sweep(from_promptfoo(observed, 'hi'), score=bool)"
    )
    result = pytester.runpytest()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E *observed returned an error: *Overloaded*", "E *at length 0*"])
