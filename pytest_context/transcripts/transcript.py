"""The builder that a transcript reader fills."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pytest_context.protocols import anthropic

if TYPE_CHECKING:
    from pytest_context.transcripts.builder import WindowBuilder


class Transcript:
    """One window of a saved conversation. Fill it in the order in which things happened.

    Messages, tools and usage are plain data in the shapes of Anthropic's Messages API.
    """

    def __init__(self, builder: WindowBuilder) -> None:
        self._builder = builder

    def configure(
        self,
        *,
        model: str | None = None,
        system: str | Sequence[Mapping[str, Any]] | None = None,
        tools: Iterable[Mapping[str, Any]] | None = None,
    ) -> None:
        """Set what the calls from here on were sent with. What is left out stays as it was.

        Until both `system` and `tools` are given, empty if there were none, the tokens that a
        call's usage leaves unexplained count as an inferred system prompt.
        """
        if model is not None:
            self._builder.model = str(model)
        if system is not None:
            self._builder.system = anthropic.read_system(system)
        if tools is not None:
            self._builder.tools = anthropic.read_tools(tools)

    def add_message(self, message: Mapping[str, Any]) -> None:
        """Add a message that later calls read, such as a question or tool results."""
        self._builder.add_message(anthropic.read_message(message))

    def add_call(
        self,
        reply: Mapping[str, Any] | None = None,
        *,
        usage: Mapping[str, Any] | None = None,
        id: str | None = None,
    ) -> None:
        """Add a model call that read everything so far. Its `reply` joins the conversation.

        Without `usage`, the call is estimated. Calls that share an `id` count once, across files.
        """
        message = None if reply is None else anthropic.read_message({**reply, "role": "assistant"})
        self._builder.add_call(message, anthropic.read_usage(usage), key=id)

    def compact(self, messages: Iterable[Mapping[str, Any]]) -> None:
        """Replace the conversation so far with `messages`: a summary, and whatever was kept."""
        self._builder.compact()
        for message in messages:
            self.add_message(message)

    def add_window(self, name: str, *, started_by: str = "") -> Transcript:
        """Start a sub-agent's window. `started_by` is the id of this window's tool call for it."""
        return Transcript(self._builder.child(str(name), str(started_by)))


def builder_of(transcript: Transcript) -> WindowBuilder:
    """For the built-in readers, which need more than the public methods give."""
    return transcript._builder
