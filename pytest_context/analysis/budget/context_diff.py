"""What changed between two traces, or two baselines, where nothing is judged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pytest_context.analysis.budget import version_1
from pytest_context.analysis.budget.baseline import Comparison
from pytest_context.analysis.budget.fixed_causes import changed_texts
from pytest_context.analysis.budget.limits import provenance
from pytest_context.analysis.budget.measure_table import WINDOW_MEASURES
from pytest_context.analysis.budget.moves import Finding, Move, Tolerance
from pytest_context.analysis.budget.run_diff import RunDiff, leading_part
from pytest_context.analysis.budget.snapshot import Snapshot, TextStore
from pytest_context.analysis.budget.unseen import SPLIT_MEASURES, range_of
from pytest_context.checks import Stored
from pytest_context.content import Json
from pytest_context.redaction import redact
from pytest_context.storage.baselines import VERSION
from pytest_context.trace import PART_NAMES, Trace, Window, exchange_of
from pytest_context.wording import table

# Growth past this leads, as it would fail a test. Otherwise the largest move does.
USUAL = Tolerance(0.1, 50)
_OF_WORKERS = ("crossing", "leaked")
_MOST_TEXTS = 4


@dataclass(frozen=True)
class Difference:
    headline: str
    # The same wherever the same change shows, and empty if nothing differs.
    cause: str
    detail: str


def diff_traces(old: Trace, new: Trace) -> Difference:
    return _describe(compare_traces(old, new), provenance(new.calls))


def compare_traces(old: Trace, new: Trace) -> RunDiff:
    old_texts, new_texts = TextStore(), TextStore()
    before, after = Snapshot(old, old_texts), Snapshot(new, new_texts)
    diff = Comparison(Stored(before.figures, VERSION, old_texts.texts), after).diff
    counterparts = [
        replace(each, old_windows=[before.windows[key] for key in each.keys])
        for each in diff.counterparts
    ]
    unseen = [name for name in SPLIT_MEASURES if _hides(old, name) or _hides(new, name)]
    return replace(diff, counterparts=counterparts, unseen=unseen)


def _hides(trace: Trace, measure: str) -> bool:
    windows = [window for window in trace.windows if window.calls]
    return range_of(measure, trace, windows) is not None


def diff_baselines(old: Json, new: Json) -> Difference:
    """Two whole documents, of a budget or of workers. Their windows are paired by key."""
    before, after = (each["figures"].get("budget", each["figures"]) for each in (old, new))
    was, now = before["windows"], after["windows"]
    counterparts = [
        replace(
            each,
            old_texts=old.get("texts", {}),
            new_texts=new.get("texts", {}),
            has_lost_windows=len(now) < len(was),
        )
        for each in version_1.counterparts(was, now)
    ]
    added = [name for name in now if name not in was]
    return _describe(RunDiff(before, after, counterparts, added, len(now) > 1), "")


def _describe(diff: RunDiff, note: str) -> Difference:
    moves = [*diff.moves([*_OF_WORKERS, *WINDOW_MEASURES]), *diff.totals()]
    finding = diff.finding(moves, leading_part(moves, USUAL), USUAL, note)
    finding = finding or largest_change(moves, note)
    texts = [finding.cause.text] if finding else []
    for each in diff.counterparts:
        if not each.is_new and _left_out(each.old_windows) == _left_out(each.windows):
            texts += changed_texts(each)
    rows = [move.row for move in moves if move.rise]
    figures = table(rows, ["figure", "old", "new", "change"]) if rows else ""
    shown = list(dict.fromkeys(filter(None, texts)))[:_MOST_TEXTS]
    detail = redact("\n\n".join(filter(None, [*shown, figures])))
    if finding is None:
        headline = "the text changed, and no figure did" if shown else "no figure changed"
        return Difference(headline, detail, detail)
    headline = "; ".join(filter(None, [finding.sentence, diff.effect(finding)]))
    cause = finding.cause.key or finding.measure
    return Difference(redact(headline), redact(cause), detail)


def _left_out(windows: Sequence[Window]) -> set[str]:
    """A system prompt or tools that only one file shows were neither added nor removed."""
    prompts = [exchange_of(call).prompt for window in windows for call in window.calls]
    return {
        part
        for part in ("system", "tools")
        if any(prompt.partial and not getattr(prompt, part) for prompt in prompts)
    }


def largest_change(moves: Sequence[Move], note: str) -> Finding | None:
    """That of a part of a context, if any has moved."""
    moved = (move for move in moves if move.rise)
    lead = max(moved, key=lambda move: (move.figure in PART_NAMES, abs(move.rise)), default=None)
    return lead.finding(note) if lead else None
