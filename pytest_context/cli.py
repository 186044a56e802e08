"""The `pytest-context` command."""

import argparse
import gc
import io
import json
import math
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from pytest_context.analysis.budget.diagnosis import describe_budget
from pytest_context.analysis.budget.limits import check_limits
from pytest_context.analysis.budget.measure_table import MEASURES
from pytest_context.counting.build_trace import build_trace
from pytest_context.counting.models import ASSUMED_MODEL
from pytest_context.errors import ContextError, UsageError
from pytest_context.extensions import extensions
from pytest_context.prune import find_unowned
from pytest_context.redaction import redact_data
from pytest_context.report.matrix import render_matrix
from pytest_context.report.sections.budget import render_budget
from pytest_context.storage.results_file import read_result
from pytest_context.transcripts.loading import read_transcripts
from pytest_context.wording import counted

AUDIT_VERSION = 1

_OVER_A_LIMIT = 1
_UNREADABLE = 2
_INTERRUPTED = 130
_NO_MODEL = (
    "",
    f"No model is named, so these are the tokens of {ASSUMED_MODEL}.",
    "Models from Opus 4.7 on count about a third more. Choose yours with --model.",
)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A transcript's text may be beyond what the terminal's encoding can show.
        sys.stdout.reconfigure(errors="backslashreplace")
    # A large log is millions of objects that live to the end: collecting would only rescan them.
    gc.disable()
    try:
        return int(options.run(options))
    except ContextError as error:
        print(f"pytest-context: {error}", file=sys.stderr)
        return _UNREADABLE
    except KeyboardInterrupt:
        return _INTERRUPTED
    finally:
        if arguments is None:
            # The process is about to end, and need not free the trace piece by piece.
            gc.freeze()
        gc.enable()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pytest-context",
        description="Audit saved transcripts, merge test results, and prune old folders.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    audit = commands.add_parser(
        "audit",
        help="show the token budget of saved transcripts or a tool catalogue",
        description="Show the token budget of saved transcripts or a tool catalogue.",
        epilog="Exit status: 0 within the limits, 1 over a limit, 2 unreadable.",
        usage="%(prog)s FILE... [--json] [--max-peak N ...] [options]",
    )
    audit.set_defaults(run=_audit)
    audit.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="JSON or JSON Lines; the format is detected",
    )
    audit.add_argument("--json", action="store_true", help="print the result as JSON")
    audit.add_argument("--model", default="", help="whose tokens to count, where a file names none")
    audit.add_argument("--window", metavar="PATTERN", help="hold only these windows to the limits")
    limits = audit.add_argument_group("limits, inclusive and in tokens")
    for name, measure in MEASURES.items():
        flag = f"--max-{name.replace('_', '-')}"
        limits.add_argument(flag, dest=name, type=_limit, metavar="N", help=measure.description)

    report = commands.add_parser(
        "report",
        help="merge --context-json results into one table",
        description="Merge --context-json results into one table, with a column for each model.",
    )
    report.set_defaults(run=_report)
    report.add_argument(
        "results", nargs="+", type=Path, metavar="RESULTS.json", help="from --context-json"
    )
    report.add_argument("--markdown", action="store_true", help="print the table as Markdown")

    prune = commands.add_parser(
        "prune",
        help="list the folders in __context__ that no test owns",
        description="List the folders in __context__ that no test owns. It imports your tests.",
    )
    prune.set_defaults(run=_prune)
    prune.add_argument(
        "root", nargs="?", default=".", type=Path, metavar="PATH", help="where to look (default .)"
    )
    prune.add_argument("--delete", action="store_true", help="delete them too")
    return parser


def _limit(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of 0 or more, such as 40000")
    return int(number) if number.is_integer() else number


def _audit(options: argparse.Namespace) -> int:
    limits = {name: value for name in MEASURES if (value := getattr(options, name)) is not None}
    if options.window is not None and not limits:
        raise UsageError("--window chooses where the limits apply: give one, such as --max-peak")
    current = extensions()
    loaded = read_transcripts(options.files, current.hook, options.model)
    trace = build_trace(loaded.conversations, current.meter())
    check = check_limits(trace, limits, window=options.window) if limits else None
    budget = describe_budget(trace, current.meter())
    notes = [*loaded.warnings, *current.meter().notes]
    if options.json:
        result = {
            "format": "pytest-context-audit",
            "version": AUDIT_VERSION,
            "budget": budget,
            "checks": [check.data()] if check else [],
            "warnings": notes,
        }
        _show(json.dumps(redact_data(result)))
    else:
        verdict = ["", f"{check.outcome.upper()}: {check.message}"] if check else []
        guessed = any(call.source == "estimated" and not call.model for call in trace.calls)
        _show("\n".join([*render_budget(budget), *(_NO_MODEL if guessed else ()), *verdict]))
    for note in notes:
        print(f"pytest-context: warning: {note}", file=sys.stderr)
    return _OVER_A_LIMIT if check and check.outcome == "failed" else 0


def _report(options: argparse.Namespace) -> int:
    runs = [read_result(path) for path in options.results]
    _show(render_matrix(runs, markdown=options.markdown).rstrip("\n"))
    return 0


def _prune(options: argparse.Namespace) -> int:
    folders = find_unowned(options.root)
    for folder in folders:
        _show(os.path.relpath(folder))
        if options.delete:
            try:
                shutil.rmtree(folder)
            except OSError as error:
                raise UsageError(f"could not delete {folder}: {error.strerror}") from None
    found = counted(len(folders), "folder")
    if not folders:
        closing = "every folder is owned by a test"
    elif options.delete:
        closing = f"deleted {found}"
    else:
        closing = f"no test owns {found}; add --delete to remove them"
    print(f"pytest-context: {closing}", file=sys.stderr)
    return 0


def _show(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
