"""The forms of a cassette that today's vcrpy does not write, and files that are wrong."""

import base64
import gzip
import json
import sys
import zlib

import pytest
import yaml
import zstandard

from pytest_context.errors import UsageError
from pytest_context.transcripts import yaml_files
from pytest_context.transcripts.readers import cassette_bodies
from tests.support import replies
from tests.unit.transcripts.span_support import judge, sizes_of
from tests.unit.transcripts.support import read, user

URL = "https://api.example.com/v1/messages?beta=true"
BODY = {"model": "claude-x", "max_tokens": 9, "messages": [user("Where?")]}
REPLY = replies.message("msg_1", BODY, [{"type": "text", "text": "Guam."}], 40, 3)
SENT, SAID = json.dumps(BODY), json.dumps(REPLY).encode()
OK = {"status": {"code": 200, "message": "OK"}}


def interaction(request=None, response=None, **fields):
    return {
        "request": {"method": "POST", "uri": URL, **(request or {"body": SENT}), **fields},
        "response": response or answer(SAID),
    }


def answer(body, status=200, encoding=""):
    headers = {"Content-Encoding": [encoding]} if encoding else {}
    return {"status": {"code": status}, "headers": headers, "body": {"string": body}}


def cassette(*interactions):
    return {"interactions": list(interactions), "version": 1}


@pytest.fixture
def written(tmp_path):
    def write(content, encoding="utf-8"):
        path = tmp_path / "cassette.yaml"
        path.write_text(content if isinstance(content, str) else yaml.dump(content), encoding)
        return path

    return write


FORMS = {
    "gzip": interaction(response=answer(gzip.compress(SAID), encoding="gzip")),
    "gzip without its header": interaction(response=answer(gzip.compress(SAID))),
    "deflate": interaction(response=answer(zlib.compress(SAID), encoding="deflate")),
    "zstd": interaction(response=answer(zstandard.compress(SAID), encoding="zstd")),
    "a header that no longer holds": interaction(response=answer(SAID.decode(), encoding="br")),
    "a gzipped request": interaction({"body": gzip.compress(SENT.encode())}),
    "earlier httpx": interaction(response={"status_code": 200, "content": SAID.decode()}),
    "parsed bodies": interaction({"parsed_body": BODY}, {**OK, "parsed_body": REPLY}),
    "Go": interaction(response={"code": 200, "status": "200 OK", "body": SAID.decode()}),
    "Ruby": interaction(
        {"body": {"encoding": "UTF-8", "string": SENT}},
        {**OK, "body": {"base64_string": base64.b64encode(SAID).decode()}},
        method="post",
    ),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_each_form_of_body(written, form):
    (window,) = read(written(cassette(form))).conversations
    (turn,) = window.turns
    assert (turn.prompt.texts(), turn.reply.text, turn.usage.context) == (["Where?"], "Guam.", 40)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_cassette_from_windows(written, encoding):
    text = yaml.dump(cassette(interaction())).replace("\n", "\r\n")
    assert sizes_of(written(f"\r\n{text}", encoding)) == [40]


def test_rubys_names(written):
    text = yaml.dump({"http_interactions": [interaction()]}, explicit_start=True)
    assert sizes_of(written(text.replace("!!binary", "!binary"))) == [40]


def test_an_alias_repeats_a_call(written):
    text = yaml.dump(cassette(*[interaction()] * 2))
    assert "*id001" in text
    assert sizes_of(written(text)) == [40, 40]


def test_a_python_tag_is_read_as_data_and_not_run(written, tmp_path):
    folder = tmp_path / "made"
    text = yaml.dump(cassette(interaction())) + f"note: !!python/object/apply:os.mkdir [{folder}]\n"
    assert sizes_of(written(text)) == [40]
    assert not folder.exists()


def test_other_traffic_is_left_out():
    others = [
        interaction({"body": '{"to": "+34", "messages": ["Hola"]}'}, answer("{}")),
        interaction(
            {"body": b"\x1f\x8bnonsense"}, answer(b"\xff"), uri="https://example.com/upload"
        ),
        interaction(uri="https://api.example.com/v1/messages/count_tokens"),
        interaction(
            {"body": '{"model": "e", "input": "a"}'}, uri="https://example.com/v1/embeddings"
        ),
        interaction({"body": None}, method="GET", uri="https://example.com/"),
    ]
    assert sizes_of(cassette(*others, interaction())) == [40]
    with pytest.raises(UsageError, match="a VCR cassette with no model call"):
        read(cassette(*others))


def test_credentials_are_blanked_wherever_the_body_has_them():
    key = "harbour-office-of-the-west"
    body = BODY | {"messages": [user(f"Use {key}.")], "auth": {"key": "hunter2"}}
    source = cassette(interaction({"body": json.dumps(body), "headers": {"X-Api-Key": [key]}}))
    prompt = read(source).conversations[0].turns[0].prompt
    assert prompt.texts()[0].startswith("Use [redacted")
    assert "auth.key: [redacted" in prompt.extra


def test_a_refusal_counts_unless_it_was_sent_again():
    refused = interaction(response=answer('{"error": {"message": "bad"}}', 400))
    assert sizes_of(cassette(refused, interaction())) == [40]
    assert "a request was refused" in judge(cassette(refused), peak=99).headline


def test_a_call_on_another_api_is_not_overlooked():
    source = cassette(interaction(), interaction(uri="http://localhost:11434/api/chat"))
    assert "the size of 1 call is unknown" in read(source).warnings[0]
    assert judge(source, peak=10**6).headline.startswith("peak context not measured")


def test_a_request_that_was_filtered_out_keeps_its_counts():
    source = cassette(interaction({"body": None}))
    assert sizes_of(source) == [40]
    assert judge(source, history=30).headline.startswith("history may be up to 40 tokens")


def test_a_call_in_the_background_gets_the_reply_that_was_fetched():
    body, url = (
        {"model": "gpt-5", "input": "Where?", "background": True},
        "https://a.example/v1/responses",
    )
    done = replies.response("resp_1", body, [{"type": "text", "text": "Guam."}], 70, 3)
    queued = done | {"status": "queued", "output": [], "usage": None}
    start = interaction({"body": json.dumps(body)}, answer(json.dumps(queued)), uri=url)
    fetch = interaction({"body": None}, answer(json.dumps(done)), method="GET", uri=f"{url}/resp_1")
    assert sizes_of(cassette(start, fetch)) == [70]


BOMB = "interactions: []\na0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(20)
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (BOMB, "aliases repeat more than 10,000,000 characters"),
        ("interactions: &all [*all]", "aliases repeat more than"),
        ("interactions: " + "[" * 200 + "]" * 200, "nested more than 128 levels"),
        (
            "interactions:\n- request:\n    key: 'hunter2\n",
            r"yaml:4:1: a VCR cassette that is not valid",
        ),
        ("interactions:\n- request: {key: *hunter2}\n", "not valid YAML: found undefined alias"),
        ("interactions:\n- \x00", "a character or a value that YAML does not allow"),
        ("interactions: []\nversion: 1\n", "a VCR cassette with no model call"),
        (
            cassette(interaction(), {"request": {}}),
            "interaction 2: the field 'response' is missing",
        ),
        (
            cassette(interaction(response=answer(b"\x1f\x8bhunter2"))),
            "a compressed body is corrupt",
        ),
        (cassette(interaction(method="")), "its method is not one of"),
    ],
    ids=range(10),
)
def test_a_bad_cassette_is_refused_without_quoting_it(written, content, message):
    with pytest.raises(UsageError, match=message) as error:
        read(written(content))
    assert "hunter2" not in str(error.value)


def test_the_limits_on_size(written, monkeypatch):
    path = written(cassette(FORMS["gzip"]))
    monkeypatch.setattr(cassette_bodies, "MAX_BODY_BYTES", 50)
    with pytest.raises(UsageError, match="interaction 1: a body is over 50 bytes"):
        read(path)
    monkeypatch.setattr(yaml_files, "MAX_YAML_BYTES", 50)
    with pytest.raises(UsageError, match="the limit for YAML is 50"):
        read(path)


def test_brotli():
    packed = pytest.importorskip("brotli").compress(SAID)
    assert sizes_of(cassette(interaction(response=answer(packed, encoding="br")))) == [40]


def test_a_missing_decompressor_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "brotli", None)
    with pytest.raises(UsageError, match="Install the `brotli` package"):
        read(cassette(interaction(response=answer(b"\x1b\x03\x00", encoding="br"))))


def test_a_stream_that_broke_off_with_an_error_is_pointed_out():
    events = 'data: {"type": "error", "error": {"type": "overloaded_error"}}\n\n'
    [warning] = read(cassette(interaction(), interaction(response=answer(events)))).warnings
    assert "1 call began a reply and then failed" in warning
