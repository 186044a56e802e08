import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context.storage.paths import safe_name
from pytest_context.storage.recording import Recording

FACTS = {"api": "messages", "label": "", "started_by": "", "status": 200, "seconds": 0.1}
FIELDS = {"list_fields": ["messages"], "shared_fields": ["system"]}
# Few distinct messages, so that repeats, trims and reorderings are common.
MESSAGES = st.lists(st.sampled_from([{"role": "user", "content": text} for text in "abcd"]))
CALLS = st.lists(st.tuples(st.integers(0, 2), MESSAGES, st.binary(max_size=8)), max_size=8)


@given(CALLS)
def test_any_calls_come_back_from_disk_as_they_were(tmp_path_factory, calls):
    recording, path = Recording(), tmp_path_factory.mktemp("recording") / "recording.json"
    bodies = [{"model": "m", "system": "Read.", "messages": messages} for _, messages, _ in calls]
    for (window, _, content), body in zip(calls, bodies, strict=True):
        recording.add(window=window, body=body, content=content, content_type="", **FIELDS, **FACTS)
    recording.save(path)
    loaded = Recording.load(path)
    assert [body for _, body in loaded.bodies()] == bodies
    assert [call.content for call in loaded.calls] == [content for *_, content in calls]


@given(st.text() | st.text("aA./\\:", max_size=4), st.text("aA./\\:", max_size=4))
def test_file_names_are_short_plain_and_distinct_whatever_the_case(first, second):
    name = safe_name(first)
    assert re.fullmatch(r"[\w+-][\w.+-]{0,64}", name, re.ASCII)
    assert (name.lower() == safe_name(second).lower()) == (first == second)


@pytest.mark.parametrize("name", ["nul", "con.txt", "com1"])
def test_names_that_windows_reserves_are_changed(name):
    assert "+" in safe_name(name).partition(".")[0]
