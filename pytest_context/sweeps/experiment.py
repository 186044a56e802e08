"""The keywords of an experiment, checked before anything is spent."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypedDict

from pytest_context.analysis.curves.design import Plan
from pytest_context.errors import UsageError
from pytest_context.sweeps import fillers
from pytest_context.sweeps.cases import read_cases, with_tasks
from pytest_context.sweeps.fillers.base import Filler
from pytest_context.validation import as_integer, did_you_mean, shown

_FEWEST_LENGTHS = 4


class Conditions(TypedDict, total=False):
    """The keywords that a search and a shrink take, as they choose their own lengths."""

    seed: int
    repeats: int
    concurrency: int
    unit: Literal["documents", "tokens"]
    filler: Filler
    cases: Collection[Any]
    task: str | Callable[[Any], str]
    deterministic: bool
    max_calls: int


class Keywords(Conditions, total=False):
    lengths: Collection[int]
    max_repeats: int


@dataclass(frozen=True, kw_only=True)
class Experiment(Plan):
    seed: int
    unit: str = "documents"
    lengths: tuple[int, ...] = ()
    concurrency: int = 1
    filler: Filler = field(default_factory=fillers.neutral)
    max_calls: int = 500


def check_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that were given, in their plain form. Raises UsageError for a bad one."""
    __tracebackhide__ = True
    for name in keywords:
        if name in ("score", "name"):
            raise UsageError(f"{name}= belongs to the call, sweep(system, {name}=...)")
        if name not in _READERS:
            near = did_you_mean(name, [*_READERS, "score", "name"], suffix="=")
            hint = near or f"it takes {', '.join(_READERS)}"
            raise UsageError(f"sweep has no keyword {shown(name)}: {hint}")
    given = {name: _READERS[name](v, name) for name, v in keywords.items() if v is not None}
    repeats = given.get("repeats", 1)
    if given.get("max_repeats", repeats) < repeats:
        raise UsageError(f"max_repeats={given['max_repeats']} is less than repeats={repeats}")
    return given


def for_sweep(marker: Mapping[str, Any], call: Mapping[str, Any]) -> Experiment:
    __tracebackhide__ = True
    given = _merged(marker, call)
    if "lengths" not in given:
        raise UsageError(
            "a sweep needs lengths=, such as [0, 10, 25, 50], on the marker or the call"
        )
    return _seeded(given)


def for_exploration(method: str, marker: Mapping[str, Any], call: Mapping[str, Any]) -> Experiment:
    """A marker may also serve a sweep, so what only a sweep uses is ignored there."""
    __tracebackhide__ = True
    for name in _SWEEP_ONLY:
        if call.get(name) is not None:
            raise UsageError(f"sweep.{method} chooses its own trials, and takes no {name}=")
    shared = {name: value for name, value in marker.items() if name not in _SWEEP_ONLY}
    return _seeded(_merged(shared, call))


def _merged(marker: Mapping[str, Any], call: Mapping[str, Any]) -> dict[str, Any]:
    __tracebackhide__ = True
    # None leaves the marker's value, and a keyword that is misspelt is refused whatever its value.
    overriding = {name: v for name, v in call.items() if v is not None or name not in marker}
    return check_keywords({**marker, **overriding})


def _seeded(given: dict[str, Any]) -> Experiment:
    __tracebackhide__ = True
    if "seed" not in given:
        raise UsageError("a sweep needs a seed=, on the marker or the call, to be repeatable")
    if "cases" in given:
        given["cases"] = with_tasks(given["cases"], given.pop("task", None))
    elif callable(given.get("task")):
        raise UsageError("task is a function of the case, and the sweep has no cases=")
    return Experiment(**{"max_repeats": given.get("repeats", 1), **given})


def _lengths(value: Any, name: str) -> tuple[int, ...]:
    __tracebackhide__ = True
    if not isinstance(value, Collection) or isinstance(value, str | bytes | Mapping):
        raise UsageError(f"{name} must be a list such as [0, 10, 25, 50], not {shown(value)}")
    lengths = sorted(as_integer(length, f"each of {name}") for length in value)
    if len(set(lengths)) < len(lengths):
        raise UsageError(f"{name} must all differ, not {shown(lengths)}: use repeats= to repeat")
    if len(lengths) < _FEWEST_LENGTHS:
        raise UsageError(f"a sweep needs at least four lengths to show a curve, not {lengths}")
    return tuple(lengths)


def _one_of(accepts: Callable[[Any], bool], wanted: str, value: Any, name: str) -> Any:
    __tracebackhide__ = True
    if not accepts(value):
        raise UsageError(f"{name} must be {wanted}, not {shown(value)}")
    return value


_SWEEP_ONLY = ("lengths", "max_repeats")
_READERS: dict[str, Callable[[Any, str], Any]] = {
    "lengths": _lengths,
    "seed": partial(as_integer, low=None),
    "repeats": partial(as_integer, low=1),
    "max_repeats": partial(as_integer, low=1),
    "concurrency": partial(as_integer, low=1),
    "unit": partial(_one_of, lambda v: v in ("documents", "tokens"), '"documents" or "tokens"'),
    "filler": partial(
        _one_of, lambda v: isinstance(v, Filler), "such as fillers.neutral() or fillers.corpus(...)"
    ),
    "cases": lambda value, _name: read_cases(value),
    "task": partial(
        _one_of,
        lambda v: callable(v) or (isinstance(v, str) and bool(v.strip())),
        "the task's text, or a function of the case",
    ),
    "deterministic": partial(_one_of, lambda v: isinstance(v, bool), "True or False"),
    "max_calls": partial(as_integer, low=1),
}
