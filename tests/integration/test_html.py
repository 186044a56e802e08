"""The HTML page, as text and in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import matplotlib
import pytest

from pytest_context.errors import UsageError
from pytest_context.report.html import render_html
from tests.unit.report import samples
from tests.unit.report.samples import case, curve, point, run, turn, window

AWKWARD = (
    '_</svg><script>alert(1)</script>" id="x" $\\frac{$ 語\x1b\ud800 sk-ant-api03-abcdefghijkl '
)

# The report runs no script, so a page around it does the measuring, at each width.
MEASURE = """<!DOCTYPE html><pre id="out"></pre>%s<script>
onload = () => out.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(f => {
  const page = f.contentDocument, boxes = (e, query) =>
    [...e.querySelectorAll(query)].map(found => found.getBoundingClientRect());
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    requests: f.contentWindow.performance.getEntriesByType("resource").length,
    charts: [...page.querySelectorAll("svg")].map(svg => {
      const box = svg.getBoundingClientRect();
      return {width: box.width, height: box.height,
        marks: boxes(svg, "use").filter(mark => mark.width > 2 && mark.height > 2).length,
        clipped: boxes(svg, "text").filter(
          text => text.left < box.left - 1 || text.right > box.right + 1).length};
    })};
}));
</script>"""


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.attributes, self.text = source, [], [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data

    def values(self, *names):
        return [value for name, value in self.attributes if name in names]


@pytest.fixture(scope="module")
def page():
    return Page(render_html(samples.full_run()))


@pytest.fixture(scope="module")
def awkward_page():
    return Page(render_html(samples.renamed(samples.full_run(), AWKWARD)))


def test_the_page_draws_the_budget_the_curves_and_the_boundary(page):
    budget, alone, boundary, together = page.values("aria-label")[1:]
    assert "each turn, by part" in budget
    assert "A band is one standard error" in alone
    assert "what crossed" in boundary
    assert together == alone
    assert "monolith: elbow between 10 and 25" in page.text
    assert "orchestrated: no elbow" in page.text


def test_failures_come_first_and_the_verdict_last(page):
    assert page.text.index("test_gate") < page.text.index("test_a_comparison")
    assert "the largest <code>create_pull_request</code> (610)" in page.source
    assert page.text.rstrip().endswith(samples.VERDICT[-1])


def test_ids_are_unique_and_every_reference_stays_in_the_page(page):
    ids = page.values("id")
    references = page.values("href", "src") + re.findall(r"url\((.*?)\)", page.source)
    assert len(ids) == len(set(ids))
    assert references
    assert set(references) <= {f"#{name}" for name in ids}
    assert "://" not in page.source


def test_users_text_stays_text(page, awkward_page):
    assert awkward_page.tags == page.tags
    assert "script" not in awkward_page.tags
    assert "x" not in awkward_page.values("id")
    assert "<script>alert(1)</script>" in awkward_page.text
    assert b"sk-ant" not in awkward_page.source.encode()
    assert "\x1b" not in awkward_page.source


def test_the_users_matplotlib_settings_neither_matter_nor_change():
    workers = samples.orchestration([samples.worker("$5 to $10"), samples.worker("$\\frac{$")])
    result = run(case(orchestrations=[workers]))
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path", "font.size": 40}):
        customised = render_html(result)
        assert matplotlib.rcParams["svg.fonttype"] == "path"
    assert customised == render_html(result)
    assert ">$5 to $10</text>" in customised


def test_sparse_and_long_results_are_drawn():
    curves = [
        curve(scores=[None] * 4, elbow=None),
        curve(points=[point(0, 0.0, standard_error=None, overflows=4)], elbow=None),
        curve(points=[point(n, 0.5) for n in (0, 1_000, 8_000, 128_000)], elbow=None),
    ]
    long = samples.budget([window(turns=[turn(n) for n in range(300)])])
    drawn = Page(render_html(run(case(curves=curves, budget=long))))
    assert drawn.tags.count("svg") == 4
    assert ">not judged</text>" in drawn.source
    assert ">128,000</text>" in drawn.source
    assert "A cross marks overflows." in drawn.text


def test_past_the_limit_only_comparisons_are_drawn(monkeypatch):
    monkeypatch.setattr("pytest_context.report.html._MOST_CHARTS", 0)
    limited = Page(render_html(samples.full_run()))
    assert limited.tags.count("svg") == 1
    assert limited.text.count("Not drawn") == 3


@pytest.mark.parametrize("module", ["jinja2", "matplotlib.style"])
def test_a_missing_extra_is_named(monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UsageError, match=r"pytest-context\[html\]"):
        render_html(samples.full_run())


def test_a_browser_lays_the_page_out_on_a_desk_and_on_a_phone(page, awkward_page, tmp_path):
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if browser is None:
        pytest.skip("Chromium is not on PATH")
    frames = "".join(
        f'<iframe width="{width}" srcdoc="{html.escape(shown.source)}"></iframe>'
        for shown in (page, awkward_page)
        for width in (1200, 400)
    )
    (tmp_path / "measure.html").write_text(MEASURE % frames, encoding="utf-8-sig")
    command = [
        browser,
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
        (tmp_path / "measure.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    layouts = json.loads(re.search('<pre id="out">(.*?)</pre>', dom)[1])
    assert len(layouts) == 4
    for layout in layouts:
        assert (layout["overflow"], layout["requests"]) == (0, 0)
        # A curve is four points and a band, each visible only if its reference resolves.
        assert [chart["marks"] for chart in layout["charts"]] == [0, 5, 0, 10]
        for chart in layout["charts"]:
            assert chart["width"] > 280
            assert chart["height"] > 80
            assert chart["clipped"] == 0
