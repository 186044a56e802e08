"""The report as one page that needs no network."""

import base64
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from typing import Any

from pytest_context.explorer_data import ExplorerData
from pytest_context.extras import require
from pytest_context.report import numbers, outline
from pytest_context.report.page import packing
from pytest_context.report.page.curve_chart import lay_out
from pytest_context.report.page.no_text import without_quotations
from pytest_context.report.sections import findings, outcomes, overview, spend
from pytest_context.report.sections.curves import comparison_sections, comparison_title
from pytest_context.results import RunData, TestData
from pytest_context.wording import counted, plain

_FOLDER = "pytest_context.report.page"
_SCRIPTS = ("elements.js", "treemap.js", "block.js", "explorer.js", "trials.js", "index.js")
_STYLES = ("page.css", "explorer.css")
_GROUPS = ("failed", "warned", "passed", "other")


def render_html(
    run: RunData, explorer: Mapping[str, ExplorerData] | None = None, *, store_text: bool = True
) -> str:
    """`explorer` has the blocks and the trials of each test, by its id."""
    environment = _environment()
    tests = sorted(run["tests"], key=lambda test: _GROUPS.index(_group(test)))
    tests = tests if store_text else [without_quotations(test) for test in tests]
    script = _joined(_SCRIPTS)

    def page(packed: packing.Packed) -> str:
        text: str = environment.get_template("page.html.jinja").render(
            run=run,
            groups={name: sum(_group(test) == name for test in tests) for name in _GROUPS},
            notes=overview.notes_of(tests),
            packed=packed,
            store_text=store_text,
            style=_joined(_STYLES),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
        return text

    entries = _entries(tests, explorer or {}, environment.get_template("test.html.jinja").module)
    return page(packing.pack(entries, frame=page(packing.Packed([], [], ""))))


def _entries(
    tests: Sequence[TestData], explorer: Mapping[str, ExplorerData], macros: Any
) -> Iterator[packing.Entry]:
    for number, test in enumerate(tests, 1):
        cells = overview.cells_of(test)
        yield packing.Entry(
            str(macros.row(test, number, _group(test), cells)),
            str(macros.article(test, number, cells)),
            outcomes.has_failed(test),
            test["curves"],
            explorer.get(test["nodeid"]),
        )


def _group(test: TestData) -> str:
    """The filter of the index under which the test is listed."""
    if outcomes.has_failed(test):
        return "failed"
    if test["outcome"] != "passed":
        return "other"
    return "warned" if outcomes.has_reservations(test) else "passed"


def _environment() -> Any:
    jinja2 = require("jinja2", extra="html", purpose="--context-html")
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: _joined([name])),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["a"] = lambda value, kind: isinstance(value, getattr(outline, kind))
    environment.globals.update(
        code_spans=_code_spans,
        comparison_sections=comparison_sections,
        comparison_title=comparison_title,
        counted=counted,
        findings=findings,
        headers=overview.HEADERS,
        lay_out=lay_out,
        numbers=numbers,
        outcomes=outcomes,
        spend=spend,
    )
    return environment


def _joined(names: Sequence[str]) -> str:
    return "".join(files(_FOLDER).joinpath(name).read_text(encoding="utf-8") for name in names)


def _code_spans(text: str) -> list[str]:
    """Prose and what stands between backticks, in turns."""
    return re.split("`([^`]+)`", plain(text))


def _printable(value: object) -> object:
    """Escaping alone would let credentials and control characters through."""
    return plain(value) if type(value) is str else value
