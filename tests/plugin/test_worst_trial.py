"""A failed assertion shows its worst trial, and a command that opens it."""

import re
import shlex

import anthropic
import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from pytest_context import ContextRegression
from pytest_context.cli import main
from pytest_context.storage.results_file import read_result
from tests.support.agents import ask
from tests.support.model import Raw, text_of, tool_use

TESTS = """
import json

LOG = {"log": "The voyage of the Alondra was paid for by Señora Brandt."}


def agent(trial):
    documents = trial.mix(LOG)
    shelf = [] if trial.case == "missed" else documents
    tools = {"read": lambda topic: json.dumps([d.text for d in shelf] if topic == "a" else [])}

    def edit(messages):
        return messages[:1] + messages[1:][-2:] if trial.case == "trimmed" else messages

    return answer(loop(client, "Who paid?", tools, edit=edit))


@pytest.mark.parametrize("name", ["it's $HOME"])
def test_sweep(sweep, name, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    cases = ["trimmed", "missed", "there"]
    curve = sweep(agent, cases=cases, lengths=[0, 1, 2, 3], seed=1, score=lambda text: False)
    assert [t.failure for t in curve[3].trials] == ["dropped", "not retrieved", "ignored"]
    curve.ASSERTION
"""


def reads_twice(body):
    sent = str(body["messages"])
    if "'topic': 'b'" in sent:
        return "Nobody."
    return [tool_use("read", topic="b" if "'topic': 'a'" in sent else "a")]


def shown(result, capsys):
    """What the failure's command prints."""
    command = re.search(r"^E .*: pytest-context (show .*)$", result.stdout.str(), re.MULTILINE)
    capsys.readouterr()
    assert main(shlex.split(command[1])) == 0
    return capsys.readouterr().out


def test_it_says_the_same_when_recorded_and_replayed(project, capsys):
    project.model.script = reads_twice
    project.write(TESTS.replace("ASSERTION", "assert_score(at_least=0.5)"))
    (project.pytester.path / "my tests").mkdir()
    project.file.rename(project.pytester.path / "my tests" / "test_agent.py")
    for mode in ("record", "replay"):
        result = project.run(f"--context-mode={mode}")
        result.stdout.fnmatch_lines(
            [
                'E * Worst trial: case "trimmed" at 0 documents scored 0.00.',
                'E * Failure: dropped. Document "log" was in call 2, and was gone from call 3.',
                'E * It returned "Nobody."',
                "E * See what the model read: pytest-context show 'my tests/*.json' --call 3",
            ]
        )
    assert shown(result, capsys).startswith("Call 3 of 3")


def test_the_dearest_trial_can_be_opened_too(project, capsys):
    project.model.script = reads_twice
    project.write(TESTS.replace("ASSERTION", "assert_tokens(at_most=10)"))
    result = project.run("--context-mode=record")
    result.stdout.fnmatch_lines(['E * Dearest trial: case "there" at 3 documents.'])
    assert "Brandt" in shown(result, capsys)
    result = project.run("--context-mode=live")
    result.stdout.fnmatch_lines(["E * record the sweep: pytest *--context-mode=record"])
    result.stdout.no_fnmatch_line("*pytest-context show*")


def test_a_fake_model_has_no_recording_to_offer(sweep):
    def system(trial):
        reply = AIMessage("It was", response_metadata={"finish_reason": "length"})
        prompt = text_of([str(document) for document in trial.mix("Brandt paid for it.")])
        return GenericFakeChatModel(messages=iter([reply])).invoke(prompt).content

    curve = sweep(system, lengths=[0, 1, 2, 3], seed=1, score=lambda text: False)
    with pytest.raises(ContextRegression, match="Failure: cut off") as failure:
        curve.assert_score(at_least=0.5)
    assert "record" not in str(failure.value)


def test_declared_calls_show_nothing(sweep):
    def system(trial):
        trial.add_usage(input_tokens=100 * len(trial.mix("Brandt paid for it.")))
        return trial.length < 3

    curve = sweep(system, lengths=[0, 1, 2, 3], seed=1)
    assert [point.trials[0].failure for point in curve] == [None, None, None, "unknown"]


SCORED = """
CASES = {"q1": 9, "Is sk-ant-api03-abcdefghijklmnop the key?": 2}


def test_sweep(sweep):
    def system(trial):
        return {"right": trial.length < trial.case, **({"brief": 1} if trial.case == 2 else {})}

    sweep(system, cases=CASES, lengths=[0, 1, 2, 3], seed=1)
"""


@pytest.mark.parametrize(("store", "name"), [(True, "Is [redacted] the key?"), (False, "case 2")])
def test_the_result_has_failures_cases_and_metrics(project, store, name):
    project.write(SCORED)
    project.run("--context-json=run.json", "-o", f"context_store_text={store}")
    [curve] = read_result(project.pytester.path / "run.json")["tests"][0]["curves"]
    assert [point["failures"] for point in curve["points"]] == [{}, {}, *[{"unknown": 1}] * 2]
    assert curve["cases"] == [
        {"name": "q1", "scores": [1, 1, 1, 1], "failures": [None] * 4},
        {"name": name, "scores": [1, 1, 0.5, 0.5], "failures": [None, None, "unknown", "unknown"]},
    ]
    assert curve["metrics"] == [
        {"name": "right", "scores": [1, 1, 0.5, 0.5]},
        {"name": "brief", "scores": [1, 1, 1, 1]},
    ]


def test_a_reply_that_the_provider_stopped_is_cut_off(sweep, model):
    def script(body):
        stop = "max_tokens" if len(text_of(body["messages"])) > 30 else "end_turn"
        content = [{"type": "text", "text": "It was"}]
        return Raw({"role": "assistant", "content": content, "stop_reason": stop})

    model.script = script
    with anthropic.Anthropic() as client:
        curve = sweep(
            lambda trial: ask(client, " ".join(map(str, trial.mix("Brandt paid for it.")))),
            score=lambda text: False,
            lengths=[0, 1, 2, 3],
            seed=1,
        )
    assert [point.trials[0].failure for point in curve] == ["ignored", *["cut off"] * 3]


@pytest.mark.parametrize(
    ("colour", "cell"), [("yes", "\x1b[33m0.50\x1b[0m"), ("no", " 0.50  0.50")]
)
def test_the_heat_map_is_coloured_as_pytest_is(project, colour, cell):
    project.write(SCORED)
    assert cell in project.run("--context-report", "-v", f"--color={colour}").stdout.str()
