"""The extension hooks. Implement them in a `conftest.py` or a pytest plugin."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

import pluggy

if TYPE_CHECKING:
    from collections.abc import MutableMapping

    from pytest_context.transcripts.transcript import Transcript

_hookspec = pluggy.HookspecMarker("pytest")


class Counter(Protocol):
    """Counts the tokens of plain text. The framing of a request is added for it."""

    #: "counted" for a tokenizer or a counting API, otherwise "estimated".
    source: str

    def count(self, text: str, model: str) -> float:
        """The tokens of `text` alone. `model` is empty where it is not known."""


@_hookspec(firstresult=True)
def pytest_context_counter(
    name: str, cache: MutableMapping[str, int], offline: bool
) -> Counter | None:
    """Return the counter that `context_counter = name` selects, or None if it is not yours.

    `cache` is saved with the test's recording. With `offline`, reach no provider.
    """


@_hookspec(firstresult=True)
def pytest_context_read_transcript(records: list[Any], transcript: Transcript) -> bool | None:
    """Add a saved conversation to `transcript` and return True, or None if it is not yours.

    `records` holds the file's one JSON document, or one item for each line of JSON Lines.
    """


@_hookspec
def pytest_context_normalise_request(request: dict[str, Any]) -> dict[str, Any] | None:
    """Return `request` without what varies from run to run, such as timestamps and ids.

    It is applied to copies of the new and the recorded request body before they are compared.
    What is sent, measured and stored is not affected. Return None after changing it in place.
    """


@_hookspec
def pytest_context_result(result: dict[str, Any]) -> None:
    """Receive the whole run's result, as `--context-json` writes it, when the run ends."""
