"""Names a file that is not JSON, by how it starts."""

import json
import re
from pathlib import Path
from typing import NamedTuple

_START_BYTES = 65_536


class Foreign(NamedTuple):
    """A format that we know and do not read."""

    name: str
    remedy: str

    @property
    def refusal(self) -> str:
        return f"{self.name}, which is not a format that pytest-context reads. {self.remedy}"


AS_SPANS = "Export the run as OpenTelemetry spans, or record it in a test"
_AS_JSON = "Export it as JSON or JSON Lines"
_UNPACK = "Unpack it, and give the files in it"
_TEXT = "Give the JSON file that it was made from"
_PROTOBUF = Foreign(
    "OpenTelemetry's OTLP in protobuf", "Export it as JSON, as the collector's file exporter does"
)
# The length of a protobuf field. The collector also writes four bytes of length before a message.
_LENGTH = rb"[\x80-\xff]{0,4}[\x01-\x7f]"

_BY_BYTES = {
    rb"\x1f\x8b": Foreign("a gzip file", "Unpack it with `gunzip -k`"),
    rb"\xfd7zXZ\x00": Foreign("an xz file", "Unpack it with `unxz -k`"),
    rb"BZh[1-9]": Foreign("a bzip2 file", "Unpack it with `bunzip2 -k`"),
    rb"(.{4})?\x28\xb5\x2f\xfd": Foreign("a zstd file", "Unpack it with `unzstd`"),
    rb"\x04\x22\x4d\x18": Foreign("an LZ4 file", "Unpack it with `unlz4`"),
    rb"PK\x03\x04.{26}(_journal/|header\.json|samples/)": Foreign("an Inspect log", AS_SPANS),
    rb"PK\x03\x04.*xl/(workbook|worksheets)": Foreign("an Excel workbook", _AS_JSON),
    rb"PK(\x03\x04|\x05\x06)": Foreign("a zip archive", _UNPACK),
    rb"7z\xbc\xaf": Foreign("a 7z archive", _UNPACK),
    rb".{257}ustar": Foreign("a tar archive", _UNPACK),
    rb"PAR1": Foreign("a Parquet file", _AS_JSON),
    rb"ARROW1|\xff\xff\xff\xff": Foreign("an Arrow file", _AS_JSON),
    rb"Obj\x01": Foreign("an Avro file", _AS_JSON),
    rb"SQLite format 3\x00": Foreign("a SQLite database", _AS_JSON),
    rb".{8}DUCK": Foreign("a DuckDB database", _AS_JSON),
    rb"\x80[\x02-\x05]": Foreign("a Python pickle", "Load it yourself, and save it as JSON"),
    rb"%PDF-": Foreign("a PDF document", _TEXT),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": Foreign("an image", _TEXT),
    rb"version https://git-lfs": Foreign("a Git LFS pointer", "Fetch its file with `git lfs pull`"),
    rb"\d+:\d+:[a-z_]+;": Foreign("a mitmproxy capture", "Record the calls with vcrpy"),
    # Its first resource has an attribute, such as `service.name`, or is empty.
    rb"(\x00...)?(\n%b){4}[\w.]+\x12" % _LENGTH: _PROTOBUF,
    rb"(\x00...)?\n%b(\n\x00)?\x12%b[\n\x12]" % (_LENGTH, _LENGTH): _PROTOBUF,
}
_CELL = r'("[^"\n]{1,80}"|[\w. -]{0,80})'
_BY_TEXT = {
    r"\{\s+resource: \{|\{\s+traceId: '": Foreign(
        "the console output of OpenTelemetry's JavaScript SDK", "Export the spans as OTLP JSON"
    ),
    r"[^{\[]*?ResourceSpans #\d": Foreign(
        "the debug output of the OpenTelemetry collector", "Use its file exporter"
    ),
    r"(?i:<!doctype html|<html)": Foreign("an HTML page", _TEXT),
    r"<\?xml|<testsuites?\b": Foreign("an XML document", _TEXT),
    r"(event: [\w.]+\s+)?data: ?\{": Foreign(
        "the event stream of one response",
        'Save it beside its request, as {"request": ..., "response": "event: ..."}',
    ),
    r"\[?\{'\w+': |\[\w+Message\(": Foreign("a Python repr", "Save the data with `json.dump`"),
    rf"(sep=.\s+)?{_CELL}(?P<mark>[,;\t]){_CELL}((?P=mark){_CELL})*\r?\n[^\n]*(?P=mark)": Foreign(
        "a CSV export", _AS_JSON
    ),
    r"((#.*|---.*|\r)?\n)*(- )?[\w-]+:( .*)?\r?\n\s*(- |[\w-]+:\s)": Foreign(
        "YAML other than a VCR cassette", "Save the data as JSON"
    ),
}


def start_of(path: Path) -> bytes:
    """Empty for what cannot be read, or is no regular file."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(_START_BYTES)
    except OSError:
        return b""


def as_text(start: bytes) -> str:
    return start.decode(json.detect_encoding(start), errors="replace")


def name_foreign_file(start: bytes) -> Foreign | None:
    text = as_text(start).lstrip()
    binary = (found for shape, found in _BY_BYTES.items() if re.match(shape, start, re.DOTALL))
    textual = (found for shape, found in _BY_TEXT.items() if re.match(shape, text))
    return next(binary, None) or next(textual, None)
