"""Changes to other packages that can all be undone, and that import none of them."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from pytest_context.capture.patches import require_private_names


class Patches(ExitStack):
    def replace(self, owner: object, name: str, wrap: Callable[[Any], object]) -> None:
        """Set `owner.name` to `wrap(its present value)` until this stack closes."""
        original = getattr(owner, name)
        setattr(owner, name, wrap(original))
        ours = vars(owner)[name]

        @self.callback
        def undo() -> None:
            # A shared fixture may have put a patch of its own over ours, which outlives the test.
            if vars(owner).get(name) is ours:
                setattr(owner, name, original)

    def when_imported(self, name: str, patch: Callable[[ModuleType], None]) -> None:
        """Call `patch(module)` now, or as soon as the module is imported."""
        __tracebackhide__ = True

        def checked(module: ModuleType) -> None:
            __tracebackhide__ = True
            require_private_names(name)
            patch(module)

        if module := sys.modules.get(name):
            checked(module)
            return
        watcher = _ImportWatcher(name, checked)
        sys.meta_path.insert(0, watcher)
        self.callback(watcher.stop)


class _ImportWatcher:
    def __init__(self, name: str, patch: Callable[[ModuleType], None]) -> None:
        self._name = name
        self._patch = patch

    def stop(self) -> None:
        self._name = ""
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if (spec := finder.find_spec(name, path, target)) and spec.loader:
                spec.loader = _PatchingLoader(spec, self._loaded)  # type: ignore[assignment]
                return spec
        return None

    def _loaded(self, module: ModuleType) -> None:
        if self._name:
            self._patch(module)


class _PatchingLoader:
    def __init__(self, spec: ModuleSpec, loaded: Callable[[ModuleType], None]) -> None:
        self._spec = spec
        self._loader: Any = spec.loader
        self._loaded = loaded

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        self._loaded(module)
