"""What takes a secret's place."""

import re
from collections.abc import Sequence

REDACTED = "[redacted]"
# It costs about as many tokens as random characters do, so a blanked text weighs what it did.
_PADDING = "~x7QkZpw"
# What a hexadecimal digit costs, against a character of base64.
_HEX_COST = 0.65

_HEX = re.compile(r"[0-9a-f]+")
PADDED_MARK = re.compile(rf"{re.escape(REDACTED)}(?:{_PADDING})+")
_NUMBERED = re.compile(rf"({PADDED_MARK.pattern})\[([1-9]\d{{0,8}})/(\d{{1,9}})\]")
_NEEDS_ESCAPING = re.compile(r'["\\\x00-\x1f]')


def mark_for(secret: str) -> str:
    """`[redacted]`, padded to about the secret's size in tokens."""
    size = len(secret) * (_HEX_COST if _HEX.fullmatch(secret) else 1)
    return REDACTED + _PADDING * max(1, int(size - 1) // len(_PADDING))


def without_padding(text: str) -> str:
    return PADDED_MARK.sub(REDACTED, text)


def needs_escaping(secret: str) -> bool:
    """Whether it could break the JSON that it is put into."""
    return bool(_NEEDS_ESCAPING.search(secret))


def numbered_mark(secret: str, sent: Sequence[str]) -> str:
    """The mark in a reply. `[2/3]` after it means the second of three secrets that were `sent`."""
    number = f"[{sent.index(secret) + 1}/{len(sent)}]" if secret in sent else ""
    return mark_for(secret) + number


def restore_numbered(text: str, sent: Sequence[str]) -> str:
    """The reply with today's secrets for its numbered marks.

    If another number of secrets was sent, the wrong one might reach a tool, so the mark stays. So
    it does for a secret that needs escaping.
    """

    def restore(mark: re.Match[str]) -> str:
        number, count = int(mark[2]), int(mark[3])
        fits = number <= count == len(sent) and not needs_escaping(sent[number - 1])
        return sent[number - 1] if fits else mark[1]

    return _NUMBERED.sub(restore, text)
