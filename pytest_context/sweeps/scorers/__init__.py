"""Ready-made scorers, for a sweep's `score=`.

Each takes a string, a model's message, or a state whose `messages` end with the answer.
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from pytest_context.analysis.workers.citations import cited_in
from pytest_context.errors import UsageError
from pytest_context.sweeps.document import Document
from pytest_context.sweeps.scorers.answer_text import answer_text
from pytest_context.sweeps.scorers.equality import as_score, identity
from pytest_context.sweeps.scorers.llm_judge import Judge
from pytest_context.validation import as_list, to_float

__all__ = ["citations", "contains", "coverage", "rubric", "weighted"]

_Term: TypeAlias = str | re.Pattern[str]
_Scorer: TypeAlias = Callable[[Any], float]

# Latin, Greek and Cyrillic, once case is folded: scripts that put spaces between words.
_LETTER = "[a-z\u00df-\u00f6\u00f8-\u024f\u0370-\u052f]"
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013", "''\"\"--")


def coverage(terms: Iterable[_Term]) -> _Scorer:
    """The share of `terms` that the answer mentions."""
    __tracebackhide__ = True
    listed = [_term(term, "coverage") for term in _some(terms, "coverage", "terms")]
    return _Coverage(tuple(sorted(set(listed), key=repr)))


def contains(text: _Term) -> _Scorer:
    """Whether the answer mentions `text`."""
    __tracebackhide__ = True
    return _Contains(_term(text, "contains"))


def citations(known_ids: Iterable[str | int | Document]) -> _Scorer:
    """The share of the ids cited in square brackets that exist; 0 if none is cited."""
    __tracebackhide__ = True
    ids = [
        item.id if isinstance(item, Document) else item
        for item in _some(known_ids, "citations", "ids")
    ]
    for item in ids:
        if not isinstance(item, str | int):
            raise UsageError(f"citations() takes ids or Documents, not a {type(item).__name__}")
    return _Citations(frozenset(map(str, ids)))


def rubric(text: str, model: str) -> _Scorer:
    """How well the answer meets the rubric `text`, in the judgement of `model`.

    The judge's calls record and replay, and its tokens stay out of the agent's.
    """
    __tracebackhide__ = True
    for name, value in (("text", text), ("model", model)):
        if not isinstance(value, str) or not value.strip():
            raise UsageError(f"rubric() needs a string for its {name}, not {value!r}")
    return Judge(text.strip(), model)


def weighted(weights: Mapping[Callable[[Any], Any], float]) -> _Scorer:
    """The weighted mean of several scorers or functions. The weights need not add up to 1."""
    __tracebackhide__ = True
    if not isinstance(weights, Mapping) or not all(map(callable, weights)):
        raise UsageError("weighted() takes a dict from each scorer to its weight")
    for scorer, weight in weights.items():
        if not 0 <= to_float(weight) < math.inf:
            raise UsageError(f"the weight of {_name(scorer)} is {weight!r}, not a number from 0 up")
    if not any(weights.values()):
        raise UsageError("weighted() needs at least one weight above 0")
    return _Weighted({scorer: weight for scorer, weight in weights.items() if weight})


@dataclass(frozen=True)
class _Coverage:
    _terms: tuple[_Term, ...]

    def __call__(self, output: Any) -> float:
        __tracebackhide__ = True
        return _mentioned(self._terms, answer_text(output)) / len(self._terms)

    def __repr__(self) -> str:
        return f"coverage({list(self._terms)})"


@dataclass(frozen=True)
class _Contains:
    _term: _Term

    def __call__(self, output: Any) -> bool:
        __tracebackhide__ = True
        return bool(_mentioned([self._term], answer_text(output)))

    def __repr__(self) -> str:
        return f"contains({self._term!r})"


@dataclass(frozen=True)
class _Citations:
    _known: frozenset[str]

    def __call__(self, output: Any) -> float:
        __tracebackhide__ = True
        cited = set(cited_in(answer_text(output), None, self._known))
        return len(cited & self._known) / len(cited) if cited else 0.0

    def __repr__(self) -> str:
        return f"citations({sorted(self._known)})"


class _Weighted:
    def __init__(self, weights: dict[Callable[[Any], Any], float]) -> None:
        self._weights = weights
        total = math.fsum(weights.values())
        self._key = frozenset(
            (identity(s), round(float(w) / total, 12)) for s, w in weights.items()
        )

    def __call__(self, output: Any) -> float:
        __tracebackhide__ = True
        shares = [
            float(weight) * as_score(scorer(output), source=f"{_name(scorer)}, in weighted(),")
            for scorer, weight in self._weights.items()
        ]
        return math.fsum(shares) / math.fsum(self._weights.values())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Weighted) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        entries = (f"{_name(scorer)}: {weight}" for scorer, weight in self._weights.items())
        return f"weighted({{{', '.join(entries)}}})"


def _name(scorer: object) -> str:
    return getattr(scorer, "__name__", None) or repr(scorer)


def _some(items: Iterable[Any], scorer: str, noun: str) -> list[Any]:
    __tracebackhide__ = True
    if not (listed := as_list(items, f"{scorer}()", noun)):
        raise UsageError(f"{scorer}() was given no {noun}")
    return listed


def _term(term: object, scorer: str) -> _Term:
    __tracebackhide__ = True
    if isinstance(term, re.Pattern) or (isinstance(term, str) and term.strip()):
        return term
    raise UsageError(f"{scorer}() looks for some text or a compiled pattern, not {term!r}")


def _mentioned(terms: Iterable[_Term], text: str) -> int:
    folded = _folded(text)
    return sum(
        bool(_mention(term).search(folded) if isinstance(term, str) else term.search(text))
        for term in terms
    )


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().translate(_TYPOGRAPHY).split())


def _mention(term: str) -> re.Pattern[str]:
    """Finds `crew` in `crews` but not in `screw`, and `18` in neither `1518` nor `18.5`."""
    folded = _folded(term)
    before = after = ""
    if re.match(_LETTER, folded):
        before = f"(?<!{_LETTER})"
    elif folded[0].isdigit():
        before = r"(?<!\d)(?<!\d\.)" + (r"(?<!\d,)" if re.match(r"\d{3}(?!\d)", folded) else "")
    if folded[-1].isdigit():
        after = r"(?!\d|\.0*[1-9]|,\d{3}(?!\d))"
    return re.compile(before + re.escape(folded) + after)
