import json
import os
import subprocess
import sys

import pytest

from pytest_context.cli import main
from tests.unit.transcripts.support import reply_row, save, user_row

ROWS = [
    user_row("u1", None, "go"),
    reply_row("a1", "u1", 4_000),
    user_row("s1", None, "Look.", isSidechain=True),
    reply_row("s2", "s1", 9_000, isSidechain=True),
    user_row("u2", "a1", "on"),
    reply_row("a2", "u2", 5_000),
]


@pytest.fixture
def log(tmp_path):
    return save(tmp_path / "log.jsonl", ROWS)


@pytest.fixture
def run(capsys):
    def run(*arguments):
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run


def test_audit_shows_the_budget_in_80_columns(run, log):
    status, out, err = run("audit", log)
    assert (status, err) == (0, "")
    assert "3 calls read 18,000 tokens and wrote 15. The peak context is 9,000 tokens." in out
    assert max(map(len, out.splitlines())) <= 80


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("--max-peak 9000", 0),
        ("--max-peak 8_999", 1),
        ("--max-peak 8999 --window main", 0),
        ("--max-calls 0", 1),
        ("--max-growth-per-turn 999.5", 1),
        ("--max-peak 9000 --window absent", 1),
        ("--window main", 2),
    ],
)
def test_the_exit_status_follows_the_limits(run, log, flags, status):
    assert run("audit", log, *flags.split())[0] == status


def test_a_breach_states_the_value_and_the_limit(run, log):
    (verdict,) = [s for s in run("audit", log, "--max-peak=8000")[1].splitlines() if "FAILED" in s]
    assert "9,000" in verdict
    assert "8,000" in verdict


@pytest.mark.parametrize("limit", ["-1", "nan", "inf", "40k"])
def test_a_limit_must_be_a_number(run, log, capsys, limit):
    with pytest.raises(SystemExit, match="2"):
        run("audit", log, f"--max-peak={limit}")
    assert "is not a number of 0 or more" in capsys.readouterr().err


def test_json_names_its_format_and_carries_checks_and_warnings(run, log):
    log.write_text(log.read_text() + '{"type": "assis')
    status, out, err = run("audit", log, "--json", "--max-peak=8000")
    result = json.loads(out)
    assert (status, result["format"], result["version"]) == (1, "pytest-context-audit", 1)
    assert (result["budget"]["peak"], result["checks"][0]["outcome"]) == (9_000, "failed")
    assert result["warnings"] == [f"{log}:7: the last line is cut off, and was left out"]
    assert result["warnings"][0] in err


@pytest.mark.parametrize("command", ["audit", "report"])
@pytest.mark.parametrize("content", [None, "", "{oops", "{}", "[]"])
def test_an_unreadable_file_gets_one_line(run, tmp_path, command, content):
    path = tmp_path / "file.json"
    if content is not None:
        path.write_text(content)
    status, out, err = run(command, path)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert err.startswith(f"pytest-context: {path}")


def test_model_chooses_the_tokenizer_only_where_the_file_names_none(run, tmp_path):
    def peaks(**body):
        body["messages"] = [{"role": "user", "content": "Five ships left Seville. " * 50}]
        path = save(tmp_path / "request.json", [body])
        outputs = [run("audit", path, "--json", "--model", m)[1] for m in models]
        return [json.loads(output)["budget"]["peak"] for output in outputs]

    models = ("claude-sonnet-4-5", "claude-opus-4-7")
    older, newer = peaks()
    assert newer > 1.1 * older
    assert peaks(model=models[0]) == [older, older]


def test_a_catalogue_shows_which_tools_to_drop_first(run, shared_data):
    path = shared_data / "transcripts/mcp/github-mcp-server.json"
    tools = json.loads(path.read_text("utf-8"))["tools"]
    largest = max(tools, key=lambda tool: len(json.dumps(tool["inputSchema"])))["name"]
    status, out, _ = run("audit", path)
    assert status == 0
    assert "117 tools" in out
    assert "Choose yours with --model" in out
    assert "drop" in out.lower()
    names = {tool["name"] for tool in tools}
    assert next(word for word in out.split() if word in names) == largest


@pytest.mark.parametrize(("flags", "border"), [([], False), (["--markdown"], True)])
def test_report_has_a_column_for_each_model(run, tmp_path, log, flags, border):
    budget = json.loads(run("audit", log, "--json")[1])["budget"]
    lists = ("origins", "checks", "warnings", "curves", "comparisons", "shrinks", "orchestrations")
    test = {"nodeid": "test_a.py::test_a", "outcome": "passed", "live_tokens": 0, "budget": budget}
    result = {"format": "pytest-context-result", "version": 1, "mode": "auto", "live_tokens": 0}
    result["tests"] = [test | {name: [] for name in lists}]
    paths = [save(tmp_path / f"{m}.json", [result | {"model": m}]) for m in ("small", "large")]
    status, out, _ = run("report", *paths, *flags)
    (header,) = [line for line in out.splitlines() if "small" in line and "large" in line]
    assert (status, header.startswith("|"), out.count("9,000")) == (0, border, 2)


def test_the_command_needs_no_pytest_and_survives_an_ascii_terminal(tmp_path):
    path = save(tmp_path / "tools.json", [{"name": "検索", "inputSchema": {}}])
    program = (
        "import sys; from pytest_context.cli import main; "
        "sys.exit(main() or 'pytest' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, "audit", path],
        env={**os.environ, "PYTHONIOENCODING": "ascii"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "\\u691c" in done.stdout


@pytest.mark.parametrize(("limit", "has_advice"), [(9_000, False), (8_000, True)])
def test_an_audit_that_passes_gives_no_advice(run, log, limit, has_advice):
    assert ("Risk:" in run("audit", log, f"--max-peak={limit}")[1]) == has_advice
