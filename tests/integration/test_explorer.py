"""The HTML page of a real run, used in Chromium with a mouse and with a keyboard."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_context.report.html import render_html
from pytest_context.report.page import packing
from tests.support.browser import chromium
from tests.support.model import ScriptedModel, text_of
from tests.unit.report import samples

MARKUP = "</script><img src=x onerror=alert(1)><!--"
KEY = "sk-ant-api03-abcdefghijkl"
RULE = "Before you answer, list every port and every officer. " * 6 + "Then stop."
SUITE = f"""
import os

import anthropic
import pytest

from pytest_context import tool_call
from tests.support.agents import ask, document, loop

IS_CHANGED = "CHANGED" in os.environ
SYSTEM = "You keep the log.\\n" * 60 + ({RULE!r} if IS_CHANGED else "") + "\\nBe brief."
AWKWARD = {MARKUP!r}
TOOLS = {{"read": lambda topic: document(topic, 30 * len(topic)) + f" {{AWKWARD}} {KEY}"}}


def test_reading(token_budget):
    turns = [tool_call("read", topic=topic) for topic in ("map", "route", "funding")]
    token_budget.script(*turns, "At Guam.")
    loop(anthropic.Anthropic(), "Where was land sighted?", TOOLS, system=SYSTEM)
    token_budget.assert_no_regression()


def test_two_windows(token_budget):
    token_budget.script(tool_call("read", topic=AWKWARD), AWKWARD, "Second answer.")
    loop(anthropic.Anthropic(), AWKWARD, TOOLS)
    ask(anthropic.Anthropic(), "Another matter. " * 40, system="You check claims.")


@pytest.mark.sweep(lengths=[0, 1, 2, 4], seed=1)
def test_answers(sweep):
    def answer(trial):
        return ask(anthropic.Anthropic(), f"{{trial.case}} " + "Noise. " * trial.length)

    cases = {{"easy": "Which port?", "hard": "Which officer?"}}
    sweep(answer, cases=cases, score=lambda output: output == "Guam.")
"""
BLOCK = ".explorer .block h4"
CHOSEN = '[aria-pressed="true"]'
CUT_OFF = """[...document.querySelectorAll("td, th, button, span, figcaption, p, h2, select")]
  .filter(e => e.checkVisibility() && e.getBoundingClientRect().right > innerWidth).length
  + [...document.querySelectorAll("html, .fit, pre")]
  .filter(e => e.scrollWidth > e.clientWidth + 1).length"""


def forgetful(body):
    question = text_of(body["messages"][-1])
    return "I forget." if "officer" in question and question.count("Noise") == 4 else "Guam."


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """Of a run whose system prompt has grown since its baseline: with its text, and without."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "test_agent.py").write_text(SUITE)
    with ScriptedModel() as model:
        model.script = forgetful
        variables = {
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "scripted-anthropic-key",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTHONPATH": str(Path(__file__).parents[2]),
        }

        def run(*options, **more):
            command = [sys.executable, "-m", "pytest", "-p", "context", *options]
            environment = os.environ | variables | more
            return subprocess.run(
                command, cwd=folder, env=environment, capture_output=True
            ).returncode

        assert run("--context-update=new") == 0
        assert run("--context-html=page.html", CHANGED="") == 1
        assert run("--context-html=bare.html", "-ocontext_store_text=false", CHANGED="") == 1
    return folder / "page.html", folder / "bare.html"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as started:
        yield started


@pytest.fixture
def page(browser, pages):
    return browser.open(pages[0])


def test_the_page_opens_at_the_block_that_failed_the_test(page, pages):
    assert "test_reading" in page.text("article h2")
    assert page.text(BLOCK) == "system prompt"
    assert page.text(".block mark") == RULE
    text, mark = page.each(".block :is(pre, mark)", "e.getBoundingClientRect().toJSON()")
    assert text["top"] < mark["top"] < mark["bottom"] < text["bottom"]
    assert page.each(".treemap .marked", "e.ariaLabel.split(',')[0]") == ["system prompt"]
    assert page.requests == [pages[0].as_uri()]


def test_the_index_has_the_figures_and_filters_by_outcome_and_name(page):
    peak = page.texts("nav tbody td")[0].lstrip("~")
    assert f"Turn 4 of 4: {peak} tokens" in page.text(".explorer [role=status]")
    page.click(".filters button", "passed")
    assert [name.partition("::")[2] for name in page.texts("nav a")] == [
        "test_answers",
        "test_two_windows",
    ]
    page.click(".filters input")
    page.type("TWO")
    assert "test_two_windows" in page.text("nav a")
    assert "test_two_windows" in page.text("article h2")
    page.type("x")
    assert page.text("nav .none") == "No test matches."


def test_a_turn_and_a_tile_lead_to_a_blocks_text(page):
    page.click(".turns button", "Turn 3")
    labels = page.each(".treemap .tool_results[title]", "e.ariaLabel.split(', ')[0]")
    assert labels == ['result of read(topic="route")', 'result of read(topic="map")']
    page.click(".treemap button", 'result of read(topic="map")')
    assert page.text(".block pre").startswith("[doc-map] Entry 0 on the map")
    assert '"funding"' in page.text(".explorer details[open] pre")
    page.click(".changes button")
    assert page.text(BLOCK) == "system prompt"
    page.click(".block button", "the system prompt of turn 4")
    assert page.text(".explorer [role=status]").startswith("Turn 4 of 4")


def test_tiles_have_areas_in_proportion_to_their_tokens_and_do_not_overlap(page):
    tokens = "+e.ariaLabel.match(/, ([\\d,]+) token/)[1].replace(',', '')"
    tiles = page.each(".treemap button", f"[{tokens}, e.getBoundingClientRect().toJSON()]")
    [whole] = page.each(".treemap", "e.clientWidth * e.clientHeight")
    context = int(page.texts("nav tbody td")[0].lstrip("~").replace(",", ""))
    assert len(tiles) > 5
    for size, box in tiles:
        assert box["width"] * box["height"] / whole == pytest.approx(size / context, abs=0.001)
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        assert sum(b["left"] < x < b["right"] and b["top"] < y < b["bottom"] for _, b in tiles) == 1


def test_one_part_can_fill_the_treemap(page):
    page.click(".controls button", "history")
    assert set(page.each(".treemap button", "e.className")) == {"history"}
    page.click(".controls button", "history")
    assert "tool_results" in page.each(".treemap button", "e.className")


def test_a_point_lists_its_trials_with_score_failure_request_and_reply(page):
    page.click("nav a", "test_answers")
    assert page.texts(".trials tr") == []
    page.click(".point", "Length 4")
    rows = [row.split("\t")[:3] for row in page.texts(".trials tbody tr")]
    assert rows == [["hard, repeat 0", "0.00", "unknown"], ["easy, repeat 0", "1.00", "-"]]
    assert page.text(".trial .block pre").startswith("Which officer? Noise.")
    assert page.text(".trial details[open] pre") == "I forget."
    assert (
        page.each(".treemap button", "e.offsetHeight - parseFloat(e.style.height) < 1")
        == [True] * 2
    )
    page.click(".trials button", "easy")
    page.click(".trial summary", "The whole request")
    assert page.texts(".trial details pre") == ["Which port? " + "Noise. " * 4, "Guam."]


def test_everything_can_be_reached_by_keyboard(page):
    def tab_to(selector):
        for _ in range(25):
            page.press("Tab")
            if page.run(f"document.activeElement.matches('{selector}')"):
                return
        pytest.fail(f"Tab does not reach {selector}")

    tab_to(".turns button")
    page.press("ArrowLeft", "ArrowLeft")
    assert page.text(".explorer [role=status]").startswith("Turn 2 of 4")
    tab_to(".treemap button")
    page.press("Home")
    assert page.text(BLOCK) == 'result of read(topic="map")'
    tab_to(".block select")
    page.press("End")
    assert "framing" in page.text(BLOCK)
    page.run("document.querySelector('.filters input').focus()")
    page.press("Tab", "ArrowDown", "Enter")
    tab_to(".point")
    page.press("End")
    tab_to(".trials tbody button")
    page.press("ArrowDown")
    assert page.text(".trial > h4") == "easy, repeat 0: scored 1.00"


def test_another_window_can_be_chosen(page):
    page.click("nav a", "test_two_windows")
    page.run("document.querySelector('article:not([hidden]) label select').focus()")
    page.press("ArrowDown")
    assert page.text(".block pre").startswith("Another matter.")


def test_users_text_stays_text_and_holds_no_credential(page, pages):
    page.click("nav a", "test_two_windows")
    page.click(".explorer summary", "The whole request")
    assert sum(MARKUP in text for text in page.texts(".explorer pre")) >= 4
    assert "</script>" in page.text(BLOCK)
    assert page.run("document.images.length") == 0
    assert KEY not in pages[0].read_text()


def test_without_stored_text_the_page_has_sizes_and_marks_but_no_text(browser, pages):
    quoted = ["Before you", "keep the log", "Entry 0", "funding", "officer", "I forget", "Guam"]
    with_text, bare = (path.read_text() for path in pages)
    assert [words for words in quoted if words in with_text] == quoted
    assert [words for words in quoted if words in bare] == []
    page = browser.open(pages[1])
    assert page.text(BLOCK) == "system prompt"
    assert "context_store_text is false" in page.text(".block")
    page.click("nav a", "test_answers")
    page.click(".point", "Length 4")
    assert page.text(".trial > .bad") == "unknown"


def test_no_figure_is_cut_off_on_a_phone(browser, pages, tmp_path):
    page = browser.open(pages[0], width=340)
    assert page.run(CUT_OFF) == 0
    assert page.each("nav td", "e.dataset.header")[:2] == ["peak", "window"]
    page.click("nav a", "test_answers")
    page.click(".point", "Length 4")
    assert page.run(CUT_OFF) == 0
    page.resize(1200)
    assert page.texts(".stacked") == []
    [(room, used)] = page.each(
        ".treemap",
        "[e.offsetWidth, Math.max(...[...e.children].map(c => c.offsetLeft + c.offsetWidth))]",
    )
    assert used == pytest.approx(room, abs=2)

    (tmp_path / "long.html").write_text(render_html(samples.renamed(samples.full_run(), "w" * 60)))
    page = browser.open(tmp_path / "long.html", width=340)
    for name in page.texts("nav a"):
        page.click("nav a", name)
        assert (name, page.run(CUT_OFF)) == (name, 0)


def test_dark_mode_has_light_text_on_dark_ground(browser, pages):
    def lightness(dark):
        page = browser.open(pages[0], dark=dark)
        red = "[+s.color.match(/\\d+/), +s.backgroundColor.match(/\\d+/)]"
        return page.each("body, nav, article, .block pre", f"(s => {red})(getComputedStyle(e))")

    assert all(text > 200 and ground < 40 for text, ground in lightness(dark=True))
    assert all(text < 40 and ground > 200 for text, ground in lightness(dark=False))


def test_without_scripts_every_tests_figures_are_there(browser, pages):
    page = browser.open(pages[0], scripts=False)
    assert len(page.texts("article h2")) == 3
    assert len(page.texts(".point")) == 4


def test_what_had_no_room_is_said_to_be_left_out(browser, tmp_path, monkeypatch):
    block = {"part": "history", "group": "", "title": "user text", "place": "", "characters": 9}
    turn = {"number": 1, "parts": [0, 0, 9, 0], "source": "reported", "blocks": [0], "tokens": [9]}
    window = {"turns": [turn | {"reply": []}], "turn_count": 1, "notes": [], "compared_with": []}
    trace = {"blocks": [block | {"text": "key"}], "windows": [window], "opening": [0, 0, 0]}
    texts = {"key": " ".join(map(str, range(100_000)))}
    monkeypatch.setattr(packing, "LIMIT", 400_000)
    explorer = {"test": {"texts": texts, "trace": trace, "trials": []}}
    (tmp_path / "cut.html").write_text(render_html(samples.run(samples.case("test")), explorer))
    shown = browser.open(tmp_path / "cut.html").text(".block")
    assert "0 1 2 3" in shown
    assert shown.endswith("The rest is left out, to keep this page under 10 MB.")
