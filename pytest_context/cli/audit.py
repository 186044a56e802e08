"""`pytest-context audit`."""

import argparse
import json
import math
from collections.abc import Callable
from pathlib import Path

from pytest_context.analysis.budget.diagnosis import describe_budget
from pytest_context.analysis.budget.limits import check_limits
from pytest_context.analysis.budget.measure_table import MEASURES
from pytest_context.cli.files import TraceLoader, add_model_option
from pytest_context.cli.output import warn, write
from pytest_context.counting.models import ASSUMED_MODEL
from pytest_context.errors import UsageError
from pytest_context.redaction import redact_data
from pytest_context.report.sections.budget import render_budget

_VERSION = 1

_OVER_A_LIMIT = 1
_NO_MODEL = (
    "",
    f"No model is named, so tokens are counted as for {ASSUMED_MODEL}.",
    "Models from Opus 4.7 on count about a third more. Choose yours with --model.",
)


def add_command(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser(
        "audit",
        help="show the token budget of saved runs or a tool catalogue",
        description="Show the token budget of recordings, transcripts, VCR cassettes, "
        "OpenTelemetry or Langfuse traces, or a tool catalogue.",
        epilog="Exit status: 0 within the limits, 1 over a limit, 2 a file could not be read.",
        usage="%(prog)s FILE... [--json] [--max-peak N ...] [options]",
    )
    parser.set_defaults(run=_run)
    parser.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="JSON, JSON Lines or a cassette's YAML; the format is detected",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_model_option(parser)
    parser.add_argument(
        "--window", metavar="PATTERN", help="apply the limits only to windows whose names match"
    )
    limits = parser.add_argument_group(
        "limits (in tokens unless stated; a figure equal to its limit passes)"
    )
    for name, measure in MEASURES.items():
        flag = f"--max-{name.replace('_', '-')}"
        limits.add_argument(flag, dest=name, type=_limit, metavar="N", help=measure.description)


def _limit(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of 0 or more, such as 40000")
    return int(number) if number.is_integer() else number


def _run(options: argparse.Namespace) -> int:
    limits = {name: value for name in MEASURES if (value := getattr(options, name)) is not None}
    if options.window is not None and not limits:
        raise UsageError(
            "--window chooses where the limits apply, so give a limit too, such as --max-peak"
        )
    loader = TraceLoader(options.model)
    trace = loader.load(options.files)
    check = check_limits(trace, limits, window=options.window) if limits else None
    budget = describe_budget(trace, loader.meter)
    if options.json:
        result = {
            "format": "pytest-context-audit",
            "version": _VERSION,
            "budget": budget,
            "checks": [check.data()] if check else [],
            "warnings": loader.warnings,
        }
        write(json.dumps(redact_data(result)))
    else:
        verdict = ["", f"{check.outcome.upper()}: {check.message}"] if check else []
        guessed = any(call.source == "estimated" and not call.model for call in trace.calls)
        lines = render_budget(budget, advice=check is None or check.outcome == "failed")
        write("\n".join([*lines, *(_NO_MODEL if guessed else ()), *verdict]))
    for warning in loader.warnings:
        warn(warning)
    return _OVER_A_LIMIT if check and check.outcome == "failed" else 0
