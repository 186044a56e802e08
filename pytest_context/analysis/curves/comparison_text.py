"""A comparison in three sentences."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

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
            noise = ", which is within noise" if self.noisy == list(self.gain) else ""
            return f"{opening} less than {MATERIAL:g} higher or lower at every length{noise}"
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
            return "Whether it pays cannot be said until it is recorded again"
        if not self.cost_ratio:
            return "Without a measured cost, where it pays cannot be said"
        waste = ""
        if self.not_worth_it:
            waste = f"at {self.at(*self.not_worth_it)} it costs more without gaining {MATERIAL:g}"
        if self.pays_from is None:
            if waste:
                return f"It does not pay: {waste}{self._doubt_of_waste()}"
            return (
                f"It has no lasting gain of {MATERIAL:g}, "
                "and at no length does it cost more for nothing"
            )
        paying = [length for length in self.gain if length >= self.pays_from]
        return f"{self._claim(paying)}; {waste or 'at no length does it cost more for nothing'}"

    def _claim(self, paying: list[int]) -> str:
        doubtful = [length for length in paying if length in self.noisy]
        certain = [length for length in paying if length not in self.noisy]
        if not certain:
            return f"It may pay from {self.at(paying[0])}{self._reservation(paying)}"
        if not doubtful:
            return f"It pays from {self.at(paying[0])}"
        where = (
            f"from {self.at(certain[0])}"
            if certain[0] > doubtful[-1]
            else f"at {self.at(*certain)}"
        )
        return f"It pays {where}, and may at {self.at(*doubtful)}, where the gain is within noise"

    def _doubt_of_waste(self) -> str:
        return ", on too few repeats to rule out a gain" if self.too_few and self.noisy else ""

    def _reservation(self, lengths: list[int]) -> str:
        doubtful = [length for length in lengths if length in self.noisy]
        if not doubtful:
            return ""
        if self.too_few:
            return ", but with so few repeats that is within noise"
        where = "" if doubtful == lengths else f" at {self.at(*doubtful)}"
        return f", but{where} that is within noise"


def _span(values: Iterable[float], suffix: str = "") -> str:
    ordered = sorted(values)
    low, high = (f"{value:,.2f}{suffix}" for value in (ordered[0], ordered[-1]))
    return low if low == high else f"{low} to {high}"
