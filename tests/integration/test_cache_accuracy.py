"""The cache simulator on real calls."""

import pytest

from tests.support import cache_accuracy
from tests.support.long_runs import as_live_calls, as_saved_log


@pytest.fixture(scope="module")
def runs(shared_data):
    return cache_accuracy.read_all_runs(shared_data)


@pytest.mark.parametrize("read", [as_live_calls, as_saved_log])
def test_anthropic_s_figures_are_met_with_no_false_hit(runs, read):
    marked = [rows for rows in runs["anthropic_usage"] if "cache_control" in str(rows)]
    found = cache_accuracy.measure(marked + runs["anthropic_long"], read)
    assert (len(found.errors), found.hits) == (98, 24)
    assert (found.false_hits, found.high_reads) == ([], [])
    assert found.median <= 0.01
    assert found.ninetieth <= 0.06


def test_openai_s_hits_all_happened(runs):
    found = cache_accuracy.measure(runs["openai_long"])
    assert (found.hits, found.false_hits) == (24, [])
    assert found.ninetieth <= 0.06
