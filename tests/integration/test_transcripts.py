"""Other projects' saved transcripts, against the facts listed beside them."""

import json
import shutil

import pytest

from pytest_context.analysis.budget.diagnosis import describe_budget
from pytest_context.counting.build_trace import build_trace
from pytest_context.errors import UsageError
from pytest_context.transcripts.loading import FORMATS
from tests.support.metering import default_meter
from tests.unit.transcripts.support import contexts, read

SESSION = "claude_code/ae4a77f8-aedd-4bc1-888f-c94edc91af04"


@pytest.fixture
def cases(shared_data):
    """The files in these folders, each with its facts."""
    root = shared_data / "transcripts"
    expected = json.loads((root / "expected.json").read_text("utf-8"))

    def cases(*folders):
        found = [(root / n, facts) for n, facts in expected.items() if n.split("/")[0] in folders]
        assert found
        return found

    return cases


def results_read(conversations):
    turns = (turn for conversation in conversations for turn in conversation.turns)
    blocks = (block for turn in turns for block in turn.prompt.history.blocks())
    return {block for block in blocks if block.kind == "tool_result"}


def test_message_lists_and_request_bodies(cases):
    for path, facts in cases("openai_chat", "anthropic_messages", "langchain"):
        loaded = read(path)
        (main,) = loaded.conversations
        last = main.turns[-1].prompt
        results = [block for block in last.history.blocks() if block.kind == "tool_result"]
        document = json.loads(path.read_text("utf-8"))
        unread = isinstance(document, list) and document[-1]["role"] == "tool"
        assert len(main.turns) == facts["model_calls"], path
        assert len(results) + unread == facts["tool_results"], path
        assert len(last.tools) == facts.get("tool_definitions", 0), path
        assert len(loaded.warnings) == isinstance(document, list), path
        if path.parent.name != "anthropic_messages":
            peak = max(filter(None, contexts(main)), default=None)
            assert peak == facts["peak_reported_context"], path


def test_requests_without_usage_are_estimated_near_what_was_reported(cases):
    for path, facts in cases("anthropic_messages"):
        trace = build_trace(read(path).conversations, default_meter())
        assert trace.source == "estimated"
        assert trace.peak == pytest.approx(facts["peak_reported_context"], rel=0.25), path


def test_claude_code_logs(cases):
    for path, facts in cases("claude_code"):
        conversations = read(path).conversations
        main, sides = conversations[:1], conversations[1:]
        groups = {"main": main, "sidechains": sides} if "main" in facts else {"sidechains": main}
        for name in groups.keys() & facts.keys():
            series = [context for c in groups[name] for context in contexts(c)]
            assert series == facts[name]["reported_context_per_call"], path
            assert len(results_read(groups[name])) == facts[name]["tool_results"], path
            assert len(groups[name]) == facts[name].get("threads", 1), path
        assert all(side.parent is main[0] and side.started_by for side in sides)
        meter = default_meter()
        diagnosis = describe_budget(build_trace(conversations, meter), meter)["diagnosis"]
        assert len(diagnosis["compactions"]) == len(facts["compactions"]), path


def test_what_a_log_leaves_out_is_an_inferred_system_prompt(shared_data):
    loaded = read(shared_data / "transcripts/claude_code/v2_mcp_tools.jsonl")
    first = build_trace(loaded.conversations, default_meter()).calls[0]
    assert first.parts.system == first.parts.inferred > 40_000
    assert first.parts.history < 100


def test_a_sub_agent_counts_once_whichever_copies_of_it_are_given(shared_data, tmp_path):
    log = shared_data / f"transcripts/{SESSION}.jsonl"
    agent = shared_data / f"transcripts/{SESSION}/subagents/agent-aac57f5.jsonl"
    for sources in ([log], [agent, log], [shutil.copy(log, tmp_path), agent]):
        main, child = read(*sources).conversations
        assert (child.parent, contexts(child)) == (main, [13_841, 17_762, 18_893])
        assert main.turns[4].finished < child.turns[0].started
        assert child.turns[-1].finished < main.turns[5].started


def test_catalogues(cases):
    for path, facts in cases("mcp"):
        (call,) = build_trace(read(path).conversations, default_meter()).calls
        assert len(call.parts.tools_by_name) == facts["tool_definitions"]
        assert call.parts.tools > 0.99 * call.context


def test_opentelemetry_traces(cases):
    for path, facts in cases("otel"):
        loaded = read(path)
        trace = build_trace(loaded.conversations, default_meter())
        assert [call.context for call in trace.calls] == facts["reported_context_per_call"]
        assert len(results_read(loaded.conversations)) == facts["tool_results"]
        assert loaded.warnings == []


def test_agents_that_are_tools_of_another(shared_data):
    path = shared_data / "transcripts/otel/openai_agents_genai_live_spans.json"
    lead, *workers = read(path).conversations
    assert (lead.name, contexts(lead)) == ("coordinator", [225, 275, 405])
    assert [(each.name, each.parent) for each in workers] == [
        ("research_specialist", lead),
        ("math_specialist", lead),
    ]


@pytest.mark.parametrize("name", ["langfuse_langgraph.json", "openinference_smolagents.json"])
def test_langfuse_and_openinference(shared_data, name):
    root = shared_data / "more_transcripts"
    facts = json.loads((root / "expected.json").read_text("utf-8"))[name]
    trace = build_trace(read(root / name).conversations, default_meter())
    (window,) = trace.windows
    figures = len(window.calls), trace.peak, trace.input_tokens, trace.output_tokens
    assert figures == tuple(facts[k] for k in ("calls", "peak", "input_tokens", "output_tokens"))
    assert window.calls[-1].parts.tool_results > 0


@pytest.mark.parametrize(("folder", "name"), [("atif", "ATIF"), ("swe_agent", "SWE-agent")])
def test_foreign_formats_are_refused_by_name(cases, folder, name):
    for path, _ in cases(folder):
        with pytest.raises(UsageError, match=f"{name} .*{FORMATS}"):
            read(path)
