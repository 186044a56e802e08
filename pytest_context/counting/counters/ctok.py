"""The `ctok` counter: an unofficial reconstruction of Claude's tokenizers."""

import sys
from types import ModuleType

from pytest_context.counting.counters.estimate import Estimated
from pytest_context.counting.models import NOT_CLAUDE, former_profile_of
from pytest_context.errors import UsageError
from pytest_context.extras import require


class CtokCounter:
    source = "counted"
    _ctok: ModuleType

    def __init__(self) -> None:
        if sys.version_info < (3, 12):
            raise UsageError(
                "context_counter = ctok needs Python 3.12 or later, and the `ctok` extra, "
                "pytest-context[ctok]"
            )
        self._ctok = require("ctok", extra="ctok", purpose="context_counter = ctok")

    def count(self, text: str, model: str) -> float:
        profile = former_profile_of(model)
        # ctok counts a whole request of one message; "a" is one token inside that frame.
        frame = self._ctok.token_count("a", profile.tokenizer) - 1
        readable = text.encode("utf-8", "replace").decode()
        tokens: int = max(0, self._ctok.token_count(readable, profile.tokenizer) - frame)
        return Estimated(tokens) if profile.family == NOT_CLAUDE else tokens
