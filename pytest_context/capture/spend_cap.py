"""The cap on a run's live tokens, shared by its processes through a file."""

from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from pytest_context.errors import LimitReached


@dataclass
class SpendCap:
    limit: int
    path: Path
    # True once this process has been refused a call.
    refused: bool = False

    def add(self, tokens: int) -> int:
        """Add to the run's spend, and return the total."""
        with FileLock(self.path.with_suffix(".lock")):
            total = tokens + (int(self.path.read_text()) if self.path.exists() else 0)
            if tokens:
                self.path.write_text(str(total))
        return total

    def require_room(self) -> None:
        __tracebackhide__ = True
        spent = self.add(0)
        if spent >= self.limit:
            self.refused = True
            raise LimitReached(
                f"live spend {spent:,} tokens, limit {self.limit:,} (--context-max-tokens): "
                "the run stops here, and what was recorded is kept"
            )
