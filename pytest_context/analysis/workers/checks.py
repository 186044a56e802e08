"""The faults that the checks on workers look for. Each gives one line for each fault."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import TypeAlias

from pytest_context.analysis.budget.limits import provenance
from pytest_context.analysis.workers.citations import cited_in, claims_in, uncited_sections
from pytest_context.analysis.workers.crossing import LeakedBlock
from pytest_context.analysis.workers.worker import (
    Worker,
    inherited_by,
    leaks_of,
    tools_offered,
    window_of,
)
from pytest_context.redaction import holds
from pytest_context.trace import Window, conversation_of, exchange_of
from pytest_context.windows.message_flow import received_blocks, results_in_text
from pytest_context.windows.text_matching import spaced, unescape
from pytest_context.wording import counted, excerpt, plain

Pattern: TypeAlias = "str | re.Pattern[str]"
Bounds: TypeAlias = tuple[float, float]


def _named(worker: Worker | Window) -> str:
    return f"`{plain(worker.name)}`"


def leak_summary(leaks: Sequence[LeakedBlock]) -> str:
    """How many tokens, of what, with the start of the largest piece as evidence."""
    worst = max(leaks, key=lambda leak: leak.tokens).block
    kinds = [leak.block.kind == "tool_result" for leak in leaks]
    what = [
        counted(number, noun)
        for number, noun in ((sum(kinds), "tool result"), (kinds.count(False), "turn"))
        if number
    ]
    source = f"from `{plain(worst.tool)}` " if worst.kind == "tool_result" else ""
    return f"{' and '.join(what)}, the largest {source}{excerpt(worst.text, 50)}"


def _crossing_note(worker: Worker) -> str:
    parent = window_of(worker).parent
    calls = [*window_of(worker).calls, *(parent.calls if parent else ())]
    return provenance([call for call in calls if call.source == "projected"])


def oversized(workers: Sequence[Worker], at_most: float) -> Iterator[str]:
    for worker in sorted(workers, key=lambda worker: -worker.crossing):
        if worker.crossing > at_most:
            cause = (
                f"it leaks {leak_summary(leaks_of(worker))}"
                if leaks_of(worker)
                else f"its distillate begins {excerpt(worker.distillate, 50)}"
            )
            yield (
                f"crossing {worker.crossing:,} tokens{_crossing_note(worker)} from worker "
                f"{_named(worker)}, limit {at_most:,}: {cause}"
            )


def breaches_of_isolation(workers: Sequence[Worker]) -> Iterator[str]:
    for worker in sorted(workers, key=lambda worker: -worker.leaked):
        parent = window_of(worker).parent
        if leaks_of(worker):
            target = f"to {_named(parent)}" if parent else "in what it returns"
            yield (
                f"worker {_named(worker)} leaks {worker.leaked:,} tokens{_crossing_note(worker)} "
                f"{target}: {leak_summary(leaks_of(worker))}"
            )
        if inherited_by(worker) and parent:
            tokens = sum(leak.tokens for leak in inherited_by(worker))
            yield (
                f"worker {_named(worker)} inherits {tokens:,} tokens of the history of "
                f"{_named(parent)}: {leak_summary(inherited_by(worker))}"
            )


def bad_citations(
    worker: Worker, known: Collection[str], pattern: Pattern | None, ignored: Collection[str]
) -> Iterator[str]:
    claims = claims_in(worker.distillate, ignored)
    if not claims:
        yield f"worker {_named(worker)} makes no claim: it sent {excerpt(worker.distillate, 50)}"
    read = _ids_read(worker)
    for claim in claims:
        cited, quoted = cited_in(claim, pattern, known), excerpt(claim, 60)
        if not cited:
            yield f"worker {_named(worker)} cites nothing for {quoted}"
        for source in cited:
            cites = f"worker {_named(worker)} cites {plain(source)}"
            if source not in known:
                yield f"{cites}, which does not exist: {quoted}"
            elif not re.search(rf"(?<![\w-]){re.escape(source)}(?![\w-])", read):
                yield f"{cites}, which it never read: {quoted}"


def advice_on_sections(
    workers: Sequence[Worker],
    known: Collection[str],
    pattern: Pattern | None,
    ignored: Collection[str],
) -> str:
    """Empty unless a section that cites nothing may be one that has no findings to cite for."""
    cites = partial(cited_in, pattern=pattern, known=known)
    found = (t for each in workers for t in uncited_sections(each.distillate, ignored, cites))
    titles = [*{title.casefold(): title for title in found}.values()]
    if not titles:
        return ""
    names = json.dumps([*map(plain, (*ignored, *titles))], ensure_ascii=False)
    return (
        f"Nothing under {' or '.join(map(excerpt, titles))} has a citation. "
        f"If no findings belong there, pass ignore_sections={names}."
    )


def _ids_read(worker: Worker) -> str:
    """Where the id of a source that it read can stand: a result, or the call that fetched one.

    A worker that was offered no tool but its output schema was given its sources in its prompt.
    """
    conversation = conversation_of(window_of(worker))
    written = (block for turn in conversation.turns for block in turn.reply_blocks)
    blocks = [each.block for each in received_blocks(conversation)]
    blocks += [block for block in written if block.kind in ("tool_call", "tool_result")]
    answered = {block.call_id for block in blocks if block.kind == "tool_result"}
    if answered or set(worker.tools) - {call.tool for call in conversation.turns[-1].open_calls}:
        blocks = [block for block in blocks if block.call_id in answered]
    blocks += results_in_text(conversation)
    return "\n".join(unescape(block.text) for block in blocks)


def forbidden_tools(role: str, window: Window, allowed: Collection[str]) -> Iterator[str]:
    extra = [
        f"`{plain(name)}`"
        for name in tools_offered(window)
        if not any(name == pattern or fnmatchcase(name, pattern) for pattern in allowed)
    ]
    if extra:
        yield (
            f"{role} {_named(window)} was offered {', '.join(extra)}; "
            f"allowed: {plain(', '.join(allowed)) or 'no tools'}"
        )


def wrong_effort(
    workers: Sequence[Worker], number: Bounds | None, tool_calls: Bounds | None, depth: float
) -> Iterator[str]:
    if number and not number[0] <= len(workers) <= number[1]:
        names = ", ".join(map(_named, workers[:6])) + (", ..." if len(workers) > 6 else "")
        yield f"{counted(len(workers), 'worker')}, expected {_range(number)}: {names}"
    for worker in workers:
        if tool_calls and not tool_calls[0] <= worker.tool_calls <= tool_calls[1]:
            made = counted(worker.tool_calls, "tool call")
            yield f"worker {_named(worker)} made {made}, expected {_range(tool_calls)}"
        chain = [plain(each.name) for each in conversation_of(window_of(worker)).ancestry()]
        if len(chain) - 1 > depth:
            yield (
                f"worker {_named(worker)} is at depth {len(chain) - 1}, limit {depth}: "
                f"{' > '.join(reversed(chain))}"
            )


def _range(bounds: Bounds) -> str:
    low, high = bounds
    if high == float("inf"):
        return f"{low} or more"
    return f"{low}" if low == high else f"{low} to {high}"


def poor_briefs(
    workers: Sequence[Worker], contain: Sequence[Pattern], distinct: bool
) -> Iterator[str]:
    seen: dict[str, Worker] = {}
    for worker in workers:
        for wanted in contain:
            if not _contains(worker.brief, wanted):
                shown = excerpt(wanted if isinstance(wanted, str) else wanted.pattern, 40)
                yield f"the brief of worker {_named(worker)} lacks {shown}: {excerpt(worker.brief)}"
        # A topic may be given in the system prompt, with the same question for all.
        system = exchange_of(window_of(worker).calls[0]).prompt.system
        twin = seen.setdefault(spaced("\n".join((*system, worker.brief))), worker)
        if distinct and twin is not worker:
            yield (
                f"workers {_named(twin)} and {_named(worker)} have the same brief: "
                f"{excerpt(worker.brief)}"
            )


def _contains(text: str, wanted: Pattern) -> bool:
    return holds(text, wanted) if isinstance(wanted, str) else bool(wanted.search(text))


def changed_instructions(worker: Worker) -> str | None:
    """What has changed, since it was recorded, in the request that decides a worker's reply."""
    for call in window_of(worker).calls:
        old, new = exchange_of(call).recorded, exchange_of(call).seen
        if old and old.system != new.system:
            return f"the system prompt of worker {_named(worker)} has changed"
    first = exchange_of(window_of(worker).calls[0])
    if first.recorded:
        old_brief, new_brief = (
            [message.text for message in prompt.history.messages()]
            for prompt in (first.recorded, first.seen)
        )
        if old_brief != new_brief:
            return f"the brief of worker {_named(worker)} has changed"
    return None
