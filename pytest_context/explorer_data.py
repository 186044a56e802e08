"""The shape of what only the HTML page shows: each turn's blocks, and each point's trials.

It travels on test reports beside the result, and is no part of the JSON file.
"""

from __future__ import annotations

from typing import Literal, NotRequired, TypeAlias, TypedDict

# The key of a text in `ExplorerData.texts`. It is empty where there is no text, or none is kept.
TextKey: TypeAlias = str
ChangeKind: TypeAlias = Literal["new", "changed", "larger", "repeated", "kept"]


class BlockChangeData(TypedDict):
    kind: ChangeKind
    note: str
    # In characters. It ranks the changes.
    gain: int
    diff: TextKey
    added: list[TextKey]


class BlockData(TypedDict):
    part: str
    # What the treemap keeps together inside the part: one tool's results, or the model's replies.
    group: str
    title: str
    place: str
    text: TextKey
    characters: int
    change: NotRequired[BlockChangeData]


class TurnBlocksData(TypedDict):
    number: int
    # The tokens of the system prompt, the tools, the history and the tool results.
    parts: list[int]
    source: str
    upper_bound: bool
    cache_read: int
    output_tokens: int
    # Positions in `TraceData.blocks`, in the order of reading, and the tokens of each.
    blocks: list[int]
    tokens: list[int]
    reply: list[int]


class WindowBlocksData(TypedDict):
    name: str
    parent: str | None
    model: str
    # It may have more turns than `turns` describes.
    turn_count: int
    turns: list[TurnBlocksData]
    # What its blocks were compared with: "the baseline", "the recording", both, or nothing.
    compared_with: list[str]
    # Sentences on changes that have no block to mark, such as a tool that has gone.
    notes: list[str]


class TraceData(TypedDict):
    blocks: list[BlockData]
    windows: list[WindowBlocksData]
    # The positions of the window, of its turn, and of the block in that, to show first.
    opening: list[int]
    # What a failed check is about, if that decided the opening: `the tools`, or `the context`.
    failure_about: str


class TrialData(TypedDict):
    # The position in the curve's `cases`.
    case: int | None
    repeat: int
    # None for a projected trial.
    score: float | None
    failure: str | None
    # Why it failed, or why it has no score.
    reason: TextKey
    output: TextKey
    tokens: int
    peak: int
    trace: TraceData | None


class ExplorerData(TypedDict):
    """One test's."""

    # Without credentials or control characters.
    texts: dict[TextKey, str]
    trace: TraceData | None
    # By curve and by point, as in the test's result. The lowest scores come first.
    trials: list[list[list[TrialData]]]
