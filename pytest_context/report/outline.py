"""What a report says, apart from the medium that shows it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeAlias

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
class TurnsChart:
    window: WindowData


@dataclass(frozen=True)
class CurvesChart:
    curves: Sequence[tuple[str, CurveData]]


@dataclass(frozen=True)
class BoundaryChart:
    orchestration: OrchestrationData


Chart: TypeAlias = TurnsChart | CurvesChart | BoundaryChart
Element: TypeAlias = Note | Table


@dataclass(frozen=True)
class Section:
    """A medium that can draw shows the `chart`, and leaves out the bars of the tables."""

    title: str
    elements: Sequence[Element] = field(default_factory=list)
    chart: Chart | None = None
