"""The few figures of a test that go into JUnit's properties."""

from pytest_context.report.numbers import curve_tokens
from pytest_context.results import CurveData, TestData


def headline_figures(test: TestData) -> list[tuple[str, object]]:
    """Named scalars. What was not measured is left out, never given as 0."""
    figures: dict[str, object] = {"origin": ",".join(test["origins"]) or None}
    if (budget := test["budget"]) and budget["calls"]:
        figures |= {
            "calls": budget["calls"],
            "peak": budget["peak"],
            "fixed": max((window["fixed"] for window in budget["windows"]), default=None),
            "total_tokens": budget["input_tokens"] + budget["output_tokens"],
            "source": budget["source"],
        }
    for number, curve in enumerate(test["curves"], start=1):
        figures |= _numbered(_curve_figures(curve), number)
    if workers := [worker for run in test["orchestrations"] for worker in run["workers"]]:
        figures |= {
            "workers": len(workers),
            "largest_crossing": max(worker["crossing"] for worker in workers),
            "leaked": sum(worker["leaked"] for worker in workers),
        }
    for number, comparison in enumerate(test["comparisons"], start=1):
        figures |= _numbered({"pays_from": comparison["pays_from"]}, number)
    return [(f"context_{name}", value) for name, value in figures.items() if value is not None]


def _curve_figures(curve: CurveData) -> dict[str, object]:
    scores = [point["score"] for point in curve["points"] if point["score"] is not None]
    judged = scores and len(scores) == len(curve["points"])
    return {
        "elbow_last_good": curve["elbow"]["last_good"] if curve["elbow"] else None,
        "elbow_first_bad": curve["elbow"]["first_bad"] if curve["elbow"] else None,
        "lowest_score": round(min(scores), 4) if judged else None,
        "sweep_tokens": curve_tokens(curve),
        "sweep_source": curve["source"],
    }


def _numbered(figures: dict[str, object], number: int) -> dict[str, object]:
    """A test's second curve has `lowest_score_2`."""
    return {f"{name}_{number}" if number > 1 else name: value for name, value in figures.items()}
