"""The `pytest-context` command.

Each subcommand has a file of its name, whose `add_command` declares its options and what it runs.
`files` loads a trace for them, `comparison` pairs the files of `diff`, and `output` prints.
"""

import argparse
import gc
import io
import sys
from collections.abc import Sequence

from pytest_context.cli import audit, diff, prune, report, show
from pytest_context.cli.output import UNREADABLE, tell
from pytest_context.errors import ContextError

_INTERRUPTED = 130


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
        tell(str(error))
        return UNREADABLE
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
        description="Audit, read and compare saved runs of an LLM agent, merge test results, "
        "and find unused recordings.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (audit, show, diff, report, prune):
        command.add_command(commands.add_parser)
    return parser
