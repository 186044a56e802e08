"""Failures by length, and the heat maps of cases and metrics."""

import re

import pytest
from wcwidth import wcswidth

from pytest_context.report.html import render_html
from pytest_context.report.markdown import render_markdown
from pytest_context.report.terminal import render_terminal
from tests.unit.report.samples import case, curve, curve_over, point, run

KINDS = ["overflow", "cut off", "repeating", "not retrieved", "dropped", "ignored", "unknown"]
FULL, BROKEN = [1, 1, 1, 1], [1, 1, 0.5, 0]


def lines_of(data, **options):
    lines = [
        line.text for line in render_terminal(run(case(curves=[data])), verbose=True, **options)
    ]
    assert max(map(wcswidth, lines)) <= 80
    return [" ".join(line.split()) for line in lines]


def names_in(data):
    rows = (re.fullmatch(r"(.+?)(?: (?:\.|\d\.\d\d d)){4}", line) for line in lines_of(data))
    return [row[1] for row in rows if row]


def test_a_result_without_them_has_no_such_sections():
    assert not [line for line in lines_of(curve()) if line.endswith(" of monolith")]


def test_every_failure_is_counted_and_explained():
    failures = dict(zip(KINDS, range(1001, 1008), strict=True))
    points = [point(0, 1, failures={}), point(200_000, 0, failures=failures), point(400_000, None)]
    lines = lines_of(curve(points=points))
    rows = {"0 0 0", "200,000 1,001 1,002 1,003 1,004 1,005", "200,000 1,006 1,007", "400,000 - -"}
    assert rows <= set(lines)
    assert all(any(line.startswith(f"{kind}: ") for line in lines) for kind in KINDS)


def test_cases_keep_their_order_and_a_full_score_steps_back():
    lines = lines_of(curve_over({"0.75": BROKEN, "0": [1, 0.999, None, 1]}, {"right": BROKEN}))
    assert "Curve monolith, over 2 cases" in lines
    assert lines.index("0.75 . . 0.50 d 0.00 d") + 1 == lines.index("0 . 0.99 d - .")
    assert "right . . 0.50 0.00" in lines


def test_each_cell_is_painted_by_its_score():
    painted = []
    lines_of(curve_over({"q": BROKEN}), paint=lambda text, style: painted.append(style) or text)
    assert painted[-4:] == ["good", "good", "warn", "bad"]


def test_lengths_that_do_not_fit_go_into_further_grids():
    lengths = range(100_000, 260_000, 10_000)
    lines = lines_of(curve_over({"問" * 99: [0.25] * 16}, lengths=lengths))
    assert sum(line.count("0.25 d") for line in lines) == 16


def test_names_from_one_template_are_told_apart():
    names = [f"{'Please tell me ' * 4}about vault {n} {'in the north ' * 4}" for n in (17, 18)]
    first, second = names_in(curve_over(dict.fromkeys(names, BROKEN)))
    assert ("vault 17" in first, "vault 18" in second) == (True, True)
    names = [f"{'x' * 60}{a}{'y' * 60}{b}{'z' * 60}" for a in "ab" for b in "cd"]
    assert len(set(names_in(curve_over(dict.fromkeys(names, BROKEN))))) == 4


def test_of_many_cases_those_that_fall_come_before_those_that_never_work():
    cases = {f"q{n}": BROKEN if n > 496 else [0] * 4 if n < 40 else FULL for n in range(500)}
    assert names_in(curve_over(cases)) == [f"q{n}" for n in (*range(17), 497, 498, 499)]
    words = " ".join(lines_of(curve_over(cases)))
    assert "Shown: 20 of 500 cases" in words
    assert "23 more cases without a full score" in words
    assert render_html(run(case(curves=[curve_over(cases)]))).count(">q250<") == 1


def test_many_full_scores_take_one_line():
    data = curve_over({f"q{n}": FULL for n in range(30)})
    assert not names_in(data)
    assert "All 30 cases have a full score at each of these lengths." in lines_of(data)


def test_many_depths_are_picked_evenly():
    names = names_in(curve_over({f"{n / 100:g}": BROKEN if n == 50 else FULL for n in range(101)}))
    assert (len(names), names[0], names[-1]) == (20, "0", "1")


@pytest.mark.parametrize(
    ("render", "name", "cell"),
    [
        (render_markdown, r"| &lt;b&gt;a\|b |", "\N{LARGE RED SQUARE}&nbsp;0.00&nbsp;d |"),
        (render_html, ">&lt;b&gt;a|b</th>", '<td style="--score: 0.00">0.00 <b>d</b></td>'),
    ],
)
def test_other_media_colour_the_cells_and_keep_names_as_text(render, name, cell):
    text = render(run(case(curves=[curve_over({"<b>a|b": BROKEN})])))
    assert name in text
    assert cell in text
    assert "gone by the last call" in text
