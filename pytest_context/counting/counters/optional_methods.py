"""What a counter may offer beyond `Counter.count`. These are not part of the public hook."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from pytest_context.content import Prompt


@runtime_checkable
class RemoteCounter(Protocol):
    """Each count is a request to a provider, so the meter asks for as few as it can."""

    def count_request(self, prompt: Prompt, body: Mapping[str, Any]) -> int | None:
        """The provider's count of a whole request, or None if it gives none."""

    def count_each(self, texts: Sequence[str], model: str) -> list[float]:
        """Many texts in one request."""

    def count_if_long(self, text: str, model: str) -> float:
        """For splitting a total that is already known: a short text may be estimated."""

    def notes(self) -> list[str]:
        """What the user must be told, such as a fallback to the estimate."""


@runtime_checkable
class SkimmingCounter(Protocol):
    def count_by_length(self, text: str, model: str) -> float:
        """A quick count, for where a reported total will check and correct it."""
