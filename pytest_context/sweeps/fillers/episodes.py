"""Filler that is an agent's own past: earlier chats, and earlier tool calls.

Recordings hold this text. Changing a word, or the order of the draws, makes them all stale.
"""

from __future__ import annotations

import itertools
import json
from abc import abstractmethod
from collections.abc import Iterator, Sequence

from pytest_context.content import Json
from pytest_context.counting.models import profile_of
from pytest_context.protocols import filler_calls
from pytest_context.sweeps.document import Document, Episode, digest, messages_of
from pytest_context.sweeps.fillers.base import Count, Cutter, Filler
from pytest_context.sweeps.fillers.prose import SCENES, Dice, Scene, paragraph, remarks, sentence

# Each message's count is rounded, which tells in a short filler. More are counted as one text.
_COUNTED_APART = 24

_GREETINGS = (
    "I was pottering about in the {scene}. Any thoughts on the {thing}?",
    "Something different: how do people keep the {scene} in order?",
    "Could we chat about the {scene} for a moment? The {thing} is {state}.",
    "I have been putting off {chore}. Does that matter?",
    "Just wondering whether the {thing} belongs {spot}.",
)
_FOLLOW_UPS = (
    "That makes sense. And the {thing}?",
    "Fair enough. Is {chore} worth the bother?",
    "I see. Mine is {state}, and it lives {spot}.",
    "Thanks. Anything else about the {scene}?",
    "Good to hear. I only get round to {chore} {time}.",
)
_ERRANDS = (
    "See what the household notes say about the {scene}.",
    "Have a look at the notes on the {scene}, please.",
    "Is there anything written down about the {scene}?",
    "Check the notes before I start {chore}.",
)
_CLOSINGS = (
    "I have read the notes, and nothing there needs attention.",
    "The notes on the {scene} are all routine.",
    "Nothing stands out in those notes.",
    "Done. The {scene} is much as usual.",
)


class _Episodes(Filler):
    _noun: str

    @abstractmethod
    def _messages(self, scene: Scene, dice: Dice, call_id: str) -> list[Json]:
        """One episode. `call_id` is free for a tool call to use."""

    def _order(self, seed: int) -> Iterator[Document]:
        dice = Dice(self.name, seed)
        for number in itertools.count(1):
            call_id = filler_calls.call_id(digest(seed, number))
            messages = self._messages(dice.pick(SCENES), dice, call_id)
            yield _episode(f"{self._noun}-{number}", messages)

    def _weigh(self, documents: Sequence[Document], count: Count, model: str) -> int:
        framing = profile_of(model).framing
        messages = [message for document in documents for message in _messages_in(document)]
        calls = [block for block in map(_block, messages) if block["type"] == "tool_use"]
        added = sum(framing.call + framing.argument * len(call["input"]) for call in calls)
        texts = [*map(_text, messages)]
        pieces = texts if len(texts) <= _COUNTED_APART else ["".join(texts)]
        return sum(map(count, pieces)) + framing.message * len(messages) + added


class ConversationFiller(_Episodes):
    name = "conversation"
    _noun = "chat"

    def _messages(self, scene: Scene, dice: Dice, call_id: str) -> list[Json]:
        messages = []
        for form in (dice.pick(_GREETINGS), *dice.deal(_FOLLOW_UPS, 2)):
            messages.append(_said("user", sentence(form, scene, dice)))
            messages.append(_said("assistant", remarks(scene, dice, dice.pick((2, 3)))))
        return messages

    def _cutters(self, document: Document) -> list[Cutter]:
        texts = [_text(message) for message in _messages_in(document)]
        # Where the framing of one more exchange would overshoot, the first answer runs on instead.
        one_exchange = [texts[0], " ".join(texts[1::2])]
        return [_chat_cutter(document, texts), _chat_cutter(document, one_exchange)]


class Trajectory(_Episodes):
    name = "trajectory"
    _noun = "step"

    def __init__(self, format: filler_calls.Format) -> None:
        self._format = format

    def __repr__(self) -> str:
        return f"fillers.trajectory({'' if self._format == 'anthropic' else repr(self._format)})"

    def documents(
        self, length: int, *, unit: str, seed: int, count: Count, model: str = ""
    ) -> list[Document]:
        episodes = super().documents(length, unit=unit, seed=seed, count=count, model=model)
        return [*map(self._in_format, episodes)]

    def _in_format(self, episode: Document) -> Episode:
        """Only once it has been cut and weighed, so that each format has the same errands."""
        messages = [filler_calls.in_format(each, self._format) for each in _messages_in(episode)]
        return Episode(episode.id, episode.text, json.dumps(messages))

    def _messages(self, scene: Scene, dice: Dice, call_id: str) -> list[Json]:
        tool, argument = dice.pick(filler_calls.TOOLS)
        arguments = {argument: f"{scene.name} {dice.pick(scene.things)}"}
        call = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
        notes = "\n".join(paragraph(scene, dice) for _ in range(3))
        return [
            _said("user", sentence(dice.pick(_ERRANDS), scene, dice)),
            _said("assistant", [call]),
            _said("user", [{"type": "tool_result", "tool_use_id": call_id, "content": notes}]),
            _said("assistant", sentence(dice.pick(_CLOSINGS), scene, dice)),
        ]

    def _cutters(self, document: Document) -> list[Cutter]:
        errand, call, result, closing = _messages_in(document)
        notes = _text(result)

        def with_less_result(size: int) -> Document:
            shorter = _said("user", [{**_block(result), "content": notes[:size]}])
            return _episode(document.id, [errand, call, shorter, closing])

        # The framing of a tool call alone may be more than there is room for.
        return [with_less_result, _chat_cutter(document, [_text(errand), notes])]


def _chat_cutter(document: Document, texts: list[str]) -> Cutter:
    """Keeps the start of a chat, in which each user's message is still answered."""

    def cut(size: int) -> Document:
        messages: list[Json] = []
        for question, answer in zip(texts[::2], texts[1::2], strict=True):
            if size > 0:
                # The API refuses an empty message.
                asked, answered = question[:size], answer[: max(1, size - len(question) - 1)]
                messages += [_said("user", asked.rstrip()), _said("assistant", answered.rstrip())]
            size -= len(question) + len(answer) + 2
        return _episode(document.id, messages)

    return cut


def _said(role: str, content: str | list[Json]) -> Json:
    return {"role": role, "content": content}


def _block(message: Json) -> Json:
    content = message["content"]
    return {"type": "text", "text": content} if isinstance(content, str) else content[0]


def _text(message: Json) -> str:
    block = _block(message)
    if block["type"] == "tool_use":
        return " ".join([block["name"], *itertools.chain(*block["input"].items())])
    return str(block.get("text") or block["content"])


def _episode(name: str, messages: list[Json]) -> Episode:
    return Episode(name, "\n".join(map(_text, messages)), json.dumps(messages))


def _messages_in(document: Document) -> list[Json]:
    assert isinstance(document, Episode)
    return messages_of(document)
