"""What of a parent's history a worker starts with."""

from pytest_context.content import Block, Message, Prompt
from pytest_context.exchange import Conversation
from pytest_context.windows.continuation import writes_out
from pytest_context.windows.message_flow import said_in
from pytest_context.windows.text_matching import DISTINCTIVE_LENGTH, spaced, words

# A worker that is given less of the history than this was given a selection: a brief.
_MOST = 0.8


def inherited(parent: Conversation, worker: Conversation) -> list[Block]:
    """The parent's turns in the worker's first request. A task that they share is not one."""
    earlier = [turn for turn in parent.turns if turn.finished < worker.started]
    if not earlier:
        return []
    last, first = earlier[-1], worker.turns[0].prompt
    briefing = last.reply or Message("assistant", ())
    messages = [*last.prompt.history.messages()[1:], briefing]
    blocks = (block for message in messages for block in message.blocks)
    history = [block for block in blocks if block.text and block.kind not in ("thinking", "extra")]
    spoken = {block for turn in earlier for block in turn.reply_blocks}
    held = {
        block
        for message in first.history.messages()
        for block in message.blocks
        if block.kind != "text" or message.role == "assistant"
    }
    copied = [block for block in history if block in held]
    # Examples that open both windows, each before its own question, are a shared prompt.
    # A saved log takes each example's reply for a call, but has usage only for the real ones.
    opening = next((turn for turn in earlier if turn.usage), earlier[0]).prompt.history
    are_examples = set(copied) <= set(opening.blocks()) and first.history.since(opening) is None
    if copied and not are_examples:
        return copied
    # A supervisor's state, passed on whole: other workers' answers stand in it as the user's.
    given = set(first.history.blocks())
    opened_with = opening.blocks()
    added = [block for block in last.prompt.history.blocks() if block not in opened_with]
    if added and given >= {*added, *opened_with[:1]}:
        return added
    return _flattened(history, spoken, briefing, first)


def _flattened(
    history: list[Block], spoken: set[Block], briefing: Message, first: Prompt
) -> list[Block]:
    """Findings may be passed on in a brief. With the parent's own turns, they are its history."""
    given = spaced("\n".join(text for block in briefing.blocks for text in said_in(block)))
    older = [b for b in history if b not in briefing.blocks and spaced(b.text) not in given]
    haystack = spaced("\n".join(first.texts()))
    prose = [block for block in older if block.kind != "tool_call" and words(block.text)]
    present = [block for block in prose if spaced(block.text) in haystack]
    own_turns = [block for block in older if block in spoken and _is_retold(block, haystack)]
    is_most = len(present) >= _MOST * len(prose) and len({*present, *own_turns}) >= 2
    return present if own_turns and is_most else []


def _is_retold(block: Block, haystack: str) -> bool:
    marks = (text for text in (block.text, block.call_id) if len(text) >= DISTINCTIVE_LENGTH)
    is_written_out = block.kind == "tool_call" and writes_out(haystack, block)
    return is_written_out or any(spaced(text) in haystack for text in marks)
