"""What each worker holds, against what it sends back."""

from pytest_context.report.numbers import ABSENT, percent, share_of, whole
from pytest_context.report.outline import Bar, BoundaryChart, Element, Note, Section, Table
from pytest_context.results import OrchestrationData, WorkerData
from pytest_context.wording import counted

_MOST_WORKERS = 12


def boundary_section(orchestration: OrchestrationData) -> Section:
    workers = orchestration["workers"]
    elements: list[Element] = [Note(_orchestrator(orchestration))]
    if not workers:
        return Section("Workers", [*elements, Note("No worker was found.", "warn")])
    shown = _telling_workers(workers)
    elements.append(_table(shown))
    if hidden := len(workers) - len(shown):
        elements.append(
            Note(f"Not shown: {counted(hidden, 'worker')} that leaked or sent back less.")
        )
    elements.append(
        Note(
            f"{counted(len(workers), 'worker')} spent {sum(w['spent'] for w in workers):,} tokens "
            f"({orchestration['source']}) and sent back {sum(w['crossing'] for w in workers):,} "
            "(by the token counter). Inside is a worker's peak context, crossing is what it "
            "sent back, and share is crossing divided by inside."
        )
    )
    if leaking := [worker for worker in workers if worker["leaked"]]:
        worst = max(leaking, key=lambda worker: worker["leaked"])
        text = (
            f"{counted(len(leaking), 'worker')} sent back "
            f"{counted(sum(w['leaked'] for w in leaking), 'token')} of raw transcript. "
            f"The most came from {worst['name']}: {worst['leaked']:,}."
        )
        elements.append(Note(text, "bad", "Leaked:"))
    return Section("Workers", elements, BoundaryChart({**orchestration, "workers": shown}))


def _orchestrator(orchestration: OrchestrationData) -> str:
    if orchestration["orchestrator"] is None:
        return "No model acts as orchestrator: your code joins the workers' results."
    return (
        f"The orchestrator ({orchestration['orchestrator']}) "
        f"peaked at {orchestration['orchestrator_peak']:,} tokens "
        f"and spent {orchestration['orchestrator_spent']:,}."
    )


def _telling_workers(workers: list[WorkerData]) -> list[WorkerData]:
    ranked = sorted(
        range(len(workers)), key=lambda i: (-workers[i]["leaked"], -workers[i]["crossing"])
    )
    return [workers[i] for i in sorted(ranked[:_MOST_WORKERS])]


def _table(workers: list[WorkerData]) -> Table:
    largest = max(max(worker["inside"], worker["crossing"]) for worker in workers)
    rows = [
        [
            worker["name"],
            whole(worker["tool_calls"]),
            whole(worker["spent"]),
            whole(worker["inside"]),
            whole(worker["crossing"]),
            percent(worker["crossing"] / worker["inside"]) if worker["inside"] else ABSENT,
        ]
        for worker in workers
    ]
    bars = [
        Bar(
            [
                ("!", share_of(worker["leaked"], largest)),
                ("#", share_of(max(worker["crossing"] - worker["leaked"], 0), largest)),
                ("=", share_of(max(worker["inside"] - worker["crossing"], 0), largest)),
            ]
        )
        for worker in workers
    ]
    leaks = "! leaked, " if any(worker["leaked"] for worker in workers) else ""
    key = f"Bars: {leaks}# crossed, = stayed inside."
    headers = ["worker", "tool calls", "spent", "inside", "crossing", "share"]
    return Table(headers, rows, bars=bars, key=key)
