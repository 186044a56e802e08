"""Results go to standard output, and all else to standard error."""

import os
import sys

UNREADABLE = 2


def write(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def tell(message: str) -> None:
    print(f"pytest-context: {message}", file=sys.stderr)


def warn(message: str) -> None:
    tell(f"warning: {message}")
