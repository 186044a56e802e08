"""The claims in a distillate, and the ids that they cite.

1. A claim is a list item, or a paragraph outside a list. A heading is none, and nor is anything in
   an ignored section. In JSON, each key is a heading and each item of a list is a claim.
2. With a `pattern`, each of its matches is an id.
3. Otherwise the ids are in square brackets, split at commas and semicolons. A link's text, a tick
   box, `[sic]` and `[redacted]` are no ids, unless they are among the known ones.

Example: "Findings:", "- Five ships sailed [log, doc-2]", "Gaps:", "- Their names" has one claim if
"Gaps" is ignored. It cites `log` and `doc-2`.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator

from pytest_context.windows.text_matching import words

# Chinese and Japanese have a colon of their own.
_COLON = "[:\N{FULLWIDTH COLON}]"
_ITEM = re.compile(r"(\s*)(?:[-*+•]|\d+[.)])\s+")
_HEADING = re.compile(
    rf"\s*(?:#+\s+(.*?)|\*\*([^*\[]+?){_COLON}?\*\*{_COLON}?|([^\[\]]{{1,80}}){_COLON})\s*$"
)
# A heading with no mark at all, such as "Lagunas": up to three words, and no full stop.
_BARE_TITLE = re.compile(r"\s*([^\W\d][^\s.!?。:,\[]{0,29}(?: [^\s.!?。:,\[]{1,30}){0,2})\s*$")
_LABEL = re.compile(rf"\W*([^:\n]{{1,40}}?)\W*{_COLON}")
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
            is_ignored, is_open = _title_in(heading).casefold() in ignored, False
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


def uncited_sections(
    text: str, ignored_sections: Collection[str], cites: Callable[[str], object]
) -> list[str]:
    """The titles of the sections that look like a list of gaps or of sources, in any language.

    Such a section has claims of which none cites, and comes after a claim that does cite. So the
    worker cites its findings, and in the form that is looked for.

    Example: of "Hallazgos:", "- Five ships [log]", "Lagunas:", "- Their names", it is "Lagunas".
    """
    ignored = {name.casefold() for name in ignored_sections}
    titles, has_cited = [], False
    for title, section in _sections(text):
        if title.casefold() in ignored:
            continue
        claims = claims_in(section, ignored)
        if any(map(cites, claims)):
            has_cited = True
        elif has_cited and claims and claims != [title]:
            titles.append(title)
    # A bare title or a label inside a section that is ignored has no claims to answer for.
    counted = claims_in(text, ignored)
    return [each for each in titles if claims_in(text, {*ignored, each}) != counted]


def _sections(text: str) -> list[tuple[str, str]]:
    """Each title that `claims_in` could be told to ignore, with its text from that line on."""
    sections: list[tuple[str, list[str]]] = [("", [])]
    for line in _as_markdown(text).splitlines():
        forms = () if _ITEM.match(line) else (_HEADING, _LABEL, _BARE_TITLE)
        if match := next(filter(None, (form.match(line) for form in forms)), None):
            sections.append((_title_in(match), []))
        sections[-1][1].append(line)
    return [(title, "\n".join(lines)) for title, lines in sections]


def _title_in(match: re.Match[str]) -> str:
    return next(filter(None, match.groups()), "").strip("*:# \N{FULLWIDTH COLON}")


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
