"""The text in what a LangGraph node or tool hands back."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from functools import cache

from pytest_context.protocols.anthropic import read_message
from pytest_context.protocols.langchain import translate_message
from pytest_context.windows.call_site import CallSite

_DEEPEST = 12


def handed_back(site: CallSite) -> Callable[[], str] | None:
    """The site's output without what it was given, read only if it is asked for."""
    if site.returned is None:
        return None

    @cache
    def text() -> str:
        given = set(_texts(site.received))
        return "\n".join(each for each in _texts(site.returned) if each and each not in given)

    return text


def _texts(value: object, depth: int = 0) -> Iterator[str]:
    inner: object = ()
    if isinstance(value, str):
        yield value
    elif hasattr(value, "content") and hasattr(value, "response_metadata"):
        yield from (block.text for block in read_message(translate_message(value)).blocks)
    elif isinstance(value, Mapping):
        inner = [item for key, item in value.items() if key not in ("role", "type", "id")]
    elif isinstance(value, list | tuple | set):
        inner = value
    elif hasattr(value, "update") and hasattr(value, "goto"):
        inner = [value.update]
    elif is_dataclass(value) or hasattr(value, "model_fields_set"):
        inner = list(getattr(value, "__dict__", {}).values())
    if depth < _DEEPEST and isinstance(inner, list | tuple | set):
        for item in inner:
            yield from _texts(item, depth + 1)
