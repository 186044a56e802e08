"""The reader of Claude Code logs: a session's main window, and a child for each sub-agent."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import pluggy

from pytest_context.content import History, Json, Message
from pytest_context.errors import UsageError
from pytest_context.exchange import Conversation, Exchange
from pytest_context.protocols import anthropic
from pytest_context.protocols.server_state import cleared
from pytest_context.storage.user_json import read_records
from pytest_context.transcripts.builder import WindowBuilder
from pytest_context.transcripts.readers.claude_code_results import LoggedCall, complete_usage
from pytest_context.transcripts.readers.claude_code_rows import Log, Step, Thread
from pytest_context.transcripts.source import SHAPE_ERRORS, items, open_source
from pytest_context.transcripts.transcript import Transcript, builder_of
from pytest_context.wording import counted

_FILE_SAFE = re.compile(r"[\w-]{1,100}")
_CLEARED = "[Old tool result content cleared]"
_BOOKKEEPING = ("file-history-snapshot", "queue-operation")
_SUMMARISER = "acompact"
# Rows are stamped to the millisecond, and a call starts just after the last row that it read.
_JUST_AFTER = 1e-4


@pluggy.HookimplMarker("pytest")(trylast=True)
def pytest_context_read_transcript(records: list[Any], transcript: Transcript) -> bool | None:
    if not any(map(_is_row, items(records))):
        return None
    _Session(builder_of(transcript)).read()
    return True


def _is_row(row: object) -> bool:
    if not isinstance(row, dict):
        return False
    kind, message = row.get("type"), row.get("message")
    if kind in ("user", "assistant"):
        return isinstance(message, dict) and ("content" in message or "usage" in message)
    return (kind == "summary" and "leafUuid" in row) or kind in _BOOKKEEPING


class _Session:
    """A log and the sub-agent logs that belong to it."""

    def __init__(self, builder: WindowBuilder) -> None:
        self._main = builder
        self._logs = [Log(builder.source)]
        self._builders: dict[Thread, WindowBuilder] = {self._logs[0].main: builder}
        self._children: dict[Thread, Conversation] = {}
        self._details: dict[str, Json] = {}
        self._histories: dict[Step | None, History] = {}
        self._claimed: set[str] = set()
        self._briefed: dict[str, list[str]] = {}
        self._tool_calls: dict[str, tuple[Json, Step]] = {}
        self._answered: dict[str, str] = {}
        self._exchanges: dict[Step, Exchange] = {}

    def read(self) -> None:
        for path in self._agent_files():
            self._open(path)
        for log in self._logs:
            self._index(log)
        threads = [t for log in self._logs for t in log.threads if t.latest is not None]
        logged = {thread.agent_id for thread in threads if not thread.from_progress}
        copies = {t for t in threads if t.from_progress and t.agent_id in logged}
        self._answered |= {t.agent_id: t.started_by for t in copies if t.started_by}
        for log in self._logs:
            for step in log.steps:
                try:
                    if step.thread not in copies:
                        self._add(step)
                except SHAPE_ERRORS as error:
                    raise log.source.error(error, step.row, "row") from None
        self._link()
        self._read_results(self._logs[0])
        self._warn(logged | {""}, threads)

    def _agent_files(self) -> Iterator[Path]:
        """The session's own folder, and wherever else versions keep an agent that it names."""
        log, path = self._logs[0], self._main.source.path
        if path is None:
            return
        yield from sorted((path.parent / path.stem / "subagents").rglob("agent-*.jsonl"))
        folders = [path.parent, path.parent / "subagents"]
        if _FILE_SAFE.fullmatch(log.session_id):
            folders.append(path.parent / log.session_id / "subagents")
        named = [*log.answered, *(t.agent_id for t in log.threads if t.from_progress)]
        for agent_id in filter(_FILE_SAFE.fullmatch, named):
            files = (folder / f"agent-{agent_id}.jsonl" for folder in folders)
            yield from (file for file in files if file.is_file())

    def _open(self, path: Path) -> None:
        state = self._main.state
        if path.resolve() in state.paths:
            self._details.setdefault(path.stem.removeprefix("agent-"), {})
            return
        state.paths.add(path.resolve())
        log = Log(open_source(path, state.warnings))
        log.main.agent_id, log.main.is_side = path.stem.removeprefix("agent-"), True
        self._details[log.main.agent_id] = _read_details(path.with_suffix(".meta.json"))
        self._logs.append(log)

    def _index(self, log: Log) -> None:
        self._answered = log.answered | self._answered
        for call_id, (block, step) in log.tool_calls.items():
            arguments = block.get("input")
            brief = arguments.get("prompt") if isinstance(arguments, dict) else None
            if call_id in self._tool_calls:
                continue
            self._tool_calls[call_id] = block, step
            if isinstance(brief, str) and not step.results.get(call_id, {}).get("is_error"):
                self._briefed.setdefault(brief, []).append(call_id)

    def _builder(self, thread: Thread) -> WindowBuilder:
        if thread not in self._builders:
            details = self._details.get(thread.agent_id, {})
            started_by = self._find_start(thread, details)
            call = self._tool_calls.get(started_by)
            arguments = call[0].get("input") if call else None
            name = _name(arguments if isinstance(arguments, dict) else {}, details, thread)
            self._builders[thread] = self._main.child(name, started_by)
            self._children[thread] = self._builders[thread].conversation
        return self._builders[thread]

    def _find_start(self, thread: Thread, details: Json) -> str:
        """The id of the tool call that started a sub-agent. Early versions leave only its brief."""
        stated = (
            thread.started_by or self._answered.get(thread.agent_id) or details.get("toolUseId")
        )
        briefed = self._briefed.get(thread.opening, []) if isinstance(thread.opening, str) else []
        call_id = str(stated or next((c for c in briefed if c not in self._claimed), ""))
        self._claimed.add(call_id)
        return call_id

    def _add(self, step: Step) -> None:
        builder = self._builder(step.thread)
        builder.history = self._histories.get(step.parent, builder.root)
        content = step.original or step
        if content.kind == "compaction":
            builder.compact()
        elif content.kind == "clearing":
            builder.history = cleared(builder.history, set(content.content), _CLEARED)
        elif step.kind == "call":
            self._add_call(builder, step)
        else:
            builder.add_message(
                _read("user" if content.kind == "user" else "assistant", content.content)
            )
        if content.results or content.notes:
            builder.add_message(_read("user", [*content.results.values(), *content.notes]))
        self._histories[step] = builder.history

    def _add_call(self, builder: WindowBuilder, step: Step) -> None:
        reply = _read("assistant", step.content)
        builder.model = step.model or builder.model
        start = min(step.parent.last_time, step.time) if step.parent else step.time
        # Tools, and so sub-agents, start while the reply is still being written. Ending the call
        # at its first block keeps them after it.
        span = (start + _JUST_AFTER, step.time) if start else None
        usage = anthropic.read_usage(step.usage)
        exchange = self._exchanges[step] = builder.add_call(reply, usage, key=step.id, span=span)
        if start:
            exchange.seconds = max(exchange.seconds, step.replied - start)

    def _link(self) -> None:
        """Give each sub-agent its parent, whose own call may have been read from another file."""
        self._main.resume()
        known = self._main.state.known
        has_main = self._logs[0].main.latest is not None
        for thread, conversation in self._children.items():
            call = self._tool_calls.get(conversation.started_by)
            caller = known.get(call[1].id) if call else None
            parent = self._main.conversation if has_main else None
            if caller and conversation not in caller[1].ancestry():
                parent = caller[1]
            conversation.parent = parent
            if parent and thread.agent_id.startswith(_SUMMARISER):
                parent.summaries += conversation.turns
                conversation.turns = []

    def _read_results(self, log: Log) -> None:
        """A file may hold the output of several sessions, one after another."""
        calls = [
            LoggedCall(step.row, self._exchanges[step], step.thread is log.main)
            for step in log.steps
            if step in self._exchanges
        ]
        for _, rows in groupby(log.results, key=lambda each: each[1].get("session_id")):
            results = list(rows)
            end = results[-1][0]
            try:
                complete_usage(results, calls)
            except SHAPE_ERRORS as error:
                raise log.source.error(error, end, "row") from None
            calls = [call for call in calls if call.row > end]
        if calls and "parent_tool_use_id" in items(log.source.records)[calls[-1].row]:
            self._main.warn(
                f"no result row follows the last {counted(len(calls), 'call')}, "
                "so the output tokens are too low"
            )

    def _warn(self, logged: set[str], threads: list[Thread]) -> None:
        named = {*self._answered, *(t.agent_id for t in threads if t.from_progress)}
        if missing := named - logged - self._details.keys():
            self._main.warn(
                f"the log of {counted(len(missing), 'sub-agent')} was not found beside it, "
                "so only the calls that this file repeats are counted"
            )
        last = self._logs[0].main.latest
        if last is not None and last.results:
            size = sum(len(b.text) for b in _read("user", list(last.results.values())).blocks)
            self._main.warn(
                f"the figures leave out {counted(len(last.results), 'tool result')} at the end "
                f"({counted(size, 'character')}) that no call has read"
            )


def _read(role: str, content: list[Any]) -> Message:
    return anthropic.read_message({"role": role, "content": content})


def _read_details(path: Path) -> Json:
    """What later versions note about a sub-agent. No figure depends on it, so it may be absent."""
    try:
        values = read_records(path).values
    except UsageError:
        return {}
    return values[0] if values and isinstance(values[0], dict) else {}


def _name(arguments: Json, details: Json, thread: Thread) -> str:
    kind = arguments.get("subagent_type") or details.get("agentType")
    task = arguments.get("description") or details.get("description")
    fallback = f"agent-{thread.agent_id}" if thread.agent_id else "sub-agent"
    return str((task if kind == "general-purpose" else kind) or task or kind or fallback)
