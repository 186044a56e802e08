"""The report as one page that needs no network and runs no script."""

import re
from importlib.resources import files
from itertools import count

from pytest_context.extras import require
from pytest_context.report.charts import Drawing, draw
from pytest_context.report.outline import Chart, CurvesChart, HeatMap, Note
from pytest_context.report.sections import outcomes
from pytest_context.report.sections.curves import comparison_sections, comparison_title
from pytest_context.results import RunData
from pytest_context.wording import counted, plain

# A chart takes about a tenth of a second to draw.
_MOST_CHARTS = 150


def render_html(run: RunData) -> str:
    jinja2 = require("jinja2", extra="html", purpose="--context-html")
    environment = jinja2.Environment(
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["note"] = lambda element: isinstance(element, Note)
    environment.tests["heat_map"] = lambda element: isinstance(element, HeatMap)
    source = files(__package__).joinpath("page.html.jinja").read_text(encoding="utf-8")
    numbers = count(1)

    def draw_within_limit(chart: Chart) -> Drawing | None:
        number = next(numbers)
        # Comparisons come last, and matter too much to be the first to go.
        is_comparison = isinstance(chart, CurvesChart) and len(chart.curves) > 1
        return draw(chart, f"chart{number}") if number <= _MOST_CHARTS or is_comparison else None

    page: str = environment.from_string(source).render(
        run=run,
        tests=sorted(run["tests"], key=lambda test: not outcomes.has_failed(test)),
        comparisons=outcomes.comparisons_of(run),
        spend=counted(run["live_tokens"], "live token"),
        outcomes=outcomes,
        comparison_sections=comparison_sections,
        comparison_title=comparison_title,
        code_spans=_code_spans,
        draw=draw_within_limit,
        most_charts=_MOST_CHARTS,
    )
    return page


def _code_spans(text: str) -> list[str]:
    """Prose and what stands between backticks, in turns."""
    return re.split("`([^`]+)`", plain(text))


def _printable(value: object) -> object:
    """Escaping alone would let credentials and control characters through."""
    return plain(value) if type(value) is str else value
