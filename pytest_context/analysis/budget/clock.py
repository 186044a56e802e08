"""Whether a date or a time in a prompt was read from the clock just now."""

import re
import time
from datetime import UTC, datetime

_CLOCK = re.compile(r"(?<![\d+-])(\d\d?):(\d\d)(?::(\d\d))?")
_EPOCH = re.compile(r"(\d{10})(?:\d{3})*(?:\.\d+)?")
_FRACTION = re.compile(r":\d\d[.,]\d")
# Time zones differ by multiples of this many seconds.
_ZONE_STEP = 900


def kind_of(value: re.Match[str]) -> str:
    """For one of `likeness.varying_values`: "time", "date" or "id"."""
    if _CLOCK.search(value[0]) or _is_recent_epoch(value[0], 86_400):
        return "time"
    return "date" if is_today(value[0]) else str(value.lastgroup)


def has_seconds(value: str) -> bool:
    clock = _CLOCK.search(value)
    return bool(clock[3] if clock else _EPOCH.fullmatch(value))


def is_coarse(text: str) -> bool:
    """Whether it has a time that two quick calls may or may not share."""
    return bool(_CLOCK.search(text)) and not _FRACTION.search(text)


def is_today(value: str) -> bool:
    date = _CLOCK.split(value)[0]
    numbers = sorted(map(int, re.findall(r"\d{1,9}", date)))
    return any(
        numbers == sorted([now.year, now.month, now.day])
        or (numbers == [now.day, now.year] and f"{now:%b}" in date)
        or date.startswith(f"{now:%Y%m%d}")
        for now in _now()
    )


def is_present(value: str, seconds: float) -> bool:
    """Whether it is at most that old. With seconds, it may be of any time zone."""
    clock = _CLOCK.search(value)
    if not clock:
        return _is_recent_epoch(value, seconds)
    if value[: clock.start()].strip() and not is_today(value):
        return False
    given = int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3] or 0)
    period = _ZONE_STEP if clock[3] else 3600 * (12 if value.endswith("M") else 24)
    ages = ((now.hour * 3600 + now.minute * 60 + now.second - given) % period for now in _now())
    return min(ages) <= (min(seconds, 60) if clock[3] else seconds + 60)


def _is_recent_epoch(value: str, seconds: float) -> bool:
    found = _EPOCH.fullmatch(value)
    return bool(found and 0 <= time.time() - int(found[1]) <= seconds)


def _now() -> list[datetime]:
    return [datetime.now(), datetime.now(UTC)]
