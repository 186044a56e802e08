"""`pytest-context report`."""

import argparse
from collections.abc import Callable
from pathlib import Path

from pytest_context.cli.output import write
from pytest_context.report.matrix import render_matrix
from pytest_context.storage.results_file import read_result


def add_command(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser(
        "report",
        help="merge --context-json results into one table",
        description="Merge --context-json results into one table, with a column for each model.",
    )
    parser.set_defaults(run=_run)
    parser.add_argument(
        "results", nargs="+", type=Path, metavar="RESULTS.json", help="from --context-json"
    )
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")


def _run(options: argparse.Namespace) -> int:
    runs = [read_result(path) for path in options.results]
    write(render_matrix(runs, markdown=options.markdown).rstrip("\n"))
    return 0
