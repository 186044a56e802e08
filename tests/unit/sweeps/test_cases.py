import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import HumanMessage

from pytest_context import UsageError
from pytest_context.storage.paths import safe_name
from pytest_context.sweeps.cases import read_cases, with_tasks


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    answer: object


class Record(pydantic.BaseModel, extra="allow"):
    text: str


def identities(cases):
    return [(case.key, case.fingerprint) for case in read_cases(cases)]


@pytest.mark.parametrize(
    ("cases", "names"),
    [
        ({"first": {"id": "x"}, 2: None}, ["first", 2]),
        ([0, 0.25, "Who paid?"], [0, 0.25, "Who paid?"]),
        ([{"id": 0, "q": "a"}, SimpleNamespace(name="n", q="b")], [0, "n"]),
        ([{"n": 1, "q": "Who paid?"}, Question("Where to?", 1)], ["Who paid?", "Where to?"]),
        ([("easy", "Who?"), ("easy", "When?")], ["easy, Who?", "easy, When?"]),
        ([{"depth": 0, "q": "Who?"}, {"depth": 0.5, "q": "Who?"}], ["0, Who?", "0.5, Who?"]),
        ([{"chat": [HumanMessage("Who?")], "answer": "no"}], ["Who?"]),
        ([HumanMessage("Who?"), Path("in", "a.txt")], ["Who?", "a.txt"]),
        ([("Who paid?", "Brandt"), (1, 2)], ["Who paid?", "1, 2"]),
        ([{"q": "Who?", "name": "Ada"}, {"q": "When?", "name": "Ada"}], ["Who?", "When?"]),
    ],
)
def test_names(cases, names):
    assert [case.name for case in read_cases(cases)] == names


def test_cases_with_the_same_texts_get_different_names():
    first, second = read_cases([("Who paid?", b"0"), ("Who paid?", b"1")])
    assert first.name != second.name
    assert first.name.startswith("Who paid?")


def test_long_names_are_shown_from_where_they_differ():
    opening = "Using the documents above and nothing else, say who was the "
    cases = read_cases([f"{opening}captain.", f"{opening}cook.", "Who paid?"])
    assert [case.label for case in cases] == ['"...captain."', '"...cook."', '"Who paid?"']


RECORDS = st.dictionaries(st.sampled_from("qax"), st.text(max_size=30), min_size=1)


@given(st.lists(st.text(max_size=80) | RECORDS, min_size=2, max_size=6, unique_by=repr))
def test_a_key_depends_on_no_other_case_and_suits_any_file_system(cases):
    cases = [case for place, case in enumerate(cases) if case not in cases[:place]]
    keys = identities(cases)
    assert keys == [identities([case])[0] for case in cases]
    assert all(safe_name(f"{key}-1000000-10").startswith(key) for key, _ in keys)
    assert all(key == key.lower() and "/" not in key for key, _ in keys)


def test_the_order_of_a_records_fields_changes_nothing():
    assert identities([{"q": "Who?", "a": "Ada"}]) == identities([{"a": "Ada", "q": "Who?"}])


@pytest.mark.parametrize(
    "make",
    [
        lambda answer: {"answer": [{"deep": answer}]},
        lambda answer: Question("Who?", answer),
        lambda answer: Record(text="Who?", answer=answer),
        lambda answer: [HumanMessage(answer, id=f"lc_{uuid4()}")],
        lambda answer: SimpleNamespace(answer={answer}),
        lambda answer: Question("Who?", answer.encode()),
        lambda answer: Path("cases", f"{answer}.txt"),
    ],
)
def test_an_edit_changes_the_fingerprint(make):
    before, again, after = (identities({"a": make(answer)}) for answer in ("Ada", "Ada", "Bo"))
    assert before == again != after


def test_a_case_is_known_again_in_another_process():
    code = (
        "import os, pathlib, threading, types; from pytest_context.sweeps.cases import read_cases\n"
        "case = types.SimpleNamespace(words={'a', 'b', 'c', 'd'}, check=lambda: 1, plain=object(),"
        " lock=threading.Lock(), file=pathlib.Path(str(os.getpid()), 'a.txt'))\n"
        "case.itself = case\n"
        "print(read_cases([case])[0].key)"
    )
    first, second = (subprocess.check_output([sys.executable, "-c", code]) for _ in range(2))
    assert first == second


def test_no_secret_is_in_a_key_or_a_label():
    [case] = read_cases(["sk-ant-api03-" + "abcdefgh12345678" * 4])
    assert "abcdefgh" not in case.key + case.label


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        ([], "empty"),
        ("Who paid?", "must be a list"),
        (iter([1, 2]), "must be a list"),
        (type("Frame", (list,), {"columns": ["q"]})(["q"]), "must be a list"),
        ([{"q": "a"}, {"q": "b"}, {"q": "a"}], "cases 1 and 3 cannot be told apart"),
        ([0.5, 0.5], "cannot be told apart"),
        ({1: "a", "1": "b"}, "cannot be told apart"),
    ],
)
def test_bad_cases_are_refused(cases, message):
    with pytest.raises(UsageError, match=message):
        read_cases(cases)


def test_a_task_that_fails_or_gives_no_text_names_its_case():
    cases = read_cases({"first": {"q": "Who?"}, "second": {}})
    with pytest.raises(KeyError) as error:
        with_tasks(cases, lambda case: case["q"])
    assert error.value.__notes__ == ['in the task of case "second"']
    with pytest.raises(UsageError, match='task gave None for case "second"'):
        with_tasks(cases, lambda case: case.get("q"))
