"""What a request to Gemini holds besides its text: files, a context cache, a key in its URL."""

import pytest

from tests.support.model import Raw

ASKING = """
import base64, json, os, httpx

QUESTION, ROWS, CACHE = "Where was it?", 20, None

def test_it(token_budget):
    # script
    rows = base64.b64encode(json.dumps([{"id": n} for n in range(ROWS)]).encode()).decode()
    parts = [{"text": QUESTION}, {"inlineData": {"mimeType": "application/json", "data": rows}}]
    httpx.post(
        os.environ["ANTHROPIC_BASE_URL"] + "/v1beta/models/gemini-2.5-flash:generateContent",
        params={"key": "a-key-that-is-in-the-query"},
        headers={"authorization": "bearer a-token-in-lower-case"},
        json={"contents": [{"role": "user", "parts": parts}], "cachedContent": CACHE},
    )
    token_budget.assert_no_regression()
"""


def reporting(tokens, text="Guam."):
    said = {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": tokens, "candidatesTokenCount": 2}
    return lambda body: Raw({"candidates": [said], "usageMetadata": usage})


@pytest.fixture
def project(project):
    project.write(ASKING)
    project.model.script = reporting(150)
    return project


def test_a_json_file_counts_as_its_text(project):
    project.record("--context-update=new")
    project.change("20, None", "21, None")
    project.run().assert_outcomes(passed=1)
    project.change("21, None", "200, None")
    project.run().stdout.fnmatch_lines(["E *history grew*"])


def test_a_small_change_beside_the_same_cache_passes(project):
    project.model.script = reporting(3_150)
    project.change("20, None", "20, 'cachedContents/a'")
    project.record("--context-update=new")
    project.change("Where was it?", "Where is it?")
    project.run().assert_outcomes(passed=1)


@pytest.mark.parametrize("script", ["pass", "token_budget.script()"])
def test_a_cache_that_no_provider_has_sized_fails(project, script):
    project.change("# script", script)
    project.record("--context-update=new")
    project.change("20, None", "20, 'cachedContents/a'")
    project.run().stdout.fnmatch_lines(["E *incomplete: 1 call reads content that the provider*"])


def test_a_key_that_the_reply_repeats_is_not_stored(project):
    project.model.script = reporting(150, "a-key-that-is-in-the-query a-token-in-lower-case")
    project.record("--context-update=new")
    stored = project.only("recording.json").read_text()
    assert ("in-the-query" in stored, "in-lower-case" in stored) == (False, False)
