"""A call's context block by block, with figures that add up to each of its parts.

A counter sizes the blocks, and each part's tokens are then shared among its own. What has no text
is an entry too: the provider's tool prompt and framing, what a transcript leaves out, and what a
server tool added during the call.

Example: `read` has 900 tokens of results in this call, and its two results count as 200 and 400.
They are given 300 and 600.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pytest_context.content import Block, Prompt, Tool
from pytest_context.counting.meter import Meter
from pytest_context.counting.pieces import Piece, share
from pytest_context.counting.request_counter import RequestCounter, keeps_thinking
from pytest_context.counting.running_totals import KnownSizes, RunningTotals
from pytest_context.protocols.fields import read_format
from pytest_context.trace import Call, exchange_of, hidden_tool_prompt

# With this much leeway the text is scaled, and the framing keeps its size.
_TEXT_ERROR = 1.0
_BLOCK_TITLES = {
    "text": "text",
    "tool_call": "call of `{}`",
    "tool_result": "result of `{}`",
    "thinking": "thinking",
    "compaction": "summary",
    "other": "block of another type",
    "extra": "other fields",
}


@dataclass(slots=True)
class SizedBlock:
    title: str
    text: str
    piece: Piece
    # The text of the system prompt, the tool or the block of a message that it stands for.
    subject: str | Tool | Block | None = None
    # For a block of a message: as in `message 3, user`.
    place: str = ""
    tokens: int = 0


def context_blocks(call: Call, meter: Meter) -> list[SizedBlock]:
    """In the order in which the model read them. Their tokens add up to `call.context`."""
    prompt, parts = exchange_of(call).seen, call.parts
    counter = meter.offline_counter(call.model)
    fixed = counter.fixed(prompt)
    system = list(_system(prompt, counter, fixed[0]))
    tool_pieces = [piece for piece in fixed if piece.slot == "tool"]
    tools = [
        SizedBlock(f"tool `{tool.full_name}`", tool.text, piece, tool)
        for tool, piece in zip(prompt.tools, tool_pieces, strict=True)
    ]
    messages, frames = _messages(prompt, counter)
    frames += sum(piece.frame for piece in fixed if piece.slot == "request")
    framing = _unseen("the provider's framing of the messages", Piece("history", frame=frames))
    served = list(_server_results(call, messages))

    hidden = _unseen("the provider's hidden tool prompt", Piece("tool_prompt"))
    hidden.tokens = hidden_tool_prompt(parts)
    inferred = _unseen("inferred: what the transcript leaves out", Piece("system"))
    inferred.tokens = parts.inferred
    _share(parts.system - parts.inferred, system)
    _share(parts.history, [*(each for each in messages if each.piece.slot != "result"), framing])
    for name, namesakes in _by_name(tools, "tool").items():
        _share(parts.tools_by_name.get(name, 0), namesakes)
    for name, results in _by_name([*messages, *served], "result").items():
        _share(parts.tool_results_by_name.get(name, 0), results)

    opening = [each for each in (inferred, hidden) if each.tokens]
    opening += [*tools, *(each for each in system if each.text or each.tokens)]
    return [*opening, *messages, *(each for each in (*served, framing) if each.tokens)]


def title_of(block: Block) -> str:
    marks: list[str] = [media.kind for media in block.media]
    marks += ["encrypted"] if block.encrypted_chars and not block.text else []
    marks += ["error"] if block.is_error else []
    title = _BLOCK_TITLES[block.kind].format(block.tool)
    if block.kind == "other" and block.media:
        title = marks.pop(0)
    return f"{title} ({', '.join(marks)})" if marks else title


def _unseen(title: str, piece: Piece) -> SizedBlock:
    return SizedBlock(title, "", piece)


def _system(prompt: Prompt, counter: RequestCounter, whole: Piece) -> Iterator[SizedBlock]:
    schemas, descriptions = read_format(prompt.settings)
    for title, texts in (
        ("system prompt", prompt.system),
        ("output format", (*descriptions, *schemas)),
        ("other fields of the request", (prompt.extra,)),
    ):
        for text in texts:
            piece = Piece("system", text=counter.text(text)[0])
            yield SizedBlock(title, text, piece, text if texts is prompt.system else None)
    yield _unseen("the provider's framing of the system prompt", replace(whole, text=0))


def _messages(prompt: Prompt, counter: RequestCounter) -> tuple[list[SizedBlock], int]:
    """The blocks that are still in the context, and the tokens of the messages' framing."""
    totals = RunningTotals(counter, KnownSizes(), keeps_thinking=keeps_thinking(prompt))
    steps = list(prompt.history.backwards())[::-1]
    blocks, frames = [], 0
    for step, pieces in zip(steps, totals.pieces(steps), strict=True):
        place = f"message {step.length}, {step.message.role}"
        for piece in pieces:
            if block := piece.block:
                title = f"{place}: {title_of(block)}"
                blocks.append(SizedBlock(title, block.text, piece, block, place))
            else:
                frames += piece.size
    return blocks, frames


def _server_results(call: Call, messages: Sequence[SizedBlock]) -> Iterator[SizedBlock]:
    """A guess is adjusted first, so each takes what the results in the request leave over."""
    used = {block.tool for block in exchange_of(call).reply_blocks if block.on_server}
    sent = _by_name(messages, "result")
    for name in call.parts.tool_results_by_name:
        if name in used or name not in sent:
            title = f"added during the call by the server tool `{name}`"
            yield _unseen(title, Piece("result", name, guessed=1))


def _by_name(blocks: Sequence[SizedBlock], slot: str) -> dict[str, list[SizedBlock]]:
    groups = defaultdict(list)
    for block in blocks:
        if block.piece.slot == slot:
            groups[block.piece.name].append(block)
    return groups


def _share(total: int, blocks: Sequence[SizedBlock]) -> None:
    figures = share(total, [block.piece for block in blocks], _TEXT_ERROR)
    for block, figure in zip(blocks, figures, strict=True):
        block.tokens = figure
