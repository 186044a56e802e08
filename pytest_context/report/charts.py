"""An outline's charts as SVG that can stand inside a page, beside others."""

from __future__ import annotations

import io
import math
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple
from xml.etree import ElementTree

from pytest_context.extras import require
from pytest_context.report.numbers import whole
from pytest_context.report.outline import Chart, CurvesChart, TurnsChart
from pytest_context.report.terminal_layout import shortened
from pytest_context.results import CurveData, ElbowData, OrchestrationData, WindowData
from pytest_context.wording import plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
_BLUE, _SKY, _GREEN, _ORANGE, _RED = "#0072b2", "#56b4e9", "#009e73", "#e69f00", "#d55e00"
_INK, _GREY = "#57606a", "#c5ccd3"
_STYLE = {
    # Text stays text: it can be searched, and the browser has glyphs that matplotlib lacks.
    "svg.fonttype": "none",
    "svg.hashsalt": "pytest-context",
    "text.parse_math": False,
    "font.size": 9,
    "axes.axisbelow": True,
    "axes.edgecolor": _GREY,
    "axes.labelcolor": _INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#eaeef2",
    "xtick.color": _INK,
    "ytick.color": _INK,
}
_MOST_SEPARATE_BARS = 40


class Key(NamedTuple):
    """An entry of a legend, which the page sets as text so that long names wrap."""

    colour: str
    label: str


class Drawing(NamedTuple):
    svg: str
    caption: str
    legend: Sequence[Key]


def draw(chart: Chart, prefix: str) -> Drawing:
    """Every id in the SVG starts with `prefix`."""
    style = require("matplotlib.style", extra="html", purpose="--context-html")
    from matplotlib.figure import Figure

    # The user's own settings, such as usetex, neither reach the chart nor are changed by it.
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        figure = Figure(figsize=(5.6, 2.9), layout="constrained")
        axes = figure.add_subplot()
        if isinstance(chart, TurnsChart):
            caption, legend = _draw_turns(axes, chart.window)
        elif isinstance(chart, CurvesChart):
            caption, legend = _draw_curves(axes, chart.curves)
        else:
            figure.set_figheight(0.8 + 0.42 * len(chart.orchestration["workers"]))
            caption, legend = _draw_boundary(axes, chart.orchestration)
        document = io.StringIO()
        figure.savefig(document, format="svg", transparent=True)
    return Drawing(_inline(document.getvalue(), prefix, caption), caption, legend)


def _draw_turns(axes: Axes, window: WindowData) -> tuple[str, list[Key]]:
    turns = window["turns"]
    parts = {
        Key(_BLUE, "system"): [turn["system"] for turn in turns],
        Key(_SKY, "tools"): [turn["tools"] for turn in turns],
        Key(_GREEN, "history"): [turn["history"] for turn in turns],
        Key(_ORANGE, "tool results"): [turn["tool_results"] for turn in turns],
    }
    numbers = range(1, len(turns) + 1)
    base = [0.0] * len(turns)
    for key, tokens in parts.items():
        top = [below + amount for below, amount in zip(base, tokens, strict=True)]
        if len(turns) <= _MOST_SEPARATE_BARS:
            axes.bar(numbers, list(map(float, tokens)), 0.8, bottom=base, color=key.colour)
        else:
            axes.fill_between(numbers, base, top, step="mid", color=key.colour, linewidth=0)
        base = top
    margin = max(0.6, (7 - len(turns)) / 2)
    axes.set(xlabel="turn", ylabel="tokens", xlim=(1 - margin, len(turns) + margin))
    axes.set_ylim(0, max(*base, 1) * 1.06)
    axes.locator_params(integer=True)
    if len(turns) <= 15:
        axes.set_xticks(numbers)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.grid(axis="y")
    return "The context of each turn, by part.", list(parts)


def _draw_curves(axes: Axes, curves: Sequence[tuple[str, CurveData]]) -> tuple[str, list[Key]]:
    points = [point for _, curve in curves for point in curve["points"]]
    _scale_lengths(axes, sorted({point["length"] for point in points}))
    legend = []
    for (name, curve), colour, marker in zip(curves, (_BLUE, _RED), "os", strict=False):
        _draw_curve(axes, curve, colour, marker)
        legend.append(Key(colour, name + _draw_elbow(axes, curve["elbow"], colour)))
    if all(point["score"] is None for point in points):
        axes.text(0.5, 0.5, "not judged", ha="center", color=_INK, transform=axes.transAxes)
    unit = shortened(plain(curves[0][1]["unit"]), 30)
    axes.set(xlabel=f"length, in {unit}", ylabel="mean score", ylim=(-0.04, 1.04))
    axes.grid(axis="y")
    caption = "The mean score by length."
    if any(point["standard_error"] for point in points):
        caption += " A band is one standard error."
    if any(point["overflows"] for point in points):
        caption += " A cross marks overflows."
    return caption, legend


def _scale_lengths(axes: Axes, lengths: Sequence[int]) -> None:
    """A logarithmic scale where lengths double, and a tick at each one that has room."""
    positive = [float(length) for length in lengths if length > 0]
    if not positive:
        return
    if positive[-1] > 20 * positive[0]:
        axes.set_xscale("symlog", linthresh=positive[0], linscale=0.3)
        axes.minorticks_off()
    scale = axes.xaxis.get_transform()
    places = scale.transform([float(length) for length in lengths]).ravel()
    span = (places[-1] - places[0]) or 1
    room = span * len(whole(lengths[-1])) / 55
    ticks, last = [], -math.inf
    for length, place in zip(lengths, places, strict=True):
        if place - last >= room:
            ticks.append(float(length))
            last = place
    axes.set_xticks(ticks, [whole(tick) for tick in ticks])
    axes.set_xlim(*scale.inverted().transform([places[0] - span / 25, places[-1] + span / 25]))


def _draw_curve(axes: Axes, curve: CurveData, colour: str, marker: str) -> None:
    points = curve["points"]
    lengths = [float(point["length"]) for point in points]
    # NaN leaves a gap, so that no line is drawn through a length that was not judged.
    scores = [math.nan if point["score"] is None else point["score"] for point in points]
    errors = [math.nan if p["standard_error"] is None else p["standard_error"] for p in points]
    low = [max(score - error, 0) for score, error in zip(scores, errors, strict=True)]
    high = [min(score + error, 1) for score, error in zip(scores, errors, strict=True)]
    axes.fill_between(lengths, low, high, color=colour, alpha=0.18, linewidth=0)
    axes.plot(lengths, scores, color=colour, marker=marker, markersize=4.5, linewidth=1.6)
    for length, score, point in zip(lengths, scores, points, strict=True):
        if point["overflows"]:
            axes.plot(length, score, "x", color="black", markersize=9)


def _draw_elbow(axes: Axes, elbow: ElbowData | None, colour: str) -> str:
    """Mark the lengths between which quality falls, and return the legend's words for them."""
    if elbow is None or elbow["last_good"] is None:
        return ""
    if elbow["first_bad"] is None:
        return ": no elbow"
    bracket = float(elbow["last_good"]), float(elbow["first_bad"])
    axes.axvspan(*bracket, color=colour, alpha=0.06, linewidth=0)
    for length in bracket:
        axes.axvline(length, color=colour, linestyle="--", linewidth=0.8)
    return f": elbow between {whole(bracket[0])} and {whole(bracket[1])} (dashed)"


def _draw_boundary(axes: Axes, orchestration: OrchestrationData) -> tuple[str, list[Key]]:
    workers = orchestration["workers"]
    legend = [Key(_GREY, "inside"), Key(_BLUE, "crossing")]
    series = ([w["inside"] for w in workers], [w["crossing"] for w in workers])
    for key, tokens, shift in zip(legend, series, (-0.2, 0.2), strict=True):
        places = [row + shift for row in range(len(workers))]
        bars = axes.barh(places, list(map(float, tokens)), 0.38, color=key.colour)
        axes.bar_label(bars, list(map(whole, tokens)), padding=3, color=_INK, fontsize=8)
    if any(worker["leaked"] for worker in workers):
        axes.barh(places, [float(worker["leaked"]) for worker in workers], 0.38, color=_RED)
        legend.append(Key(_RED, "of which leaked"))
    axes.set_yticks(range(len(workers)), [shortened(plain(w["name"]), 22) for w in workers])
    axes.invert_yaxis()
    axes.set(xlabel="tokens", xlim=(0, max(*series[0], *series[1], 1) * 1.15))
    axes.locator_params(axis="x", nbins=5, integer=True)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.grid(axis="x")
    return "Each worker's peak context, against what crossed to its parent.", legend


def _inline(document: str, prefix: str, description: str) -> str:
    """The SVG without its prologue, its page-wide style rule and its fixed size."""
    root = ElementTree.fromstring(document)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        attributes = {name.rpartition("}")[2]: value for name, value in element.items()}
        for name, opening in (("id", ""), ("href", "#"), ("clip-path", "url(#")):
            if name in attributes:
                attributes[name] = f"{opening}{prefix}-{attributes[name].removeprefix(opening)}"
        element.attrib = attributes
    for unwanted in (*root.findall("metadata"), *root.findall("defs[style]")):
        root.remove(unwanted)
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": description}
    return ElementTree.tostring(root, encoding="unicode")
