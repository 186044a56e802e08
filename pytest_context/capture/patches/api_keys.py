"""Stand-in API keys, without which the SDKs refuse to build the request that we would replay."""

import os
from collections.abc import Callable
from functools import wraps
from types import ModuleType
from typing import Any

from pytest_context.capture.patches.patcher import Patches
from pytest_context.protocols.registry import SDKS

_STAND_IN = "replay-only"


def excuse_missing_keys(patches: Patches) -> None:
    """For a test whose requests we answer ourselves, from a recording or a script."""
    supply_key_variables(patches)
    excuse_keyless_anthropic_clients(patches)


def supply_key_variables(patches: Patches) -> None:
    for name in (sdk.key_variable for sdk in SDKS):
        before = os.environ.get(name)
        if not before:
            os.environ[name] = _STAND_IN
            patches.callback(_restore, name, before)


def _restore(name: str, value: str | None) -> None:
    if os.environ.get(name) == _STAND_IN:
        del os.environ[name]
        os.environ.update({} if value is None else {name: value})


def excuse_keyless_anthropic_clients(patches: Patches) -> None:
    """Let a client that was built without a key send its request."""

    def patch(anthropic: ModuleType) -> None:
        for client in (anthropic.Anthropic, anthropic.AsyncAnthropic):
            patches.replace(client, "_validate_headers", lambda _: lambda *_args, **_kwargs: None)

    patches.when_imported("anthropic", patch)


def excuse_keyless_construction(patches: Patches) -> None:
    """Let a client be built without a key, leaving the environment as other tests expect it."""

    def lenient(construct: Callable[..., None]) -> Callable[..., None]:
        @wraps(construct)
        def __init__(client: object, *args: Any, **kwargs: Any) -> None:
            with Patches() as briefly:
                supply_key_variables(briefly)
                construct(client, *args, **kwargs)

        return __init__

    def patch(openai: ModuleType) -> None:
        for client in (openai.OpenAI, openai.AsyncOpenAI):
            patches.replace(client, "__init__", lenient)

    patches.when_imported("openai", patch)
