"""Keeps the tools that a LangChain fake drops, as one does whose `bind_tools` returns `self`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, wraps
from typing import Any

from pytest_context.capture.patches.patcher import Patches

# The key of a run's metadata under which the dropped tools reach our callback.
BOUND_TOOLS = "pytest_context_tools"


class Fakes:
    """The chat models that take tools, and did not come with one of LangChain's integrations."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self._wrapped: set[type] = set()

    def keep_tools(self, patches: Patches, base: type) -> None:
        """Wrap each `bind_tools` below `base`: now, and when a later class is first used."""

        def wrap(model: type) -> None:
            owner = next(each for each in model.__mro__ if "bind_tools" in vars(each))
            if owner.__module__.startswith("langchain"):
                return
            self.names.add(model.__name__)
            if owner not in self._wrapped:
                self._wrapped.add(owner)
                patches.replace(owner, "bind_tools", partial(_keeping_tools, base))

        def wrapping(construct: Callable[..., None]) -> Callable[..., None]:
            @wraps(construct)
            def __init__(model: object, /, *args: Any, **kwargs: Any) -> None:
                wrap(type(model))
                construct(model, *args, **kwargs)

            return __init__

        for model in _subclasses(base):
            wrap(model)
        patches.replace(base, "__init__", wrapping)


def _keeping_tools(base: type, bind_tools: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(bind_tools)
    def keeping(model: object, tools: Sequence[object], *args: Any, **kwargs: Any) -> Any:
        bound = bind_tools(model, tools, *args, **kwargs)
        is_bare = _has_no_tools(bound, base)
        return bound.with_config(metadata={BOUND_TOOLS: list(tools)}) if is_bare else bound

    return keeping


def _has_no_tools(bound: object, base: type) -> bool:
    """It is the model itself, or a binding of it to options of which none is a list."""
    if issubclass(type(bound), base):
        return True
    if not issubclass(type(getattr(bound, "bound", None)), base):
        return False
    return not any(isinstance(each, list | tuple) for each in getattr(bound, "kwargs", {}).values())


def _subclasses(base: type[object]) -> Iterator[type]:
    for subclass in base.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
