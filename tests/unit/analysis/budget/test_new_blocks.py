"""Which blocks the page marks as new since the baseline or the recording, and which it leaves."""

import json

import pytest

from pytest_context.analysis.budget import block_list, grown_blocks
from pytest_context.analysis.budget.baseline import review_budget
from pytest_context.analysis.budget.moves import Tolerance
from pytest_context.analysis.budget.snapshot import Snapshot, TextStore
from pytest_context.analysis.budget.trace_data import TraceDescriber
from pytest_context.checks import Stored
from pytest_context.content import Block, Media, Message, Tool
from pytest_context.counting.build_trace import build_trace
from pytest_context.exchange import Conversation
from pytest_context.storage.baselines import hash_and_size
from tests.support.exchanges import Calls, calls, results, said, user
from tests.support.metering import word_meter
from tests.support.runs import agent, text

PAGES = [text(f"page{number}x", 120) for number in range(4)]
SYSTEM = "You keep the log. Be brief."


def tool(name, description="Looks it up."):
    return Tool(name, json.dumps({"description": description, "parameters": {}}))


def reader(system=SYSTEM, reads=PAGES, tools=None, name="agent"):
    return agent("Find the port.", system, reads=reads, tools=tools or [tool("act")], name=name)


def trace_of(*agents):
    made = Calls()
    return build_trace([converse(made) for converse in agents], word_meter())


def against_baseline(before, after, *, hashed=False):
    old = TextStore()
    figures = Snapshot(trace_of(*before), old).figures
    texts = old.texts
    if hashed:
        texts = {
            kind: {k: hash_and_size(v) for k, v in each.items()} for kind, each in texts.items()
        }
    figures, texts = json.loads(json.dumps([figures, texts]))
    trace = trace_of(*after)
    now = Snapshot(trace, TextStore())
    check = review_budget(Stored(figures, 2, texts), now, Tolerance(0.1, 50), "").check
    return Described(trace, check.counterparts)


def against_recording(before, after):
    made = Calls()
    old, new = before(made), after(made)
    for recorded, exchange in zip(old.turns, new.turns, strict=True):
        exchange.recorded = recorded.prompt
    return Described(build_trace([new], word_meter()))


def one_call(*messages):
    return lambda made: Conversation("agent", [made.exchange(messages, said("Done."))])


class Described:
    def __init__(self, trace, counterparts=()):
        describer = TraceDescriber(word_meter(), store_text=True)
        self.data, self.texts = describer.describe(trace.windows, counterparts), describer.texts

    def changed(self, window=0, turn=-1):
        blocks = (
            self.data["blocks"][i] for i in self.data["windows"][window]["turns"][turn]["blocks"]
        )
        return [block for block in blocks if "change" in block]

    def marks(self, **where):
        """The kind of each change, and the first word of its block."""
        return [
            (block["change"]["kind"], self.texts.get(block["text"], "").partition(" ")[0])
            for block in self.changed(**where)
        ]

    def added(self):
        return [self.texts[key] for block in self.changed() for key in block["change"]["added"]]


@pytest.mark.parametrize("hashed", [False, True])
def test_an_unchanged_run_has_no_mark(hashed):
    found = against_baseline([reader()], [reader()], hashed=hashed)
    assert not any("change" in block for block in found.data["blocks"])
    assert found.data["windows"][0]["compared_with"] == ["the baseline"]


def test_a_date_is_no_change():
    old, new = (reader(f"Today is 2026-0{month}-01. {SYSTEM}") for month in (1, 2))
    assert against_baseline([old], [new]).marks() == []
    assert against_recording(old, new).marks() == []


@pytest.mark.parametrize("compare", [lambda a, b: against_baseline([a], [b]), against_recording])
class TestThePromptAndTheTools:
    def test_only_the_part_of_the_prompt_that_gained_text_is_marked(self, compare):
        old = reader(("First part.", "Second part.", "Third part."))
        new = reader(("First part.", "Second part. Never guess.", "Third part."))
        found = compare(old, new)
        assert (found.marks(), found.added()) == ([("changed", "Second")], ["Never guess."])

    def test_a_new_part_of_the_prompt_is_marked_alone(self, compare):
        found = compare(reader(("First part.",)), reader(("First part.", "Second part.")))
        assert found.marks() == [("changed", "Second")]

    def test_text_that_was_lost_is_in_the_diff(self, compare):
        found = compare(reader(), reader("You keep the log."))
        [block] = found.changed()
        assert "Be brief." in found.texts[block["change"]["diff"]].partition("\n- ")[2]

    def test_tools_that_came_changed_and_went(self, compare):
        old = reader(tools=[tool("act"), tool("same"), tool("gone")])
        new = reader(tools=[tool("act", "Looks it up. Prefer it."), tool("same"), tool("come")])
        found = compare(old, new)
        kinds = {block["title"]: block["change"]["kind"] for block in found.changed()}
        assert kinds == {"tool act": "changed", "tool come": "new"}
        assert found.added() == ["Prefer it."]
        [note] = found.data["windows"][0]["notes"]
        assert note.endswith(": gone.")


def test_a_hash_tells_that_a_text_has_changed_but_not_how():
    new = reader(f"{SYSTEM} Never guess.", tools=[tool("act", "Other words.")])
    found = against_baseline([reader()], [new], hashed=True)
    assert [block["title"] for block in found.changed()] == ["tool act", "system prompt"]
    assert found.added() == []


def test_a_prompt_that_grows_by_turn_as_it_always_did_has_no_mark():
    def noting(made):
        first = made.exchange([user("Go.")], said("One."), system=SYSTEM)
        history = [user("Go."), said("One."), user("On.")]
        second = made.exchange(history, said("Two."), system=f"{SYSTEM} Done so far: one.")
        return Conversation("agent", [first, second])

    assert against_baseline([noting], [noting]).marks(turn=0) == []


def test_a_worker_that_is_given_its_leads_prompt_is_marked():
    lead = reader("You lead the team. Delegate.", name="lead")
    old, new = (
        reader(system, name="worker") for system in (SYSTEM, "You lead the team. Delegate.")
    )
    found = against_baseline([lead, old], [lead, new])
    assert (found.marks(window=0), found.marks(window=1)) == ([], [("changed", "You")])


def test_the_page_opens_at_the_window_that_changed_and_not_at_the_largest():
    large = reader("You lead.", reads=[text("long", 2_000)], name="lead")
    found = against_baseline([large, reader()], [large, reader(f"{SYSTEM} Never guess.")])
    assert found.data["opening"][:2] == [1, len(PAGES)]


def test_a_window_that_the_baseline_lacks_says_so():
    new = reader("You check claims.", tools=[tool("verify")], name="verifier")
    window = against_baseline([reader()], [reader(), new]).data["windows"][1]
    assert window["notes"] == ["The baseline does not have this window."]


def reading(*pages, keep=lambda messages: messages):
    """A window that asks for each page by its name, and sends what `keep` leaves of its history."""

    def converse(made):
        messages, turns = [user("Go.")], []
        for name, size in pages:
            turns.append(made.exchange(keep(messages), calls(**{name: name})))
            messages = [*messages, calls(**{name: name}), results(**{name: text(name, size)})]
        return Conversation("agent", [*turns, made.exchange(keep(messages), said("Done."))])

    return converse


class TestByTheBaselinesSizes:
    def test_the_result_that_grew_is_marked_and_not_the_largest(self):
        old, new = (reading(("a", 2_000), ("b", size), ("c", 100)) for size in (100, 900))
        assert against_baseline([old], [new]).marks() == [("larger", "b0")]

    def test_a_call_that_is_made_first_is_the_new_one(self):
        pages = [(name, 200) for name in "abc"]
        found = against_baseline([reading(*pages)], [reading(("z", 200), *pages)])
        assert found.marks() == [("new", "z0")]

    def test_a_message_that_is_put_first_is_the_new_one(self):
        old, new = one_call(user(PAGES[0])), one_call(user(PAGES[1]), user(PAGES[0]))
        assert against_baseline([old], [new]).marks() == [("new", "page1x0")]

    def test_results_that_used_to_be_dropped_are_kept(self):
        pages = [("a", 300), ("b", 300), ("c", 200), ("d", 200)]
        old = reading(*pages, keep=lambda messages: [messages[0], *messages[1:][-4:]])
        assert against_baseline([old], [reading(*pages)]).marks() == [
            ("kept", "a0"),
            ("kept", "b0"),
        ]

    def test_results_that_all_doubled_are_all_marked(self):
        reads = [text(f"page{number}x", 240) for number in range(4)]
        marks = against_baseline([reader()], [reader(reads=reads)]).marks()
        assert [kind for kind, _ in marks] == ["larger"] * 4

    def test_blocks_that_a_full_list_left_out_are_not_new(self, monkeypatch):
        for module in (block_list, grown_blocks):
            monkeypatch.setattr(module, "MOST_BLOCKS", 2)
        old, new = (one_call(user(text("a", n), text("b", 400), text("c", 100))) for n in (400, 9))
        grown = one_call(user(text("a", 9), text("b", 2_000), text("c", 100)))
        assert against_baseline([old], [new]).marks() == []
        assert against_baseline([old], [grown]).marks() == [("larger", "b0")]

    def test_the_list_does_not_depend_on_ids_dates_or_the_order_of_parallel_calls(self):
        def stored(date, *order):
            asked = calls(**{f"id{date}{name}": name for name in order})
            answered = results(**{f"id{date}{name}": text(name, 50) for name in order})
            window = one_call(user(f"It is 2026-01-{date}. Go."), asked, answered)
            return block_list.as_stored(block_list.list_blocks(trace_of(window).windows[0]))

        assert stored(10, "a", "bb") == stored(11, "bb", "a") != stored(10, "a", "c")

    def test_other_results_of_about_the_same_size_have_no_mark(self):
        assert against_baseline([reading(("a", 200))], [reading(("b", 205))]).marks() == []

    def test_a_source_that_the_baseline_lacks_is_new(self):
        found = against_baseline([reader(reads=[])], [reader(reads=PAGES[:1])])
        assert found.marks() == [("new", "page0x0")]

    def test_only_the_second_copy_is_repeated(self):
        found = against_baseline([one_call(user(PAGES[0]))], [one_call(user(PAGES[0], PAGES[0]))])
        assert found.marks() == [("repeated", "page0x0")]

    def test_an_image_that_is_added_makes_its_block_larger(self):
        pictured = Message("user", (Block("text", "Look.", media=(Media("image", "", "url"),)),))
        found = against_baseline([one_call(user("Look."))], [one_call(pictured)])
        assert found.marks() == [("larger", "Look.")]


class TestByTheRecording:
    def test_a_result_is_compared_with_that_of_the_same_call(self):
        reads = [PAGES[0], f"{PAGES[1]}. Page 1 of 9.", *PAGES[2:]]
        found = against_recording(reader(), reader(reads=reads))
        assert found.marks() == [("changed", "page1x0")]
        assert found.added() == [". Page 1 of 9."]
        assert found.data["windows"][0]["compared_with"] == ["the recording"]

    def test_an_inserted_message_is_new_and_a_second_copy_repeated(self):
        start = [user("Go."), calls(a="x"), results(a=PAGES[0])]
        found = against_recording(
            one_call(*start), one_call(*start, user("Remember."), user("Go."))
        )
        assert found.marks() == [("new", "Remember."), ("repeated", "Go.")]
