import json

from pytest_context.capture.body_cache import BodyReader
from pytest_context.capture.resent_items import ResentItems


def test_the_work_grows_with_the_turns_and_not_with_their_square():
    worked_on, reader = [], BodyReader()
    items = ResentItems(lambda item: worked_on.append(item) or item["content"])
    for turns in range(100):
        body = {"model": "m", "messages": [{"content": n} for n in range(turns)]}
        split = items.split(reader.read(json.dumps(body), ()))
        assert split == ({"model": "m"}, {"messages": list(range(turns))})
    assert len(worked_on) < 5 * 100


def test_a_new_item_never_gets_the_result_of_one_that_has_gone():
    items = ResentItems(str)
    for number in range(100):
        assert items.split({"input": [[number]]}) == ({}, {"input": [f"[{number}]"]})
