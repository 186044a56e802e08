"""Optional dependencies, imported on first use."""

from importlib import import_module
from types import ModuleType

from pytest_context.errors import UsageError


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or say in one line which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise UsageError(
            f"{purpose} needs the `{extra}` extra, pytest-context[{extra}]: "
            f"{error.name} is not installed"
        ) from None
