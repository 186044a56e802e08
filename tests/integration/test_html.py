"""The HTML page as text. `test_explorer.py` opens it in a browser."""

import re
import sys
from html.parser import HTMLParser

import pytest

from pytest_context.errors import UsageError
from pytest_context.report.html import render_html
from pytest_context.report.page import packing
from tests.unit.report import samples
from tests.unit.report.samples import case, check, curve, point, run

AWKWARD = (
    '_</svg></script><script>alert(1)</script>" id="x" 語\x1b\ud800 sk-ant-api03-abcdefghijkl '
)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.attributes, self.text = source, [], [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += "" if self.cdata_elem else data

    def values(self, *names):
        return [value for name, value in self.attributes if name in names]


@pytest.fixture(scope="module")
def page():
    return Page(render_html(samples.full_run()))


def test_the_page_draws_the_curves_and_the_boundary(page):
    assert page.tags.count("polyline") == 3
    assert "monolith: elbow between 10 and 25" in page.text
    assert "orchestrated: no elbow" in page.text
    assert "Length 25: monolith scores 0.60, orchestrated scores 0.85" in page.values("aria-label")
    assert "6,000 leaked" in page.text


def test_failures_come_first_and_warnings_next(page):
    assert page.values("data-group")[-5:] == ["failed", "warned", "passed", "passed", "passed"]
    assert page.text.index("test_gate") < page.text.index("test_a_comparison")
    assert "the largest <code>create_pull_request</code> (610)" in page.source
    assert samples.VERDICT[-1] in page.text


def test_a_failures_diff_is_coloured_and_keeps_its_lines():
    failure = check(
        "failed", detail="The system prompt:\n  Be <b>.\n- Old.\n+ New.\n\nAllowed: 10%"
    )
    source = render_html(run(case(outcome="failed", checks=[failure])))
    assert "prompt:\n  Be &lt;b&gt;.\n<del>- Old.</del>\n<ins>+ New.</ins>\n" in source


def test_ids_are_unique_and_every_reference_stays_in_the_page(page):
    ids, references = page.values("id"), page.values("href", "src")
    assert len(ids) == len(set(ids))
    assert references
    assert set(references) <= {f"#{name}" for name in ids}
    assert not re.search(r"://|url\(", page.source)


def test_users_text_stays_text(page):
    awkward = Page(render_html(samples.renamed(samples.full_run(), AWKWARD)))
    assert awkward.tags == page.tags
    assert "x" not in awkward.values("id")
    assert "<script>alert(1)</script>" in awkward.text
    assert b"sk-ant" not in awkward.source.encode()
    assert "\x1b" not in awkward.source


def test_sparse_results_are_drawn():
    curves = [
        curve(scores=[None] * 4, elbow=None),
        curve(points=[point(0, 0.0, standard_error=None, overflows=4)], elbow=None),
    ]
    drawn = Page(render_html(run(case(curves=curves))))
    assert "A length with no point was not judged." in drawn.text
    assert "A cross marks overflows." in drawn.text


def test_a_run_that_is_too_large_says_what_it_leaves_out(monkeypatch):
    monkeypatch.setattr(packing, "LIMIT", 400_000)
    tests = [case(f"test_{n}", budget=samples.budget()) for n in range(400)]
    source = render_html(run(*tests, case("test_last", outcome="failed")))
    assert len(source.encode()) <= 400_000
    listed, detailed = source.count("<tr data-group"), source.count("<article")
    assert 0 < detailed < listed < 401
    assert f"lists {listed} of 401 tests, and has the details of {detailed}." in source
    assert "test_last" in source.partition('<article id="test1"')[2].partition("</h2>")[0]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(UsageError, match=r"pytest-context\[html\]"):
        render_html(samples.full_run())
