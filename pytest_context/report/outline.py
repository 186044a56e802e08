"""What a report says, apart from the medium that shows it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeAlias

from pytest_context.validation import TIE

if TYPE_CHECKING:
    from pytest_context.results import CurveData, OrchestrationData, WindowData

Style: TypeAlias = Literal["", "heading", "good", "bad", "warn"]


@dataclass(frozen=True)
class Note:
    """A sentence or two. A `tag` is one of our own words, set before it and stressed."""

    text: str
    style: Style = ""
    tag: str = ""


@dataclass(frozen=True)
class Bar:
    """Segments as (letter, share of the full width), and an error either side of their end."""

    segments: Sequence[tuple[str, float]]
    error: float = 0.0


@dataclass(frozen=True)
class Table:
    """The first `labels` columns are words, the others figures.

    `bars` has an entry for each row, or none at all. `key` says how to read them.
    """

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    bars: Sequence[Bar | None] = ()
    key: str = ""


@dataclass(frozen=True)
class Cell:
    """A score, or None where there is none to judge, and a letter to set beside it."""

    score: float | None
    mark: str = ""

    @property
    def style(self) -> Style:
        if self.score is None:
            return ""
        return "good" if self.score >= 1 - TIE else "warn" if self.score >= 0.5 else "bad"

    @property
    def figure(self) -> str:
        """Rounding never makes a score full."""
        if self.score is None:
            return "-"
        return "1.00" if self.style == "good" else f"{min(max(self.score, 0), 0.99):.2f}"


@dataclass(frozen=True)
class HeatRow:
    # Its place among all the rows, from 1.
    number: int
    name: str
    cells: Sequence[Cell]


@dataclass(frozen=True)
class HeatMap:
    """Scores in a grid. Where `rows` are a selection, a medium with room can offer `all_rows`."""

    noun: str
    columns: Sequence[str]
    rows: Sequence[HeatRow]
    all_rows: Sequence[HeatRow] = ()


@dataclass(frozen=True)
class TurnsChart:
    window: WindowData


@dataclass(frozen=True)
class CurvesChart:
    curves: Sequence[tuple[str, CurveData]]


@dataclass(frozen=True)
class BoundaryChart:
    orchestration: OrchestrationData


Chart: TypeAlias = TurnsChart | CurvesChart | BoundaryChart
Element: TypeAlias = Note | Table | HeatMap


@dataclass(frozen=True)
class Section:
    """A medium that can draw shows the `chart`, and leaves out the bars of the tables."""

    title: str
    elements: Sequence[Element] = field(default_factory=list)
    chart: Chart | None = None
