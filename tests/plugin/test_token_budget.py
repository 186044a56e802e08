import pytest

from tests.support.model import error


def failure(result, line):
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([f"E *: {line}"])


def test_a_breach_names_the_part_the_tool_and_the_lever(project):
    project.write("""
def test_budget(token_budget):
    research()
    token_budget.assert_within(peak=300, calls=1, system=1_000)
""")
    result = project.run()
    failure(
        result, "peak context 6?? tokens, limit 300: tool results are ??%, and `read` returned *"
    )
    result.stdout.fnmatch_lines(["E *also 2 model calls, limit 1*", "E *To fix: compress*"])
    result.stdout.no_fnmatch_line("*pytest_context/*.py*")


@pytest.mark.parametrize(
    "measure",
    ["peak", "fixed", "system", "tools", "history", "tool_results", "largest_tool_result", "total"],
)
def test_limits_are_inclusive(measure, project):
    project.write(f"""
def test_budget(token_budget):
    research()
    trace = token_budget.trace
    parts = trace.calls[-1].parts
    value = {{"peak": trace.peak, "total": trace.total_tokens}}.get("{measure}")
    value = value or getattr(parts, "{measure}")
    token_budget.assert_within({measure}=value)
    print("held")
    token_budget.assert_within({measure}=value - 1)
""")
    result = project.run()
    failure(result, "* tokens, limit *: *")
    result.stdout.fnmatch_lines(["held"])


def test_the_marker_fails_the_call_phase_and_the_nearest_wins(project):
    project.write("""
pytestmark = pytest.mark.token_budget(peak=100, calls=5)

def test_over():
    research()

@pytest.mark.token_budget(peak=5_000)
def test_under():
    research()
""")
    result = project.run("--strict-markers", "-m", "context")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*peak context * limit 100: *", "FAILED *test_over*"])


@pytest.mark.parametrize(
    ("marker", "fault"),
    [
        ("token_budget(peek=1)", "unknown limit 'peek': did you mean peak?"),
        ("token_budget(peak=-1)", "peak must be a number, 0 or more, not -1"),
        ("token_budget(peak='1')", "peak must be a number*"),
        ("token_budget", "no limit was given*"),
        ("token_budget(100)", "it takes keywords only"),
        ("sweep(lengths=[0, 1, 2, 3], seed=1)", "the test does not use the sweep fixture*"),
    ],
)
def test_a_bad_marker_is_refused_at_collection(marker, fault, project):
    project.write(
        f"def test_first(): research()\n@pytest.mark.{marker}\ndef test_bad(): research()"
    )
    result = project.run()
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines([f"test_agent.py::test_bad: @pytest.mark.*: {fault}"])
    assert project.model.requests == []


@pytest.mark.parametrize(
    "body",
    [
        "assert_within(peak=1)",
        "assert_retained('a')",
        "assert_well_formed()",
        "assert_no_regression()",
    ],
)
def test_a_gate_that_measured_nothing_fails(body, project):
    project.write(f"def test_idle(token_budget): token_budget.{body}")
    failure(project.run("--context-update=new"), "no model call was seen*")


def test_function_fixtures_count_in_any_order_and_wider_ones_never(project):
    project.write("""
@pytest.fixture(scope="module")
def warm(): ask(client, "Warm up.")

@pytest.fixture
def found(): return research()

def test_calls(warm, found, token_budget):
    assert len(token_budget.trace.calls) == 2
""")
    project.record()
    result = project.run("--context-mode=replay")
    result.stdout.fnmatch_lines(
        ["E *a model call in the module-scoped fixture warm belongs to no*"]
    )
    assert project.model.requests == []


def test_a_swallowed_outage_is_not_a_small_budget(project):
    project.model.script = lambda body: (
        "Fine." if len(project.model.requests) < 2 else error(529, "Overloaded")
    )
    project.write("""
def test_budget(token_budget):
    ask(client, "One")
    try:
        research()
    except anthropic.APIError:
        pass
    token_budget.assert_within(peak=100)
""")
    result = project.run("--context-mode=record")
    result.stdout.fnmatch_lines(['E *ProviderOutage: a model call failed with "HTTP 529*'])
    assert project.files() == {}


def test_a_refused_request_is_checked_for_its_form(project):
    project.model.script = lambda body: error(400, "unexpected tool_use_id")
    project.write("""
def test_form(token_budget):
    result = {"type": "tool_result", "tool_use_id": "a", "content": "Far"}
    with pytest.raises(anthropic.BadRequestError):
        ask(client, [result])
    token_budget.assert_well_formed()
""")
    failure(project.run(), "in a request that was refused, tool result `a` has no call before it")


def test_count_and_load_need_no_call(project):
    project.write("""
from tests.support.agents import tool

def test_offline(token_budget):
    parts = token_budget.count(model="claude-sonnet-4-6", system=SYSTEM, tools=[tool("read")])
    assert parts.tools > 496 > parts.system > 0 == parts.tool_results
    asked = {"role": "user", "content": document("route")}
    token_budget.load([asked, {"role": "assistant", "content": "Far."}])
    token_budget.assert_within(history=100)
""")
    failure(project.run(), "history ??? tokens (estimated), limit 100: *")
    assert project.model.requests == []


def test_hooks_supply_a_counter_and_receive_the_result(project):
    project.pytester.makeconftest("""
class Words:
    source = "counted"
    def count(self, text, model): return 1000 * len(text.split())

def pytest_context_counter(name):
    return Words() if name == "words" else None

def pytest_context_result(result):
    print("\\nchecks:", [check["outcome"] for check in result["tests"][0]["checks"]])
""")
    project.write("""
import pytest_context

def test_counter(token_budget):
    assert pytest_context.count(system="one two").system // 1000 == 2
    research()
    token_budget.assert_within(calls=2)
""")
    result = project.run("-o", "context_counter=words")
    result.assert_outcomes(passed=1)
    assert "checks: ['passed']" in result.outlines
    project.run("-o", "context_counter=wrods").stdout.fnmatch_lines(
        ["E *context_counter is 'wrods'*"]
    )
