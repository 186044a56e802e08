"""What differs between two runs of Claude Code that do the same thing.

1. Facts of the machine and the moment are blanked where the CLI states them: its version, the
   date, the platform, the state of git, and a sub-agent's time and tokens.
2. Names are found where the CLI gives them, and numbered wherever they stand: the working folder,
   the session's files, and the ids of sub-agents and background commands. A reply may repeat one.

Example: "agentId: a1f0" in a receipt and {"to": "a1f0"} in a later call both read "<id 1>".
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from pytest_context.content import Json
from pytest_context.redaction.json_strings import map_strings, strings_in

# How the first block of its system prompt opens. The first of these states its version.
_OPENINGS = ("x-anthropic-billing-header:", "You are Claude Code, ", "You are a Claude agent, ")
_FIELDS = ("system", "messages")
_REMEMBERED_TEXTS = 4096

_LINES = r"(?:.*\n){0,300}?"
_FACTS = [
    (re.compile(pattern), blank)
    for pattern, blank in (
        (rf"^({_OPENINGS[0]}).*", r"\1"),
        (r"(Today's date(?: is(?: now)?|:)) \d{4}[-/]\d\d[-/]\d\d", r"\1 <date>"),
        (r"<total_tokens>\d+ tokens left", "<total_tokens>tokens left"),
        (r"(<usage>|\n)((?:subagent_tokens|total_tokens): )\d+(?=\ntool_uses: )", r"\1\2"),
        (r"(\ntool_uses: \d+\nduration_ms: )\d+", r"\1"),
        (r"<(subagent_tokens|total_tokens)>\d+(?=</\1><tool_uses>)", r"<\1>"),
        (r"(</tool_uses><duration_ms>)\d+", r"\1"),
        (r"(?m)^Contents of .*[\\/]([^\\/\n]+\.md \()", r"Contents of \1"),
        (r"# userEmail\nThe user's email address is .*\n*", ""),
        (
            rf"(?:# gitStatus\n|gitStatus: )This is the git status{_LINES}"
            r"Recent commits:(?:\n[0-9a-f]{7,} .*)*\n*",
            "",
        ),
        # All that is left of the block that holds the last two. Outside git it is not sent.
        (
            r"<system-reminder>\nAs you answer the user's questions, you can use the following "
            r"context:\s*(?:Claude Code attached this|IMPORTANT: this context).*\s*"
            r"</system-reminder>\s*",
            "",
        ),
        # Whichever of them comes last ends in a line break.
        (r"(</system-reminder>)\n\Z", r"\1"),
    )
]
_ENVIRONMENT = re.compile(r"invoked in the following environment: ?(?:\n +- .*)+")
_SETTING = re.compile(
    r"\n +- (?:(?:Is a git repository|Platform|Shell|OS Version): |This is a git worktree).*"
)

_NAMES = {
    "id": re.compile(r"(?:\bagentId: |<task-id>|in background with ID: )([\w-]{6,})"),
    "folder": re.compile(r"(?:Primary working directory|Base directory for this skill): (.+\S)"),
}
_SESSION = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_END_OF_PATH = re.compile(
    rf"[\\/]{_SESSION}[\\/](?:(?:tasks|tool-results)[\\/][\w.-]*\w|scratchpad)"
    rf"|[\\/]projects[\\/][\w-]+[\\/](?:memory\b|{_SESSION}\.jsonl)"
)
# A folder's name may hold a space, but does not end in one.
_START_OF_PATH = re.compile(r"""(?:\b[A-Za-z]:)?(?:[\\/][^\\/\n`<>"]*[^\\/\s`<>"])*$""")
_LONGEST_PATH = 400


def is_claude_code(body: Mapping[str, object]) -> bool:
    system = body.get("system")
    first = system[0] if isinstance(system, list) and system else None
    text = str(first.get("text")) if isinstance(first, dict) else ""
    return text.startswith(_OPENINGS)


def normalised(body: Json) -> Json:
    """The very same object, for a request that is not Claude Code's."""
    if not is_claude_code(body):
        return body
    names = Renaming(names_in(body))
    content = {field: body[field] for field in _FIELDS if field in body}
    content = map_strings(content, lambda text, _: names.apply(_without_facts(text)))
    if isinstance(messages := content.get("messages"), list):
        content = {**content, "messages": list(map(_without_empty_text, messages))}
    return body | content


def normalised_texts(texts: list[str]) -> list[str]:
    names = Renaming(_numbered(texts))
    return [names.apply(_without_facts(text)) for text in texts]


def names_in(body: Json) -> dict[str, str]:
    """Each name, and what stands for it in any run."""
    return _numbered(strings_in([body.get(field) for field in _FIELDS]))


class Renaming:
    """Replaces whole names, the longest first: `/app` is in `/app/a.py`, not in `/usr/apple`."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = names
        options = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?:(?<![\w.-])|(?<=\\[nrt]))(?:{options})(?![\w-])")

    def apply(self, text: str) -> str:
        if not any(name in text for name in self._names):
            return text
        return self._pattern.sub(lambda found: self._names[found[0]], text)


def _numbered(texts: Iterable[str]) -> dict[str, str]:
    kinds: dict[str, dict[str, None]] = {}
    for text in texts:
        for kind, name in _find_names(text):
            kinds.setdefault(kind, {})[name] = None
    return {
        name: f"<{kind} {number}>"
        for kind, names in kinds.items()
        for number, name in enumerate(names, start=1)
    }


@lru_cache(maxsize=_REMEMBERED_TEXTS)
def _find_names(text: str) -> list[tuple[str, str]]:
    names = [(kind, name) for kind, pattern in _NAMES.items() for name in pattern.findall(text)]
    for end in _END_OF_PATH.finditer(text):
        start = _START_OF_PATH.search(text, max(0, end.start() - _LONGEST_PATH), end.start())
        names.append(("file", (start[0] if start else "") + end[0]))
    return names


@lru_cache(maxsize=_REMEMBERED_TEXTS)
def _without_facts(text: str) -> str:
    text = _ENVIRONMENT.sub(lambda block: _SETTING.sub("", block[0]), text)
    for pattern, blank in _FACTS:
        text = pattern.sub(blank, text)
    return text


def _without_empty_text(message: object) -> object:
    if not (isinstance(message, dict) and isinstance(content := message.get("content"), list)):
        return message
    return {
        **message,
        "content": [each for each in content if each != {"type": "text", "text": ""}],
    }
