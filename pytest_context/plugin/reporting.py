"""What a finished run prints and writes."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

import pytest

from pytest_context.errors import UsageError
from pytest_context.explorer_data import ExplorerData
from pytest_context.extras import require
from pytest_context.plugin.run import FILE_KINDS
from pytest_context.results import RESULT_VERSION, UNDECIDED, RunData, TestData
from pytest_context.storage.paths import DEFAULT_MODEL
from pytest_context.storage.versioned_json import write_atomically

MARKUP: dict[str, dict[str, bool]] = {
    "heading": {"bold": True},
    "good": {"green": True},
    "bad": {"red": True},
    "warn": {"yellow": True},
}


def require_html_extra() -> None:
    """Fail before the run has spent anything, not after."""
    try:
        require("jinja2", extra="html", purpose="--context-html")
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None


def run_result(tests: Mapping[str, TestData], model: str | None, mode: str) -> RunData:
    return {
        "format": "pytest-context-result",
        "version": RESULT_VERSION,
        "model": model or DEFAULT_MODEL,
        "mode": mode,
        "live_tokens": sum(test["live_tokens"] for test in tests.values()),
        "tests": [tests[nodeid] for nodeid in sorted(tests)],
    }


def write_files(
    config: pytest.Config, result: RunData, explorer: Mapping[str, ExplorerData]
) -> tuple[list[str], bool]:
    """A line about each file that was asked for, and whether all could be written."""
    lines, all_written = [], True
    for kind in FILE_KINDS:
        if target := config.getoption(f"context_{kind}"):
            try:
                path = config.invocation_params.dir / target
                write_atomically(path, _render(kind, result, explorer, config))
                # The page is opened from elsewhere, as in a browser or after `make` has ended.
                lines.append(f"wrote {path.resolve() if kind == 'html' else target}")
            except UsageError as error:
                lines.append(str(error))
                all_written = False
    return lines, all_written


def _render(
    kind: str, result: RunData, explorer: Mapping[str, ExplorerData], config: pytest.Config
) -> str:
    if kind == "json":
        return json.dumps(result, indent=1, sort_keys=True) + "\n"
    if kind == "markdown":
        from pytest_context.report.markdown import render_markdown

        return render_markdown(result)
    from pytest_context.report.html import render_html

    return render_html(result, explorer, store_text=config.getini("context_store_text"))


def summarise(terminal: pytest.TerminalReporter, result: RunData, notes: Sequence[str]) -> None:
    """The `notes` come last, so that the path of a file is in sight when the run ends."""
    terminal.section("context")
    if terminal.config.option.context_report:
        _print_report(terminal, result)
    else:
        _print_undecided(terminal, result)
    terminal.line(f"live tokens spent: {result['live_tokens']:,}")
    for note in notes:
        terminal.line(note)


def _print_undecided(terminal: pytest.TerminalReporter, result: RunData) -> None:
    for test in result["tests"]:
        for check in test["checks"]:
            if check["outcome"] in UNDECIDED:
                line = f"{check['outcome']}: {check['name']} in {test['nodeid']}"
                terminal.line(line, yellow=True)


def _print_report(terminal: pytest.TerminalReporter, result: RunData) -> None:
    from pytest_context.report.terminal import render_terminal

    writer = terminal.config.get_terminal_writer()

    def paint(text: str, style: str) -> str:
        return writer.markup(text, **MARKUP.get(style, {}))

    verbose = terminal.config.get_verbosity() > 0
    for text, style in render_terminal(result, paint, verbose=verbose, width=writer.fullwidth):
        terminal.line(text, **MARKUP.get(style, {}))
    terminal.line("")
