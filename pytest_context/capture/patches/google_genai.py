"""Has google-genai send its asynchronous requests through httpx, where we see them.

It prefers aiohttp where that is installed, and otherwise uses httpx of its own accord. A client
that was given an aiohttp session, or that needs one for mutual TLS, keeps it. Its calls are then
reported as not measured, as are those of a version that lacks these names.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from types import ModuleType
from typing import Any

from pytest_context.capture.patches.patcher import Patches

# A client also asks when it is built and closed, and may outlive the test. Those answers stand.
_is_sending: ContextVar[bool] = ContextVar("pytest_context_genai_sending", default=False)


def prefer_httpx(patches: Patches) -> None:
    def patch(module: ModuleType) -> None:
        client = module.BaseApiClient
        if hasattr(client, "_use_aiohttp") and hasattr(client, "_async_request_once"):
            patches.replace(client, "_async_request_once", _marked)
            patches.replace(client, "_use_aiohttp", _unless_sending)

    patches.when_imported("google.genai._api_client", patch)


def _marked(send: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(send)
    async def sending(client: Any, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        has_own_session = getattr(client._http_options, "aiohttp_client", None)
        token = _is_sending.set(client._async_httpx_client is not None and not has_own_session)
        try:
            return await send(client, *args, **kwargs)
        finally:
            _is_sending.reset(token)

    return sending


def _unless_sending(uses_aiohttp: Callable[[object], bool]) -> Callable[[object], bool]:
    return lambda client: uses_aiohttp(client) and not _is_sending.get()
