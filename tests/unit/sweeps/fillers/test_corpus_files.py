import json

import pytest

from pytest_context import ContextWarning, Document, UsageError, fillers
from pytest_context.sweeps.fillers import corpus_files
from pytest_context.sweeps.fillers.corpus_files import read_corpus

TEXT = "Café “São João” costs 5 €.\nGrüße, ¿qué tal?"
RECORDS = [{"id": "x", "text": TEXT}, {"_id": 0, "content": "zero"}, {"text": "unnamed"}, "bare"]


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def test_a_folder_gives_a_document_for_each_file_and_each_record(tmp_path):
    lines = "\n\n".join(json.dumps(record) for record in RECORDS)
    write(tmp_path, {"a.txt": "plain\n", "deep/b.MD": "# Title", "c.jsonl": lines, "d.txt": " \n"})
    assert {document.id: document.text for document in read_corpus(tmp_path)} == {
        "a": "plain",
        "deep/b": "# Title",
        "x": TEXT,
        "0": "zero",
        "c-3": "unnamed",
        "c-4": "bare",
    }


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"]
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, encoding, newline):
    files = {"a.txt": TEXT + "\n", "b.jsonl": json.dumps(RECORDS[0], ensure_ascii=False) + "\n"}
    write(tmp_path, {n: text.replace("\n", newline).encode(encoding) for n, text in files.items()})
    clean = [Document("a", TEXT), Document("x", TEXT)]
    assert read_corpus(tmp_path) == clean
    assert fillers.corpus(str(tmp_path)).fingerprint == fillers.corpus(clean).fingerprint


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "cp1252"])
@pytest.mark.parametrize("text", ["naïve", "£5", "Größe: 5 µm ±2", "[1]"])
def test_a_short_file_is_not_misread(tmp_path, text, encoding):
    assert read_corpus(write(tmp_path, {"a.txt": text.encode(encoding)})) == [Document("a", text)]


def test_decomposed_accents_read_as_composed(tmp_path):
    write(tmp_path, {"cafe\u0301.txt": "Cafe\u0301"})
    assert read_corpus(tmp_path) == [Document("café", "Café")]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS, indent=2),
        "".join(json.dumps(record, indent=1) for record in RECORDS),
        "".join(f"\ufeff{json.dumps(record)}\n" for record in RECORDS),
    ],
    ids=["array", "indented", "joined files"],
)
def test_records_need_not_be_one_to_a_line(tmp_path, text):
    documents = read_corpus(write(tmp_path, {"c.jsonl": text}) / "c.jsonl")
    assert [document.text for document in documents] == [TEXT, "zero", "unnamed", "bare"]


@pytest.mark.parametrize(
    "content",
    [
        "Отчёт работы за неделю".encode("cp1251"),
        "这是一份关于港口的报告".encode("gbk"),
        "これはテストです".encode("shift_jis"),
        "항구에 관한 보고서입니다".encode("euc_kr"),
        "Café".encode() + b" and a stray \xe9",
        "cut short".encode("utf-16")[:-1],
        b"PK\x03\x04\x00\x00",
    ],
    ids=["cyrillic", "chinese", "japanese", "korean", "mixed", "truncated", "binary"],
)
def test_bytes_that_would_be_misread_are_refused(tmp_path, content):
    with pytest.raises(UsageError, match=r"a\.txt has bytes that are not text .* in UTF-8$"):
        read_corpus(write(tmp_path, {"a.txt": content}))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "cut', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('{"title": "t"}', "record 2 has no .*'title'"),
        ("7", 'record 2 has no "text" field'),
    ],
    ids=["cut", "nested", "other fields", "number"],
)
def test_a_bad_record_is_named_by_file_and_line(tmp_path, line, cause):
    with pytest.raises(UsageError, match=rf"c\.jsonl, line 3: {cause}"):
        read_corpus(write(tmp_path, {"c.jsonl": f'"fine"\n\n{line}'}))


def test_files_that_differ_only_in_suffix_keep_it(tmp_path):
    documents = read_corpus(write(tmp_path, {"a.md": "one", "a.txt": "two"}))
    assert [document.id for document in documents] == ["a.md", "a.txt"]


@pytest.mark.filterwarnings("error")
def test_litter_and_a_circular_link_are_passed_over(tmp_path):
    litter = [".DS_Store", "._a.txt", ".git/x.txt", "Thumbs.db", "a.txt~"]
    write(tmp_path, {"a.txt": "kept", **dict.fromkeys(litter, b"\x00")})
    (tmp_path / "loop").symlink_to(tmp_path)
    assert read_corpus(tmp_path) == [Document("a", "kept")]


def test_a_file_of_another_kind_is_left_out_with_a_warning(tmp_path):
    write(tmp_path, {"a.txt": "kept", "b.pdf": b"%PDF"})
    with pytest.warns(ContextWarning, match=r"leaves out 1 file, such as b\.pdf"):
        assert read_corpus(tmp_path) == [Document("a", "kept")]


def test_a_missing_or_empty_folder_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"cannot read the corpus at .*absent: No such file"):
        fillers.corpus(tmp_path / "absent")
    with pytest.raises(UsageError, match=r"has no text in a \.txt"):
        fillers.corpus(tmp_path)


def test_a_corpus_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(corpus_files.MAX_BYTES + 1)
    with pytest.raises(UsageError, match="past the limit of 200,000,000"):
        read_corpus(tmp_path)
