"""The cache simulator against the figures that providers reported for real calls.

`python -m tests.support.cache_accuracy ../shared/data` prints them.

Each recorded run is simulated from a cold cache, in its own order. The error is that of read plus
written, on the calls that used the cache. A false hit is a predicted read where the provider
reported none. Requests that were shortened before they were published are left out.
"""

import json
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median, quantiles

from pytest_context.trace import exchange_of
from tests.support.long_runs import as_live_calls, as_saved_log, read_runs


@dataclass
class Accuracy:
    calls: int = 0
    errors: list = field(default_factory=list)
    hits: int = 0
    false_hits: list = field(default_factory=list)
    # Predicted reads that are more than 2% over the reported one.
    high_reads: list = field(default_factory=list)

    @property
    def median(self):
        return median(self.errors)

    @property
    def ninetieth(self):
        return quantiles(self.errors, n=10, method="inclusive")[-1]


def read_all_runs(folder):
    """The runs of each file, without those that hold a shortened request."""
    short = defaultdict(list)
    for line in Path(folder, "anthropic_usage.jsonl").read_text("utf-8").splitlines():
        row = json.loads(line)
        short[row["source"], row.get("commit")].append(row)
    long = [rows for rows in read_runs(folder).values() if not any(map(_is_cut, rows))]
    return {
        "anthropic_usage": [sorted(rows, key=lambda row: row["index"]) for rows in short.values()],
        "anthropic_long": [rows for rows in long if "claude" in rows[0]["request"]["model"]],
        "openai_long": [rows for rows in long if "gpt" in rows[0]["request"]["model"]],
    }


def _is_cut(row):
    return row.get("request_truncated")


def measure(runs, read=as_live_calls):
    found = Accuracy()
    for rows in runs:
        made = [call for call in read(rows).calls if exchange_of(call).usage]
        for number, call in enumerate(made):
            real, place = exchange_of(call).usage.charges[0], (rows[0]["source"], number)
            cached, simulated = real.cache_read + real.cache_write, call.cache_read
            found.calls += 1
            found.hits += bool(simulated)
            if simulated > 1.02 * real.cache_read:
                (found.high_reads if real.cache_read else found.false_hits).append(place)
            if "claude" in call.model:
                simulated += call.cache_written
            elif not simulated:
                # OpenAI reports no write, so a read that began outside the run has no counterpart.
                continue
            if cached or simulated:
                found.errors.append(abs(simulated - cached) / (cached or simulated))
    return found


def main(folder):
    for name, runs in read_all_runs(folder).items():
        for way, read in (("live calls", as_live_calls), ("saved logs", as_saved_log)):
            found = measure(runs, read)
            print(
                f"{name} as {way}: {len(found.errors)} of {found.calls} calls, "
                f"median {found.median:.1%}, 90th percentile {found.ninetieth:.1%}; "
                f"{found.hits} hits predicted, {len(found.false_hits)} false, "
                f"{len(found.high_reads)} over 2% too high"
            )


if __name__ == "__main__":
    main(sys.argv[1])
