"""`pytest_context.window`."""

import inspect
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

from pytest_context.errors import UsageError
from pytest_context.windows.call_site import CallSite, current_site, pinned_site

Function = TypeVar("Function", bound=Callable[..., Any])


class window:
    """Name the window of the model calls made inside it. A context manager or a decorator."""

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or not name:
            raise UsageError(f'window takes a name, as in window("researcher"), not {name!r}')
        self._name = name

    def __enter__(self) -> None:
        pinned_site.set(CallSite("window", self._name, current_site(), outer=pinned_site.get()))

    def __exit__(self, *_: object) -> None:
        if entered := pinned_site.get():
            pinned_site.set(entered.outer)

    def __call__(self, function: Function) -> Function:
        @wraps(function)
        def named(*args: object, **kwargs: object) -> object:
            with self:
                return _noted(function(*args, **kwargs))

        @wraps(function)
        async def named_coroutine(*args: object, **kwargs: object) -> object:
            with self:
                return _noted(await function(*args, **kwargs))

        if inspect.isgeneratorfunction(function):
            return cast(Function, _named_generator(self._name, function))
        if inspect.isasyncgenfunction(function):
            return cast(Function, _named_async_generator(self._name, function))
        return cast(Function, named_coroutine if inspect.iscoroutinefunction(function) else named)


def _noted(output: object) -> object:
    """Keep a text that the window returns. Its caller will pick from anything richer."""
    if isinstance(output, str) and (site := pinned_site.get()):
        site.returned = output
    return output


class _Steps:
    """Names a generator's own steps, and not what its consumer does between them."""

    def __init__(self, name: str) -> None:
        self._site: CallSite | None = CallSite("window", name, current_site())

    @contextmanager
    def inside(self) -> Iterator[None]:
        outer = pinned_site.get()
        pinned_site.set(self._site)
        try:
            yield
        finally:
            self._site = pinned_site.get()
            pinned_site.set(outer)


def _named_generator(name: str, function: Callable[..., Any]) -> Callable[..., object]:
    @wraps(function)
    def named(*args: object, **kwargs: object) -> Generator[object, object, object]:
        generator, steps = function(*args, **kwargs), _Steps(name)
        resume, given = generator.send, cast(object, None)
        while True:
            try:
                with steps.inside():
                    item = resume(given)
            except StopIteration as end:
                return end.value
            try:
                resume, given = generator.send, (yield item)
            except BaseException as error:
                resume, given = generator.throw, error

    return named


def _named_async_generator(name: str, function: Callable[..., Any]) -> Callable[..., object]:
    @wraps(function)
    async def named(*args: object, **kwargs: object) -> AsyncGenerator[object, object]:
        generator, steps = function(*args, **kwargs), _Steps(name)
        resume, given = generator.asend, cast(object, None)
        while True:
            try:
                with steps.inside():
                    item = await resume(given)
            except StopAsyncIteration:
                return
            try:
                resume, given = generator.asend, (yield item)
            except BaseException as error:
                resume, given = generator.athrow, error

    return named
