"""What a baseline's fields must be, so that no check is judged against a bad one.

A field is optional if some release did not write it. A check says which figures it could not
compare.
"""

import re
from pathlib import PurePath
from typing import Annotated, Any, NotRequired, TypeAlias, TypedDict

from pytest_context.content import Json
from pytest_context.storage.shapes import Amount, Count, Form, Key, Misshapen, Words, require_shape

_KIND_IN_NAME = re.compile(r"baseline-(budget|workers|scores|tokens)\b")
_OF_A_WORKER = ("crossing", "leaked", "spent")
_OF_THE_CACHE = ("cache", "effective_input")


def _is_score(word: str) -> bool:
    try:
        return 0 <= float(word) <= 1
    except ValueError:
        return False


_Scores: TypeAlias = Annotated[str, Words(_is_score, 'scores from 0 to 1, as in "1 0.5"')]
_Tokens: TypeAlias = Annotated[
    str,
    Words(
        re.compile("[0-9]{1,99}|overflow").fullmatch, 'each trial\'s tokens, as in "120 overflow"'
    ),
]
_Blocks: TypeAlias = Annotated[
    str,
    Words(
        re.compile(r"[0-9a-f]{6}(:[0-9]{1,99}){1,2}").fullmatch,
        'hash:size entries, as in "5d41a2:4000"',
        may_be_empty=True,
    ),
]
_Hashes: TypeAlias = Annotated[str, Form(re.compile("[0-9a-f]*").fullmatch, "hexadecimal digits")]
# Empty for an order that changed within the run.
_ToolOrder: TypeAlias = Annotated[
    dict[str, str],
    Form(
        lambda order: not order or {"names", "as_sent"} <= order.keys(),
        "an object with `names` and `as_sent`",
    ),
]
_SOME_WINDOW = Form(bool, "an object with at least one window")


class _Experiment(TypedDict):
    model: str
    counter: str
    models_called: list[str]
    replies: NotRequired[str]
    failing_tools: NotRequired[list[str]]


class _SweepExperiment(_Experiment):
    lengths: Annotated[list[Count], Form(bool, "a list with at least one length")]
    unit: str
    seed: int
    filler: str


class _Hashed(TypedDict):
    sha256: str
    bytes: Count


class _Texts(TypedDict):
    system_prompts: NotRequired[dict[str, list[str] | _Hashed]]
    tool_definitions: NotRequired[dict[str, Any]]


class _Document(TypedDict):
    experiment: _Experiment
    figures: dict[str, Any]
    texts: NotRequired[_Texts]


class _Measures(TypedDict):
    system: NotRequired[float]
    tools: NotRequired[float]
    history: NotRequired[float]
    tool_results: NotRequired[float]
    largest_tool_result: NotRequired[float]
    growth_per_turn: NotRequired[float]
    tools_by_name: dict[str, float]
    tool_results_by_name: dict[str, float]


class _Window1(_Measures):
    peak: NotRequired[float]
    fixed: NotRequired[float]


class _Contents(TypedDict):
    # A count of one may be stored as `true`.
    sources: dict[str, dict[str, float | bool]]
    compactions: NotRequired[float]
    compactions_in_a_row: NotRequired[float]
    fresh_starts: NotRequired[float]
    results: NotRequired[float]
    messages: NotRequired[float]
    summaries: NotRequired[float]
    tasks: NotRequired[float]
    opening_replies: NotRequired[float]


class _Window(_Measures):
    peak: float
    fixed: float
    name: str
    role: str
    brief: float
    calls: float
    known_by: dict[str, _Hashes]
    system_lost: float
    system_prompt: str
    tool_definitions: list[str]
    contents: NotRequired[_Contents]
    blocks: NotRequired[_Blocks]
    crossing: NotRequired[float]
    leaked: NotRequired[float]
    spent: NotRequired[float]


class _Cache(TypedDict):
    input: float
    unread: float
    unread_at_any_size: float
    effective_at_any_size: float
    missed: dict[str, float]
    tool_orders: dict[str, _ToolOrder]
    varies: list[str]
    values: NotRequired[float]


class _Totals(TypedDict):
    total: Amount
    calls: Amount
    effective_input: NotRequired[Amount]
    cache: NotRequired[_Cache]
    cost: NotRequired[Amount]


class _Budget1(_Totals):
    windows: Annotated[dict[str, _Window1], _SOME_WINDOW]


class _Budget(_Totals):
    windows: Annotated[dict[str, _Window], _SOME_WINDOW]


class _Worker1(TypedDict):
    crossing: Amount
    spent: Amount


class _Workers1(TypedDict):
    budget: _Budget1
    workers: Annotated[dict[str, _Worker1], Form(bool, "an object with at least one worker")]


class _CaseScores(TypedDict):
    scores: dict[str, _Scores]


class _CaseTokens(TypedDict):
    tokens_per_trial: dict[str, _Tokens]
    budgets: dict[str, Any]
    cost: NotRequired[Amount]


class _Case(TypedDict):
    hash: str


_Cases: TypeAlias = Annotated[dict[str, _Case], Form(bool, "an object with at least one case")]


def check_baseline(document: Json, path: PurePath) -> None:
    """Raise `Misshapen` for the first field that is amiss."""
    require_shape(document, _Document)
    figures, version = document["figures"], document["version"]
    kind = named[1] if (named := _KIND_IN_NAME.match(path.name)) else _kind_by_content(document)
    if kind == "workers" and version == 1:
        require_shape(figures, _Workers1, "figures")
    elif kind in ("budget", "workers"):
        _check_budget(figures, version, "figures")
        if kind == "workers" and not any("crossing" in w for w in figures["windows"].values()):
            raise Misshapen("should have a worker, with its `crossing`", "figures", "windows")
    else:
        require_shape(document["experiment"], _SweepExperiment, "experiment")
        lengths = list(map(str, document["experiment"]["lengths"]))
        if "cases" in figures:
            require_shape(figures["cases"], _Cases, "figures", "cases")
            for key, case in figures["cases"].items():
                _check_case(case, kind, lengths, version, "figures", "cases", Key(key))
        # A sweep that calls no model has no tokens.
        elif figures or kind == "scores":
            _check_case(figures, kind, lengths, version, "figures")


def _kind_by_content(document: Json) -> str:
    """For a copy under another name."""
    figures = document["figures"]
    if "lengths" not in document["experiment"]:
        return "workers" if "workers" in figures else "budget"
    cases = figures["cases"].values() if isinstance(figures.get("cases"), dict) else [figures]
    has_scores = any(isinstance(case, dict) and "scores" in case for case in cases)
    return "scores" if has_scores else "tokens"


def _check_case(case: Json, kind: str, lengths: list[str], version: int, *path: str) -> None:
    require_shape(case, _CaseScores if kind == "scores" else _CaseTokens, *path)
    lines = "scores" if kind == "scores" else "tokens_per_trial"
    for length in lengths:
        if length not in case[lines]:
            raise Misshapen("is missing", *path, lines, Key(length))
    for length, budget in case["budgets"].items() if kind == "tokens" else ():
        _check_budget(budget, version, *path, "budgets", Key(length))


def _check_budget(figures: Json, version: int, *path: str) -> None:
    require_shape(figures, _Budget1 if version == 1 else _Budget, *path)
    _require_together(figures, _OF_THE_CACHE, *path)
    for key, window in figures["windows"].items():
        _require_together(window, _OF_A_WORKER, *path, "windows", Key(key))


def _require_together(figures: Json, names: tuple[str, ...], *path: str) -> None:
    missing = [name for name in names if name not in figures]
    if 0 < len(missing) < len(names):
        raise Misshapen("is missing", *path, missing[0])
