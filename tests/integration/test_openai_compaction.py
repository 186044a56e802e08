"""OpenAI's encrypted summaries, through the real SDK."""

import json

import openai
import pytest

from pytest_context import ContextRegression
from tests.support import replies
from tests.support.metering import words
from tests.support.model import Raw

RULE = "Never refund over 50."
TASK = {"role": "user", "content": RULE}
GO_ON = {"role": "user", "content": "Go on."}
CALL = {"type": "function_call", "call_id": "a", "name": "read", "arguments": "{}"}
RESULT = {"type": "function_call_output", "call_id": "a", "output": words(9_000, "ledger")}
SUMMARY = {"type": "compaction", "id": "cmp_1", "encrypted_content": "x" * 4_000}
SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Ok."}]}
AUTOMATIC = {"context_management": [{"type": "compaction", "compact_threshold": 5_000}]}


@pytest.fixture
def create(model):
    """Send these items, and have the model answer with `output` and report `context` tokens."""
    with openai.OpenAI() as client:

        def create(items, output, context, **fields):
            def script(body):
                reply = replies.response(f"resp_{len(model.requests)}", body, [], context, 5)
                return Raw({**reply, "output": output})

            model.script = script
            return client.responses.create(model="gpt-5.5", input=items, **fields)

        yield create


@pytest.mark.parametrize("later_fields", [AUTOMATIC, {}])
@pytest.mark.parametrize("how", ["by id", "all resent", "from the summary"])
def test_a_summary_in_a_reply_replaces_what_came_before(how, later_fields, create, token_budget):
    create([TASK], [CALL], 20, **AUTOMATIC)
    earlier = [TASK, CALL, RESULT]
    compacted = create(earlier, [SUMMARY, SAID], 9_100, **AUTOMATIC)
    if how == "by id":
        create([GO_ON], [SAID], 600, previous_response_id=compacted.id, **later_fields)
    else:
        kept = earlier if how == "all resent" else []
        create([*kept, *compacted.output, GO_ON], [SAID], 600, **later_fields)
    [window] = token_budget.trace.windows
    assert [call.context for call in window.calls] == [20, 9_100, 600]
    assert (window.calls[-1].parts.history, window.calls[-1].parts.tool_results) == (600, 0)
    token_budget.assert_well_formed()
    token_budget.assert_retained("Go on.")
    with pytest.raises(ContextRegression, match="lost at call 2 of 3"):
        token_budget.assert_retained(RULE)


@pytest.mark.parametrize("fields", [AUTOMATIC, {}])
def test_a_summary_of_unknown_source_replaces_if_the_server_may_compact(
    fields, create, token_budget
):
    create([TASK, SUMMARY, GO_ON], [SAID], 600, **fields)
    if fields:
        with pytest.raises(ContextRegression, match="is not in the last request"):
            token_budget.assert_retained(RULE)
    else:
        token_budget.assert_retained(RULE)


@pytest.mark.parametrize("how", ["trigger", "endpoint"])
def test_what_a_compaction_on_demand_kept_is_retained(how, create, model, token_budget):
    create([TASK], [CALL], 20)
    create([TASK, CALL, RESULT], [SAID], 9_100)
    earlier = [TASK, CALL, RESULT, SAID]
    if how == "trigger":
        create([*earlier, {"type": "compaction_trigger"}], [SUMMARY], 9_110)
    else:
        usage = {"input_tokens": 9_110, "output_tokens": 500}
        body = {"id": "c", "object": "response.compaction", "output": [TASK, SUMMARY]}
        model.script = lambda _: Raw({**body, "usage": usage})
        with openai.OpenAI() as client:
            client.responses.compact(model="gpt-5.5", input=earlier)
    create([TASK, SUMMARY, GO_ON], [SAID], 600)
    [window] = token_budget.trace.windows
    assert (window.calls[-1].context, window.calls[-1].parts.tool_results) == (600, 0)
    token_budget.assert_retained(RULE)
    with pytest.raises(ContextRegression, match="lost at call"):
        token_budget.assert_retained("ledger")


def test_a_recording_that_has_compact_as_no_turn_still_replays(model, observe, tmp_path):
    body = {"id": "c", "object": "response.compaction", "output": [TASK, SUMMARY]}
    model.script = lambda _: Raw({**body, "usage": {"input_tokens": 90, "output_tokens": 5}})
    with openai.OpenAI() as client:
        with observe("record"):
            client.responses.compact(model="gpt-5.5", input=[TASK])
        recording = json.loads((tmp_path / "recording.json").read_text())
        recording["calls"][0] |= {"api": "other", "window": -1}
        (tmp_path / "recording.json").write_text(json.dumps(recording))
        with observe("replay") as seen:
            client.responses.compact(model="gpt-5.5", input=[TASK])
    assert (seen.scope.changes, seen.trace.input_tokens, len(model.requests)) == ([], 90, 1)
