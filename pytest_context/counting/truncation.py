"""Notices a server that read only part of a request, as Ollama does beyond its window.

A usual tokenizer spends at least one token on each word, each group of three digits, and each pair
of Chinese, Japanese or Korean characters. A request was cut if the server reported under 80% of
that many tokens, and at least 1,000 fewer. The estimate itself is no evidence: for another vendor's
model, or in another script, it can be over twice the true count.

Example: a request of 40,000 words is reported as 4,096 tokens, so it was cut.
"""

import re
from collections.abc import Callable
from functools import cache

from pytest_context.content import History, Prompt

_LEAST_SHARE, _LEAST_LOSS = 0.8, 1_000
# Ordinary text has fewer, which spares nearly every call the scan for words.
_BYTES_PER_TOKEN = 6
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_PUNCTUATION = r"!-/:-@\[-`{-~"
# Slow to compile, and seldom needed.
_TOKEN = rf"[{_UNSPACED}]{{1,2}}|\d{{1,3}}|[^\s\d{_UNSPACED}{_PUNCTUATION}]+"
# A server may drop old thinking, and the rest is mostly media or encrypted.
_ALWAYS_READ = ("text", "tool_call", "tool_result")


class TruncationDetector:
    """For the calls of one window, each of whose texts it goes over once."""

    def __init__(self) -> None:
        self._bytes = _Tally(lambda text: len(text.encode(errors="replace")))
        self._fewest_tokens = _Tally(lambda text: len(re.findall(_TOKEN, text)))

    def was_cut(self, prompt: Prompt, reported: int) -> bool:
        if reported * _BYTES_PER_TOKEN >= self._bytes.of(prompt):
            return False
        sent = self._fewest_tokens.of(prompt)
        return reported < min(_LEAST_SHARE * sent, sent - _LEAST_LOSS)


class _Tally:
    """One measure, added up over the texts of a prompt."""

    def __init__(self, measure: Callable[[str], int]) -> None:
        self._measure = cache(measure)
        self._totals: dict[History, int] = {}

    def of(self, prompt: Prompt) -> int:
        start, steps = prompt.history.resume(self._totals)
        total = self._totals.get(start, 0)
        for step in steps:
            read = (b for b in step.message.blocks if b.kind in _ALWAYS_READ and not b.on_server)
            total = self._totals[step] = total + sum(self._measure(block.text) for block in read)
        fixed = (*prompt.system, *(tool.text for tool in prompt.tools))
        return total + sum(map(self._measure, fixed))
