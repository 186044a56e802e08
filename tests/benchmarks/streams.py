"""The recording of one streamed reply, against the reply's text, for each API.

The text is English from Python's own manual, in pieces of about four characters. The size is that
of the whole file. "Unpacked" is the same file with the stream as it came, as version 1 stores it.
Where `../shared/data` is present, its real Anthropic streams are measured too.
"""

import gc
import json
import lzma
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics
from random import Random
from unittest.mock import patch

import anthropic
import httpx

from tests.benchmarks.processes import CHECKOUT, show_ratios
from tests.support import token_streams
from tests.support.model import Raw, ScriptedModel
from tests.support.observing import observing

SIZES = (400, 4_000, 40_000)
ROUNDS = 9
TEXT = " ".join(topics["specialnames"].split())


class Recorder:
    def __init__(self, model, client, folder):
        self._model, self._client = model, client
        self.folders = {name: Path(folder, name) for name in ("unpacked", "packed")}

    def sizes(self, path, raw):
        """Of the unpacked file, and of the packed one."""
        self._model.respond = lambda *_: raw
        with patch("pytest_context.capture.recorder.pack_stream", return_value=None):
            unpacked = self._record(path, self.folders["unpacked"])
        return unpacked, self._record(path, self.folders["packed"])

    def _record(self, path, folder):
        with observing("rerecord", folder):
            self._client.post(self._model.url + path, json=token_streams.request_to(path))
        return (folder / "recording.json").stat().st_size


def stream_of(api, size):
    return api(token_streams.tokens_of(TEXT[:size]), Random(0))


def show_sizes(recorder):
    print("Bytes of the file for each byte of text: unpacked -> packed.")
    print(f"  {'characters of text':<18}", *(f"{size:>16,}" for size in SIZES))
    for api, path in token_streams.STREAMS.items():
        cells = []
        for size in SIZES:
            text = len(TEXT[:size].encode())
            unpacked, packed = recorder.sizes(path, stream_of(api, size))
            cells.append(f"{unpacked / text:.0f}x -> {packed / text:.2f}x".rjust(16))
        print(f"  {api.__name__:<18}", *cells)


def show_real_sizes(recorder, path):
    rows = map(json.loads, lzma.decompress(path.read_bytes()).splitlines())
    streams = [row["sse"] for row in rows if "sse" in row]
    raws = (Raw(stream, content_type=token_streams.SSE) for stream in streams)
    unpacked, packed = map(
        sum, zip(*(recorder.sizes("/v1/messages", r) for r in raws), strict=True)
    )
    lines = (line[5:] for each in streams for line in each.split("\n") if line.startswith("data:"))
    deltas = (json.loads(line).get("delta", {}) for line in lines)
    said = (each.get(key, "") for each in deltas for key in ("text", "thinking", "partial_json"))
    text = len("".join(said).encode())
    print(
        f"  {len(streams)} real streams of Claude Code, with {text // len(streams):,} bytes of "
        f"text, thinking and arguments each: {unpacked / text:.1f}x -> {packed / text:.2f}x"
    )


def show_replay_times(recorder, url):
    recorder.sizes("/v1/messages", stream_of(token_streams.messages, SIZES[-1]))

    def replay(folder):
        gc.collect()
        start = time.process_time()
        with observing("replay", folder):
            events = list(client.messages.create(**token_streams.request_to("/v1/messages")))
        seconds = time.process_time() - start
        if "".join(e.delta.text for e in events if e.type.endswith("k_delta")) != TEXT[: SIZES[-1]]:
            raise SystemExit("the replay gave another text")
        return seconds

    with anthropic.Anthropic(base_url=url, api_key="scripted-key") as client:
        rounds = [{n: replay(each) for n, each in recorder.folders.items()} for _ in range(ROUNDS)]
    print(f"A replay of the longest through Anthropic's SDK. CPU time, the best of {ROUNDS}.")
    show_ratios({name: min(times[name] for times in rounds) for name in recorder.folders})


def main():
    real = CHECKOUT.parent / "shared" / "data" / "anthropic_long.jsonl.xz"
    with (
        ScriptedModel() as model,
        httpx.Client() as client,
        tempfile.TemporaryDirectory() as folder,
    ):
        recorder = Recorder(model, client, folder)
        show_sizes(recorder)
        if real.exists():
            show_real_sizes(recorder, real)
        show_replay_times(recorder, model.url)


if __name__ == "__main__":
    main()
