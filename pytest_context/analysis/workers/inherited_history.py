"""What of a parent's history a worker starts with.

The worker's first request is compared with the parent's last turn before it. The task that opens
the parent's history may be shared. The first rule that fits gives what is inherited.

1. The parent's replies, tool calls and results that the request holds unchanged. Worked examples
   that open both windows do not count.
2. All that the parent's request has gained since its first, if the worker's holds all of that and
   the parent's first block. A supervisor that passes its state on whole does this.
3. The texts of the history that stand word for word in the request, if they are 80% of them or
   more, and one of the parent's own turns is retold. What the parent wrote in the brief does not
   count.

Example: a lead has read five pages, and its code pastes the whole transcript into one message for a
worker. That is rule 3. Pasting the one page that the worker needs is a brief, and inherits nothing.
"""

from pytest_context.content import Block, Message, Prompt
from pytest_context.exchange import Conversation
from pytest_context.windows.continuation import writes_out
from pytest_context.windows.message_flow import said_in
from pytest_context.windows.text_matching import DISTINCTIVE_LENGTH, spaced, words

# A worker that is given less of the history than this was given a selection: a brief.
_MOST = 0.8


def inherited(parent: Conversation, worker: Conversation) -> list[Block]:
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
    # A saved log takes each example's reply for a call, but has usage only for the real ones.
    opening = next((turn for turn in earlier if turn.usage), earlier[0]).prompt.history
    are_examples = set(copied) <= set(opening.blocks()) and first.history.since(opening) is None
    if copied and not are_examples:
        return copied
    # In a supervisor's state, other workers' answers are the user's text, so rule 1 misses them.
    given = set(first.history.blocks())
    opened_with = opening.blocks()
    added = [block for block in last.prompt.history.blocks() if block not in opened_with]
    if added and given >= {*added, *opened_with[:1]}:
        return added
    return _flattened(history, spoken, briefing, first)


def _flattened(
    history: list[Block], spoken: set[Block], briefing: Message, first: Prompt
) -> list[Block]:
    """Rule 3. Findings alone are a brief. With the parent's own turns, they are its history."""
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
