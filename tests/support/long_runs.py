"""Whole runs of real agents, and how many of their calls are sorted into the right window.

`python -m tests.support.long_runs ../shared/data` prints the figures.

Each call is labelled with its thread. It is right if its window holds more of that thread than any
other window does, began with that thread, and plays the thread's part:

- `main` is the main window, and has no parent;
- a sub-agent is a worker, and has a parent;
- a side call is alone in its window, which is no worker, no parent and not the main window.

A call that summarised a window counts as that window's.
"""

import json
import lzma
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import httpx

import pytest_context
from pytest_context.analysis.workers.worker import find_workers, window_of
from pytest_context.capture.observation import Observation
from pytest_context.counting.build_trace import build_trace
from pytest_context.storage import paths
from pytest_context.trace import conversation_of, exchange_of
from pytest_context.windows.main_window import main_window
from tests.support.metering import default_meter


def read_runs(folder):
    """The rows of each run, by its source."""
    runs = defaultdict(list)
    for path in sorted(Path(folder).glob("*_long.jsonl.xz")):
        for line in lzma.decompress(path.read_bytes()).splitlines():
            row = json.loads(line)
            runs[row["source"]].append(row)
    return runs


def as_live_calls(rows):
    def respond(_):
        if "sse" in row:
            kind = {"content-type": "text/event-stream"}
            return httpx.Response(row["status"], text=row["sse"], headers=kind)
        return httpx.Response(row["status"], json=row["response"])

    with tempfile.TemporaryDirectory() as folder:
        observation = Observation(
            mode="live",
            folder=paths.TestFolder(Path(folder)),
            meter=default_meter(),
            normalise=lambda body: body,
            record_command="pytest",
        )
        observation.start()
        try:
            with httpx.Client(transport=httpx.MockTransport(respond)) as client:
                for row in rows:
                    client.post(f"http://127.0.0.1{row['endpoint']}", json=row["request"])
        finally:
            observation.stop()
    return build_trace(observation.scope.conversations(), observation.meter)


def as_saved_log(rows):
    log = [{"request": r["request"], "response": r.get("sse") or r["response"]} for r in rows]
    with warnings.catch_warnings(action="ignore", category=pytest_context.ContextWarning):
        return pytest_context.load(log)


def windows_by_row(rows, trace):
    """The window of each row's call. A log also gives the earlier calls that a request repeats."""
    window_of_exchange = {
        exchange: window
        for window in trace.windows
        for exchange in (*conversation_of(window).turns, *conversation_of(window).summaries)
    }
    made = [exchange_of(call) for call in trace.calls if exchange_of(call).usage]
    if len(made) != len(rows):
        raise ValueError(f"{len(rows)} rows gave {len(made)} calls with usage")
    return [window_of_exchange[exchange] for exchange in made]


def right_calls(rows, trace):
    found = windows_by_row(rows, trace)
    threads = [(row["thread"], n if row["thread"] == "side" else 0) for n, row in enumerate(rows)]
    sizes = Counter(zip(threads, found, strict=True))
    workers = {window_of(worker) for worker in find_workers(trace, default_meter())}
    main, parents = main_window(trace), {window.parent for window in trace.windows}

    def is_right(thread, window):
        largest = max(trace.windows, key=lambda each: sizes[thread, each])
        if window is not largest or threads[found.index(window)] != thread:
            return False
        if thread[0] == "main":
            return window is main and window.parent is None
        if thread[0] == "side":
            return found.count(window) == 1 and window not in {main, *workers, *parents}
        return window in workers and window.parent is not None

    return sum(map(is_right, threads, found))


def main(folder):
    runs = read_runs(folder)
    calls = sum(map(len, runs.values()))
    for name, read in (("live calls", as_live_calls), ("saved logs", as_saved_log)):
        right = 0
        for source, rows in runs.items():
            try:
                found, note = right_calls(rows, read(rows)), ""
            except (pytest_context.UsageError, ValueError) as error:
                found, note = 0, f" ({error})"
            if found < len(rows):
                print(f"  {source}: {found} of {len(rows)}{note}")
            right += found
        print(f"As {name}: {right} of {calls} calls in {len(runs)} runs ({right / calls:.0%})")


if __name__ == "__main__":
    main(sys.argv[1])
