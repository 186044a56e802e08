import json
from random import Random

import httpx
import pytest

from pytest_context import load
from tests.support.model import Raw
from tests.support.secrets import noise, shows_part_of
from tests.support.token_streams import STREAMS, request_to, tokens_of


@pytest.fixture(scope="module")
def http():
    with httpx.Client() as client:
        yield client


@pytest.mark.parametrize("stream", STREAMS, ids=lambda stream: stream.__name__)
def test_a_secret_that_is_streamed_in_pieces_is_blanked(
    stream, http, model, observe, tmp_path, monkeypatch
):
    secret, path = noise(40, 0), STREAMS[stream]
    monkeypatch.setenv("SHIP_TOKEN", secret)
    model.respond = lambda *_: stream(tokens_of(f"The key is {secret} today."), Random(0))
    for mode in ("record", "replay"):
        with observe(mode) as seen:
            http.post(model.url + path, json=request_to(path))
    stored = (tmp_path / "recording.json").read_text("utf-8")
    assert '"text": "The key is [redacted' in stored
    assert not shows_part_of(secret, stored)
    for trace in (seen.trace, load(tmp_path / "recording.json")):
        assert "The key is [redacted" in str(trace.calls[0].reply)


@pytest.mark.parametrize("ending", ["", ',{"candidates": [{"con'], ids=["whole", "in an event"])
def test_a_secret_is_blanked_in_an_array_that_the_agent_stopped_reading(
    ending, http, model, observe, tmp_path, monkeypatch
):
    secret, path = noise(24, 0), "/v1beta/models/gemini-2.5-flash:streamGenerateContent"
    monkeypatch.setenv("SHIP_TOKEN", secret)
    texts = ["Key ", secret[:8], secret[8:16], secret[16:], " ok"]
    events = [{"candidates": [{"content": {"parts": [{"text": text}]}}]} for text in texts]
    unfinished = (json.dumps(events)[:-1] + ending).encode()
    model.respond = lambda *_: Raw([unfinished, b"]"], content_type="application/json")
    with observe("record"), http.stream("POST", model.url + path, json=request_to(path)) as reply:
        assert next(reply.iter_bytes(len(unfinished))) == unfinished
    stored = (tmp_path / "recording.json").read_text("utf-8")
    assert "[redact" in stored
    assert [piece for piece in texts[1:4] if piece in stored] == []
