"""The estimate against real calls to OpenAI's models, and against `o200k_base` in ten languages.

`python -m tests.support.gpt_accuracy ../shared/data` prints the figures. An error is the estimate
over the true count, less one.
"""

import json
import statistics
import sys
from dataclasses import replace
from pathlib import Path

import pytest_context
from pytest_context.counting.counters.estimate import Estimator
from pytest_context.trace import exchange_of
from tests.support.long_runs import read_runs
from tests.support.metering import default_meter

TRACES = (
    "transcripts/otel/openai_agents_genai_live_spans.json",
    "transcripts/otel/adk_jaeger.json",
    "more_transcripts/langfuse_langgraph.json",
)

# The tokens of each text of text_counts.jsonl, as `python scripts/o200k.py` counts them.
COUNTED = {
    "arb": 2216,
    "cmn_hans": 2124,
    "deu_1996": 2404,
    "eng": 1888,
    "fra": 2502,
    "hin": 2946,
    "jpn": 3407,
    "kor": 2583,
    "rus": 2619,
    "spa": 2321,
}


def errors_on_long_calls(folder):
    """Left out: requests that were saved in part, or that rest on what the server holds."""
    rows = (row for run in read_runs(folder).values() for row in run)
    return [
        pytest_context.count(**row["request"]).total / row["context_tokens"] - 1
        for row in rows
        if row["request"]["model"].startswith("gpt")
        and {"server_tool", "server_state"}.isdisjoint(row["tags"])
        and not row.get("request_truncated")
    ]


def errors_on_short_calls(folder):
    """Each call of the traces, weighed again without its usage."""
    calls = (call for name in TRACES for call in pytest_context.load(Path(folder) / name).calls)
    weigh = default_meter().weigh
    return [
        weigh([replace(exchange_of(call), usage=None)])[0].context / call.context - 1
        for call in calls
    ]


def errors_by_language(folder):
    lines = (Path(folder) / "text_counts.jsonl").read_text("utf-8").splitlines()
    return {
        row["id"]: Estimator().count(row["text"], "gpt-5") / COUNTED[row["id"]] - 1
        for row in map(json.loads, lines)
    }


def main(folder):
    long, short = errors_on_long_calls(folder), errors_on_short_calls(folder)
    for name, errors in {"long calls": long, "short calls": short, "in all": long + short}.items():
        sizes = [*map(abs, errors)]
        print(
            f"{len(errors)} {name}: median {statistics.median(sizes):.1%}, "
            f"90th percentile {statistics.quantiles(sizes, n=10, method='inclusive')[-1]:.1%}, "
            f"from {min(errors):+.1%} to {max(errors):+.1%}"
        )
    print(", ".join(f"{name} {error:+.1%}" for name, error in errors_by_language(folder).items()))


if __name__ == "__main__":
    main(sys.argv[1])
