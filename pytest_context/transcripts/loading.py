"""Saved transcripts, in whichever format a reader recognises."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import pluggy

from pytest_context.content import History
from pytest_context.errors import UsageError
from pytest_context.exchange import Conversation
from pytest_context.protocols.server_state import continued
from pytest_context.transcripts.builder import LoadState, WindowBuilder
from pytest_context.transcripts.foreign_json import name_foreign_format
from pytest_context.transcripts.messages import BadMessage, read_entries
from pytest_context.transcripts.readers import (
    cassettes,
    claude_code,
    langfuse,
    message_logs,
    opentelemetry,
    recordings,
    tool_catalogue,
)
from pytest_context.transcripts.source import SHAPE_ERRORS, TranscriptFile, items, open_source
from pytest_context.transcripts.transcript import Transcript
from pytest_context.wording import excerpt

# Each is `trylast`, and pluggy calls those in the order in which they were registered.
READERS = (
    recordings,
    cassettes,
    langfuse,
    opentelemetry,
    claude_code,
    message_logs,
    tool_catalogue,
)

FORMATS = (
    "Anthropic and OpenAI message lists and request bodies, LangChain messages, "
    "Claude Code logs, VCR cassettes, OpenTelemetry spans, Langfuse exports, "
    "MCP tool catalogues and its own recordings"
)


@dataclass(frozen=True)
class Loaded:
    conversations: list[Conversation]
    warnings: list[str]


def read_transcripts(
    sources: Iterable[object],
    hook: pluggy.HookRelay,
    model: str = "",
    *,
    may_be_empty: bool = False,
) -> Loaded:
    """Read paths and in-memory data together, so that a call in several of them counts once.

    `model` stands in where a transcript names none.
    """
    __tracebackhide__ = True
    given = [_path_or_data(source) for source in sources]
    state = LoadState(model)
    # A sub-agent's log comes last: its session's log, if that is given too, knows its parent.
    for item in sorted(given, key=lambda s: isinstance(s, Path) and s.name.startswith("agent-")):
        if not isinstance(item, Path):
            source = TranscriptFile("the data given", [item])
        elif (real := Path(os.path.realpath(item))) in state.paths:
            continue
        else:
            state.paths.add(real)
            source = open_source(item, state.warnings)
        name = source.path.stem if source.path and len(given) > 1 else "main"
        _read_source(WindowBuilder(state, source, Conversation(name)), hook)
    loaded = Loaded(state.finish(), list(dict.fromkeys(state.warnings + state.empty)))
    if not loaded.conversations and not may_be_empty:
        if state.empty:
            raise UsageError(state.empty[0])
        names = ", ".join(str(s) if isinstance(s, Path) else "the data given" for s in given)
        raise UsageError(
            f"{names}: no model call was found" if given else "no transcript was given"
        )
    return loaded


def _path_or_data(source: object) -> object:
    __tracebackhide__ = True
    if not isinstance(source, str | os.PathLike):
        return list(source) if isinstance(source, Iterator) else source
    name = os.fsdecode(source)
    if not {"\n", "\0"}.isdisjoint(name) or name.startswith(('{"', '[{"')):
        raise UsageError(
            f"a string is taken for a path, and {excerpt(name, 40)} is not one. To load JSON text, "
            "pass it through json.loads first"
        )
    return Path(name)


def _read_source(builder: WindowBuilder, hook: pluggy.HookRelay) -> None:
    __tracebackhide__ = True
    source = builder.source
    if not items(source.records):
        raise UsageError(f"{source.label}: it is empty")
    try:
        if hook.pytest_context_read_transcript(
            records=source.records, transcript=Transcript(builder)
        ):
            return
        foreign = name_foreign_format(source.records)
    except UsageError as error:
        # The message says all, so the frames of the readers are left out.
        raise error.with_traceback(None) from None
    except SHAPE_ERRORS as error:
        raise source.error(error) from error
    what = foreign.refusal if foreign else "not a format that pytest-context reads"
    raise UsageError(f"{source.label}: {what}. It reads {FORMATS}")


def read_messages(messages: Iterable[Any]) -> History:
    """One list of messages, in any of the three formats. System messages stay where they are."""
    __tracebackhide__ = True
    if isinstance(messages, str | bytes | dict) or not isinstance(messages, Iterable):
        raise UsageError(f"expected a list of messages, not a {type(messages).__name__}")
    try:
        entries = read_entries(list(messages))
    except BadMessage as error:
        raise UsageError(str(error)) from None
    return reduce(continued, (entry.message for entry in entries), History())
