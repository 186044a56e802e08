"""Every change that is made to another package, and every private name of one that we rely on.

`patcher` applies and undoes the changes, which last for one test: `httpx_transport` and
`botocore_session` see the requests, `google_genai` steers that SDK's to httpx, and `other_clients`
notices those that pass them by. `langchain_hook` adds the `langchain_callbacks`,
`langchain_fakes` and `langchain_filler`. `threads` carries the scope along, and `retries` lets a
refusal end the agent at once. `api_keys` and `aws_credentials` let a replay run without a key, and
`variables` changes the environment for them and for the proxy.
"""

import sys
from operator import attrgetter

from pytest_context.errors import UsageError

PRIVATE_NAMES = {
    # Picks each request's transport, which we wrap.
    "httpx": ("Client._transport_for_url", "AsyncClient._transport_for_url"),
    "httpx2": ("Client._transport_for_url", "AsyncClient._transport_for_url"),
    # Every request passes through it.
    "aiohttp": ("ClientSession._request",),
    # The first thing that each of its ways to connect does.
    "websockets.sync.client": ("parse_uri",),
    "websockets.asyncio.client": ("parse_uri",),
    # Refuses a request that has no key, which a replay does not need.
    "anthropic": ("Anthropic._validate_headers", "AsyncAnthropic._validate_headers"),
    # LangChain has no public way to unregister a hook.
    "langchain_core.tracers.context": ("_configure_hooks",),
    # Every input of a chat model passes through it, streamed or not.
    "langchain_core.language_models.chat_models": ("BaseChatModel._convert_input",),
    # Holds what a unittest method raised, since pytest raises nothing for one.
    "_pytest.unittest": ("TestCaseFunction._excinfo",),
    # Lets a sweep's progress reach the terminal.
    "_pytest.capture": ("CaptureManager.global_and_fixture_disabled",),
}

# `plugin/folders.py` also reads pytest's `Config._tmp_path_factory._basetemp`. Only an instance has
# it, so a test replays in another temporary folder to see that it is still there. Likewise
# `plugin/fixture_log.py` reads `Function._request._fixture_defs`, and a test fetches a fixture by
# name.

# Two more only save time, so a version without them is left as it is.
# `pytest_context/__init__.py` changes `AssertionRewritingHook._must_rewrite`, and
# `redaction/clues.py` reads `os.environ._data`.

# `google_genai` and `api_keys` patch private names that older versions of those SDKs lack. Such a
# version is left as it is, and a test of each patch runs the real SDK.

# Values in LangChain's callbacks that no documentation promises. They cannot be looked up, so a
# test runs real graphs to see that they are still given.
NODE_TAG = "graph:step:"
SENT_PATH = "__pregel_push"
SUMMARY_SOURCE = "summarization"


def require_private_names(module: str) -> None:
    """Fail in one line if this imported module lacks a name that we rely on."""
    __tracebackhide__ = True
    for name in PRIVATE_NAMES.get(module, ()):
        try:
            attrgetter(name)(sys.modules[module])
        except AttributeError:
            package = module.partition(".")[0].lstrip("_")
            raise UsageError(
                f"pytest-context relies on {module}.{name}, which this version of {package} "
                f"lacks: upgrade pytest-context, or pin an earlier {package}"
            ) from None
