"""Whether every page of a paged export is among the files that are read together.

1. Numbered pages state their total, so any missing page is known.
2. A page with a cursor says only that another follows. The export counts as whole once a last page,
   which has no cursor, is given. A page that is missing from the middle cannot be seen.

Example: pages 1 and 3 of 3 get a warning that names page 2.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import islice

_ADVICE = "so its calls are not counted. Load every page together"
_SHOWN = 5


class Pages:
    """Each page comes with its file's `label`, and with what tells its `export` from others."""

    def __init__(self) -> None:
        self._numbered: defaultdict[tuple[Hashable, int], dict[int, str]] = defaultdict(dict)
        self._continued: dict[Hashable, str] = {}
        self._ended: set[Hashable] = set()

    def add_numbered(self, label: str, export: Hashable, number: int, total: int) -> None:
        self._numbered[export, total][number] = label

    def add_with_cursor(self, label: str, export: Hashable, cursor: object) -> None:
        if cursor:
            self._continued[export] = label
        else:
            self._ended.add(export)

    def warnings(self) -> Iterator[str]:
        for (_, total), labels in self._numbered.items():
            absent = (number for number in range(1, total + 1) if number not in labels)
            if first := [f"{number:,}" for number in islice(absent, _SHOWN + 1)]:
                which = ", ".join([*first[:_SHOWN], "..."] if first[_SHOWN:] else first)
                yield (
                    f"{labels[max(labels)]}: the export has a further page that was not given "
                    f"({which} of {total:,}), {_ADVICE}"
                )
        for export, label in self._continued.items():
            if export not in self._ended:
                yield f"{label}: the export has a further page that was not given, {_ADVICE}"
