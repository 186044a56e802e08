"""The claims in a distillate, and the ids that they cite."""

import json
import re
from collections.abc import Collection, Iterator

from pytest_context.windows.text_matching import words

_ITEM = re.compile(r"(\s*)(?:[-*+•]|\d+[.)])\s+")
_HEADING = re.compile(r"\s*(?:#+\s+(.*?)|\*\*([^*\[]+?):?\*\*:?|([^\[\]]{1,80}):)\s*$")
_LABEL = re.compile(r"\W*([^:\n]{1,40}?)\W*:")
_BRACKETED = re.compile(r"\[\^?([^\[\]\n]+)\](\()?")
_NO_CITATION = re.compile(r"\W*|[xX]|sic|redacted")


def claims_in(text: str, ignored_sections: Collection[str]) -> list[str]:
    """Each list item, and each paragraph outside a list, but for headings and ignored sections."""
    ignored = {name.casefold() for name in ignored_sections}
    claims: list[str] = []
    is_ignored = is_open = False
    for line in _as_markdown(text).splitlines():
        item = _ITEM.match(line)
        content = line[item.end() :] if item else line
        label = _LABEL.match(content)
        if heading := (None if item else _HEADING.match(line)):
            title = next(filter(None, heading.groups()), "")
            is_ignored, is_open = title.strip("*:# ").casefold() in ignored, False
        elif (label and label[1].casefold() in ignored) or content.strip().casefold() in ignored:
            is_ignored, is_open = is_ignored or not item, False
        elif not words(line) or is_ignored:
            is_open = False
        elif is_open and not item:
            claims[-1] += f" {line.strip()}"
        else:
            claims.append(content.strip())
            is_open = True
    return claims


def cited_in(
    claim: str, pattern: str | re.Pattern[str] | None, known: Collection[str]
) -> list[str]:
    if pattern is not None:
        matches = re.finditer(pattern, claim)
        return [next(filter(None, match.groups()), match[0]) for match in matches]
    cited = []
    for inside, is_link in _BRACKETED.findall(claim):
        if inside in known:
            cited.append(inside)
        elif not is_link:
            parts = (part.strip() for part in re.split(r"[,;]", inside))
            cited += [part for part in parts if part in known or not _NO_CITATION.fullmatch(part)]
    return cited


def _as_markdown(text: str) -> str:
    """A JSON distillate as the sections and lists that it stands for."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return "\n".join(_lines(data)) if isinstance(data, dict | list) else text


def _lines(data: object) -> Iterator[str]:
    if isinstance(data, dict):
        for key, value in data.items():
            yield f"# {key}"
            yield from _lines(value)
    elif isinstance(data, list):
        for item in data:
            values = item.values() if isinstance(item, dict) else [item]
            yield f"- {' '.join(map(str, values))}"
    else:
        yield str(data)
