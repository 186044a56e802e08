"""Stand-in API keys, without which the SDKs refuse to build the request that we would replay."""

import os
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from functools import partial, wraps
from inspect import iscoroutinefunction
from types import ModuleType
from typing import Any, TypeAlias

from pytest_context.capture.patches.aws_credentials import (
    defer_bedrock_credentials,
    excuse_missing_aws_credentials,
)
from pytest_context.capture.patches.patcher import Patches
from pytest_context.capture.patches.variables import STAND_IN, Exported
from pytest_context.protocols.registry import SDKS

_Table: TypeAlias = Mapping[str, tuple[str, ...]]

# For each module: its clients that cannot be built without a key, and the variable that gives one.
# A variable of Azure's is never left set, since `openai` and many agents would switch to Azure.
_NEED_A_KEY: Mapping[str, _Table] = {
    "openai": {
        "OPENAI_API_KEY": ("OpenAI", "AsyncOpenAI"),
        "AZURE_OPENAI_API_KEY": ("AzureOpenAI", "AsyncAzureOpenAI"),
    },
    "anthropic": {"ANTHROPIC_FOUNDRY_API_KEY": ("AnthropicFoundry", "AsyncAnthropicFoundry")},
    "google.genai": {"GEMINI_API_KEY": ("Client",)},
    "langchain_google_genai": {"GEMINI_API_KEY": ("ChatGoogleGenerativeAI",)},
}
# For each module: the methods that fetch a token from a cloud's sign-in service, and their classes.
_FETCH_A_TOKEN: Mapping[str, _Table] = {
    "openai": {"_get_azure_ad_token": ("AzureOpenAI", "AsyncAzureOpenAI")},
    "anthropic": {
        "_get_azure_ad_token": ("AnthropicFoundry", "AsyncAnthropicFoundry"),
        "_ensure_access_token": ("AnthropicVertex", "AsyncAnthropicVertex"),
    },
    "google.genai._api_client": {
        "_access_token": ("BaseApiClient",),
        "_async_access_token": ("BaseApiClient",),
    },
}


def excuse_missing_keys(patches: Patches) -> None:
    """For a test whose requests we answer ourselves, from a recording or a script."""
    supply_key_variables(patches)
    _excuse_keyless_anthropic_clients(patches)
    excuse_missing_aws_credentials(patches)
    for module in _FETCH_A_TOKEN:
        patches.when_imported(module, partial(_supply_tokens, patches, _FETCH_A_TOKEN[module]))


def supply_key_variables(patches: Patches) -> None:
    """Set the usual variables, and let a client that has none such be built without a key."""
    usual = [sdk.key_variable for sdk in SDKS if sdk.key_variable]
    for name in usual:
        _supply_variable(patches, name)
    # A test may remove a usual one, to see that its client is refused.
    excuse_keyless_construction(patches, unless=usual)


def _supply_variable(patches: Patches, name: str) -> None:
    if not os.environ.get(name):
        exported = Exported()
        exported.set({name: STAND_IN})
        patches.callback(exported.undo)


def _excuse_keyless_anthropic_clients(patches: Patches) -> None:
    """Let a client that was built without a key send its request."""

    def patch(anthropic: ModuleType) -> None:
        for client in (anthropic.Anthropic, anthropic.AsyncAnthropic):
            patches.replace(client, "_validate_headers", lambda _: lambda *_args, **_kwargs: None)

    patches.when_imported("anthropic", patch)


def excuse_keyless_construction(patches: Patches, unless: Container[str] = ()) -> None:
    """Let a client be built without a key, leaving the environment as other tests expect it."""

    def patch(table: _Table, module: ModuleType) -> None:
        for variable, client in _clients(table, module):
            if variable not in unless:
                patches.replace(client, "__init__", partial(_lenient, variable))

    for module, table in _NEED_A_KEY.items():
        patches.when_imported(module, partial(patch, table))
    defer_bedrock_credentials(patches)


def _lenient(variable: str, construct: Callable[..., None]) -> Callable[..., None]:
    """A stand-in is the last resort: it would displace any other way of signing in."""

    @wraps(construct)
    def __init__(client: object, *args: Any, **kwargs: Any) -> None:
        __tracebackhide__ = True
        # A secret that CI withholds is empty, which some clients accept until they send.
        if os.environ.get(variable) != "":
            with suppress(Exception):
                construct(client, *args, **kwargs)
                return
        with Patches() as briefly:
            _supply_variable(briefly, variable)
            construct(client, *args, **kwargs)

    return __init__


def _supply_tokens(patches: Patches, table: _Table, module: ModuleType) -> None:
    async def fetch_later(_client: object) -> str:
        return STAND_IN

    def stand_in(fetch: object) -> object:
        return fetch_later if iscoroutinefunction(fetch) else lambda _client: STAND_IN

    for method, client in _clients(table, module):
        if hasattr(client, method):
            patches.replace(client, method, stand_in)


def _clients(table: _Table, module: ModuleType) -> Iterator[tuple[str, type]]:
    """Those that this version of the module has."""
    for key, names in table.items():
        yield from ((key, getattr(module, name)) for name in names if hasattr(module, name))
