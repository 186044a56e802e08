"""Adds our callbacks to every LangChain run, once the agent has imported LangChain."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING

from pytest_context.capture.patches.langchain_fakes import Fakes
from pytest_context.capture.patches.langchain_filler import translating_filler
from pytest_context.capture.patches.patcher import Patches
from pytest_context.capture.scope import Scope
from pytest_context.exchange import Origin
from pytest_context.windows.call_site import run_finders

if TYPE_CHECKING:
    from pytest_context.capture.patches.langchain_callbacks import RunTree


class LangChainHook:
    def __init__(self, find_scope: Callable[[], Scope | None]) -> None:
        self._find_scope = find_scope
        self._tree: RunTree | None = None
        self._fakes = Fakes()

    def install(self, patches: Patches) -> None:
        def register(tracing: ModuleType) -> None:
            from pytest_context.capture.patches.langchain_callbacks import RunTree

            self._tree = tree = RunTree(self._find_scope, self._fakes)
            tracing.register_configure_hook(tree, inheritable=True)
            patches.callback(tracing._configure_hooks.remove, tracing._configure_hooks[-1])
            run_finders.append(tree.current_run)
            patches.callback(run_finders.remove, tree.current_run)

        def adapt(models: ModuleType) -> None:
            self._fakes.keep_tools(patches, models.BaseChatModel)
            patches.replace(models.BaseChatModel, "_convert_input", translating_filler)

        patches.when_imported("langchain_core.tracers.context", register)
        patches.when_imported("langchain_core.language_models.chat_models", adapt)

    def saw_http(self) -> None:
        """The running model's call was seen as a request, so its callback must not add it again."""
        if self._tree:
            self._tree.saw_http()

    def measures_unread(self, origin: Origin) -> bool:
        """Whether an unread request is a running model's, whose callback will measure it."""
        return self._tree is not None and self._tree.saw_unread(origin)
