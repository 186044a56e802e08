"""The files that a command is given, as traces."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from pytest_context.counting.build_trace import build_trace
from pytest_context.extensions import extensions
from pytest_context.trace import Trace


def add_model_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", default="", help="count tokens as for this model, where a file names no model"
    )


class TraceLoader:
    """`model` stands in where a file names none."""

    def __init__(self, model: str) -> None:
        self._extensions = extensions()
        self.meter = self._extensions.meter()
        self._model = model
        self._warnings: list[str] = []

    @property
    def warnings(self) -> list[str]:
        """About all that has been loaded so far."""
        return list(dict.fromkeys([*self._warnings, *self.meter.notes]))

    def load(self, paths: Sequence[Path], *, may_be_empty: bool = False) -> Trace:
        loaded = self._extensions.read(paths, self._model, may_be_empty=may_be_empty)
        self._warnings += loaded.warnings
        return build_trace(loaded.conversations, self.meter)
