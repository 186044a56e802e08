"""Each check on workers passes when it should, and names the worker when it fails."""

import re

import pytest

from pytest_context import ContextRegression, UsageError
from tests.support.agents import TOPICS, answer, document, finding, loop, team

KNOWN = [f"doc-{topic}" for topic in TOPICS]


@pytest.fixture
def run_with(model, client, orchestrated_system):
    """Run a lead and three workers, of which the one on the crew answers `said`."""

    def delegate(topic):
        return answer(loop(client, topic, {"read": document}, system="You research."))

    def run(said=None):
        model.script = lambda body: said if said and team(body) == finding("crew") else team(body)
        return orchestrated_system(loop, client, "Report.", {"delegate": delegate, "write": str})

    return run


def fails(line):
    return pytest.raises(ContextRegression, match=f"^{re.escape(line)}")


@pytest.mark.parametrize(
    ("said", "line"),
    [
        ("- It had 270 men [doc-99]", "worker `delegate#2` cites doc-99, which does not exist"),
        (
            "- It had 270 men [doc-route]",
            "worker `delegate#2` cites doc-route, which it never read",
        ),
        (
            "- Many [doc-crew]\n- It had 270 men",
            'worker `delegate#2` cites nothing for "It had 270',
        ),
        ("## Gaps\n- Everything", "worker `delegate#2` makes no claim"),
    ],
)
def test_bad_citations(said, line, run_with):
    with fails(line):
        run_with(said).assert_cites(KNOWN)


def test_gaps_need_no_citation_and_ids_can_have_another_form(run_with):
    run = run_with("## Findings\n- It had 270 men (doc-crew)\n\nGaps:\n- Their names")
    run.assert_cites(KNOWN, pattern=r"doc-\w+")
    with fails("worker `delegate#2` cites nothing"):
        run.assert_cites(KNOWN, pattern=r"doc-\w+", ignore_sections=[])


def test_a_heading_in_another_language_is_met_with_the_argument_that_ignores_it(run_with):
    run = run_with("Hallazgos:\n- 270 hombres [doc-crew]\n\n## Lagunas\n- Sus nombres")
    with fails('worker `delegate#2` cites nothing for "Sus nombres"') as failure:
        run.assert_cites(KNOWN)
    assert 'pass ignore_sections=["Gaps", "Lagunas"].' in str(failure.value)
    run.assert_cites(KNOWN, ignore_sections=["Gaps", "Lagunas"])


def test_an_uncited_finding_is_not_met_with_that_argument(run_with):
    with fails("worker `delegate#2` cites nothing") as failure:
        run_with("Hallazgos:\n- 270 hombres [doc-crew]\n- Cinco naves").assert_cites(KNOWN)
    assert "ignore_sections" not in str(failure.value)


def test_tools_by_role(run_with):
    run = run_with()
    run.assert_tools(orchestrator=["delegate", "write"], workers=["read", "search"])
    with fails("orchestrator `agent` was offered `write`; allowed: delegate"):
        run.assert_tools(orchestrator=["delegate"])
    with fails("worker `delegate` was offered `read`; allowed: no tools"):
        run.assert_tools(workers=[])


def test_effort(run_with):
    run = run_with()
    run.assert_effort(workers=(2, 4), tool_calls=(1, 1))
    with fails("3 workers, expected 11 or more"):
        run.assert_effort("research")
    with fails("worker `delegate` made 1 tool call, expected 10 to 15"):
        run.assert_effort("comparison")
    with fails("worker `delegate` is at depth 1, limit 0: agent > delegate"):
        run.assert_effort(depth=0)


def test_workers_of_workers_are_too_deep(model, client, orchestrated_system):
    def lead(levels):
        def delegate(topic):
            if levels:
                return lead(levels - 1)
            return answer(loop(client, topic, {"read": document}, system="You research."))

        return answer(loop(client, f"Level {levels}", {"delegate": delegate}, system=f"L{levels}"))

    model.script = lambda body: (
        team(body)[:1] if isinstance(team(body), list) and "L" in body["system"] else team(body)
    )
    run = orchestrated_system(lead, 1)
    run.assert_effort(workers=(2, 2), depth=2)
    with fails("worker `delegate#2` is at depth 2, limit 1"):
        run.assert_effort()


def test_briefs(model, client, run_with, orchestrated_system):
    run = run_with()
    run.assert_briefs(contain=["Research", re.compile(r"the \w+\.")])
    with fails('the brief of worker `delegate` lacks "Output format": "Research the route."'):
        run.assert_briefs(contain=["Output format"])
    twins = orchestrated_system(lambda: [loop(client, "Research the crew.", {}) for _ in "ab"])
    with fails("workers `agent` and `agent#2` have the same brief"):
        twins.assert_briefs()


def test_a_pattern_selects_workers_and_must_find_one(run_with):
    run = run_with("word " * 300)
    run.assert_crossing(at_most=50, worker="delegate#3")
    with pytest.raises(ContextRegression, match=r"^crossing \d+ tokens from worker `delegate#2`"):
        run.assert_crossing(at_most=50, worker="delegate")
    with fails("no worker matches 'critic': there are delegate, delegate#2, delegate#3"):
        run.assert_isolated(worker="critic")


def test_a_system_that_calls_no_model_fails(orchestrated_system):
    with fails("no model call was seen"):
        orchestrated_system(lambda: None).assert_isolated()


@pytest.mark.parametrize(
    "misuse",
    [
        lambda run: run.assert_crossing(at_most=-1),
        lambda run: run.assert_cites("doc-crew"),
        lambda run: run.assert_cites(KNOWN, pattern="("),
        lambda run: run.assert_tools(),
        lambda run: run.assert_effort("huge"),
        lambda run: run.assert_effort(workers=(4, 2)),
        lambda run: run.assert_briefs(distinct=False),
        bool,
    ],
)
def test_misuse_is_a_usage_error(misuse, orchestrated_system):
    with pytest.raises(UsageError):
        misuse(orchestrated_system(lambda: None))
