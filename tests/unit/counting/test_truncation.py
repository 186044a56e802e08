import json

import pytest

from pytest_context.analysis.budget.history_checks import check_retained
from pytest_context.counting.build_trace import build_trace
from pytest_context.exchange import Conversation
from pytest_context.trace import was_cut
from tests.support.metering import Requests, default_meter, exchange, turn, user

ENGLISH = "The harbour master counted every ship. " * 2_000


def weighed(prompt, reported, **fields):
    meter = default_meter()
    return meter.weigh([exchange(prompt, reported, **fields)])[0], meter.notes


@pytest.mark.parametrize(
    "text",
    [
        ENGLISH,
        "港口的管理员数了每一艘船" * 2_000,
        json.dumps([{"berth": n, "ship": "Tern"} for n in range(3_000)], separators=(",", ":")),
    ],
    ids=["english", "chinese", "json"],
)
@pytest.mark.parametrize("place", ["system", "message"])
def test_a_request_that_was_cut_is_judged_as_it_was_sent(text, place):
    requests = Requests()
    prompt = requests(user("Hi"), system=text) if place == "system" else requests(user(text))
    call, [note] = weighed(prompt, 4_096)
    assert (call.source, call.input_tokens) == ("estimated", call.context)
    assert call.context > 10_000
    assert note.startswith("the server reported 4,096 tokens for a request of about")


@pytest.mark.parametrize(
    ("text", "reported"),
    [
        (ENGLISH, 10_000),
        ("बंदरगाह के प्रबंधक ने हर जहाज़ गिना। " * 2_000, 18_000),
        ("=" * 200_000 + " " * 200_000, 4_000),
        ("word " * 900, 1),
    ],
    ids=["under a token a word", "hindi", "runs", "small"],
)
def test_a_thrifty_tokenizer_is_believed(text, reported):
    call, notes = weighed(Requests()(user(text)), reported)
    assert (call.context, call.source, notes) == (reported, "reported", [])


def test_what_the_server_says_it_cleared_is_no_cut():
    requests = Requests()
    prompt, edited = (requests(user("Task"), *turn("a", size)) for size in (20_000, 1))
    assert not was_cut(weighed(prompt, 100, edited=edited)[0])


def test_the_projection_of_a_cut_request_is_of_what_is_sent():
    requests = Requests()
    call, _ = weighed(requests(user(ENGLISH + "More.")), 4_096, recorded=requests(user(ENGLISH)))
    assert (call.source, call.context > 12_000) == ("projected", True)


def test_a_text_in_a_request_that_was_cut_is_not_known_to_be_retained():
    prompt = Requests()(user("The locker is 214.", ENGLISH))
    outcomes = []
    for reported in (4_096, 14_000):
        trace = build_trace([Conversation("agent", [exchange(prompt, reported)])], default_meter())
        outcomes.append(check_retained(trace, ["The locker is 214."]).outcome)
    assert outcomes == ["failed", "passed"]
