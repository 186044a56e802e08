import json

import pytest

from pytest_context.analysis.workers.citations import cited_in, claims_in, uncited_sections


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


def sections_in(text, ignored=("Gaps",)):
    return uncited_sections(text, ignored, lambda claim: cited_in(claim, None, ["a"]))


@pytest.mark.parametrize(
    ("rest", "title"),
    [
        ("## Lagunas\n- Los nombres", "Lagunas"),
        ("Fuentes:\n- El diario\n- La carta", "Fuentes"),
        ("**Offene Fragen:**\nDie Namen fehlen.", "Offene Fragen"),
        ("Lagunas\n- Los nombres", "Lagunas"),
        ("Lagunas: los nombres", "Lagunas"),
        ("缺口\N{FULLWIDTH COLON}\n- 船员的名字", "缺口"),
    ],
)
def test_a_section_that_cites_nothing_is_named_so_that_it_can_be_ignored(rest, title):
    text = f"Hallazgos:\n- Cinco naves [a]\n\n{rest}"
    assert sections_in(text) == [title]
    assert claims_in(text, [title]) == ["Cinco naves [a]"]


def test_each_such_section_is_named():
    lists = {"hallazgos": ["Cinco naves [a]"], "lagunas": ["Los nombres"], "fuentes": ["Diario"]}
    assert sections_in(json.dumps(lists)) == ["lagunas", "fuentes"]


@pytest.mark.parametrize(
    "text",
    [
        "- Cinco naves [a]\n- Muchos hombres",
        "- Cinco naves [a]\n- Hombres: 270",
        "- Cinco naves [a]\n\nMuchos hombres",
        "## Ruta\n- Al oeste [a]\n## Flota\n- Cinco naves [a]\n- Muchos hombres",
        "## Ruta\n- Al oeste [a]\n## Flota\n- Cinco naves [inventado]",
        "## Ruta\n- Al oeste (a)\n## Flota\n- Cinco naves (a)",
        "## Hallazgos\n- Cinco naves\n## Fuentes\n- [a] El diario",
        "- Cinco naves [a]\n## gaps\n- Names\nNote: none were given",
        "- Cinco naves [a]\n## Lagunas",
    ],
)
def test_no_section_is_named_where_ignoring_it_would_not_be_the_remedy(text):
    assert sections_in(text) == []
