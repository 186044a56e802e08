"""The example's agent when the model chooses the tools, against a scripted model on loopback."""

import json
import re
from pathlib import Path

import pytest

from pytest_context import assert_well_formed
from tests.support.model import ScriptedModel, text_of, tool_use

EXAMPLE = Path(__file__).parents[2] / "example_project"
CLAIM = "- The captain of the ship Alondra was Ortega [doc-24]"
REPORT = f"## Crew\n{CLAIM}"


@pytest.fixture
def magallanes(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    return pytest.importorskip("magallanes")


@pytest.fixture
def research(magallanes, monkeypatch):
    """Run an architecture on a script. Returns the report, and the requests that were sent."""
    documents = magallanes.load_documents(EXAMPLE / "corpus" / "alondra.jsonl")

    def run(architecture, script, **options):
        with ScriptedModel(script) as server:
            monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
            monkeypatch.setenv("ANTHROPIC_API_KEY", "scripted")
            model = magallanes.connect("claude-haiku-5-5")
            with model.client:
                agent = getattr(magallanes, architecture)(model, documents, **options)
                return agent.run(magallanes.Task("Alondra")), server.requests

    return run


def last_text(body):
    return text_of(body["messages"][-1])


def tool_names(body):
    return [tool["name"] for tool in body["tools"]]


def historian(body):
    """Plays every role, and takes each step from the last thing that it was told."""
    last, tools = last_text(body), tool_names(body)
    first_turn = len(body["messages"]) == 1
    if "Saved." in last or "## Crew" in last:
        return "Done."
    if "delegate" in tools:
        if "Supported" in last:
            return [tool_use("write_section", title="Crew", text=CLAIM)]
        if CLAIM in last:
            return [tool_use("verify", claims=CLAIM)]
        return [tool_use("delegate", question="Who commanded the Alondra?")]
    if tools == ["read"]:
        return [tool_use("read", id="doc-24")] if first_turn else "- Supported [doc-24]"
    if first_turn:
        return [tool_use("search", query="captain", limit=1)]
    if "private trade" not in last:
        return [tool_use("read", id=re.search(r"\[(.+?)\]", last)[1])]
    if "write_section" in tools:
        return [tool_use("write_section", title="Crew", text=CLAIM)]
    return CLAIM


def test_the_monolith_follows_the_model_and_only_appends(research):
    report, requests = research("Monolith", historian)

    assert report == REPORT
    assert [len(body["messages"]) for body in requests] == [1, 3, 5, 7]
    [*_, marked] = requests[-2]["messages"][-1]["content"]
    assert marked.pop("cache_control") == {"type": "ephemeral"}
    assert requests[-1]["messages"][:5] == requests[-2]["messages"]
    assert_well_formed(requests[-1]["messages"])


def test_the_orchestrator_sees_only_distillates(research, orchestrated_system):
    run = orchestrated_system(research, "Orchestrator", historian)
    report, requests = run.output

    assert report == REPORT
    assert [worker.name for worker in run.workers] == ["researcher", "verifier"]
    assert run.workers[0].distillate == CLAIM
    assert "private trade" not in json.dumps([b for b in requests if "delegate" in tool_names(b)])
    run.assert_isolated()
    run.assert_cites(["doc-24"])
    run.assert_tools(
        orchestrator=["delegate", "verify", "write_section"], workers=["search", "read"]
    )


def test_the_model_carries_on_from_a_compacted_thread(research):
    report, requests = research("Orchestrator", historian, compact_above=0)

    assert report == REPORT
    assert len(requests[-1]["messages"]) == 1
    assert REPORT in last_text(requests[-1])


@pytest.mark.parametrize(
    ("mistake", "told"),
    [
        (tool_use("read", id="doc-404"), "There is no document doc-404."),
        (tool_use("read", title="doc-24"), "There is no tool read with those parameters."),
        (tool_use("burn"), "There is no tool burn with those parameters."),
    ],
)
def test_the_model_is_told_of_its_mistakes(research, mistake, told):
    _, requests = research("Monolith", lambda b: [mistake] if len(b["messages"]) == 1 else "Oh.")

    [result] = requests[-1]["messages"][-1]["content"]
    assert (result["content"], result["is_error"]) == (told, True)


def test_an_unknown_model_is_refused(magallanes):
    with pytest.raises(ValueError, match="unknown model 'smollm2-1b'"):
        magallanes.connect("smollm2-1b")


def test_each_request_has_two_breakpoints_however_long_the_thread(research):
    _, requests = research("Monolith", historian)

    assert [json.dumps(body).count("cache_control") for body in requests] == [2] * 4


def test_snippets_are_the_nearest_paragraphs_in_their_order(magallanes):
    text = "Rope.\n\nThe banker\nwrote.\n \nTar.\n\nA banker paid.\n\nThe banker paid in gold."
    library = magallanes.library.Library([magallanes.Document("a", text)])

    snippets = "The banker wrote.\n\nA banker paid.\n\nThe banker paid in gold."
    assert library.read_snippets("a", "banker paid") == f"[a] {snippets}"
    listing = f"{library.read_snippets('a', 'banker paid')}\n[b] Tar."
    assert magallanes.library.parse_listing(listing) == {"a": snippets, "b": "Tar."}


def test_a_fixed_plan_cannot_read_snippets(magallanes):
    model = magallanes.connect("smollm2-135m")
    with model.client, pytest.raises(ValueError, match="follows a fixed plan"):
        magallanes.Monolith(model, [], snippets=True)


def test_the_archive_follows_from_its_seed(magallanes):
    generate = pytest.importorskip("scripted.archive").generate
    papers = generate(seed=1)

    assert papers == generate(seed=1) != generate(seed=2)
    assert len({paper.id for paper in papers}) == 30
    assert all(finding in paper.text for paper in papers for finding in paper.findings)
