"""Text files as people save them."""

import json
from pathlib import Path
from typing import TextIO


def open_text(path: Path) -> TextIO:
    """Open UTF-8, UTF-16 or UTF-32, with or without a BOM. Line ends read as a newline."""
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
    return path.open(encoding=encoding)
