"""Claude Code's requests, written by hand in its shape. `tests/stacks` runs the real CLI."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context.content import Block
from pytest_context.protocols.anthropic import PromptReader
from pytest_context.protocols.anthropic_messages import MESSAGES
from pytest_context.protocols.claude_code.spills import Spill, spills_in
from pytest_context.protocols.claude_code.variation import Renaming, names_in, normalised

MARKER = {"cache_control": {"type": "ephemeral"}}
HERE = {
    "folder": "/srv/ann/ships",
    "file": "/tmp/cli/-srv-ann-ships/11111111-2222-3333-4444-555555555555/tasks/a111111.output",
    "id": "a111111",
    "system": "linux",
    "date": "2026-03-01",
    "number": 7,
    "git": "Current branch: main\n\nStatus:\n(clean)\n\nRecent commits:\nabc1234 Begin",
}
ELSEWHERE = {
    "folder": r"C:\Users\Bo Li\ships",
    "file": r"C:\Users\Bo Li\Temp\aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee\tasks\a222222.output",
    "id": "a222222",
    "system": "win32",
    "date": "2027-11-30",
    "number": 123456,
    "git": "Current branch: fix\n\nStatus:\n?? a\n?? b\n\nRecent commits:\n9999999 Mend",
}


def text(value, **fields):
    return {"type": "text", "text": value, **fields}


def reminder(value):
    return text(f"<system-reminder>\n{value}\n</system-reminder>\n")


def request(machine, rules="Be brief.", answer="It sailed."):
    git = (
        "As you answer the user's questions, you can use the following context:\n# gitStatus\n"
        "This is the git status at the start.\n\n{git}\n\nClaude Code attached this context."
    )
    environment = (
        "You have been invoked in the following environment: \n - Primary working directory: "
        "{folder}\n - Platform: {system}\n - OS Version: {number}\n\nToday's date is {date}."
    )
    report = (
        "{answer}\nagentId: {id} (continue it)\noutput_file: {file}\n"
        "<usage>subagent_tokens: {number}\ntool_uses: 1\nduration_ms: {number}</usage>"
        "<usage><subagent_tokens>{number}</subagent_tokens><tool_uses>1</tool_uses>"
        "<duration_ms>{number}</duration_ms></usage><total_tokens>{number} tokens left"
    )
    opening = [reminder(f"Contents of {machine['folder']}/CLAUDE.md (project):\n\n{rules}")]
    opening += [reminder(git.format(**machine))] if machine["git"] else []
    call = {"type": "tool_use", "id": "1", "name": "SendMessage", "input": {"to": machine["id"]}}
    told = report.format(answer=answer, **machine)
    return {
        "model": "claude-test",
        "max_tokens": 9,
        "system": [
            text(f"x-anthropic-billing-header: cc_version={machine['number']};"),
            text("Hi."),
        ],
        "messages": [
            {"role": "user", "content": [*opening, text("Find the ship.")]},
            {"role": "system", "content": [text(environment.format(**machine), **MARKER)]},
            {"role": "assistant", "content": [call]},
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "1", "content": told}],
            },
        ],
    }


def read(body):
    return PromptReader().read_sent(MESSAGES, body)


class TestVariation:
    @pytest.mark.parametrize("machine", [ELSEWHERE, {**HERE, "git": ""}])
    def test_another_machine_is_no_difference(self, machine):
        assert normalised(request(machine)) == normalised(request(HERE))

    @given(st.text(min_size=1))
    def test_the_users_text_and_a_tools_are_a_difference(self, added):
        usual = normalised(request(HERE))
        assert normalised(request(HERE, rules=f"Be brief.{added}.")) != usual
        assert normalised(request(HERE, answer=f"It sailed.{added}.")) != usual

    @pytest.mark.parametrize("line", [" - Platform: {}", "duration_ms: {}", "Current branch: {}"])
    def test_a_result_that_only_resembles_a_fact_is_compared(self, line):
        first, second = (request(HERE, answer=f"Log:\n{line.format(n)}") for n in (1, 2))
        assert normalised(first) != normalised(second)

    def test_the_request_is_not_changed_and_anothers_is_not_copied(self):
        body = request(HERE)
        before, anothers = copy.deepcopy(body), {**body, "system": "Today's date is 2026-03-01."}
        normalised(body)
        read(body)
        assert body == before
        assert normalised(anothers) is anothers

    def test_names_are_found_whole_even_with_spaces(self):
        assert set(names_in(request(ELSEWHERE))) == {ELSEWHERE[k] for k in ("folder", "file", "id")}

    def test_only_a_whole_name_is_replaced(self):
        renamed = Renaming({"/app": "/srv", "/app/x": "X"}).apply("/app/a /apple /usr/app /app/x.")
        assert renamed == "/srv/a /apple /usr/app X."


class TestStandingText:
    def test_it_is_read_as_system_prompt_and_is_the_same_on_any_machine(self):
        prompt = read(request(HERE))
        assert prompt.history.messages()[0].text == "Find the ship."
        assert [m.role for m in prompt.history.messages()] == ["user", "assistant", "user"]
        assert "Be brief." in prompt.system[1]
        assert "working directory" in prompt.system[2]
        assert read(request(ELSEWHERE)).system == prompt.system

    def test_a_breakpoint_after_it_moves_and_one_before_it_is_left_out(self):
        body = request(HERE)
        assert [(b.section, b.index) for b in read(body).caching.breakpoints] == [("messages", 2)]
        del body["messages"][1]["content"][0]["cache_control"]
        body["messages"][0]["content"][-1].update(MARKER)
        assert read(body).caching.breakpoints == ()

    def test_a_compacted_conversation_and_another_agents_are_left_as_they_are(self):
        compacted, anothers = request(HERE), {**request(HERE), "system": "Hi."}
        compacted["messages"][0]["content"][-1] = text("This session is being continued from one.")
        assert read(compacted).system == read(anothers).system == ("Hi.",)


@pytest.mark.parametrize(
    ("note", "characters"),
    [
        ("Error: result (920,000 characters) exceeds maximum allowed tokens.", 920_000),
        ("Error: result (81,000 characters across 9 lines) exceeds maximum allowed tokens", 81_000),
        ("<persisted-output>\nOutput too large (67.5KB). Full output saved to: /a", 69_120),
        ("<persisted-output>\nOutput too large (2MB).", 2 * 2**20),
        ("The manual says: <persisted-output>\nOutput too large (2MB).", 0),
    ],
)
def test_a_note_about_a_saved_result_gives_its_size(note, characters):
    blocks = [Block("tool_result", note, "read"), Block("text", note)]
    assert spills_in(blocks) == ([Spill(characters, "read")] if characters else [])
