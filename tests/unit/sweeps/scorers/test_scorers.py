import re
from functools import partial

import pytest
from anthropic.types import Message
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage
from openai.types.chat import ChatCompletion

from pytest_context import Document, UsageError
from pytest_context.sweeps.scorers import citations, contains, coverage, rubric, weighted
from pytest_context.sweeps.scorers.answer_text import answer_text
from pytest_context.sweeps.scorers.equality import identity
from tests.support import replies

BLOCKS = [
    {"type": "thinking", "thinking": "private", "signature": "s"},
    {"type": "text", "text": "the ans"},
    {"type": "text", "text": "wer"},
    {"type": "tool_use", "id": "t", "name": "save", "input": {"text": "private"}},
]


@pytest.mark.parametrize(
    "output",
    [
        "the answer",
        Message.model_validate(replies.message("m", {}, BLOCKS, 1, 1)),
        Message.model_validate(replies.message("m", {}, BLOCKS, 1, 1)).content,
        ChatCompletion.model_validate(replies.chat_completion("m", {"model": "m"}, BLOCKS, 1, 1)),
        AIMessage("the answer"),
        AIMessage(BLOCKS),
        AIMessageChunk("the answer"),
        {"messages": [HumanMessage("q"), ToolMessage("x", tool_call_id="t"), AIMessage(BLOCKS)]},
        {"messages": [("user", "q"), ("assistant", "the answer")]},
        [{"role": "user", "content": "q"}, {"role": "assistant", "content": BLOCKS}],
        {"input": "q", "output": "the answer"},
    ],
    ids=lambda output: type(output).__name__,
)
def test_only_the_final_answer_is_scored(output):
    assert answer_text(output) == "the answer"


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (None, "cannot score None"),
        (b"crew", "type bytes"),
        (["crew"], "type list"),
        ({"report": "crew"}, r"the keys \['report'\]"),
        ({"messages": []}, r"the keys \['messages'\]"),
        ({"messages": [HumanMessage("crew")]}, "last message is a human message"),
        ({"messages": [ToolMessage("crew", tool_call_id="t")]}, "last message is a tool message"),
    ],
)
def test_anything_else_is_refused(output, cause):
    with pytest.raises(UsageError, match=cause):
        contains("crew")(output)


@pytest.mark.parametrize(
    ("term", "text", "found"),
    [
        ("crew", "The **CREWS** left", True),
        ("crew", "a screw", False),
        ("río santa", "Ri\u0301o\n  Santa", True),
        ("captain's", "the captain\u2019s log", True),
        ("c++ (a.b)", "C++ (a.b)", True),
        ("a.b", "axb", False),
        ("東京", "首都は東京です", True),
        ("km", "5km", True),
        ("18", "There were 18.", True),
        ("18", "18.0 men", True),
        ("18", "17,18,19", True),
        ("18", "1518 180 18.5 0.18 18,000", False),
        ("500", "1,500", False),
        ("doc-1", "doc-12", False),
        (re.compile(r"\bNo\b"), "no, Not", False),
        (re.compile("five|5"), "5 ships", True),
    ],
)
def test_what_counts_as_a_mention(term, text, found):
    assert contains(term)(text) is found
    assert coverage([term])(text) == found


def test_coverage_is_the_share_of_distinct_terms():
    assert coverage(["route", "crew", "funding", "crew"])("crew crew route") == 2 / 3


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("no citation", 0),
        ("[a] and [b]", 1),
        ("[a] [a] [a] [invented]", 0.5),
        ("[a, b; 7] [^a] [made, up]", 0.6),
        ("[[a]] [Smith, 2020]", 1),
        ("- [x] done - [ ] [...] [a](https://example.com) [a link](https://example.com)", 1),
    ],
)
def test_invented_ids_lower_citations(text, score):
    assert citations(["a", Document("b", "text"), 7, "Smith, 2020"])(text) == score


def test_weighted_takes_scorers_and_functions():
    score = weighted({contains("a"): 3, lambda text: {"x": True, "y": 0}: 1, print: 0})
    assert score("a") == 3.5 / 4


def test_weighted_full_marks_are_exactly_one():
    assert weighted({contains("a"): 0.1, contains("b"): 0.2, contains("c"): 0.7})("a b c") == 1


@pytest.mark.parametrize("result", [2, -0.1, float("nan"), None, "1", {}])
def test_weighted_names_the_part_that_gave_no_score(result):
    def judge(output):
        return result

    with pytest.raises(UsageError, match=r"judge, in weighted\(\), gave"):
        weighted({judge: 1, contains("a"): 9})("a")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: coverage("crew"), "a list of terms, not one str"),
        (lambda: coverage([]), "no terms"),
        (lambda: coverage(["a", " "]), "not ' '"),
        (lambda: contains(["a"]), r"not \['a'\]"),
        (lambda: citations("doc-1"), "a list of ids"),
        (lambda: citations([{"id": "a"}]), "not a dict"),
        (lambda: weighted({"crew": 1}), "from each scorer to its weight"),
        (lambda: weighted({contains("a"): -1}), r"weight of contains\('a'\) is -1"),
        (lambda: weighted({}), "at least one weight"),
        (lambda: rubric("Is kind", model=None), "its model, not None"),
        (lambda: rubric("", model="m"), "its text"),
    ],
)
def test_a_scorer_that_could_not_work_is_refused_when_made(make, cause):
    with pytest.raises(UsageError, match=cause):
        make()


def test_a_scorer_reads_as_it_was_written():
    score = weighted({coverage(["a"]): 2, citations(["d"]): 1, rubric("Kind", "m"): 1, len: 1})
    assert repr(score) == (
        """weighted({coverage(['a']): 2, citations(['d']): 1, rubric("Kind", model='m'): 1, """
        "len: 1})"
    )


def mentions(terms):
    return lambda text: all(term in text for term in terms)


def recursive():
    def score(output):
        return score(output[0]) if isinstance(output, list) else output

    return score


def distinct_scorers():
    return [
        None,
        len,
        coverage(["a"]),
        coverage(["b"]),
        contains("a"),
        citations(["a"]),
        rubric("a", "one model"),
        rubric("a", "another"),
        weighted({contains("a"): 1, mentions(["b"]): 1}),
        weighted({contains("a"): 1, mentions(["b"]): 2}),
        weighted({contains("a"): 1, mentions(["c"]): 1}),
        mentions(["a"]),
        mentions(["b"]),
        partial(mentions(["a"]), key=1),
        partial(mentions(["a"]), key=2),
        recursive(),
        lambda text: "a" in text,
        lambda text: "b" in text,
        lambda text, term="a": term in text,
        lambda text, term="b": term in text,
        "a".__eq__,
        "b".__eq__,
    ]


def test_identity_is_equal_for_the_same_scorer_and_no_other():
    first, second = ([*map(identity, distinct_scorers())] for _ in range(2))
    assert first == second
    assert len({*first, *second}) == len(first)


def test_identity_ignores_where_a_lambda_was_written():
    one = identity(lambda state: state["score"])
    assert one == identity(lambda result: result["score"])


def test_identity_sees_a_loop_rebind_a_closure():
    identities = []
    for term in "ab":
        identities.append(identity(lambda text: term in text))  # noqa: B023
    assert identities[0] != identities[1]


def test_a_function_that_keeps_a_tally_is_still_itself():
    calls = 0

    def score(output):
        nonlocal calls
        calls += 1

    before = identity(score)
    score("")
    assert identity(score) == before
