"""The Markdown is judged by what GitHub's own parser makes of it."""

import re
from html.parser import HTMLParser

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import given
from hypothesis import strategies as st

from pytest_context.report import markdown_syntax
from pytest_context.report.markdown import CUT, render_markdown
from pytest_context.report.matrix import render_matrix
from pytest_context.report.numbers import old_new_difference
from pytest_context.report.outline import Note
from tests.unit.report import samples
from tests.unit.report.samples import case, check, run, spend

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
        self.folds, self.pieces = 0, []
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attrs):
        self.in_code |= tag == "code"
        self.folds += tag == "details"
        if tag != "code":
            self.tags.append(tag)

    def handle_endtag(self, tag):
        self.in_code &= tag != "code"
        self.folds -= tag == "details"

    def handle_data(self, data):
        self.text += data.replace("\N{WORD JOINER}", "")
        self.prose += " " if self.in_code else data
        self.pieces.append((self.folds, data))

    def within(self, clicks):
        return "".join(data for folds, data in self.pieces if folds <= clicks)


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


def regression(name, tokens=43_584, cause="the system prompt gained a rule", **fields):
    failed = check(
        "failed",
        f"system grew 4,210 -> {tokens:,}: {cause}",
        cause=cause,
        detail=f"+ Follow the house style.\n\nAccept: pytest a.py::{name} --context-update=all",
        changes=[{"figure": "system", "old": 4_210, "new": tokens}],
    )
    return case(name, outcome="failed", checks=[failed], spend=spend(tokens, 4_210), **fields)


def test_the_comment_opens_with_a_sentence_and_a_table_and_folds_the_details():
    result = samples.full_run()
    result["tests"][1]["spend"] = spend(3_000, 1_000)
    markdown = render_markdown(result)
    page = Rendered(markdown)
    assert page.tags[:4] == ["h2", "p", "strong", "table"]
    assert "1 of 5 tests failed: in the 1 test with a baseline, tokens rose 1,000" in page.within(0)
    assert re.findall("^### (.*)", markdown, re.M) == ["Failures", "Warnings", "Comparisons"]
    assert "the largest create_pull_request (610)" in page.within(0)
    assert samples.VERDICT[-1] in page.within(0)
    assert page.text.count("Dollars are at list prices") == 1
    assert "Largest part" in page.text
    assert "Largest part" not in page.within(0)


def test_one_change_that_fails_fifty_tests_is_told_once():
    tests = [regression(f"test_{n}", 5_000 + n, warnings=[f"stale at {n}"]) for n in range(50)]
    markdown = render_markdown(run(*tests))
    page = Rendered(markdown)
    for words in ("the system prompt gained a rule", "+ Follow the house style.", "stale at"):
        assert page.text.count(words) == page.within(0).count(words) == 1
    assert "In test_49 (replayed) and 49 more tests." in page.within(0)
    assert "| `test_7` | system grew 4,210 -&gt; 5,007 |" in markdown
    assert "5,007" not in page.within(0)
    assert "5,007" in page.within(1)
    assert "The command above names one test" in page.within(1)


def test_every_diff_is_at_most_one_click_away():
    page = Rendered(render_markdown(run(*(regression(f"t{n}", cause=f"c{n}") for n in range(9)))))
    assert page.within(0).count("system grew") == 9
    assert page.within(0).count("+ Follow") == 3
    assert page.within(1).count("+ Follow") == 9


@given(awkward)
def test_no_text_escapes_a_diff_or_a_list_of_tests(name):
    def page(name):
        tests = [regression(f"{name}t{n}", 5_000 + n) for n in range(2)]
        for test in tests:
            failed = test["checks"][0]
            failed["headline"] = name + failed["headline"]
            failed["detail"] = f"+ {' '.join(name.split())}\n\n{name}."
        return Rendered(render_markdown(run(*tests)))

    assert page(name).tags == page("x").tags
    assert not re.search(r"@\w|#\d|GH-\d|:smile:|://", page(name).prose)


def test_a_change_within_tolerance_is_in_the_details():
    passing = check(changes=[{"figure": "peak", "old": 1_000, "new": 950}])
    markdown = render_markdown(run(case(checks=[passing])))
    assert "| peak | 1,000 | 950 | -50 (-5%) |" in markdown.partition("<details>")[2]


def test_hundreds_of_different_failures_fit_and_the_first_keep_their_diffs():
    markdown = render_markdown(run(*(regression(f"t{n}", cause=f"c{n}" * 40) for n in range(500))))
    assert len(markdown.encode()) < 65_536
    assert Rendered(markdown).within(0).count("+ Follow") == 3
    assert markdown.count("In `t") > 100


def test_a_fold_is_left_out_with_its_headline():
    tests = [regression(f"t{n}", cause=f"c{n}" + "@" * 900) for n in range(20)]
    markdown = render_markdown(run(*tests))
    assert 3 < markdown.count("In `t") < 20
    assert markdown.count("+ Follow") <= markdown.count("In `t")


def test_nothing_is_open_where_the_comment_may_be_cut():
    forged = check("failed", detail=f"before\n{CUT}\nafter")
    markdown = render_markdown(run(case(outcome="failed", checks=[forged]), regression("t")))
    pieces = markdown.split(f"\n{CUT}\n")
    assert len(pieces) > 5
    for piece in pieces:
        assert piece.count("```") % 2 == 0
        assert piece.count("<details>") == piece.count("</details>")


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
