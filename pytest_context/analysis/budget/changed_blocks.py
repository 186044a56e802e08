"""The block of a source that has grown the most, beside its earlier self.

A baseline keeps no messages. The earlier text comes from the other trace, or from the recording
of a projected call. Without either, only the new text can be shown, and the baseline's sizes say
which block that is.
"""

from collections.abc import Sequence
from dataclasses import replace

from pytest_context.analysis.budget.block_list import list_blocks
from pytest_context.analysis.budget.contents import RESULT, blocks_by_source
from pytest_context.analysis.budget.counterparts import Cause, Counterparts
from pytest_context.analysis.budget.text_diff import Passage, changed_passages, marked, short_diff
from pytest_context.content import Block, Prompt
from pytest_context.trace import Call, Window, exchange_of
from pytest_context.wording import plain


def fullest_request(each: Counterparts, part: str) -> Prompt | None:
    call = fullest_call(each.windows, part)
    return exchange_of(call).seen if call else None


def passages_of(each: Counterparts, source: str) -> list[Passage]:
    old, new = _most_grown(each, source)
    return changed_passages(_shown(old), _shown(new)) if old and new else []


def with_diff(cause: Cause, each: Counterparts, source: str) -> Cause:
    old, new = _most_grown(each, source)
    if new is None:
        return cause
    title = f"A result of `{plain(new.tool)}`" if source.startswith(RESULT) else "A message"
    if old is None:
        return replace(cause, text="\n".join([f"{title} now reads:", *marked(" ", new.text)]))
    return replace(cause, text=short_diff(title, changed_passages(_shown(old), _shown(new))))


def _most_grown(each: Counterparts, source: str) -> tuple[Block | None, Block | None]:
    part = "tool_results" if source.startswith(RESULT) else "history"
    call, old_call = fullest_call(each.windows, part), fullest_call(each.old_windows, part)
    if call is None:
        return None, None
    later = exchange_of(call).seen
    earlier = exchange_of(old_call).seen if old_call else exchange_of(call).recorded
    if earlier is None:
        gains = _gains(each)
        return None, max(_of(source, later), key=lambda b: gains.get(b, len(b.text)), default=None)
    pairs = changed_pairs(earlier, later, source)
    return max(pairs, key=lambda pair: len(pair[1].text) - len(pair[0].text), default=(None, None))


def _gains(each: Counterparts) -> dict[Block, int]:
    """For the blocks that the baseline lists: how many characters larger they are."""
    return {
        block: size - each.old_blocks[key].largest
        for window in each.windows
        for key, listed in list_blocks(window).items()
        if key in each.old_blocks
        for (block, _), size in listed.forms.items()
    }


def changed_pairs(earlier: Prompt, later: Prompt, source: str) -> list[tuple[Block, Block]]:
    """Each block of the source that `earlier` lacks, after its earlier self or an empty one."""
    new = _of(source, later)
    held = list(blocks_by_source(earlier))
    by_call = {block.call_id: block for name, block in held if name.startswith(RESULT)}
    kept = set(new)
    gone = iter([block for name, block in held if name == source and block not in kept])
    known = {block for _, block in held}
    return [
        (
            (by_call.get(b.call_id) if source.startswith(RESULT) else None)
            or next(gone, Block("text")),
            b,
        )
        for b in new
        if b not in known
    ]


def _of(source: str, prompt: Prompt) -> list[Block]:
    return [block for name, block in blocks_by_source(prompt) if name == source]


def fullest_call(windows: Sequence[Window], part: str) -> Call | None:
    """Of those that have the most of that part, the largest."""
    calls = (call for window in windows for call in window.calls)
    return max(calls, key=lambda call: (getattr(call.parts, part), call.context), default=None)


def _shown(block: Block) -> str:
    return "\n".join(filter(None, [block.text, *(f"[{each.kind} block]" for each in block.media)]))
