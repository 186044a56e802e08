"""Make seven pull requests' worth of changes, each to its own copy, and test them offline.

Six make the agent dearer, and must fail with their cause in the first line. The last only rewords a
prompt, and must pass with a warning. The exit status is 1 if any of them does otherwise. One red
run is also written as an HTML page.
"""

import shutil
import subprocess
import sys
import tempfile
import textwrap
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

PROJECT = Path(__file__).resolve().parent
PAGE = PROJECT / "results" / "demo" / "regression.html"
WIDTH = 80

REAL_SIZE = "tests/test_scripted.py::test_monolith"

# What CI runs on a pull request, stopping at the first failure.
PYTEST = [
    *(sys.executable, "-m", "pytest", "--context-mode=replay", "--context-allow-stale"),
    *("--exitfirst", "--quiet", "--color=no", "--junitxml=junit.xml", "--tb=short"),
    *("-p", "no:randomly", "-p", "no:asyncio"),
]

HOUSE_STYLE = """\
- Write in the past tense and the active voice, never in the first person.
- Give dates in the Gregorian calendar, and add the Julian date in brackets.
- Explain each nautical term on first use, in a footnote of up to two lines.
- Convert each sum to maravedis too, at the rate of the year it was paid in.
- Do not guess at motives, and do not praise or blame the ship's officers.
- Before you save a section, read it again and check it against these rules.
"""

CATALOGUE_TOOLS = """
        toolbox += [
            tools.Tool(f"{verb}_{record}", f"{verb} a {record} of the catalogue", {"id": "string"}, str)
            for verb in ("get", "update")
            for record in (
                "author", "box", "chart", "collection", "deed", "folio", "letter",
                "loan", "scan", "seal", "shelf", "subject", "transcript",
            )
        ]
"""  # noqa: E501


@dataclass(frozen=True)
class Change:
    title: str
    file: str
    old: str
    new: str
    cause: str | None
    """What the failure's first line must name. None for a change that must pass."""
    tests: str = REAL_SIZE
    shows_diff: bool = False
    writes_page: bool = False


CHANGES = [
    Change(
        "A search that returns whole documents",
        "library.py",
        "{snippets[id]}",
        "{self._texts[id]}",
        cause="`search`",
        writes_page=True,
    ),
    Change(
        "The time in the system prompt",
        "agent.py",
        '"system": self.system,',
        """"system": f"It is {__import__('datetime').datetime.now()}. {self.system}",""",
        cause="cached input fell",
    ),
    Change(
        "Six more rules in the system prompt",
        "prompts.py",
        "- Save each section as soon",
        f"{HOUSE_STYLE}- Save each section as soon",
        cause="system prompt",
        shows_diff=True,
    ),
    Change(
        "26 more tools",
        "monolith.py",
        "tools.write_section(desk)]\n",
        f"tools.write_section(desk)]{CATALOGUE_TOOLS}",
        cause="26 tools",
    ),
    Change(
        "A worker that hands back its transcript",
        "workers.py",
        "return text_of(transcript[-1])",
        'return "\\n".join(map(text_of, transcript))',
        cause="researcher",
        tests="tests/test_boundary.py::test_workers_return_distillates",
    ),
    Change(
        "A compaction that has stopped",
        "compaction.py",
        "if size(messages) <= limit:",
        "if size(messages) <= (limit or 20_000):",
        cause="now never does",
        tests="tests/test_compaction.py::test_compaction_keeps_the_thread_short",
    ),
    Change(
        "A harmless rewording",
        "prompts.py",
        'MONOLITH = "Answer from the documents.',
        'MONOLITH = "Base your answers on the documents.',
        cause=None,
        tests="tests",
    ),
]


def apply(change: Change, project: Path) -> None:
    path = project / "magallanes" / change.file
    source = path.read_text(encoding="utf-8")
    if source.count(change.old) != 1:
        raise SystemExit(f"{change.title}: {change.old!r} is not in {change.file} exactly once")
    path.write_text(source.replace(change.old, change.new), encoding="utf-8")


def first_failure(junit: Path) -> str:
    """The exception's lines, which pytest marks with an E."""
    text = ElementTree.parse(junit).findtext(".//failure", "") if junit.exists() else ""
    return "\n".join(line[4:] for line in text.splitlines() if line.startswith("E "))


def try_change(change: Change) -> tuple[bool, str]:
    """Whether the tests did as they should, and what to print."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, PROJECT.name)
        ignored = shutil.ignore_patterns(".*", "__pycache__", "results")
        shutil.copytree(PROJECT, copy, ignore=ignored)
        apply(change, copy)
        command = [*PYTEST, change.tests, *[f"--context-html={PAGE}"] * change.writes_page]
        run = subprocess.run(command, cwd=copy, capture_output=True, text=True, check=False)
        error, _, message = first_failure(copy / "junit.xml").partition(": ")
    line, _, detail = message.partition("\n\n")

    if change.cause is None:
        warning = next((line for line in run.stdout.splitlines() if "is stale" in line), "")
        line = warning.partition("ContextWarning: ")[2].partition(" Record")[0]
        expected = "green, with a warning"
        as_expected = run.returncode == 0 and bool(line)
    else:
        expected = f"red, naming {change.cause}"
        as_expected = error.endswith("ContextRegression") and change.cause in line
        as_expected &= PAGE.exists() or not change.writes_page
    if not as_expected:
        return False, f"{change.title}: should be {expected}, but:\n{run.stdout}{run.stderr}"
    outcome = "RED" if change.cause else "GREEN, with a warning"
    replies = "scripted, at real size" if change.tests == REAL_SIZE else "replayed"
    lines = [f"{outcome}: {change.title} ({replies})"]
    lines += textwrap.wrap(line, WIDTH, initial_indent="  ", subsequent_indent="  ")
    if change.shows_diff:
        lines += ["", detail.partition("\n\n")[0]]
    return True, "\n".join([*lines, ""])


def main() -> int:
    passed = True
    PAGE.unlink(missing_ok=True)
    with ThreadPoolExecutor(max_workers=2) as pool:
        for as_expected, text in pool.map(try_change, CHANGES):
            print(text, flush=True)
            passed &= as_expected
    if passed:
        print("To follow the search's failure to the block that caused it, open this page:")
        print(PAGE)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
