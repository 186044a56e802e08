"""An agent that swallows the provider's refusal."""

import pytest

from tests.support.model import error

SWALLOWING = """
import contextlib

def test_budget(token_budget):
    ask(client, "First")
    with contextlib.suppress(anthropic.APIError):
        ask(client, "Second")
    token_budget.assert_within(total=1_000)
"""


@pytest.mark.parametrize(
    ("status", "message", "failed", "line"),
    [
        (404, "model: retired", 1, "E *ProviderOutage: *404*"),
        (400, "Your credit balance is too low", 1, "E *ProviderOutage: *400*"),
        (400, "messages: roles must alternate", 0, "*the provider refused 1 request as invalid*"),
    ],
)
def test_a_swallowed_refusal_is_never_a_quiet_pass(status, message, failed, line, project):
    project.model.script = lambda body: error(status, message) if "Second" in str(body) else "Ok"
    project.write(SWALLOWING)
    result = project.run()
    result.assert_outcomes(failed=failed, passed=1 - failed)
    result.stdout.fnmatch_lines([line])


def test_a_fallback_from_an_unknown_model_records_and_replays(project):
    project.model.script = lambda body: error(404, "model") if body["model"] == "old" else "Ok"
    project.write(SWALLOWING)
    project.change('"Second")', '"Second", extra_body={"model": "old"})\n    ask(client, "Second")')
    project.record()
    project.run("--context-strict").assert_outcomes(passed=1)


def test_a_retry_with_a_later_timestamp_mends_an_outage(project):
    project.model.script = lambda body: error(529, "Busy") if "10:00:01" in str(body) else "Ok"
    project.write("""
def test_budget(token_budget):
    with pytest.raises(anthropic.APIError):
        ask(client, "Hi", system="It is 10:00:01.")
    ask(client, "Hi", system="It is 10:00:03.")
    token_budget.assert_within(calls=1)
""")
    project.run().assert_outcomes(passed=1)


@pytest.mark.parametrize("status", [400, 413, 422])
@pytest.mark.parametrize("limit", ["peak", "total"])
def test_a_swallowed_refusal_is_judged_at_its_estimated_size(status, limit, project):
    project.model.script = lambda body: error(status, "No") if "Entry" in str(body) else "Ok"
    project.write(SWALLOWING.replace("total", limit))
    project.change('"Second"', 'document("route", 200)')
    for mode in ("record", "replay"):
        project.run(f"--context-mode={mode}").stdout.fnmatch_lines(
            [f"E *ContextRegression: {limit} * tokens (estimated, a request was refused)*"]
        )


def test_a_refusal_that_a_retry_mends_is_not_a_call(project):
    project.model.script = lambda body: error(400, "No") if "top_k" in body else "Ok"
    project.write(SWALLOWING.replace("total=1_000", "calls=2"))
    project.change('"Second")', '"Second", extra_body={"top_k": 1})\n    ask(client, "Second")')
    project.run().assert_outcomes(passed=1, warnings=0)
