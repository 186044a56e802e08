"""What a replay has measured against its recording, by the call at which it cannot go on."""

from pytest_context.analysis.budget.context_diff import USUAL, compare_traces, largest_change
from pytest_context.analysis.budget.limits import provenance
from pytest_context.analysis.budget.run_diff import leading_part
from pytest_context.trace import Trace
from pytest_context.wording import counted


def measure_so_far(recorded: Trace, replayed: Trace) -> tuple[str, str]:
    """A phrase for the first line, and the text that has changed.

    Both traces end at that call.
    """
    diff, note = compare_traces(recorded, replayed), provenance(replayed.calls)
    moves = [*diff.moves(), *diff.totals()]
    # Other parts may only look smaller because the run has stopped.
    shrunk = [m for m in moves if m.figure in ("system", "tools") and USUAL.exceeded(m.new, m.old)]
    # A recording sorts its keys, so it cannot show that anything is unsteady from run to run.
    has_grown = any(map(USUAL.fails, moves)) or diff.cache_finding(USUAL)
    finding = diff.finding(moves, leading_part(moves, USUAL), USUAL, note) if has_grown else None
    if finding := finding or largest_change(shrunk, note):
        effect = diff.effect(finding)
        return finding.sentence + (f"; so far {effect}" if effect else ""), finding.cause.text
    return (
        f"{replayed.input_tokens:,} input tokens{note} in {counted(len(replayed.calls), 'call')}, "
        f"against {recorded.input_tokens:,} in {len(recorded.calls):,} recorded",
        "",
    )
