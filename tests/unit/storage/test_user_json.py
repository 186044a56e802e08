import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context.errors import UsageError
from pytest_context.storage.user_json import MAX_BYTES, MAX_DEPTH, read_records

ROWS = [{"text": "één \u2028 日本 😀", "n": -1.5e-30, "flags": [True, False, None]}, {"n": 2}]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    path = tmp_path_factory.mktemp("records") / "file.json"

    def parse(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_records(path)

    return parse


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\n \n"])
def test_encodings_and_line_ends_read_like_the_clean_file(parse, encoding, line_end):
    assert parse(("\n" + LINES).replace("\n", line_end).encode(encoding)).values == ROWS
    document = json.dumps(ROWS, indent=1, ensure_ascii=False).replace("\n", line_end)
    assert parse(document.encode(encoding)).values == [ROWS]


def test_indented_documents_in_a_row_keep_their_lines(parse):
    records = parse('\n{\n "a": 1\n}\n{\n "a": 2\n}\n')
    assert (records.values, records.lines) == ([{"a": 1}, {"a": 2}], [2, 5])


def test_files_joined_with_their_boms_are_read(parse):
    assert parse(LINES.encode("utf-8-sig") * 2).values == ROWS * 2


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_a_last_line_cut_at_any_byte_is_left_out_and_noted(parse, ensure_ascii):
    last = json.dumps(ROWS[0], ensure_ascii=ensure_ascii).encode()
    for length in range(1, len(last)):
        records = parse(LINES.encode() + last[:length])
        assert (records.values, records.cut_line) == (ROWS, 3), last[:length]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": \n{"a": 3}\n', ":2:6: not valid JSON: it stops in the middle"),
        ('{"a": 1}\n{"a": oops}\n', ":2:7: not valid JSON: expecting value, found 'o'"),
        ('{"a": 1}\nthe end', ":2:1: not valid JSON"),
        ('{\n "a": 1,\n "b" 2\n}', ":3:6: not valid JSON: expecting ':'"),
        ('[\n {"a": 1},\n {"a"', ":3:6: not valid JSON: it stops in the middle"),
        (b'{"a": 1}\n{"a": "caf\xe9"}\n', ":2: not UTF-8 text"),
        ("1" * 5000, ":1: a number has too many digits"),
        ("[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1), ":1: nested more than"),
        ("{}\n{}\n" + '{"a":' * (MAX_DEPTH + 1) + "1" + "}" * (MAX_DEPTH + 1), ":3: nested more"),
        ("{}\n" * 100 + "{},{}\n", ":101:3: not valid JSON"),
        ("[" * 200_000, ":1: nested more than"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_error_has_the_file_the_position_and_the_cause(parse, content, message):
    with pytest.raises(UsageError) as caught:
        parse(content)
    assert f"file.json{message}" in str(caught.value)


def test_nesting_at_the_limit_is_read(parse):
    assert len(parse("[" * MAX_DEPTH + "]" * (MAX_DEPTH - 1) + ",[]]").values) == 1


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    path = tmp_path / "huge.jsonl"
    path.touch()
    os.truncate(path, MAX_BYTES + 1)
    with pytest.raises(UsageError, match="the limit is 1,000,000,000"):
        read_records(path)


@pytest.mark.parametrize(("name", "cause"), [(".", "a folder"), ("absent.json", "No such file")])
def test_what_is_not_a_file_is_refused(tmp_path, name, cause):
    with pytest.raises(UsageError, match=cause):
        read_records(tmp_path / name)


@given(st.binary(max_size=30) | st.text('{}[]",:\\u1e-\n tn', max_size=30).map(str.encode))
def test_any_bytes_are_read_or_refused_in_one_line(parse, content):
    try:
        records = parse(content)
    except UsageError as error:
        lines = str(error).splitlines()
        assert len(lines) == 1
    else:
        assert len(records.values) == len(records.lines)
