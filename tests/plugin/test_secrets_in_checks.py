"""Names, checks and the command show no secret, and a blanked one fails no check."""

import json

from pytest_context.analysis.workers.citations import cited_in
from pytest_context.cli import main
from pytest_context.redaction.marks import mark_for
from pytest_context.storage.paths import safe_name
from tests.support.secrets import jwt, noise, shows_part_of

SECRET = noise(30)
BY_TOKEN = f"""
@pytest.mark.parametrize("token", [{SECRET!r}])
def test_each(token_budget, token): ask(client, "Hello.")
"""


def test_a_folder_is_named_without_the_secret_and_is_found_where_it_is_unknown(
    project, monkeypatch
):
    project.write(BY_TOKEN)
    monkeypatch.setenv("SHIP_TOKEN", SECRET)
    project.record()
    assert not shows_part_of(SECRET, str(project.only("recording.json")))
    monkeypatch.delenv("SHIP_TOKEN")
    project.run("--context-mode=replay").assert_outcomes(passed=1)


def test_a_folder_that_was_named_with_the_secret_is_still_used(project, monkeypatch):
    project.write(BY_TOKEN)
    project.record()
    assert project.only("recording.json").parts[-3] == safe_name(f"test_each[{SECRET}]")
    monkeypatch.setenv("SHIP_TOKEN", SECRET)
    project.run("--context-mode=replay").assert_outcomes(passed=1)


def test_a_task_that_holds_a_secret_is_found_in_its_requests(project):
    project.write("""
TASK = "Query postgres://clerk:" + "tiger@db/log."
def test_retained(token_budget):
    ask(client, TASK)
    token_budget.assert_retained(TASK)
def test_sweep(sweep):
    sweep(lambda trial: bool(ask(client, trial.task)), task=TASK, lengths=[0, 1, 2, 3], seed=1)
""")
    project.run().assert_outcomes(passed=2)


def test_a_failure_quotes_no_secret_that_its_arguments_hold(project):
    project.write("""
from tests.support.secrets import jwt
def test_window(token_budget):
    ask(client, "Hello.")
    token_budget.assert_within(peak=1, window=jwt())
""")
    run = project.run()
    run.stdout.fnmatch_lines(["*no window matches*"])
    assert not shows_part_of(jwt(), run.stdout.str())


def test_a_mark_is_no_citation():
    assert cited_in(f"It is at {mark_for(jwt())} [doc-1]", None, {"doc-1"}) == ["doc-1"]


def test_an_audit_shows_no_secret(tmp_path, capsys):
    call = {"type": "tool_use", "id": "a", "name": jwt(), "input": {}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": jwt()}
    said = [("user", jwt()), ("assistant", [call]), ("user", [result]), ("assistant", jwt())]
    log = tmp_path / "log.json"
    log.write_text(json.dumps([{"role": role, "content": content} for role, content in said]))
    for options in ([], ["--json"]):
        assert main(["audit", str(log), "--max-tool-results=1", *options]) == 1
        assert not shows_part_of(jwt(), "".join(capsys.readouterr()))
