"""Keeps a plan from a provider where no test's observation would.

A process that is told its provider's address in some other way is beyond us.
"""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from pytest_context.capture.outside import refuse_calls
from pytest_context.capture.patches.patcher import Patches
from pytest_context.capture.proxy.addresses import split_path
from pytest_context.capture.proxy.environment import Proxy
from pytest_context.capture.proxy.providers import URL_VARIABLES, provider_urls
from pytest_context.capture.proxy.routes import Owner
from pytest_context.errors import MissingRecording

# The place of `env` among the arguments of `Popen`.
_ENV = 10


def refuse_stray_calls(patches: Patches) -> None:
    """Beneath each test's own patches: for imports, hooks, and threads that outlive a test."""
    refuse_calls(
        patches,
        lambda: MissingRecording(
            "--context-plan calls no provider, and this model call is made outside any test"
        ),
    )


def lead_children_to(proxy: Proxy, patches: Patches) -> None:
    """Give each new process the proxy's variables, unless it has those of `context_proxy`."""

    def led(given: Mapping[Any, Any] | None) -> dict[str, str]:
        pairs = (os.environ if given is None else given).items()
        env = {os.fsdecode(name): os.fsdecode(value) for name, value in pairs}
        # Nothing is forwarded, so an address that could not be used is as good as none.
        urls = {n: env[n] for n in URL_VARIABLES if env.get(n, "").startswith(("http:", "https:"))}
        direct = {name: url for name, url in provider_urls(urls).items() if not _is_ours(url)}
        return env | proxy.variables(Owner.here(None, None), direct)

    def leading(start: Callable[..., None]) -> Callable[..., None]:
        @wraps(start)
        def begin(process: object, *args: Any, **kwargs: Any) -> None:
            if len(args) > _ENV:
                args = (*args[:_ENV], led(args[_ENV]), *args[_ENV + 1 :])
            else:
                kwargs["env"] = led(kwargs.get("env"))
            start(process, *args, **kwargs)

        return begin

    patches.replace(subprocess.Popen, "__init__", leading)


def _is_ours(url: str) -> bool:
    return bool(split_path("/" + url.split("/", 3)[-1])[0])
