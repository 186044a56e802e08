"""A new window finds the recorded one that is most like it, and reads no more than it must."""

from types import SimpleNamespace

import pytest

from pytest_context.capture import resemblance
from pytest_context.capture.counterparts import Counterparts
from pytest_context.capture.recorded_windows import RecordedWindows
from pytest_context.windows.call_site import WindowLabel
from pytest_context.windows.text_matching import vocabulary
from tests.support.exchanges import Calls, prose, user

TASKS = [prose(f"task{number}") for number in range(20)]


@pytest.fixture
def read(monkeypatch):
    """Each text that has been split into words."""
    texts = []
    monkeypatch.setattr(resemblance, "vocabulary", lambda t: texts.append(t) or vocabulary(t))
    return texts


def paired(recorded, asked, system="Be brief."):
    """For each of the tasks that are `asked`, the position of the recorded one that answers."""
    prompt, positions = Calls().prompt, range(len(recorded))
    prompts = [prompt(user(task), system="Be brief.") for task in recorded]
    windows = RecordedWindows([[i] for i in positions], {i: [i] for i in positions}, set())
    calls, unused = [SimpleNamespace(label="", started_by="")] * len(recorded), set(positions)
    search, found = Counterparts(calls, windows, unused, prompts.__getitem__), []
    for task in asked:
        found.append(search.first(prompt(user(task), system=system), WindowLabel()))
        unused.discard(found[-1])
    return found


def test_edited_tasks_in_another_order_are_each_read_once(read):
    asked = [f"Please: {task}" for task in reversed(TASKS)]
    assert paired(TASKS, asked) == list(range(20))[::-1]
    assert len(read) == len(set(read))


def test_no_task_is_read_where_only_the_role_has_changed(read):
    assert paired(TASKS, TASKS, system="Be very brief.") == list(range(20))
    assert read == ["Be brief.", "Be very brief."]


def test_the_only_window_is_not_read(read):
    assert (paired(TASKS[:1], ["Something else."], system="Be long."), read) == ([0], [])


def test_of_equal_tasks_the_earliest_comes_first():
    assert paired(["a b", "c d", "c d"], ["c d e", "c d e", "c d e"]) == [1, 2, 0]


def test_a_window_that_is_unlike_all_has_no_counterpart():
    assert paired(TASKS, ["Something else."], system="You judge.") == [None]
