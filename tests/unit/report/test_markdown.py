"""The Markdown is judged by what GitHub's own parser makes of it."""

import re
from html.parser import HTMLParser

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import given
from hypothesis import strategies as st

from pytest_context.report import markdown_syntax
from pytest_context.report.markdown import render_markdown
from pytest_context.report.matrix import render_matrix
from pytest_context.report.numbers import old_new_difference
from pytest_context.report.outline import Note
from tests.unit.report import samples
from tests.unit.report.samples import case, check, run

MARKUP = [
    *("[a](http://x.test)", "![a](x)", "<b>", "</details>", "<!--", "&amp;", "www.x.test"),
    *("https://x.test", "@octocat", "#12", "GH-12", ":smile:", "$x$", "**a**", "_a_", "~~a~~"),
    *("a@x.test", "+", " ", "1)", "==="),
    *("|", "\\", "\\|", "`", "```", "`a`", "\n", "\n\n# ", "# ", "- ", "---", "1. ", "> "),
]
awkward = st.lists(st.sampled_from(MARKUP), min_size=1, max_size=4).map("".join)


class Rendered(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.text, self.prose, self.in_code = [], "", "", False
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attrs):
        self.in_code |= tag == "code"
        if tag != "code":
            self.tags.append(tag)

    def handle_endtag(self, tag):
        self.in_code &= tag != "code"

    def handle_data(self, data):
        self.text += data.replace("\N{WORD JOINER}", "")
        self.prose += " " if self.in_code else data


ORDINARY = Rendered(render_markdown(samples.renamed(samples.full_run(), "x")))


@given(awkward)
def test_no_text_changes_the_structure_or_notifies_anyone(name):
    page = Rendered(render_markdown(samples.renamed(samples.full_run(), name)))
    assert page.tags == ORDINARY.tags
    assert not re.search(r"@\w|#\d|GH-\d|:smile:|://", page.prose)


@pytest.mark.parametrize("words", [w for w in MARKUP if w.strip() == w and w != "`a`"])
def test_text_reads_as_it_was_written(words):
    for markdown in (markdown_syntax.note(Note(words)), markdown_syntax.code(words)):
        page = Rendered(markdown)
        assert (page.tags, page.text.strip()) == (["p"], words)


@given(awkward)
def test_no_text_breaks_the_matrix(name):
    def matrix(name):
        return Rendered(render_matrix([samples.renamed(samples.full_run(), name)], markdown=True))

    assert matrix(name).tags == matrix("x").tags


def test_failures_come_first_with_old_new_and_difference():
    markdown = render_markdown(samples.full_run())
    assert re.findall("^### (.*)", markdown, re.M) == [
        "Failures",
        "Warnings",
        "Details",
        "Comparisons",
    ]
    failures = markdown.partition("### Warnings")[0]
    assert "the largest `create_pull_request` (610)" in failures
    assert "| tools | 1,210 | 9,480 | +8,270 (+683%) |" in failures
    assert "| system |" not in failures
    assert markdown.endswith(f"{samples.VERDICT[-1]}\n")


def test_a_change_within_tolerance_is_shown_unfolded():
    passing = check(changes=[{"figure": "peak", "old": 1_000, "new": 950}])
    unfolded = render_markdown(run(case(checks=[passing]))).partition("<details>")[0]
    assert "| peak | 1,000 | 950 | -50 (-5%) |" in unfolded


def test_a_check_that_was_expected_to_fail_is_no_failure():
    assert "### Failures" not in render_markdown(run(case(checks=[check("failed")])))


def test_a_huge_run_fits_a_comment_and_keeps_its_failure_and_verdict():
    passing = [case(f"test_{n}_語", budget=samples.budget()) for n in range(150)]
    huge = check("failed", "too big " + "語" * 100_000, detail="line\n" * 100_000)
    last = case("test_z", outcome="failed", checks=[huge], comparisons=[samples.comparison()])
    markdown = render_markdown(run(*passing, last))
    assert len(markdown.encode()) < 65_536
    assert "too big" in markdown
    assert samples.VERDICT[-1] in markdown
    assert "To fit in a comment, this leaves out" in markdown
    assert markdown.count("<details>") == markdown.count("</details>")


def test_a_credential_in_any_text_is_blanked():
    result = samples.renamed(samples.full_run(), " sk-ant-api03-abcdefghijkl ")
    assert "sk-ant" not in render_markdown(result)


@pytest.mark.parametrize(
    ("old", "new", "cells"),
    [
        (0.9, 0.625, ["0.900", "0.625", "-0.275"]),
        (0, 1, ["0", "1", "+1"]),
        (120.5, 241.0, ["120.5", "241.0", "+120.5 (+100%)"]),
        (None, 40, ["-", "40", "new"]),
        (40, None, ["40", "-", "gone"]),
    ],
)
def test_differences(old, new, cells):
    assert old_new_difference(old, new) == cells
