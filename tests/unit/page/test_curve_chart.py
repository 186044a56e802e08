from itertools import pairwise

from pytest_context.report.page.curve_chart import lay_out
from tests.unit.report.samples import curve, point


def chart_of(*points):
    return lay_out([("agent", curve(points=list(points), elbow=None))])


def test_a_point_stands_at_its_length_and_its_score():
    chart = chart_of(point(0, 1.0), point(10, 0.5), point(40, 0.0))
    assert [(c.left, c.marks[0].top) for c in chart.columns] == [(6, 0), (28, 50), (94, 100)]
    assert chart.series[0].lines == ["6.0,0.0 28.0,50.0 94.0,100.0"]


def test_a_band_is_one_error_either_side_and_stays_in_the_chart():
    [band] = chart_of(point(0, 1.0), point(10, 0.5)).series[0].bands
    assert [float(corner.split(",")[1]) for corner in band.split()] == [0, 42, 58, 8]


def test_no_line_runs_through_a_length_that_was_not_judged():
    chart = chart_of(point(0, 1.0), point(1, None), point(2, 0.5), point(3, 0.5))
    assert [len(line.split()) for line in chart.series[0].lines] == [1, 2]
    assert chart.columns[1].marks == []
    assert chart.columns[1].description == "Length 1: agent was not judged"


def test_lengths_that_double_are_about_evenly_apart():
    columns = chart_of(*(point(n, 1.0) for n in (0, 1_000, 8_000, 64_000, 512_000))).columns
    gaps = [after.left - before.left for before, after in pairwise(columns[1:])]
    assert max(gaps) < 1.5 * min(gaps)


def test_close_lengths_keep_their_buttons_apart_and_drop_labels():
    columns = chart_of(*(point(n, 1.0) for n in (0, 5_000, 5_100, 5_200, 10_000))).columns
    assert [column.label for column in columns] == ["0", "5,000", "", "", "10,000"]
    assert all(a.left + a.width / 2 <= b.left - b.width / 2 + 0.02 for a, b in pairwise(columns))


def test_one_length_stands_in_the_middle():
    [column] = chart_of(point(0, 0.0, overflows=4)).columns
    assert (column.left, column.marks[0].has_overflows) == (50, True)


def test_the_elbow_spans_its_two_lengths():
    chart = lay_out([("agent", curve())])
    lefts = {column.length: column.left for column in chart.columns}
    assert chart.series[0].elbow == (lefts[10], round(lefts[25] - lefts[10], 2))
    assert chart.series[0].legend == "agent: elbow between 10 and 25 (dashed)"
