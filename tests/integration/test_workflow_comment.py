"""The example workflow's posting script, against a fake `gh` that keeps its comments in a file."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from pytest_context.report.markdown import render_markdown
from tests.unit.report.samples import budget, case, check, run

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ["bash", "awk", "jq"])), reason="needs bash, awk and jq"
)

WORKFLOW = Path(__file__).parents[2] / "example_project/.github/workflows/context.yml"
MARKER = "<!-- pytest-context -->"
FAKE_GH = """
import argparse, json, os, pathlib, subprocess, sys

parser = argparse.ArgumentParser()
parser.add_argument("path")
parser.add_argument("--method", default="GET")
parser.add_argument("--jq")
parser.add_argument("--field")
parser.add_argument("--paginate", action="store_true")
parser.add_argument("--silent", action="store_true")
assert sys.argv[1] == "api"
call = parser.parse_args(sys.argv[2:])
if call.method in os.environ["REFUSED"]:
    sys.exit("gh: Resource not accessible by integration (HTTP 403)")
store = pathlib.Path("comments.json")
comments = json.loads(store.read_text())
if call.method != "PATCH":
    assert call.path == "repos/owner/repo/issues/7/comments"
if call.method == "GET":
    page = json.dumps(comments if call.paginate else comments[:30])
    sys.exit(subprocess.run(["jq", "-r", call.jq], input=page, text=True).returncode)
body = pathlib.Path(call.field.removeprefix("body=@")).read_text(encoding="utf-8")
assert len(body) <= 65_536
if call.method == "POST":
    comments.append({"id": len(comments), "user": {"login": "github-actions[bot]"}, "body": body})
else:
    comments[int(call.path.removeprefix("repos/owner/repo/issues/comments/"))]["body"] = body
store.write_text(json.dumps(comments))
"""


class PullRequest:
    def __init__(self, folder):
        self.folder = folder
        self.store = folder / "comments.json"
        self.store.write_text("[]")
        self.summary = folder / "summary.md"
        (folder / "reports").mkdir()
        (folder / "gh").write_text(f"#!{sys.executable}{FAKE_GH}")
        (folder / "gh").chmod(0o755)

    @property
    def comments(self):
        return [comment["body"] for comment in json.loads(self.store.read_text())]

    def push(self, refused="", **reports):
        """Run the script as Actions does, with a report for each model, and return its log."""
        for model, report in reports.items():
            (self.folder / "reports" / f"{model}.md").write_text(report, encoding="utf-8")
        script = yaml.safe_load(WORKFLOW.read_text())["jobs"]["comment"]["steps"][-1]["run"]
        environment = {
            "PATH": f"{self.folder}{os.pathsep}{os.environ['PATH']}",
            "GITHUB_REPOSITORY": "owner/repo",
            "GITHUB_SERVER_URL": "https://github.test",
            "GITHUB_RUN_ID": "1",
            "GITHUB_STEP_SUMMARY": str(self.summary),
            "PULL_REQUEST": "7",
            "COMMIT": "abc123",
            "RESULT": "failure",
            "REFUSED": refused,
        }
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
        return subprocess.check_output(
            command, cwd=self.folder, env=environment, text=True, timeout=60
        )


@pytest.fixture
def pull_request(tmp_path):
    return PullRequest(tmp_path)


def test_the_first_run_creates_one_comment_for_all_models_and_the_second_edits_it(pull_request):
    assert pull_request.push(large="first $(exit 1)\n", small="second\n") == ""
    [comment] = pull_request.comments
    assert comment.startswith(f"{MARKER}\n\nfirst $(exit 1)\n\nsecond\n\n")
    assert comment.endswith("for abc123 ended in failure.\n")
    pull_request.push(large="third\n")
    assert pull_request.comments == [comment.replace("first $(exit 1)", "third")]


def test_only_our_own_comment_is_edited_however_far_down_it_is(pull_request):
    authors = [("someone", MARKER), ("github-actions[bot]", f"coverage {MARKER}")] * 20
    others = [{"id": n, "user": {"login": a}, "body": b} for n, (a, b) in enumerate(authors)]
    pull_request.store.write_text(json.dumps(others))
    pull_request.push(large="first\n")
    pull_request.push(large="second\n")
    *theirs, ours = pull_request.comments
    assert theirs == [body for _, body in authors]
    assert "second" in ours


@pytest.mark.parametrize("refused", ["POST", "GET"])
def test_a_refusal_leaves_the_report_in_the_job_summary(pull_request, refused):
    assert pull_request.push(refused, large="first\n", small="second\n").startswith("::notice::")
    assert pull_request.comments == []
    assert pull_request.summary.read_text() == "first\n\nsecond\n\n"


def test_a_run_without_reports_does_not_leave_the_old_comment_standing(pull_request):
    pull_request.push(large="all passed\n")
    (pull_request.folder / "reports/large.md").unlink()
    pull_request.push()
    [comment] = pull_request.comments
    assert "got no report" in comment
    assert "all passed" not in comment


@pytest.mark.parametrize(("models", "cuts"), [("a", 0), ("abc", 3)])
def test_long_reports_share_the_limit_and_each_keeps_its_first_failure(pull_request, models, cuts):
    tests = [
        case(
            f"test_{n}_語",
            outcome="failed",
            checks=[check("failed", f"`tool{n}` grew", detail="+ line\n" * 99)],
            budget=budget(),
        )
        for n in range(60)
    ]
    report = render_markdown(run(*tests))
    assert len(report) > 60_000
    pull_request.push(**dict.fromkeys(models, report))
    [comment] = pull_request.comments
    assert len(comment.encode()) <= 65_536
    assert comment.count("`tool0` grew") == len(models)
    assert comment.count("The rest is in the job summary.") == cuts
    assert comment.count("<details>") == comment.count("</details>")
    assert comment.count("```") % 2 == 0
    assert pull_request.summary.read_text(encoding="utf-8") == f"{report}\n" * len(models)


def test_only_the_comment_job_may_write_and_no_expression_is_pasted_into_its_script():
    workflow = yaml.safe_load(WORKFLOW.read_text())
    granted = {name: job.get("permissions") for name, job in workflow["jobs"].items()}
    assert granted.pop("comment") == {"pull-requests": "write"}
    assert (workflow["permissions"], set(granted.values())) == ({"contents": "read"}, {None})
    assert "${{" not in workflow["jobs"]["comment"]["steps"][-1]["run"]
