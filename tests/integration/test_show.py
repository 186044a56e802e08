"""`pytest-context show`."""

import json
import re
from pathlib import Path

import pytest

from pytest_context import load
from pytest_context.cli import main

RECORDING = Path(__file__).parents[1] / "released/v2/__context__/suite/test_workers/default"
RECORDING /= "recording.json"
KEY = "sk-ant-api03-" + "Zq8x" * 20
TOOL = {"name": "read", "description": "Read a document.", "input_schema": {"type": "object"}}
THOUGHT = {"type": "thinking", "thinking": "Let me weigh this up.", "signature": "x" * 400}


def use(call_id, kind="tool_use", name="read", **arguments):
    return {"type": kind, "id": call_id, "name": name, "input": arguments}


def result(call_id, content):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content}


def exchange(*contents, reply="Guam.", tokens=3_000, **fields):
    roles = ("user", "assistant") * len(contents)
    messages = [{"role": r, "content": c} for r, c in zip(roles, contents, strict=False)]
    content = [{"type": "text", "text": reply}] if isinstance(reply, str) else reply
    usage = {"input_tokens": tokens, "output_tokens": 7}
    return {
        "request": {"model": "claude-sonnet-4-5", "messages": messages, **fields},
        "response": {"type": "message", "role": "assistant", "content": content, "usage": usage},
    }


@pytest.fixture
def show(capsys, tmp_path):
    def run(source, *options):
        if not isinstance(source, Path):
            (tmp_path / "run.json").write_text(json.dumps(source))
            source = tmp_path / "run.json"
        return main(["show", str(source), *map(str, options)]), *capsys.readouterr()

    return run


def blocks(out):
    found = re.findall(r"^--- (.*), ([\d,]+) tokens?$", out, re.M)
    return {title: int(tokens.replace(",", "")) for title, tokens in found}, found


def total(out):
    return sum(int(tokens.replace(",", "")) for _, tokens in blocks(out)[1])


def test_the_table_has_a_row_for_each_call(show):
    status, out, err = show(RECORDING)
    header, _, *rows = [re.split(r" {2,}", line) for line in out.splitlines()]
    calls = load(RECORDING).calls
    assert (status, err, len(rows)) == (0, "", len(calls))
    first, second = (dict(zip(header, row, strict=True)) for row in rows[:2])
    assert (first["call"], first["model"], first["source"]) == ("1", "scripted", "reported")
    assert (first["window"], first["reply"]) == ("worker", "calls read")
    assert second["results"] == f"{calls[1].parts.tool_results:,}"
    assert second["reply"] == f'"{calls[1].reply.text}"'


def test_a_call_is_printed_whole_and_its_blocks_add_up_to_its_parts(show):
    log = "Calm sea, no land.\n" * 300
    saved = exchange(
        "Where?",
        [use("a", page=1), use("b", page=2)],
        [result("a", log), result("b", "Land.")],
        system="Answer from the log.",
        tools=[TOOL],
    )
    out, parts = show(saved, "--call", 2)[1], load(saved).calls[1].parts
    sizes, found = blocks(out)
    assert total(out) == 3_000
    assert sizes["tool `read`"] == parts.tools_by_name["read"]
    assert sizes["the provider's hidden tool prompt"] == parts.tools - sizes["tool `read`"]
    assert sizes["the provider's framing of the messages"] > 0
    large, small = (int(n.replace(",", "")) for title, n in found if "result of `read`" in title)
    assert (large + small, large > 100 * small) == (parts.tool_results, True)
    assert out.count("    Calm sea, no land.\n") == 300
    assert out.endswith("The reply is 7 tokens.\n\n--- reply: text\n    Guam.\n")


def test_what_a_transcript_leaves_out_is_a_block(show):
    saved = exchange("Where?")
    out = show([*saved["request"]["messages"], saved["response"]], "--call", 1)[1]
    assert blocks(out)[0]["inferred: what the transcript leaves out"] > 2_900
    assert total(out) == 3_000


def test_what_a_server_tool_added_is_a_block(show):
    found = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}
    saved = exchange("Where?", reply=[use("s", "server_tool_use", "web_search"), found], system="")
    out = show(saved, "--call", 1)[1]
    assert blocks(out)[0]["added during the call by the server tool `web_search`"] > 1_000
    assert (total(out), "<=3,000" in out) == (3_000, True)


def test_thinking_is_shown_only_while_the_model_reads_it(show):
    looping = exchange("Where?", [THOUGHT, use("a")], [result("a", "Land.")], system="")
    ended = exchange("Where?", [THOUGHT, {"type": "text", "text": "West."}], "And?", system="")
    shown = [THOUGHT["thinking"] in show(saved, "--call", 2)[1] for saved in (looping, ended)]
    assert shown == [True, False]


@pytest.mark.parametrize("options", [(), ("--call", 2)])
def test_text_cannot_drive_the_terminal_or_show_a_credential(show, options):
    text = f"\x1b[2J\r{KEY} \u202e\x9b\n--- reply: text\n検索"
    saved = exchange(text, [use("a", name="r\x1b[1m", key=KEY)], [result("a", text)], reply=text)
    saved["request"] |= {"system": text, "model": "m\x1b[0m"}
    status, out, _ = show(saved, *options)
    assert (status, "Zq8x" in out, "\\x1b[2J" in out) == (0, False, True)
    assert out.replace("\n", "").isprintable()
    assert len(re.findall("^--- reply", out, re.M)) == (1 if options else 0)


@pytest.mark.parametrize("number", [0, -1, 6])
def test_a_number_out_of_range_is_an_error(show, number):
    status, out, err = show(RECORDING, "--call", number)
    assert (status, out) == (2, "")
    assert err.endswith(f"there is no call {number}. It has 5 calls, numbered from 1\n")


def test_a_refused_call_says_so(show):
    recording = json.loads(RECORDING.read_text("utf-8"))
    recording["calls"][-1] |= {"status": 400, "response": "prompt is too long"}
    assert show(recording)[1].endswith("estimated  (refused as too long)\n")
    assert show(recording, "--call", 5)[1].endswith("--- reply (refused as too long)\n")
