"""`pytest-context prune`."""

import argparse
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from pytest_context.cli.output import tell, write
from pytest_context.errors import UsageError
from pytest_context.prune import find_unowned
from pytest_context.wording import counted


def add_command(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser(
        "prune",
        help="list the folders in __context__ that no test owns",
        description="List the folders in __context__ that no test owns. It imports your tests.",
    )
    parser.set_defaults(run=_run)
    parser.add_argument(
        "root", nargs="?", default=".", type=Path, metavar="PATH", help="where to look (default .)"
    )
    parser.add_argument("--delete", action="store_true", help="delete them too")


def _run(options: argparse.Namespace) -> int:
    folders = find_unowned(options.root)
    for folder in folders:
        write(os.path.relpath(folder))
        if options.delete:
            try:
                shutil.rmtree(folder)
            except OSError as error:
                raise UsageError(f"could not delete {folder}: {error.strerror}") from None
    found = counted(len(folders), "folder")
    if not folders:
        tell("every folder is owned by a test")
    elif options.delete:
        tell(f"deleted {found}")
    else:
        tell(f"no test owns {found}; add --delete to remove them")
    return 0
