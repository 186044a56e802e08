"""Every sample in the manual runs, against the scripted model, and its references are whole."""

import re
import shlex
from collections import defaultdict
from pathlib import Path

import pytest

import pytest_context
from pytest_context import cli
from tests.support import preloaded  # noqa: F401
from tests.support.model import text_of, tool_use

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
README, TUTORIAL = PAGES[0], ROOT / "docs/tutorial.md"
GETTING_STARTED = ROOT / "docs/getting-started.md"
FILE_NAME = re.compile(r"# (\S+\.py)\n")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


@each_page(
    [page for page in PAGES if blocks(page, "(?:python|sh)") and page not in (README, TUTORIAL)]
)
def test_the_samples_run(page, pytester, model, search_service):
    run_samples(page, pytester)


def test_a_tool_that_was_recorded_needs_no_service_and_is_still_measured(
    pytester, model, search_service, monkeypatch
):
    run_samples(ROOT / "docs/how-to/record-a-tools-http.md", pytester)
    [cassette] = [path.read_text() for path in pytester.path.glob("cassettes/*/*.yaml")]
    assert ("/v1/messages" in cassette, "key-of-the" in cassette) == (False, False)
    monkeypatch.delenv("SEARCH_API_KEY")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    page = pytester.path / "test_page.py"
    page.write_text(page.read_text().replace('["results"][:3]', '["results"]'))
    result = pytester.runpytest_inprocess("--context-mode=replay")
    result.stdout.fnmatch_lines(["E *ContextRegression: *`search`*"])
    assert (len(search_service.requests), len(model.requests)) == (1, 2)


def test_getting_started_reaches_its_red_gates_with_no_key(project, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    page = GETTING_STARTED
    run_samples(page, project.pytester)
    five_lines, [shown] = blocks(page, "python")[0], blocks(page, "text")
    assert len(re.findall(r"^[^#\n]", five_lines, re.M)) == 5
    project.file = project.pytester.path / "agent.py"
    project.change("* 50", "* 100")
    project.run().stdout.fnmatch_lines(["E *`read` returns larger results*"])
    added = "".join(f"\\n{line}" for line in re.findall(r"^\+ (.*)", shown, re.M))
    project.change("from the log.", f"from the log.{added}\\n")
    output = project.run("test_context.py").stdout.str()
    assert [line for line in shown.splitlines() if line not in output] == []
    assert project.model.requests == []


def test_the_readme_leads_to_a_red_gate_and_to_its_block(project, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    project.file = project.pytester.path / "agent.py"
    project.file.write_text(blocks(GETTING_STARTED, "python")[-1])
    write_samples(README, project.pytester)
    save, judge = (shlex.split(block) for block in blocks(README, "sh"))
    assert exit_status(project.pytester, *save) == 0
    project.change("from the log.", "from the log." + " Name every port and officer." * 20)
    assert exit_status(project.pytester, *judge) == 1
    page = (project.pytester.path / "report.html").read_text("utf-8")
    assert '"failure_about":"the system prompt"' in page
    assert project.model.requests == []


def archivist(body):
    """Searches for the question, and repeats the first line found that is no logbook's."""
    question, *later = (text_of(message["content"]) for message in body["messages"])
    if not later:
        return [tool_use("search", query=question)]
    facts = (line for line in later[-1].splitlines() if not line.startswith("Day"))
    return next(facts, "The archive does not say.")


def test_the_tutorial_prints_what_it_shows(project, monkeypatch, capsys):
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    project.model.script, project.file = archivist, project.pytester.path / "agent.py"
    write_samples(TUTORIAL, project.pytester)
    steps = re.findall(r"^```(\w+)\n(.*?)^```$", TUTORIAL.read_text("utf-8"), re.M | re.S)
    statuses, output = [], ""
    for language, block in steps:
        if language == "diff":
            project.change(*(line[1:] for line in block.splitlines()))
        elif language == "console":
            assert block.startswith("pytest ") or block == "pytest\n" or block.strip() in output
            statuses.append(exit_status(project.pytester, *shlex.split(block)))
            output = capsys.readouterr().out
        elif language == "text":
            assert [line for line in block.splitlines() if line not in output] == []
    assert statuses == [0, 1, 0, 0, 0, 0]
    assert len(project.model.requests) == 2 * 80 + 104


def run_samples(page, pytester):
    has_files = write_samples(page, pytester)
    lines = "".join(blocks(page, "sh")).splitlines() or ["pytest"] * has_files
    for line in lines:
        assert exit_status(pytester, *shlex.split(line)) == 0, line


def write_samples(page, pytester):
    files = defaultdict(str)
    for block in blocks(page, "python"):
        named = FILE_NAME.match(block)
        if named and named[1].startswith("example_project/"):
            # The example has its own run in CI, so a quotation of it need only be true.
            assert block[named.end() :] in (ROOT / named[1]).read_text("utf-8")
        else:
            files[named[1] if named else "test_page.py"] += f"{block}\n\n"
    for name, source in files.items():
        (pytester.path / name).write_text(source, "utf-8")
    return bool(files)


def exit_status(pytester, program, *arguments):
    if program == "pytest":
        return pytester.runpytest_inprocess(*arguments).ret
    assert program == "pytest-context"
    try:
        return cli.main(arguments)
    except SystemExit as stop:
        return stop.code


@each_page([*PAGES, ROOT / "example_project" / "README.md"])
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    readme = README.read_text("utf-8")
    assert [page for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme] == []


def test_the_reference_covers_every_public_name():
    pages = [*ROOT.glob("docs/reference/*.md"), ROOT / "docs/how-to/audit-transcripts.md"]
    pages.append(ROOT / "docs/how-to/counters.md")
    documented = set(re.findall(r"\w+", "\n".join(page.read_text("utf-8") for page in pages)))
    public = set(pytest_context.__all__)
    for value in (getattr(pytest_context, name) for name in pytest_context.__all__):
        members = getattr(value, "__all__", None) or vars(value) if not callable(value) else ()
        if isinstance(value, type):
            members = [*vars(value), *getattr(value, "__annotations__", ())]
        public |= {name for name in members if not name.startswith("_")}
    assert public - documented == set()
