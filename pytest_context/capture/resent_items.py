"""Work on a request's messages that is done once for each, however often it is sent again."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from pytest_context.content import Json
from pytest_context.protocols.registry import CONVERSATION_FIELDS

Result = TypeVar("Result")

# Enough for windows that take turns. Without a limit, copied histories would fill the memory.
_HISTORIES_KEPT = 16


class ResentItems(Generic[Result]):
    """A resent message is the same object, both from a `BodyReader` and from a recording."""

    def __init__(self, work: Callable[[Any], Result]) -> None:
        self._work = work
        # By `id`. The item is kept too, so that no other can take its id.
        self._known: dict[int, tuple[object, Result]] = {}
        self._longest = 0

    def split(self, body: Json) -> tuple[Json, dict[str, list[Result]]]:
        """The body without its conversation, and by field, the result for each item of that."""
        lists = [name for name in CONVERSATION_FIELDS if isinstance(body.get(name), list)]
        rest = {name: value for name, value in body.items() if name not in lists}
        return rest, {name: self._results(body[name]) for name in lists}

    def _results(self, items: list[Any]) -> list[Result]:
        known = self._known
        self._longest = max(self._longest, len(items))
        if len(known) > _HISTORIES_KEPT * self._longest:
            known.clear()
        for item in items:
            if id(item) not in known:
                known[id(item)] = item, self._work(item)
        return [known[id(item)][1] for item in items]
