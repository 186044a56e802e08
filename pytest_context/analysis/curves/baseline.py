"""A curve against its baseline.

Tokens and scores are stored apart. A projected run can then update the tokens, which it does
measure, and accepting dearer trials does not replace the reviewed scores.
"""

from __future__ import annotations

from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING

from pytest_context.analysis.budget.baseline import models_called
from pytest_context.analysis.curves import regression
from pytest_context.analysis.curves.design import Design
from pytest_context.analysis.curves.regression import FEWEST_REPEATS, RULED_OUT, Regression
from pytest_context.analysis.curves.score_checks import scores_of
from pytest_context.analysis.curves.statistics import TIE, Scores
from pytest_context.analysis.curves.token_checks import (
    NO_CALLS,
    NO_CALLS_ADVICE,
    judge_tokens,
    token_figures,
)
from pytest_context.checks import Check
from pytest_context.errors import ContextRegression, UsageError
from pytest_context.wording import counted, table

if TYPE_CHECKING:
    from pytest_context.analysis.curves.curve import Curve
    from pytest_context.content import Json
    from pytest_context.results import ChangeData, Outcome

_NAME = "assert_no_regression"
_DECIMALS = 4


def enforce(curve: Curve, quality: bool, growth: float | None) -> None:
    __tracebackhide__ = True
    _require_judgeable(curve._design, quality, growth)
    try:
        if growth is not None:
            _enforce_tokens(curve, growth, alone=not quality)
    except ContextRegression as dearer:
        # A change that costs tokens often costs quality too, and one run should show both.
        if quality and curve._stale is None:
            try:
                _enforce_scores(curve)
            except ContextRegression as worse:
                if str(worse) != str(dearer):
                    dearer.add_note(f"\n{worse}")
        raise
    if quality:
        _enforce_scores(curve)


def _require_judgeable(design: Design, quality: bool, growth: float | None) -> None:
    __tracebackhide__ = True
    if design.seed is None:
        raise UsageError("a curve from scores has no baseline: use regression_from(other_curve)")
    if design.search_high is not None:
        raise UsageError("a search picks its own lengths, so it has no baseline: gate a sweep")
    if not quality and growth is None:
        raise UsageError("with quality=False and growth=None there is nothing to judge")
    if quality and not design.deterministic and design.max_repeats < FEWEST_REPEATS:
        raise UsageError(
            f"judging quality takes at least four repeats, not {design.max_repeats}: raise "
            "repeats=, or pass deterministic=True to the sweep if its scores never vary, "
            "or quality=False to gate tokens alone"
        )


def _experiment(curve: Curve) -> Json:
    design = curve._design
    return {
        "lengths": curve._lengths,
        "unit": design.unit,
        "seed": design.seed,
        "filler": design.filler_fingerprint,
        **models_called(call for point in curve.points for call in point._calls),
    }


def _enforce_tokens(curve: Curve, growth: float, *, alone: bool) -> None:
    __tracebackhide__ = True
    figures = token_figures(curve.points, curve._design)
    if alone and not figures:
        headline = f"tokens not measured: {NO_CALLS}"
        curve._check_log.enforce(Check(_NAME, "failed", headline, NO_CALLS_ADVICE))
    curve._check_log.enforce_baseline(
        f"tokens-{curve._design.key}",
        experiment=_experiment(curve),
        figures=lambda: figures,
        judge=partial(judge_tokens, curve.points, curve._design, growth, figures),
    )


def _enforce_scores(curve: Curve) -> None:
    __tracebackhide__ = True
    design = curve._design
    while not design.deterministic and _repeats(curve) < FEWEST_REPEATS and curve._top_up():
        pass
    last_look = False
    while (change := curve._stale) is None:
        try:
            curve._check_log.enforce_baseline(
                f"scores-{design.key}",
                experiment=_experiment(curve),
                figures=partial(_score_figures, curve),
                judge=partial(_judge_scores, curve, last_look),
            )
        except _Undecided:
            pass
        else:
            return
        # Trials are added here, where a system's own error cannot pass for a damaged baseline.
        last_look = curve._stale is None and not curve._top_up()
    curve._check_log.not_judged(f"{_NAME} (quality)", change)


class _Undecided(Exception):
    """There is no ruling yet: it takes more trials, or one that was added is stale."""


def _repeats(curve: Curve) -> int:
    return len(curve.points[0].trials)


def _rounded(curve: Curve) -> Scores:
    scores = scores_of(curve.points)
    return {length: [round(score, _DECIMALS) for score in scores[length]] for length in scores}


def _score_figures(curve: Curve) -> Json:
    """Every score, a line to a length. A baseline serves many runs, so it gets `max_repeats`."""
    __tracebackhide__ = True
    while curve._stale is None and curve._top_up():
        pass
    if curve._stale is not None:
        raise _Undecided
    lines = {str(n): " ".join(f"{s:g}" for s in scores) for n, scores in _rounded(curve).items()}
    return {"scores": lines}


def _parse_scores(line: str) -> list[float]:
    scores = [float(word) for word in line.split()]
    if not scores or not all(0 <= score <= 1 for score in scores):
        raise ValueError(f"not a line of scores: {line!r}")
    return scores


def _judge_scores(curve: Curve, last_look: bool, stored: Json) -> Check:
    design, new = curve._design, _rounded(curve)
    old = {length: _parse_scores(stored["scores"][str(length)]) for length in new}
    # The same seeds gave the same scores, as in any exact replay of a longer baseline.
    same = all(old[length][: len(scores)] == scores for length, scores in new.items())
    if not (same or design.deterministic) and min(map(len, old.values())) < FEWEST_REPEATS:
        headline = "baseline not comparable: it has fewer than the four repeats that a test takes"
        return Check(_NAME, "failed", headline)
    looks = max(1, sum(step >= FEWEST_REPEATS for step in design.schedule))
    judge = partial(
        regression.judge, deterministic=design.deterministic, alpha=regression.significance(looks)
    )
    result = judge(new if same else old, new)
    if result.verdict == "inconclusive" and not last_look:
        raise _Undecided

    means = {length: (fmean(old[length]), fmean(new[length])) for length in old}
    changes: list[ChangeData] = [
        {"figure": f"score at {design.at(n)}", "old": round(was, 3), "new": round(now, 3)}
        for n, (was, now) in means.items()
    ]
    if result.verdict == "ok":
        improved = not same and judge(new, old).verdict == "regressed"
        return Check(_NAME, "passed", _holds(result, same), changes=changes, improved=improved)
    rows = [
        [n, f"{was:.2f}", f"{now:.2f}", f"{now - was:+.2f}", f"{len(old[n])} and {len(new[n])}"]
        for n, (was, now) in means.items()
    ]
    detail = table(rows, [design.unit, "baseline", "now", "change", "trials"], labels=0)
    outcome: Outcome = "failed"
    headline = _fall(curve, result, means)
    if result.verdict == "inconclusive":
        outcome, headline = "inconclusive", _doubt(curve, result, headline)
    return Check(_NAME, outcome, headline, detail, changes)


def _holds(result: Regression, same: bool) -> str:
    if same:
        return "quality holds: the scores are the baseline's"
    if result.p_value is None:
        return "quality holds: no score has fallen by 0.1"
    return f"quality holds: a fall of {RULED_OUT} at the longer lengths is ruled out"


def _fall(curve: Curve, result: Regression, means: dict[int, tuple[float, float]]) -> str:
    was, now = (fmean(means[length][side] for length in result.lengths) for side in (0, 1))
    evidence = "limit 0.1" if result.p_value is None else f"p = {result.p_value:.2g}"
    overflows = sum(curve[length].overflows for length in result.lengths)
    return (
        f"score fell {was:.2f} -> {now:.2f} at {curve._design.at(*result.lengths)} ({evidence})"
        + (f"; {counted(overflows, 'trial')} overflowed" if overflows else "")
    )


def _doubt(curve: Curve, result: Regression, fall: str) -> str:
    seen = fall if result.fall > TIE and result.p_value else f"it may have fallen by {RULED_OUT}"
    return (
        f"quality of {curve._design.name} is inconclusive: {seen}, which is within noise with "
        f"{counted(_repeats(curve), 'repeat')}; raise repeats= or max_repeats="
    )
