"""What a text has gained and lost, as a phrase for a headline and as a short diff."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from pytest_context.redaction import redact
from pytest_context.sequences import common_ends
from pytest_context.wording import counted, excerpt, printable

# A prompt may be one long line, so texts are compared sentence by sentence.
_SENTENCE_END = re.compile(r"(\n|\. |! |\? |\N{IDEOGRAPHIC FULL STOP})")
_WORD = re.compile(r"\s+|[A-Za-z0-9]+|.")
_HEADING = re.compile(
    r"^ *(#{1,6} .{1,80}|<[A-Za-z][\w -]{0,40}>|\*\*.{1,60}\*\*:?"
    r"|[A-Z][A-Z _-]{3,40}:?|\w[\w ]{1,40}:)\s*$",
    re.MULTILINE,
)
_RULE = re.compile(r"^ *[-=*_~#]{4,} *$", re.MULTILINE)
# Matching takes time by the square. Past this many sentences, the change is one passage.
_MOST_SENTENCES = 3_000
_MOST_PASSAGES = 200
_SHOWN_PASSAGES, _SHOWN_LINES, _WIDTH, _CONTEXT = 3, 6, 100, 50


@dataclass(frozen=True)
class Passage:
    """One place at which a text has changed."""

    removed: str
    added: str
    # All of the new text that comes before it.
    before: str

    @property
    def gain(self) -> int:
        return len(self.added) - len(self.removed)


def changed_passages(old: str, new: str) -> list[Passage]:
    """The largest change first."""
    was, now = (_sentences(redact(text)) for text in (old, new))
    start, end = common_ends(was, now)
    lead, was, now = now[:start], was[start : len(was) - end], now[start : len(now) - end]
    spans = [(0, len(was), 0, len(now))]
    if max(len(was), len(now)) <= _MOST_SENTENCES:
        old_keys, new_keys = ([each.strip() for each in side] for side in (was, now))
        codes = SequenceMatcher(lambda key: not key, old_keys, new_keys).get_opcodes()
        spans = [code[1:] for code in codes if code[0] != "equal"]
    largest = sorted(spans, key=lambda s: -sum(map(len, [*was[s[0] : s[1]], *now[s[2] : s[3]]])))
    passages = (
        _trimmed(was[a:b], now[c:d], lead + now[:c]) for a, b, c, d in largest[:_MOST_PASSAGES]
    )
    changed = sorted((p for p in passages if p.added != p.removed), key=lambda p: -abs(p.gain))
    return changed or ([_trimmed(was, now, lead)] if was != now else [])


def _sentences(text: str) -> list[str]:
    """Each with its ending. Splitting just after one, by looking behind, takes far longer."""
    pieces = [*_SENTENCE_END.split(text), ""]
    return [each + ending for each, ending in zip(pieces[::2], pieces[1::2], strict=True)]


def _trimmed(removed: Sequence[str], added: Sequence[str], before: Sequence[str]) -> Passage:
    was, now = (_WORD.findall("".join(side)) for side in (removed, added))
    start, end = common_ends(was, now)
    return Passage(
        "".join(was[start : len(was) - end]),
        "".join(now[start : len(now) - end]),
        "".join([*before, *now[:start]]),
    )


def describe_change(passages: Sequence[Passage], *, grew: bool) -> str:
    """As in `gained "Never guess." under "## Style"`. Empty if no passage moved that way."""
    moved = [p for p in passages if (p.gain > 0 if grew else p.gain < 0)]
    if not moved:
        return ""
    text = _RULE.sub("", moved[0].added if grew else moved[0].removed).strip()
    verb = "gained" if grew else "lost"
    if not text:
        return f"{verb} {counted(abs(moved[0].gain), 'character')} of white space"
    if (own := _HEADING.match(text)) and (body := text[own.end() :].strip()):
        phrase = f"{verb} the section {excerpt(own[1], 50)}, {excerpt(body, 50)}"
    elif heading := _heading_above(moved[0]):
        phrase = f"{verb} {excerpt(text, 60)} under {excerpt(heading, 40)}"
    else:
        phrase = f"{verb} {excerpt(text, 60)}"
    return f"{phrase} and {counted(len(moved) - 1, 'more passage')}" if moved[1:] else phrase


def _heading_above(passage: Passage) -> str:
    whole_lines = "".join(passage.before.rpartition("\n")[0].split("```")[::2])
    headings: list[str] = _HEADING.findall(whole_lines)
    still_open = (h for h in reversed(headings) if f"</{h[1:]}" not in passage.before)
    return next(still_open, "")


def short_diff(title: str, passages: Sequence[Passage]) -> str:
    if not passages:
        return ""
    lines = [f"{title}:"]
    for passage in sorted(passages[:_SHOWN_PASSAGES], key=lambda each: len(each.before)):
        last_line = passage.before.rstrip().rpartition("\n")[2].strip()
        if (heading := _heading_above(passage)) and heading != last_line:
            lines += marked(" ", heading)
        if last_line:
            cut = "..." if len(last_line) > _CONTEXT else ""
            lines += marked(" ", cut + last_line[-_CONTEXT:])
        lines += [*marked("-", passage.removed), *marked("+", passage.added)]
    if hidden := len(passages[_SHOWN_PASSAGES:]):
        lines.append(f"  ({counted(hidden, 'smaller change')} not shown)")
    return "\n".join(lines)


def marked(sign: str, text: str) -> Iterator[str]:
    """The first lines of a text, each after the sign."""
    start = redact(text).strip("\n")[: _SHOWN_LINES * _WIDTH * 2]
    lines = [part for line in start.splitlines() for part in textwrap.wrap(line, _WIDTH)]
    yield from (f"{sign} {printable(line)}" for line in lines[:_SHOWN_LINES])
    if lines[_SHOWN_LINES:]:
        yield f"{sign} ... ({counted(len(text), 'character')} in all)"
