"""A comparison in words: how much better, at what cost, and where it does not pay."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pytest_context.analysis.curves.score_checks import ADD_REPEATS, beside
from pytest_context.analysis.curves.statistics import MATERIAL


@dataclass(frozen=True)
class ComparisonText:
    reference: str
    candidate: str
    at: Callable[..., str]
    # Empty where the scores are stale.
    gain: dict[int, float]
    noisy: list[int]
    too_few: bool
    cost_ratio: dict[int, float]
    dollar_ratio: dict[int, float]
    latency_ratio: dict[int, float]
    overflowing: list[int]
    pays_from: int | None
    not_worth_it: list[int]

    def sentences(self) -> list[str]:
        return [f"{part}." for part in (self._quality(), self._cost(), self._worth())]

    def _quality(self) -> str:
        if not self.gain:
            return "Quality was not judged, because the recording is stale"
        higher = [length for length, gain in self.gain.items() if gain >= MATERIAL]
        lower = [length for length, gain in self.gain.items() if gain <= -MATERIAL]
        opening = f"Against {self.reference}, {self.candidate} scores"
        if not higher and not lower:
            return f"{opening} about the same: they differ by under {MATERIAL:g} at every length"
        changes = [
            f"{_span(abs(self.gain[n]) for n in lengths)} {direction} at {self.at(*lengths)}"
            for direction, lengths in (("higher", higher), ("lower", lower))
            if lengths
        ]
        return f"{opening} {', and '.join(changes)}{self._reservation(sorted(higher + lower))}"

    def _cost(self) -> str:
        time = f"{_span(self.latency_ratio.values(), 'x')} the time" if self.latency_ratio else ""
        if not self.cost_ratio:
            return "Its cost in tokens was not measured" + (f"; it takes {time}" if time else "")
        sentence = f"It spends {_span(self.cost_ratio.values(), 'x')} the tokens"
        if self.dollar_ratio:
            sentence += f" ({_span(self.dollar_ratio.values(), 'x')} the dollars)"
        sentence += f" and takes {time}" if time else ""
        if self.overflowing:
            sentence += f", not counting what overflowed at {self.at(*self.overflowing)}"
        return sentence

    def _worth(self) -> str:
        if not self.gain:
            return "Record it again to see whether it pays"
        if not self.cost_ratio:
            return "Without a measured cost, it cannot be said where it pays"
        if self.pays_from is not None:
            paying = [length for length in self.gain if length >= self.pays_from]
            parts = [self._claim(paying), self._waste()]
            unsure = any(length in self.noisy for length in paying)
        else:
            last = max(self.gain)
            flat = f"At {self.at(last)}, the longest length, it {self._scores([last])}"
            parts = ["It does not pay" if self.not_worth_it else flat, self._waste()]
            unsure = self.too_few and bool(self.noisy)
        return ". ".join([*parts, ADD_REPEATS] if unsure else parts)

    def _claim(self, paying: list[int]) -> str:
        doubtful = [length for length in paying if length in self.noisy]
        certain = [length for length in paying if length not in self.noisy]
        if not certain:
            return f"It may pay from {self.at(paying[0])}, but the gain could be chance"
        if not doubtful:
            return f"It pays from {self.at(paying[0])}"
        where = (
            f"from {self.at(certain[0])}"
            if certain[0] > doubtful[-1]
            else f"at {self.at(*certain)}"
        )
        return f"It pays {where}. Its gain at {self.at(*doubtful)} could be chance"

    def _waste(self) -> str:
        lengths = self.not_worth_it
        if not lengths:
            if max(self.cost_ratio.values()) > 1:
                return "Wherever it spends more tokens, it scores better"
            if len(self.cost_ratio) < len(self.gain):
                return "Where its cost is known, it spends no more tokens"
            return "It never spends more tokens"
        times = _times(self.cost_ratio[length] for length in lengths)
        dollars = [self.dollar_ratio[length] for length in lengths if length in self.dollar_ratio]
        # With a cheaper model or a cache, more tokens need not be more dollars.
        unit = " in tokens" if dollars and _times(dollars) != times else ""
        cost = f"costs {times} times as much{unit}"
        return f"At {self.at(*lengths)} it {cost} and {self._scores(lengths)}"

    def _scores(self, lengths: list[int]) -> str:
        """How it scores at lengths where it has no gain that counts."""
        best = max(self.gain[length] for length in lengths)
        if best <= -MATERIAL:
            return "scores worse"
        if round(best, 2) <= 0:
            return "scores no better"
        return f"scores {'at most' if len(lengths) > 1 else 'only'} {beside(best, MATERIAL)} higher"

    def _reservation(self, lengths: list[int]) -> str:
        doubtful = [length for length in lengths if length in self.noisy]
        if not doubtful:
            return ""
        if self.too_few:
            return ", but with so few repeats that is within noise"
        where = "" if doubtful == lengths else f" at {self.at(*doubtful)}"
        return f", but{where} that is within noise"


def _times(ratios: Iterable[float]) -> str:
    """`3`, `2.3 to 2.8`, or `1.02`: a ratio near 1 keeps the digits that tell it from 1."""
    ordered = sorted(ratios)
    low, high = (
        f"{ratio:,.1f}".removesuffix(".0") if ratio >= 1.1 else beside(ratio, 1)
        for ratio in (ordered[0], ordered[-1])
    )
    return low if low == high else f"{low} to {high}"


def _span(values: Iterable[float], suffix: str = "") -> str:
    ordered = sorted(values)
    low, high = (f"{value:,.2f}{suffix}" for value in (ordered[0], ordered[-1]))
    return low if low == high else f"{low} to {high}"
