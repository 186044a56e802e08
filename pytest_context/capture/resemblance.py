"""How alike two requests are, from 0 to 1, by the share of their words that they have in common."""

from functools import cache

from pytest_context.content import History, Prompt
from pytest_context.windows.text_matching import overlap, vocabulary


class Resemblance:
    """Each new window is compared with many recorded ones, so it splits each request only once."""

    def __init__(self) -> None:
        words_of = cache(lambda texts: vocabulary("\n".join(texts)))

        def likeness(old: tuple[str, ...], new: tuple[str, ...]) -> float:
            return 1.0 if old == new else overlap(words_of(old), words_of(new))

        self._said = cache(_said)
        self._likeness = likeness
        # Many windows have one role, and few have the same messages.
        self._likeness_of_roles = cache(likeness)

    def of_messages(self, old: Prompt, new: Prompt) -> float:
        return self._likeness(self._said(old.history), self._said(new.history))

    def of_roles(self, old: Prompt, new: Prompt) -> float:
        return self._likeness_of_roles(_role(old), _role(new))


def _said(history: History) -> tuple[str, ...]:
    return tuple(block.text for block in history.blocks())


def _role(prompt: Prompt) -> tuple[str, ...]:
    return (*prompt.system, *[tool.name for tool in prompt.declared_tools])
