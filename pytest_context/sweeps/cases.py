"""A sweep's cases, each known by what it is and not by its place in the list.

That lets a case be added or moved without a new recording of the others. A case is named by the
first of these that applies:

1. its key, where the cases are a dict;
2. itself, if it is a text or a number;
3. its `id` or `name` field, unless another case has the same;
4. its first text, or all its texts and numbers if another case opens the same way. Such a case is
   known by all that it holds, so an edit makes it a new case.

Example: `{"question": "Who paid?", "answer": "Brandt"}` is named `Who paid?`, and its trials are
stored as `who-paid-<hash>-<length>-<repeat>.json`.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from pytest_context.analysis.curves.design import Case
from pytest_context.errors import UsageError
from pytest_context.redaction import redact
from pytest_context.sequences import start_of_all
from pytest_context.sweeps.case_content import as_data, fingerprint, leaves_of, members_of
from pytest_context.sweeps.document import digest
from pytest_context.validation import field_of, shown
from pytest_context.wording import excerpt, plain

_LONGEST_LIKENESS = 24
_LONGEST_LABEL = 48


def read_cases(given: Any) -> tuple[Case, ...]:
    __tracebackhide__ = True
    # To iterate over a data frame gives the names of its columns.
    is_frame = hasattr(given, "columns")
    if not isinstance(given, Collection) or isinstance(given, str | bytes) or is_frame:
        raise UsageError(f"cases must be a list, or a dict by name, not {shown(given)}")
    if not len(given):
        raise UsageError("cases is empty, so the sweep would judge nothing")
    if isinstance(given, Mapping):
        cases = [_named(name, value) for name, value in given.items()]
    else:
        cases = _from_list(list(given))
    _require_distinct(cases)
    return _labelled(cases)


def with_tasks(cases: Sequence[Case], task: str | Callable[[Any], str] | None) -> tuple[Case, ...]:
    __tracebackhide__ = True
    if not callable(task):
        return tuple(replace(case, task=task) for case in cases)
    return tuple(replace(case, task=_task_of(case, task)) for case in cases)


def _task_of(case: Case, task: Callable[[Any], str]) -> str:
    __tracebackhide__ = True
    try:
        text = task(case.value)
    except Exception as error:
        error.add_note(f"in the task of case {case.label}")
        raise
    if not isinstance(text, str) or not text.strip():
        raise UsageError(f"task gave {shown(text)} for case {case.label}: it must return a string")
    return text


def _from_list(values: Sequence[Any]) -> list[Case]:
    own_names = [_own_name(value) for value in values]
    uses, openings = Counter(own_names), Counter(map(_first_text, values))
    cases = [
        _unnamed(value, openings) if name is None or uses[name] > 1 else _named(name, value)
        for name, value in zip(own_names, values, strict=True)
    ]
    uses = Counter(case.name for case in cases)
    return [
        replace(case, name=f"{case.name} ({case.fingerprint})") if uses[case.name] > 1 else case
        for case in cases
    ]


def _own_name(value: Any) -> Any:
    if isinstance(value, str | Real):
        return value
    names = (field_of(members_of(value) or value, field) for field in ("id", "name"))
    return next((name for name in names if isinstance(name, str | Integral) and name != ""), None)


def _named(name: Hashable, value: Any) -> Case:
    data = as_data(name)
    text = str(data)
    key = text if text and _likeness(text) == text else _key(text, digest(data))
    return Case(name, key, fingerprint(value), value)


def _unnamed(value: Any, openings: Mapping[str, int]) -> Case:
    leaves, first = [str(leaf) for leaf in leaves_of(value)], _first_text(value)
    name = first if first and openings[first] == 1 else ", ".join(leaves) or type(value).__name__
    # The longest and not the first, so that the order of a record's fields changes no key.
    longest, hashed = max(sorted(leaves), key=len, default=""), fingerprint(value)
    return Case(name, _key(longest, hashed), hashed, value)


def _first_text(value: Any) -> str:
    return next((leaf for leaf in leaves_of(value) if isinstance(leaf, str)), "")


def _labelled(cases: Sequence[Case]) -> tuple[Case, ...]:
    """Long names that open alike, as from one template, are shown from where they differ."""
    alike = defaultdict(list)
    for case in cases:
        alike[_label(case.name)].append(case)
    labels = {}
    for label, group in alike.items():
        names = [plain(str(case.name)) for case in group]
        shared = start_of_all(names)
        start = max(names[0].rfind(" ", 0, shared) + 1, shared - _LONGEST_LABEL // 2)
        for case, name in zip(group, names, strict=True):
            labels[case] = _label(f"...{name[start:]}") if len(group) > 1 else label
    return tuple(replace(case, label=labels[case]) for case in cases)


def _label(name: Hashable) -> str:
    return excerpt(name, _LONGEST_LABEL) if isinstance(name, str) else plain(str(name))


def _key(text: str, hashed: str) -> str:
    return f"{_likeness(text) or 'case'}-{hashed[:8]}"


def _likeness(text: str) -> str:
    """Fit for a file's name on any system."""
    return re.sub(r"[^a-z0-9_.]+", "-", redact(text).lower())[:_LONGEST_LIKENESS].strip(".-")


def _require_distinct(cases: Sequence[Case]) -> None:
    __tracebackhide__ = True
    places: dict[str, int] = {}
    for place, case in enumerate(cases, 1):
        if (first := places.setdefault(case.key, place)) != place:
            raise UsageError(
                f"cases {first} and {place} cannot be told apart ({shown(case.value)}): "
                "use repeats= to run a case again, or give the cases as a dict by name"
            )
