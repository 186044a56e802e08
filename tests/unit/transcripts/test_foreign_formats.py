import bz2
import gzip
import io
import lzma
import pickle
import sqlite3
import tarfile
import zipfile
from contextlib import closing

import pytest

from pytest_context.errors import UsageError
from tests.unit.transcripts.support import read, user

LOG = b'[{"role": "user", "content": "Where?"}]'
SPANS = b"\n\x90\x03\n\x1c\n\x1a\n\x0cservice.name\x12\n\n\x08research\x12\xef\x02\n\x04"


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, LOG)
    return buffer.getvalue()


def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table spans (id)")
        return connection.serialize()


FILES = [
    ("a gzip file", gzip.compress(LOG, mtime=0)),
    ("an xz file", lzma.compress(LOG)),
    ("a bzip2 file", bz2.compress(LOG)),
    ("a zstd file", b"\x28\xb5\x2f\xfd\x20\x28\x41\x01\x00" + LOG),
    ("a zip archive", zipped("run.json")),
    ("an Inspect log", zipped("_journal/start.json")),
    ("an Excel workbook", zipped("xl/workbook.xml")),
    ("a tar archive", tarfile.TarInfo("run.json").tobuf() + LOG),
    ("a Parquet file", b"PAR1\x15\x04\x15\xa0"),
    ("a SQLite database", database()),
    ("a Python pickle", pickle.dumps([user("Where?")])),
    ("OpenTelemetry's OTLP in protobuf", SPANS),
    ("OpenTelemetry's OTLP in protobuf", b"\x00\x00\x01\x93" + SPANS),
    ("a Git LFS pointer", b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\n"),
    ("a CSV export", b'id,trace_id,input\n1,2,"[{""role"": ""user""}]"\n'),
    ("a CSV export", '"id";"name"\r\n"1";"chat"\r\n'.encode("utf-16")),
    ("a CSV export", b"context.span_id\tattributes.llm.model_name\n1\tgpt-4o\n"),
    ("YAML other than a VCR cassette", b"# A mock\nwhen:\n  path: /v1/messages\n"),
    ("an HTML page", b"<!DOCTYPE html><title>Sign in</title>"),
    ("the event stream of one response", b'event: ping\ndata: {"type": "ping"}\n\n'),
    ("a Python repr", repr([user("Where?")]).encode()),
    (
        "the console output of OpenTelemetry's JavaScript SDK",
        b"{\n  resource: {\n    attributes: {",
    ),
    ("the debug output of the OpenTelemetry collector", b"2026-06-01 info ResourceSpans #0\n"),
]


@pytest.mark.parametrize(("name", "content"), FILES, ids=[name for name, _ in FILES])
def test_a_file_that_is_not_json_is_named_whatever_its_extension(tmp_path, name, content):
    path = tmp_path / "run.json"
    path.write_bytes(content)
    with pytest.raises(UsageError, match=rf"run.json: {name}, which is not a format .*\. \w+"):
        read(path)


@pytest.mark.parametrize("content", [b'{"a": 1,, "b": 2}\n1,2\n', b"Dear Ana, hello.\nBye.\n"])
def test_other_text_is_still_bad_json(tmp_path, content):
    path = tmp_path / "run.json"
    path.write_bytes(content)
    with pytest.raises(UsageError, match="not valid JSON"):
        read(path)


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a HAR capture", {"log": {"version": "1.2", "entries": []}}),
        ("a LangSmith run", [{"run_type": "llm", "inputs": {"messages": [user("Where?")]}}]),
        ("an Inspect log", {"eval": {"task": "qa", "model": "gpt-4o"}, "samples": []}),
        ("a promptfoo result", {"results": {"stats": {}, "results": []}}),
        (
            "an MLflow trace",
            {"info": {"trace_id": 1}, "data": {"spans": [{"span_id": "a", "attributes": {}}]}},
        ),
        (
            "a Braintrust log",
            [{"root_span_id": "a", "span_attributes": {}, "input": [user("Where?")]}],
        ),
        (
            "a Bedrock Converse request body",
            {"messages": [user([{"text": "Hi"}])], "toolConfig": {}},
        ),
        ("a Codex session log", [{"timestamp": "", "type": "session_meta", "payload": {}}]),
        ("a ChatGPT export", [{"mapping": {}, "current_node": "a"}]),
        ("a pydantic-ai message history", [{"kind": "request", "parts": [{"part_kind": "text"}]}]),
        ("OpenTelemetry's metrics", {"resourceMetrics": []}),
    ],
)
def test_a_format_in_json_is_named(name, source):
    with pytest.raises(UsageError, match=f"the data given: {name}, which is not a format"):
        read(source)


def test_messages_with_another_formats_fields_are_still_read():
    saved = [{"type": kind, "content": "Guam.", "thread_id": "7"} for kind in ("human", "ai")]
    assert len(read(saved).conversations[0].turns) == 1
