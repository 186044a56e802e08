import pytest

from pytest_context.windows.main_window import choose_main


@pytest.mark.parametrize(
    ("parents", "turns", "expected"),
    [
        pytest.param(
            {"worker": "lead"}, {"worker": 9, "lead": 1, "other": 5}, "lead", id="workers"
        ),
        pytest.param({"x": "a", "y": "b"}, {"x": 1, "a": 9, "y": 1, "b": 2}, "b", id="two leads"),
        pytest.param({}, {"chat": 3, "title": 1}, "chat", id="the longest"),
        pytest.param({}, {"first": 1, "last": 1}, "last", id="a tie"),
        pytest.param({}, {"summary": 0}, None, id="no turn"),
    ],
)
def test_the_main_window(parents, turns, expected):
    assert choose_main({name: parents.get(name) for name in turns}, turns) == expected
