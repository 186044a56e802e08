"""Numbers as every report writes them."""

from pytest_context.results import CurveData, PointData

ABSENT = "-"

_SOURCES = {
    "reported": "reported by the provider",
    "counted": "counted by a tokenizer",
    "projected": "projected from a stale recording",
    "declared": "declared by the test",
}


def source_words(source: str) -> str:
    """Where a count of tokens comes from, to follow "Tokens are"."""
    return _SOURCES.get(source, source)


def whole(number: float | None) -> str:
    return ABSENT if number is None else f"{round(number):,}"


def share_of(part: float, total: float) -> float:
    return part / total if total > 0 else 0.0


def percent(share: float) -> str:
    """Rounding never turns some into none, nor most into all."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def ratio(number: float | None) -> str:
    return ABSENT if number is None else f"{number:,.2f}x"


def seconds(number: float) -> str:
    return f"{number:,.2f}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return ABSENT
    if 0 < amount < 0.0001:
        return "under $0.0001"
    return f"${amount:,.2f}" if amount >= 1 else f"${amount:.4f}"


def simulated_dollars(amount: float) -> str:
    return f"{dollars(amount)} at list prices, from a cold cache"


def score(point: PointData) -> str:
    if point["score"] is None:
        return "not judged"
    error = point["standard_error"]
    return f"{point['score']:.2f}" + ("" if error is None else f" +/-{error:.2f}")


def curve_tokens(curve: CurveData) -> int | None:
    """Of all its trials, and None if nothing was measured."""
    sums = [point["tokens"] for point in curve["points"] if point["tokens"] is not None]
    return sum(sums) if sums else None


def per_trial(total: float | None, point: PointData) -> float | None:
    return None if total is None or point["trials"] < 1 else total / point["trials"]


def old_new_difference(old: float | None, new: float | None) -> list[str]:
    """Three cells, for tokens and for scores alike."""
    present = [number for number in (old, new) if number is not None]
    small = all(abs(number) <= 1 for number in present)
    is_score = small and any(isinstance(number, float) for number in present)
    digits = 3 if is_score else 0 if all(number == round(number) for number in present) else 1
    cells = [ABSENT if number is None else f"{number:,.{digits}f}" for number in (old, new)]
    if old is None or new is None:
        return [*cells, ABSENT if old == new else "new" if old is None else "gone"]
    if new == old:
        return [*cells, "0"]
    growth = f" ({(new - old) / old:+,.0%})" if old > 0 and not is_score else ""
    return [*cells, f"{new - old:+,.{digits}f}{growth}"]


def spread(size: int, most: int) -> set[int]:
    """Up to `most` positions below `size`, evenly apart, with the first and the last."""
    return {round(step * (size - 1) / (most - 1)) for step in range(most)}
