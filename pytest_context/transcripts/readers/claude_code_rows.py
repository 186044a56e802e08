"""The rows of one Claude Code log, gathered into a tree of steps.

A reply is written one block to a row, with its tool results in between, and each row names the one
before it. Following those links gives what a call read, also after a rewind.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pytest_context.content import Json
from pytest_context.transcripts.source import SHAPE_ERRORS, Malformed, TranscriptFile, items

# The attachments whose text reaches the model, and the field that holds it.
_ATTACHMENT_FIELDS = {
    "queued_command": "prompt",
    "file": "content",
    "directory": "content",
    "nested_memory": "content",
    "edited_text_file": "snippet",
    "selected_lines_in_ide": "content",
    "hook_additional_context": "content",
    "skill_listing": "content",
    "invoked_skills": "skills",
    "plan_file_reference": "planContent",
    "deferred_tools_delta": "addedLines",
    "mcp_instructions_delta": "addedBlocks",
}
_INPUT_FIELDS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


@dataclass(slots=True, eq=False)
class Thread:
    """The main conversation, or one sub-agent's."""

    agent_id: str = ""
    started_by: str = ""
    is_side: bool = True
    # True where it is known only from the progress rows in its parent's log.
    from_progress: bool = False
    opening: object = None
    latest: Step | None = None


@dataclass(slots=True, eq=False)
class Step:
    """A user's message, a call with its tool results, or a change to the history.

    A "kept" step repeats its `original` after a compaction.
    """

    kind: Literal["user", "call", "compaction", "clearing", "kept"]
    thread: Thread
    parent: Step | None
    number: int
    row: int
    time: float
    last_time: float
    content: list[Any] = field(default_factory=list)
    results: dict[str, Json] = field(default_factory=dict)
    # What the program added beside the results. The links of parallel calls may skip it.
    notes: list[Any] = field(default_factory=list)
    calls_tools: bool = False
    id: str = ""
    model: str = ""
    usage: Json | None = None
    replied: float = 0.0
    original: Step | None = None


class Log:
    def __init__(self, source: TranscriptFile) -> None:
        self.source = source
        self.main = Thread(is_side=False)
        self.steps: list[Step] = []
        self.threads: list[Thread] = [self.main]
        self.tool_calls: dict[str, tuple[Json, Step]] = {}
        # The id of the tool call that each sub-agent answered, by the agent's id.
        self.answered: dict[str, str] = {}
        self.session_id = ""
        # The result rows of `stream-json` output, each with its position.
        self.results: list[tuple[int, Json]] = []
        self._places: dict[str, tuple[Thread, Step | None]] = {}
        self._calls: dict[str, Step] = {}
        self._agents: dict[tuple[str, bool], Thread] = {}
        self._unnamed: Thread | None = None
        self._kept: dict[str, tuple[str, list[Step]]] = {}
        self._row = 0
        self._clock = 0.0
        for self._row, row in enumerate(items(source.records)):
            try:
                self._read(row)
            except SHAPE_ERRORS as error:
                raise source.error(error, self._row, "row") from None

    def _read(self, row: Json) -> None:
        if not isinstance(row, dict):
            raise Malformed("a row of a Claude Code log must be an object")
        kind, uuid = row.get("type"), row.get("uuid")
        if kind == "result":
            self.results.append((self._row, row))
        if kind == "progress":
            self._read_progress(row.get("data"), row)
        if uuid is None and kind not in ("user", "assistant", "system"):
            return
        # Resuming a session can write its earlier rows again.
        if uuid in self._places and kind != "assistant":
            return
        self._place(row, *self._locate(row))

    def _place(self, row: Json, thread: Thread, parent: Step | None) -> None:
        kind, uuid = row.get("type"), row.get("uuid")
        step = parent
        if kind == "assistant":
            step = self._read_reply(row, thread, parent)
        elif kind == "user":
            step = self._read_user(row, thread, parent)
        elif kind == "system":
            step = self._read_system(row, thread, parent)
        elif kind == "attachment" and (content := _attached(row.get("attachment"))):
            step = self._add_text(content, row, thread, parent, by_user=False)
        if uuid in self._kept:
            step = self._restore(*self._kept.pop(uuid), row, thread, step)
        if uuid is not None:
            self._places.setdefault(uuid, (thread, step))

    def _locate(self, row: Json) -> tuple[Thread, Step | None]:
        """The row's thread, and the step that it follows. The first rule that fits decides.

        1. It names the tool call that started it, as in `stream-json`: that sub-agent's.
        2. It is not marked as a side chain: the main one.
        3. It has an agent's id, or follows a sub-agent's row: that sub-agent's.
        4. Otherwise the latest unnamed sub-agent's, or a new one's if the row opens a conversation.
        """
        parent_id = row.get("parentUuid")
        place = self._places.get(parent_id) if parent_id else None
        opens = parent_id is None and "parentUuid" in row and _can_open(row)
        if started_by := row.get("parent_tool_use_id"):
            thread = self._agent(str(started_by))
            thread.started_by = str(started_by)
        elif not row.get("isSidechain"):
            thread = self.main
        elif agent_id := row.get("agentId"):
            thread = self._agent(str(agent_id))
        elif place and place[0].is_side:
            thread = place[0]
        else:
            if self._unnamed is None or opens or (place and _can_open(row)):
                self._unnamed = Thread()
                self.threads.append(self._unnamed)
            thread = self._unnamed
        if place and place[0] is thread:
            return place
        # A link to a row that was never written is common, and loses no history.
        return thread, None if opens else thread.latest

    def _agent(self, agent_id: str, *, from_progress: bool = False) -> Thread:
        key = agent_id, from_progress
        if key not in self._agents:
            self._agents[key] = Thread(agent_id, from_progress=from_progress)
            self.threads.append(self._agents[key])
        return self._agents[key]

    def _read_progress(self, data: object, row: Json) -> None:
        if not isinstance(data, dict) or data.get("type") != "agent_progress":
            return
        started_by = str(row.get("parentToolUseID") or "")
        thread = self._agent(str(data.get("agentId") or started_by), from_progress=True)
        thread.started_by = thread.started_by or started_by
        inner = data.get("message")
        if isinstance(inner, dict) and isinstance(inner.get("message"), dict):
            copy = {"timestamp": row.get("timestamp"), **inner, "uuid": None}
            self._place(copy, thread, thread.latest)

    def _read_reply(self, row: Json, thread: Thread, parent: Step | None) -> Step | None:
        message = _message(row)
        if message.get("model") == "<synthetic>" or row.get("isApiErrorMessage"):
            return parent
        identifier = str(message.get("id") or row.get("requestId") or row.get("uuid") or "")
        scope = "progress " if thread.from_progress else ""
        step = self._calls.get(scope + identifier) if identifier else None
        if step is None:
            step = self._calls[scope + identifier] = self._add("call", row, thread, parent)
            step.id, step.model = identifier, str(message.get("model") or "")
            self.session_id = str(row.get("sessionId") or self.session_id)
        step.usage = _merge_usage(step.usage, message.get("usage"))
        for block in _blocks(message):
            if block not in step.content:
                step.content.append(block)
                step.replied = step.last_time = self._time(row)
                if isinstance(block, dict) and block.get("type") == "tool_use":
                    self.tool_calls[scope + str(block.get("id"))] = block, step
                    step.calls_tools = True
        return _later(step, parent)

    def _read_user(self, row: Json, thread: Thread, parent: Step | None) -> Step | None:
        scope = "progress " if thread.from_progress else ""
        rest = []
        for block in _blocks(_message(row)):
            is_result = isinstance(block, dict) and block.get("type") == "tool_result"
            call_id = str(block.get("tool_use_id")) if is_result else ""
            call = self.tool_calls.get(scope + call_id) if is_result else None
            if call is None or call[1].thread is not thread:
                rest.append(block)
                continue
            call[1].results[call_id] = block
            call[1].last_time = self._time(row)
            parent = _later(call[1], parent)
            outcome = row.get("toolUseResult")
            if isinstance(outcome, dict) and outcome.get("agentId"):
                self.answered.setdefault(str(outcome["agentId"]), call_id)
        if not rest:
            return parent
        return self._add_text(rest, row, thread, parent, by_user=not row.get("isMeta"))

    def _add_text(
        self, content: list[Any], row: Json, thread: Thread, parent: Step | None, *, by_user: bool
    ) -> Step:
        if not by_user and parent is not None and parent.calls_tools:
            parent.notes += content
            return parent
        step = self._add("user", row, thread, parent)
        step.content = content
        if by_user and thread.opening is None:
            first = content[0]
            thread.opening = first.get("text") if isinstance(first, dict) else first
        return step

    def _read_system(self, row: Json, thread: Thread, parent: Step | None) -> Step | None:
        if row.get("subtype") == "microcompact_boundary":
            step = self._add("clearing", row, thread, parent)
            cleared = (row.get("microcompactMetadata") or {}).get("compactedToolIds") or ()
            step.content = [str(call_id) for call_id in cleared]
            return step
        if row.get("subtype") != "compact_boundary":
            return parent
        segment = (row.get("compactMetadata") or {}).get("preservedSegment") or {}
        if kept := self._between(segment.get("headUuid"), segment.get("tailUuid")):
            self._kept[segment["anchorUuid"]] = segment["tailUuid"], kept
        return self._add("compaction", row, thread, None)

    def _between(self, head_id: str | None, tail_id: str | None) -> list[Step]:
        if head_id not in self._places or tail_id not in self._places:
            return []
        head, step = self._places[head_id][1], self._places[tail_id][1]
        steps = []
        while step is not None and head is not None:
            steps.append(step)
            if (step.original or step) is (head.original or head):
                return steps[::-1]
            step = step.parent
        return []

    def _restore(
        self, tail_id: str, kept: list[Step], row: Json, thread: Thread, step: Step | None
    ) -> Step | None:
        """The steps that a compaction kept follow its summary, though their rows precede it."""
        for original in kept:
            step = self._add("kept", row, thread, step)
            step.original = original.original or original
        self._places[tail_id] = thread, step
        return step

    def _add(
        self,
        kind: Literal["user", "call", "compaction", "clearing", "kept"],
        row: Json,
        thread: Thread,
        parent: Step | None,
    ) -> Step:
        # Early versions mark a compaction only on its summary.
        if row.get("isCompactSummary") and kind == "user" and not _follows_boundary(parent):
            parent = self._add("compaction", row, thread, None)
        time = self._time(row)
        step = thread.latest = Step(kind, thread, parent, len(self.steps), self._row, time, time)
        self.steps.append(step)
        return step

    def _time(self, row: Json) -> float:
        """When the row was written. One without a readable time takes that of the row before."""
        with suppress(*SHAPE_ERRORS):
            self._clock = datetime.fromisoformat(row["timestamp"]).timestamp()
        return self._clock


def _follows_boundary(step: Step | None) -> bool:
    while step is not None and step.kind == "kept":
        step = step.parent
    return step is not None and step.kind == "compaction"


def _later(step: Step, other: Step | None) -> Step:
    return other if other is not None and other.number > step.number else step


def _can_open(row: Json) -> bool:
    """A reply or a tool result continues a conversation, whatever its link says."""
    if row.get("type") != "user":
        return row.get("type") != "assistant"
    return not any(
        isinstance(block, dict) and block.get("type") == "tool_result"
        for block in _blocks(_message(row))
    )


def _message(row: Json) -> Json:
    message = row.get("message")
    if not isinstance(message, dict):
        raise Malformed(f"this {row['type']} row has no message")
    return message


def _blocks(message: Json) -> list[Any]:
    content = message.get("content") or []
    return content if isinstance(content, list) else [content]


def _attached(attachment: object) -> list[Any]:
    if not isinstance(attachment, dict):
        return []
    value = attachment.get(_ATTACHMENT_FIELDS.get(str(attachment.get("type")), ""))
    file = value.get("file") if isinstance(value, dict) else None
    if isinstance(file, dict) and "base64" in file:
        kind = "image" if "image" in str(file.get("type")) else "document"
        return [{"type": kind, "source": {"type": "base64", "data": file["base64"]}}]
    return _blocks({"content": value})


def _merge_usage(known: Json | None, new: Json | None) -> Json | None:
    """Each row repeats the call's usage. The output count grows as the reply is written."""
    if new is not None and not isinstance(new, dict):
        raise Malformed("its usage is not an object")
    if not known or not new or new == known:
        return new or known
    output = max(int(known.get("output_tokens") or 0), int(new.get("output_tokens") or 0))
    has_input = any(new.get(key) for key in _INPUT_FIELDS)
    return {**({**known, **new} if has_input else known), "output_tokens": output}
