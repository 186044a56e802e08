import json

import pytest

from pytest_context.analysis.workers.citations import cited_in, claims_in


@pytest.mark.parametrize(
    "text",
    [
        "- One [a]\n- Two [b]",
        "1. One [a]\n2) Two [b]",
        "One [a]\n\nTwo [b]",
        "## Findings\n* One\n  [a]\n* Two [b]\n## Gaps\n- Unknown",
        "Findings:\n- One [a]\n- Two [b]\n\n**Gaps:**\n- Unknown",
        "- One [a]\n- Gaps: none\n- Two [b]",
        "One [a]\r\n\r\nTwo [b]\r\n\r\nGaps: none",
        json.dumps({"claims": ["One [a]", "Two [b]"], "gaps": ["Unknown"]}),
    ],
)
def test_claims_are_items_or_paragraphs_outside_the_gaps(text):
    assert claims_in(text, ["Gaps"]) == ["One [a]", "Two [b]"]


@pytest.mark.parametrize(
    ("claim", "ids"),
    [
        ("Far [a] and wide [b, c; d]", ["a", "b", "c", "d"]),
        ("Far[^a]", ["a"]),
        ("[x] Done [sic] [...]", []),
        ("See [the log](https://example.org) and [a](https://example.org)", ["a"]),
        ("Far [Pigafetta, 1525]", ["Pigafetta, 1525"]),
    ],
)
def test_an_id_is_what_stands_in_square_brackets(claim, ids):
    assert cited_in(claim, None, {"a", "Pigafetta, 1525"}) == ids


@pytest.mark.parametrize("pattern", [r"doc-\d+", r"\(source: (\S+)\)"])
def test_a_pattern_gives_its_group_or_its_match(pattern):
    assert cited_in("Far (source: doc-7)", pattern, ()) == ["doc-7"]
