"""Removal of credentials from text that is bound for a file or a report."""

import re
from collections.abc import Iterable

REDACTED = "[redacted]"

# Each pattern opens with a literal, so that a scan of a large request stays fast.
_KEYS = [
    re.compile(pattern)
    for pattern in (
        r"sk-ant-[\w-]{8,}",
        r"sk-(?:proj|svcacct|admin|or)-[\w-]{20,}",
        r"sk-(?<![a-z]sk-)[A-Za-z0-9]{32,}",
        r"AKIA[A-Z0-9]{16}",
        r"ghp_[A-Za-z0-9]{30,}",
        r"github_pat_\w{30,}",
    )
]


def redact(text: str, known: Iterable[str] = ()) -> str:
    """Blank the `known` credentials, and whatever has the form of a common API key."""
    for secret in known:
        text = text.replace(secret, REDACTED)
    for key in _KEYS:
        text = key.sub(REDACTED, text)
    return text
