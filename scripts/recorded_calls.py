"""The real calls of anthropic_usage.jsonl, as exchanges."""

import json
from dataclasses import dataclass
from itertools import pairwise

from pytest_context.exchange import Charge, Exchange, Usage
from pytest_context.protocols.anthropic import PromptReader, read_message


@dataclass
class Recorded:
    source: str
    index: int
    request: dict
    exchange: Exchange

    @property
    def repository(self):
        return self.source.partition(":")[0]

    @property
    def prompt(self):
        return self.exchange.prompt

    @property
    def context(self):
        return self.exchange.usage.context


def read_calls(path):
    reader = PromptReader()
    calls = []
    for row in map(json.loads, path.read_text("utf-8").splitlines()):
        # Replies are taken from plain responses only; a stream's is left out.
        response = row.get("response") or {}
        reported = response.get("usage") or {}
        thinking = (reported.get("output_tokens_details") or {}).get("thinking_tokens") or 0
        charge = Charge(row["context_tokens"], reported.get("output_tokens") or 0)
        exchange = Exchange(
            reader.read(row["request"]),
            "transcript",
            read_message(response) if "content" in response else None,
            Usage(row["context_tokens"], (charge,), thinking),
        )
        calls.append(Recorded(row["source"], row["index"], row["request"], exchange))
    return calls


def consecutive(calls):
    """Each call with the next of its recording, where that one goes on with the conversation."""
    ordered = sorted(calls, key=lambda call: (call.source, call.index))
    return [
        (first, second)
        for first, second in pairwise(ordered)
        if (first.source, first.index + 1) == (second.source, second.index)
        and first.prompt.model == second.prompt.model
        and second.prompt.history.since(first.prompt.history)
    ]
