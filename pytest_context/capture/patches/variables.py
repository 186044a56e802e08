"""Changes to the environment that can be undone."""

import os

# The key that a client is given where we answer its requests ourselves.
STAND_IN = "replay-only"


class Exported:
    """Variables that are set in this process until `undo`."""

    def __init__(self) -> None:
        # For each name and value that we set, what it replaced.
        self._replaced: dict[tuple[str, str], str | None] = {}

    def set(self, variables: dict[str, str]) -> None:
        for name, value in variables.items():
            before = os.environ.get(name)
            if before != value:
                self._replaced[name, value] = self._replaced.get((name, before or ""), before)
                os.environ[name] = value

    def undo(self) -> None:
        """A value that is not ours stays: `monkeypatch` may have put an older one back."""
        for (name, value), before in self._replaced.items():
            if os.environ.get(name) == value:
                del os.environ[name]
                os.environ.update({} if before is None else {name: before})
        self._replaced.clear()
