"""Google's and AWS's real SDKs: measured, recorded, replayed and projected."""

import json
import uuid
from contextlib import suppress
from functools import partial

import boto3
import httpx
import pytest
from botocore.exceptions import ClientError, NoCredentialsError
from google.genai.errors import APIError

from pytest_context import excluded
from pytest_context.analysis.budget.compactions import cuts_of
from pytest_context.analysis.budget.contents import contents_of
from pytest_context.analysis.budget.history_checks import check_requests
from pytest_context.capture.failures import ForcedStop
from pytest_context.storage import paths
from pytest_context.storage.recording import Recording
from tests.support.agents import ask
from tests.support.cloud_agents import (
    CLAUDE,
    GEMINI,
    bedrock_agent,
    bedrock_client,
    gemini_agent,
    gemini_client,
    hide_credentials,
)
from tests.support.metering import words
from tests.support.model import AWS_EVENTS, Raw, aws_error, tokens, tool_use
from tests.support.replies import converse_frame

KEYS = {
    "GEMINI_API_KEY": "a-gemini-key-of-this-test",
    "AWS_ACCESS_KEY_ID": "an-access-key-of-this-test",
    "AWS_SECRET_ACCESS_KEY": "a-secret-key-of-this-test",
    "AWS_SESSION_TOKEN": "a-session-token-of-this-test",
}
ANSWER = "The berth is in the west."
HELLO = [{"role": "user", "content": [{"text": "Hello"}]}]

both = pytest.mark.parametrize("agent", [gemini_agent, bedrock_agent])
either_way = pytest.mark.parametrize("stream", [False, True])


def page(page, size=300):
    return f"Page {page}.\n{words(size)}"


def reader(body):
    if len(body["messages"]) > 1:
        return ANSWER
    name = body["tools"][0]["name"]
    return [
        {"type": "text", "text": "I will look."},
        tool_use(name, page=1),
        tool_use(name, page=2),
    ]


@pytest.fixture
def rerun(model, observe, monkeypatch, tmp_path):
    """Record one function with keys, and replay another with none."""
    model.script = reader
    hide_credentials(monkeypatch, tmp_path)

    def run(recorded, replayed=None):
        with monkeypatch.context() as keyed:
            for name, value in KEYS.items():
                keyed.setenv(name, value)
            with observe("record") as first:
                output = recorded()
        sent = len(model.requests)
        with observe("replay") as second, suppress(ForcedStop):
            assert (replayed or recorded)() == output
        assert len(model.requests) == sent
        return first, second

    return run


def figures(seen):
    return [[(c.parts, c.output_tokens, c.source) for c in w.calls] for w in seen.trace.windows]


@either_way
@pytest.mark.parametrize(
    "agent", [gemini_agent, partial(gemini_agent, aio=True), bedrock_agent], ids=["g", "aio", "b"]
)
def test_a_tool_loop_is_one_window_and_replays_with_no_key(agent, stream, rerun, model, tmp_path):
    seen = []
    model.script = lambda body: seen.append(tokens(body)) or reader(body)
    first, second = rerun(lambda: agent(model.url, page, stream=stream))
    [window] = first.trace.windows
    assert [call.context for call in window.calls] == seen
    assert list(window.calls[1].parts.tool_results_by_name) == ["read"]
    assert (first.gap(0), check_requests(first.trace).outcome) == (None, "passed")
    assert (figures(second), second.scope.changes) == (figures(first), [])
    stored = "".join(path.read_text() for path in tmp_path.rglob("*.json"))
    assert ("Page 2." in stored, "of-this-test" in stored) == (True, False)


@both
@either_way
def test_a_bloated_result_is_projected(agent, stream, rerun, model):
    run = partial(agent, model.url, stream=stream)
    first, second = rerun(lambda: run(page), lambda: run(partial(page, size=3_000)))
    assert "a result of `read`" in second.scope.changes[0]
    assert second.trace.peak > 5 * first.trace.peak


@both
@either_way
def test_a_reply_is_fitted_to_a_renamed_tool_and_a_change_of_streaming(agent, stream, rerun, model):
    run = partial(agent, model.url, page)
    _, second = rerun(lambda: run(stream=stream), lambda: run(stream=not stream, name="fetch"))
    assert "the tool `read` is now `fetch`" in second.scope.changes[0]
    assert list(second.trace.calls[1].parts.tool_results_by_name) == ["fetch"]


@both
def test_another_model_is_not_replayed(agent, rerun, model):
    _, second = rerun(lambda: agent(model.url, page), lambda: agent(model.url, page, model="other"))
    assert "and has other" in str(second.scope.failures.halted)


@both
def test_a_recording_without_these_calls_is_named_as_the_cause(agent, rerun, model, client):
    model.script = lambda body: ANSWER
    first = partial(ask, client, "Plan the work.")
    _, second = rerun(first, lambda: (first(), agent(model.url, page)))
    assert "API, on which no call was recorded" in str(second.scope.failures.halted)


def test_a_model_is_named_by_its_arn(rerun, model):
    arn = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc"
    first, second = rerun(lambda: bedrock_agent(model.url, page, model=arn))
    assert (first.trace.calls[0].model, figures(second)) == (arn, figures(first))


def test_cache_points_are_simulated(rerun, model):
    def run(marker):
        model.script = lambda body: ANSWER if body["messages"][4:] else [tool_use("read", page=1)]
        return bedrock_agent(model.url, partial(page, size=3_000), marker=marker)

    first, second = rerun(lambda: run([{"cachePoint": {"type": "default"}}]), lambda: run([]))
    assert first.trace.cache_share > 0.25
    assert second.trace.cache_share == 0


def test_ids_that_a_framework_makes_up_change_nothing_and_a_key_in_the_url_is_not_kept(
    rerun, model, tmp_path
):
    def post():
        name = {"id": uuid.uuid4().hex, "name": "read"}
        contents = [
            {"role": "model", "parts": [{"functionCall": name}]},
            {"parts": [{"functionResponse": {**name, "response": {"output": "Far."}}}]},
        ]
        url = f"{model.url}/v1/models/{GEMINI}:streamGenerateContent?key=a-key-in-the-url"
        return httpx.post(url, json={"contents": contents}).json()

    first, second = rerun(post)
    assert (second.scope.changes, first.trace.calls[0].source) == ([], "reported")
    assert all("in-the-url" not in path.read_text() for path in tmp_path.rglob("*.json"))


def test_credentials_that_are_kept_are_stand_ins_in_each_replay_and_in_no_other_test(
    rerun, observe
):
    with observe("replay"):
        kept = boto3.Session().get_credentials()
    with observe("replay"):
        assert kept.get_frozen_credentials().access_key
    with pytest.raises(NoCredentialsError):
        kept.get_frozen_credentials()


def test_a_call_that_is_repeated_word_for_word_makes_a_result_each_time(rerun, model):
    model.script = lambda body: ANSWER if body["messages"][6:] else [tool_use("read", page=1)]
    first, _ = rerun(lambda: gemini_agent(model.url, page))
    [window] = first.trace.windows
    assert (len(window.calls), check_requests(first.trace).outcome) == (4, "passed")
    sources = contents_of(window, cuts_of([window])[window], 0)["sources"]
    assert [each["made"] for each in sources.values() if "made" in each] == [3]


def test_a_context_cache_is_replayed_and_a_change_to_it_is_refused(rerun, model):
    def run(size):
        with gemini_client(model.url) as client:
            cache = client.caches.create(model=GEMINI, config={"contents": words(size)})
            config = {"cached_content": cache.name}
            return client.models.generate_content(model=GEMINI, contents="Go.", config=config).text

    model.script = lambda body: ANSWER if "messages" in body else Raw({"name": "cachedContents/1"})
    first, second = rerun(lambda: run(50))
    assert (len(first.trace.calls), figures(second)) == (1, figures(first))
    _, third = rerun(lambda: run(50), lambda: run(500))
    assert "cachedContents was not recorded" in str(third.scope.failures.halted)


def gemini_error(status, message):
    return Raw({"error": {"code": status, "message": message, "status": "X"}}, status)


def in_stream(kind, message):
    return Raw([converse_frame(kind, {"message": message}, "exception")], content_type=AWS_EVENTS)


TOO_LONG = "The input token count (2000000) exceeds the maximum number of tokens allowed (1048576)."
FAILURES = [
    (gemini_agent, gemini_error(400, TOO_LONG), "overflow"),
    (gemini_agent, gemini_error(400, "Invalid JSON payload received."), "refusal"),
    (gemini_agent, gemini_error(400, "API key not valid. Please pass a valid API key."), "outage"),
    (gemini_agent, gemini_error(429, "You exceeded your current quota."), "outage"),
    (gemini_agent, Raw('data: {"candidates": []}\r\n\r\n', 200, "text/event-stream"), "outage"),
    (bedrock_agent, aws_error(400, "Input is too long for requested model."), "overflow"),
    (bedrock_agent, aws_error(400, "A conversation must start with a user message."), "refusal"),
    (bedrock_agent, aws_error(429, "Too many tokens, please wait.", "Throttling"), "outage"),
    (bedrock_agent, in_stream("validationException", "Input is too long."), "overflow"),
    (bedrock_agent, in_stream("throttlingException", "Too many requests."), "outage"),
]


@pytest.mark.parametrize(("agent", "failure", "kind"), FAILURES)
def test_failures_are_told_apart_and_a_replay_raises_the_same(agent, failure, kind, rerun, model):
    def run():
        try:
            return agent(model.url, page, stream=True)
        except (APIError, ClientError) as error:
            return type(error).__name__, str(error).partition("(reached")[0].partition(" when")[0]

    model.script = lambda body: failure
    first, second = rerun(run)
    failures = first.scope.failures
    assert (
        "outage" if failures.outage() else "overflow" if failures.overflowed else "refusal"
    ) == kind
    assert bool(second.scope.failures.halted) == (kind == "outage")


def test_an_agent_may_stop_reading_at_the_last_event(rerun, model):
    kept = []

    def run():
        events = bedrock_client(model.url).converse_stream(modelId=CLAUDE, messages=HELLO)["stream"]
        kept.append(iter(events))
        return next(event for event in kept[-1] if "metadata" in event), bool(model.requests)

    def twice():
        return run(), run()

    model.script = lambda body: ANSWER
    first, _ = rerun(twice)
    assert (first.scope.recording.overlaps, first.trace.calls[0].source) == ({}, "reported")


@either_way
def test_claude_through_invoke_model_is_measured(stream, rerun, model):
    def run():
        client, messages = bedrock_client(model.url), [{"role": "user", "content": "Hello"}]
        body = json.dumps({"anthropic_version": "bedrock", "max_tokens": 9, "messages": messages})
        if stream:
            return list(client.invoke_model_with_response_stream(modelId=CLAUDE, body=body)["body"])
        return client.invoke_model(modelId=CLAUDE, body=body)["body"].read()

    model.script = lambda body: ANSWER
    first, second = rerun(run)
    assert ([call.source for call in first.trace.calls], figures(second)) == (
        ["reported"],
        figures(first),
    )


def test_token_counts_and_embeddings_are_replayed_and_are_no_turns(rerun, model):
    def run():
        with gemini_client(model.url) as client:
            count = client.models.count_tokens(model=GEMINI, contents="Hello").total_tokens
            [vector] = client.models.embed_content(model="e", contents="Hello").embeddings
        request = {"modelId": CLAUDE, "input": {"converse": {"messages": HELLO}}}
        return count, vector, bedrock_client(model.url).count_tokens(**request)["inputTokens"]

    model.script = lambda body: Raw({"embeddings": [{"values": [0.5]}]})
    first, second = rerun(run)
    assert (first.trace.calls, second.scope.failures.halted, second.scope.changes) == ([], None, [])


def test_an_excluded_call_that_was_recorded_unread_still_replays(model, observe, tmp_path):
    body = {"contents": [{"parts": [{"text": "Polite?"}]}], "generationConfig": {"seed": 1}}
    path, earlier = "/v1/models/m:generateContent", Recording()
    earlier.add(
        api="other",
        window=-1,
        label="",
        started_by="",
        body={**body, "path": f"POST {path}"},
        list_fields=(),
        shared_fields=(),
        status=200,
        content_type="application/json",
        content=b'{"candidates": []}',
        seconds=0,
    )
    earlier.save(paths.TestFolder(tmp_path).recording)
    with observe("replay") as seen, excluded():
        assert httpx.post(model.url + path, json=body).json() == {"candidates": []}
    assert (model.requests, seen.scope.changes, seen.trace.calls) == ([], [], [])
