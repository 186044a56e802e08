"""Measure the counters on real calls, leaving each repository out of the fit that judges it.

    python scripts/accuracy.py ../shared/data

Needs Python 3.12, ctok, NumPy, SciPy and langchain-core.
"""

import argparse
import json
import random
import statistics
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import corpus
from fit_framing import count_exactly, equation, fit
from langchain_core.messages.utils import count_tokens_approximately
from recorded_calls import consecutive, read_calls

from pytest_context.counting.counters.estimate import Estimator
from pytest_context.counting.meter import Meter
from pytest_context.counting.models import CLAUDE_TOKENIZERS, Framing, profile_of
from pytest_context.counting.request_counter import RequestCounter
from pytest_context.counting.window_meter import RequestCounters, WindowMeter
from pytest_context.protocols.anthropic import read_request
from pytest_context.wording import table

estimate = Estimator().count


def window_meter(count, framings):
    def counters(model):
        request_counter = RequestCounter(
            model, count, framing=Framing(**framings[profile_of(model).family])
        )
        return RequestCounters(request_counter, request_counter, request_counter, request_counter)

    return WindowMeter(counters, counts=False)


def by_characters(call):
    texts = [*call.prompt.texts(), *(tool.text for tool in call.prompt.tools)]
    return sum(map(len, texts)) / 4


def by_langchain(call):
    system = [("system", text) for text in call.prompt.system]
    messages = [(message["role"], message["content"]) for message in call.request["messages"]]
    return count_tokens_approximately(system + messages, tools=call.request.get("tools"))


def projected(first, second, framings):
    meter = window_meter(estimate, framings)
    meter.weigh(first.exchange)
    return meter.weigh(replace(first.exchange, prompt=second.prompt, recorded=first.prompt)).context


def errors_on_calls(calls):
    equations = [equation(call) for call in calls]
    errors = defaultdict(list)
    for repository in sorted({call.repository for call in calls}):
        others = zip(calls, equations, strict=True)
        framings = fit([found for call, found in others if call.repository != repository])
        held_out = [call for call in calls if call.repository == repository]
        for call in held_out:
            estimated = window_meter(estimate, framings).count(call.prompt)[0].total
            figures = {
                "characters / 4": by_characters(call),
                "LangChain's approximation": by_langchain(call),
                "ctok": window_meter(count_exactly, framings).count(call.prompt)[0].total,
                "estimate": estimated,
                f"estimate, tokenizer of {profile_of(call.prompt.model).tokenizer}": estimated,
                f"estimate, {'under' if call.context < 100 else 'from'} 100 tokens": estimated,
            }
            if call.context >= 2000:
                figures["estimate, from 2,000 tokens"] = estimated
            for name, figure in figures.items():
                errors[name].append(abs(figure / call.context - 1))
        for first, second in consecutive(held_out):
            errors["next call: old count"].append(abs(first.context / second.context - 1))
            figure = projected(first, second, framings)
            errors["next call: projected"].append(abs(figure / second.context - 1))
    return errors


def language_rows(path):
    for row in map(json.loads, path.read_text("utf-8").splitlines()):
        errors = []
        for model, reported in row["input_tokens"].items():
            body = {"model": model, "messages": [{"role": "user", "content": row["text"]}]}
            parts = Meter(Estimator(), "estimate").count(read_request(body), body)
            errors.append(parts.total / reported - 1)
        yield [row["id"], *(f"{error:+.1%}" for error in errors)]


def generated_rows():
    """Fresh draws from the generators that the fit also used, judged by ctok."""
    rng = random.Random(1)
    for kind, make in corpus.SYNTHETIC.items():
        text = "\n".join(make(rng) for _ in range(20))
        models = [f"claude-{tokenizer}" for tokenizer in CLAUDE_TOKENIZERS]
        yield [kind, *(f"{estimate(text, m) / count_exactly(text, m) - 1:+.1%}" for m in models)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="the folder that holds anthropic_usage.jsonl")
    data = parser.parse_args().data
    errors = errors_on_calls(read_calls(data / "anthropic_usage.jsonl"))
    rows = [
        [
            name,
            len(found),
            f"{statistics.median(found):.1%}",
            f"{statistics.quantiles(found, n=10)[-1]:.1%}",
        ]
        for name, found in sorted(errors.items())
    ]
    print(table(rows, ["against reported usage", "calls", "median error", "90th percentile"]))
    columns = [f"tokenizer of {tokenizer}" for tokenizer in CLAUDE_TOKENIZERS]
    print()
    print(table(language_rows(data / "text_counts.jsonl"), ["against count_tokens", *columns]))
    print()
    print(table(generated_rows(), ["against ctok", *columns]))


if __name__ == "__main__":
    main()
