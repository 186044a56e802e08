"""Text files as people save them.

No library does this exactly: charset-normalizer, chardet and UnicodeDammit each misread some short
files, such as "naïve" in Windows-1252 or "£5" in UTF-16, and a misread corpus does not replay.
"""

import json
import re
from pathlib import Path
from typing import TextIO

# Almost any bytes decode as Windows-1252, so these are refused, and not read as nonsense.
_NOT_WINDOWS_1252 = re.compile(
    rb"\A(\xef\xbb\xbf|\xff\xfe|\xfe\xff)|[\xc2\xc3][\x80-\xbf]|\xe2[\x80-\xbf]{2}"  # Unicode
    rb"|[\xc0-\xff]{5}"  # Cyrillic, Greek, Hebrew, Arabic
    rb"|(?=[\xa1-\xff]{0,6}[\xc0-\xff][\xa1-\xbf])[\xa1-\xff]{8}|([\x82\x83][^\r\n]){4}"  # CJK
)


def open_text(path: Path) -> TextIO:
    """Open UTF-8, UTF-16 or UTF-32, with or without a BOM. Line ends read as a newline."""
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
    return path.open(encoding=encoding)


def read_prose(path: Path) -> str:
    """The same, or Windows-1252, in which older editors save. Raises `UnicodeError`."""
    try:
        with open_text(path) as file:
            return file.read()
    except UnicodeError:
        if _NOT_WINDOWS_1252.search(path.read_bytes()):
            raise
        return path.read_text(encoding="cp1252")
