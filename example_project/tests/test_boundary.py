import pytest
from pytest_context import ContextRegression

from magallanes import Orchestrator, Task, workers
from magallanes.messages import text_of

TASK = Task("Alondra")


def test_workers_return_distillates(orchestrated_system, model, documents):
    run = orchestrated_system(Orchestrator(model, documents).run, TASK)

    run.assert_isolated()
    run.assert_crossing(at_most=200 if model.chooses_tools else 60)
    run.assert_cites([document.id for document in documents])
    run.assert_tools(
        orchestrator=["delegate", "verify", "write_section"], workers=["search", "read"]
    )
    run.assert_briefs(contain=["Objective:", "Output:", "Tools:", "Limits:"], distinct=True)
    run.assert_effort(workers=(2, 6), tool_calls=(1, 6))
    run.assert_no_regression()


def test_a_false_sub_agent_is_caught(orchestrated_system, model, documents, monkeypatch):
    monkeypatch.setattr(workers, "distil", lambda transcript: "\n".join(map(text_of, transcript)))

    run = orchestrated_system(Orchestrator(model, documents).run, TASK)

    with pytest.raises(ContextRegression, match="researcher"):
        run.assert_isolated()
    with pytest.raises(ContextRegression, match="researcher"):
        run.assert_crossing(at_most=60)


@pytest.mark.small_model
def test_an_invented_citation_is_caught(orchestrated_system, model, documents, monkeypatch):
    monkeypatch.setattr(workers, "nearest_source", lambda finding, texts: "doc-404")

    run = orchestrated_system(Orchestrator(model, documents).run, TASK)

    with pytest.raises(ContextRegression, match="doc-404"):
        run.assert_cites([document.id for document in documents])
    assert "doc-404" not in run.output, "the verifier should keep it out of the report"
