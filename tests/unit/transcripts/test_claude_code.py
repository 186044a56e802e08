import json

import pytest

from pytest_context.errors import UsageError
from tests.unit.transcripts.support import (
    contexts,
    read,
    reply_row,
    row,
    save,
    texts,
    tool_result,
    tool_use,
    user_row,
)

OPENING = [user_row("u1", None, "first"), reply_row("a1", "u1", 100, "one")]
SECOND = [user_row("u2", "a1", "second"), reply_row("a2", "u2", 200, "two")]
THIRD = [user_row("u3", "a2", "third"), reply_row("a3", "u3", 300, "three")]


def at(second):
    return f"2026-01-01T00:00:{second:02}.000Z"


def delegation(**result_fields):
    task = tool_use("t1", "Agent", prompt="Look.", subagent_type="Explore", description="Look")
    return [
        user_row("u1", None, "go", timestamp=at(1)),
        reply_row("a1", "u1", 100, [task], timestamp=at(2)),
        user_row("r1", "a1", [tool_result("t1", "Found.")], timestamp=at(8), **result_fields),
        reply_row("a2", "r1", 200, timestamp=at(9)),
    ]


def agent_rows(agent_id, brief="Look.", content="Found."):
    side = {"isSidechain": True, "agentId": agent_id}
    return [
        user_row(f"{agent_id}u", None, brief, timestamp=at(3), **side),
        reply_row(f"{agent_id}a", f"{agent_id}u", 50, content, timestamp=at(4), **side),
    ]


def test_a_rewind_drops_the_abandoned_branch_from_later_calls():
    again = [user_row("u3", "a1", "instead"), reply_row("a3", "u3", 150)]
    (main,) = read(OPENING + SECOND + again).conversations
    assert contexts(main) == [100, 200, 150]
    assert texts(main.turns[2]) == ["first", "one", "instead"]


def test_parallel_results_are_all_read_though_the_links_skip_one():
    rows = [
        user_row("u1", None, "go"),
        reply_row("a1", "u1", 100, [tool_use("t1")], message_id="m"),
        user_row("r1", "a1", [tool_result("t1", "alpha")]),
        user_row("note", "r1", "reminder", isMeta=True),
        reply_row("a2", "r1", 100, [tool_use("t2", "Grep")], message_id="m"),
        reply_row("a3", "a2", 100, [tool_use("t3")], message_id="m"),
        user_row("r3", "a3", [tool_result("t3", "gamma")]),
        user_row("skill", "r3", "skill text", isMeta=True),
        user_row("r2", "a2", [tool_result("t2", "beta")]),
        reply_row("a4", "r2", 200),
    ]
    (main,) = read(rows).conversations
    blocks = main.turns[1].prompt.history.blocks()
    results = {block.text: block.tool for block in blocks if block.kind == "tool_result"}
    assert results == {"alpha": "Read", "beta": "Grep", "gamma": "Read"}
    assert {"reminder", "skill text"} <= set(texts(main.turns[1]))


def test_bookkeeping_rows_add_nothing_and_attachments_add_their_text():
    rows = [
        {"type": "summary", "summary": "A title", "leafUuid": "a1"},
        {"type": "queue-operation", "operation": "enqueue", "content": "queued"},
        *OPENING,
        row("attachment", "x1", "a1", attachment={"type": "queued_command", "prompt": "queued"}),
        row("attachment", "x2", "x1", attachment={"type": "hook_success", "stdout": "unseen"}),
        row("system", "x3", "x2", subtype="turn_duration"),
        row("a-later-kind", "x4", "x3"),
        reply_row("a2", "x4", 200),
    ]
    (main,) = read(rows).conversations
    assert texts(main.turns[1]) == ["first", "one", "queued"]


def test_a_link_to_a_missing_row_loses_no_history():
    rows = [*OPENING, user_row("u2", "never-written", "second"), reply_row("a2", "u2", 200)]
    assert texts(read(rows).conversations[0].turns[1]) == ["first", "one", "second"]


def test_rows_written_again_by_a_resume_count_once():
    (main,) = read(OPENING + SECOND + OPENING + SECOND + THIRD).conversations
    assert contexts(main) == [100, 200, 300]
    assert texts(main.turns[2]) == ["first", "one", "second", "two", "third"]


def test_a_fork_in_another_file_is_a_window_of_its_own(tmp_path):
    fork = [user_row("u9", "a1", "elsewhere"), reply_row("a9", "u9", 900)]
    files = save(tmp_path / "a.jsonl", OPENING + SECOND), save(tmp_path / "b.jsonl", OPENING + fork)
    assert [(c.name, contexts(c)) for c in read(*files).conversations] == [
        ("a", [100, 200]),
        ("b", [900]),
    ]


@pytest.mark.parametrize("link", ["summary", "a2"])
def test_a_compaction_keeps_its_preserved_segment_after_the_summary(link):
    segment = {"headUuid": "u2", "tailUuid": "a2", "anchorUuid": "summary"}
    metadata = {"preservedSegment": segment}
    rows = [
        row("system", "b", None, subtype="compact_boundary", compactMetadata=metadata),
        user_row("summary", "b", "in short", isCompactSummary=True),
        user_row("u3", link, "third"),
        reply_row("a3", "u3", 80),
    ]
    (main,) = read(OPENING + SECOND + rows).conversations
    assert contexts(main) == [100, 200, 80]
    assert texts(main.turns[2]) == ["in short", "second", "two", "third"]


def test_a_summary_without_a_boundary_still_replaces_the_history():
    rows = [user_row("s", "a1", "in short", isCompactSummary=True), reply_row("a2", "s", 50)]
    assert texts(read(OPENING + rows).conversations[0].turns[1]) == ["in short"]


def test_a_microcompaction_clears_the_results_that_it_names():
    cleared = {"compactedToolIds": ["t1"]}
    rows = [
        user_row("u1", None, "go"),
        reply_row("a1", "u1", 100, [tool_use("t1"), tool_use("t2")]),
        user_row("r", "a1", [tool_result("t1", "stale"), tool_result("t2", "fresh")]),
        row("system", "m", "r", subtype="microcompact_boundary", microcompactMetadata=cleared),
        reply_row("a2", "m", 90),
    ]
    read_last = texts(read(rows).conversations[0].turns[1])
    assert "fresh" in read_last
    assert "stale" not in read_last


@pytest.mark.parametrize("folder", ["log/subagents", "session/subagents", "."])
def test_a_sub_agent_is_found_wherever_its_version_keeps_it(tmp_path, folder):
    log = save(tmp_path / "log.jsonl", delegation(toolUseResult={"agentId": "x1"}))
    save(tmp_path / folder / "agent-x1.jsonl", agent_rows("x1", brief="Reworded."))
    save(tmp_path / "agent-other.jsonl", agent_rows("other"))
    loaded = read(log)
    main, child = loaded.conversations
    assert (child.name, child.parent, child.started_by) == ("Explore", main, "t1")
    assert main.turns[0].finished < child.turns[0].started
    assert child.turns[0].finished < main.turns[1].started
    assert loaded.warnings == []


def test_a_sub_agent_named_before_its_session_is_still_its_child(tmp_path):
    agent = save(tmp_path / "log/subagents/agent-x1.jsonl", agent_rows("x1"))
    main, child = read(agent, save(tmp_path / "log.jsonl", delegation())).conversations
    assert (child.parent, contexts(child)) == (main, [50])


def test_a_sub_agent_of_a_sub_agent_has_that_one_for_its_parent(tmp_path):
    log = save(tmp_path / "log.jsonl", delegation())
    folder = tmp_path / "log/subagents"
    save(folder / "agent-z.jsonl", agent_rows("z", content=[tool_use("t2", "Agent")]))
    save(folder / "agent-b.jsonl", agent_rows("b", brief="Dig."))
    (folder / "agent-b.meta.json").write_text(json.dumps({"agentType": "Dig", "toolUseId": "t2"}))
    parents = {c.name: c.parent and c.parent.name for c in read(log).conversations}
    assert parents == {"main": None, "Explore": "main", "Dig": "Explore"}


def test_the_compacting_agent_is_spend_and_not_a_worker(tmp_path):
    log = save(tmp_path / "log.jsonl", OPENING)
    replay = [{**r, "isSidechain": True, "agentId": "acompact-1"} for r in OPENING + SECOND]
    save(tmp_path / "log/subagents/agent-acompact-1.jsonl", replay)
    (main,) = read(log).conversations
    assert contexts(main) == [100]
    assert [summary.usage.context for summary in main.summaries] == [200]


def test_progress_rows_stand_in_for_a_missing_sub_agent_log_with_a_warning():
    rows = delegation()
    for number, inner in enumerate(agent_rows("x1")):
        data = {"type": "agent_progress", "agentId": "x1", "message": inner}
        rows.insert(
            2 + number, row("progress", f"p{number}", "a1", data=data, parentToolUseID="t1")
        )
    loaded = read(rows)
    assert [contexts(c) for c in loaded.conversations] == [[100, 200], [50]]
    assert "1 sub-agent was not found" in loaded.warnings[0]


def test_an_agent_id_cannot_name_a_file_in_another_folder(tmp_path):
    (tmp_path / "logs/agent-x").mkdir(parents=True)
    save(tmp_path / "outside.jsonl", agent_rows("x1"))
    rows = delegation(toolUseResult={"agentId": "x/../../outside"})
    assert len(read(save(tmp_path / "logs/log.jsonl", rows)).conversations) == 1


def test_inline_sidechains_that_interleave_stay_apart():
    tasks = [tool_use(f"t{n}", "Task", prompt=f"Job {n}", description=f"job {n}") for n in (1, 2)]
    rows = [
        user_row("u1", None, "go"),
        reply_row("a1", "u1", 100, tasks),
        user_row("s2", None, "Job 2", isSidechain=True),
        user_row("s1", None, "Job 1", isSidechain=True),
        reply_row("b2", "s2", 22, isSidechain=True),
        reply_row("b1", "s1", 11, isSidechain=True),
    ]
    children = read(rows).conversations[1:]
    assert [(c.name, c.started_by, contexts(c)) for c in children] == [
        ("job 2", "t2", [22]),
        ("job 1", "t1", [11]),
    ]


def test_streamed_json_output_has_no_links_and_marks_sub_agents_by_tool_call():
    def streamed(source, parent=None):
        return {"type": source["type"], "message": source["message"], "parent_tool_use_id": parent}

    rows = [streamed(r) for r in delegation()]
    rows[2:2] = [streamed(r, "t1") for r in agent_rows("x1")]
    main, child = read([{"type": "system", "subtype": "init"}, *rows]).conversations
    assert (contexts(main), contexts(child), child.started_by) == ([100, 200], [50], "t1")
    assert texts(main.turns[1])[0] == "go"


def test_zero_usage_from_a_gateway_is_a_call_to_estimate():
    (main,) = read([*OPENING, user_row("u2", "a1", "more"), reply_row("a2", "u2", 0)]).conversations
    assert contexts(main) == [100, None]


def test_results_that_no_call_read_are_mentioned():
    assert "1 tool result at the end (6 characters)" in read(delegation()[:3]).warnings[0]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (reply_row("a2", "a1", -5), "impossible token count"),
        (reply_row("a2", "a1", "many"), "wrong type or value"),
        (row("assistant", "a2", "a1"), "has no message"),
        (7, "must be an object"),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, bad, cause):
    with pytest.raises(UsageError, match=rf"log\.jsonl:3: .*{cause}"):
        read(save(tmp_path / "log.jsonl", [*OPENING, bad]))


def test_a_log_without_a_call_is_an_error():
    with pytest.raises(UsageError, match="no model call was found"):
        read([{"type": "summary", "summary": "A title", "leafUuid": "x"}])
