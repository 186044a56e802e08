"""A saved result, read back and checked against the shape that the reports rely on."""

from pathlib import Path
from typing import cast

from pytest_context.results import RESULT_VERSION, RunData
from pytest_context.storage.shapes import require_shape
from pytest_context.storage.versioned_json import naming_faults, read_document


def read_result(path: Path) -> RunData:
    """Read what `--context-json` wrote, or say in one line what is wrong with it."""
    document = read_document(path, "result", RESULT_VERSION)
    with naming_faults(path, "result"):
        require_shape(document, RunData)
    return cast(RunData, document)
