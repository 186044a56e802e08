"""Finds the tool that a recorded one has become.

A real tool is run on the answer, and may have side effects, so a doubt means no successor. One is
sought among the tools that are newly offered, and whose parameters fit:

- Each old parameter is there, with its type. It may have a new name, if that is the old one spelt
  another way, or its description is the same, or it is the only required one that went and came.
- No other parameter is required.

The rules are tried in order. A tool that a rule fits to two others is left without a successor.

1. The name is the same, but for its spelling or a server's prefix: `mcp__files__readPage`.
2. The description is the same, and no other tool has it.
3. One name holds the other's words, and the descriptions share 40% of theirs. Without descriptions,
   one name ends with the other.
4. One description holds the whole of the other, or they share 70% of their words.

From rule 2 on, verbs of one meaning count as one word, and two things show a different tool:

- Its name has a verb that acts, such as "delete", of which the old tool says nothing.
- Its name and its description have both gained the same word. A tool that only reads may do that,
  if it keeps the words of its old name.

Example: `read_file(path)`, "Read a file.", has become `fetch_file(name)`, "Fetch a file from disk."
It has not become `delete_file(path)`, "Delete a file.", nor `read_mail(path)`, "Read a mail."
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

from pytest_context.content import Json, Prompt, Tool
from pytest_context.protocols.blocks import definition_of
from pytest_context.windows.text_matching import words

_Item = TypeVar("_Item")

_ALIKE_WITH_NAME, _ALIKE_ALONE = 0.4, 0.7
# A description of fewer words may turn up inside any other.
_WORDS_OF_A_DESCRIPTION = 3
_READING = ("read get fetch load view show retrieve", "search find lookup", "list ls")
_ACTING = (
    *("write save store put", "create add make insert", "edit update modify patch replace set"),
    *("delete remove rm drop erase purge clear wipe destroy", "send post publish submit"),
    *("run execute exec", "move rename", "stop kill cancel", "undo revert reset", "pay charge"),
    *("mark", "close", "archive", "upload", "deploy", "merge", "approve", "refund", "transfer"),
)
_VERBS = {verb: group.split()[0] for group in (*_READING, *_ACTING) for verb in group.split()}
_READS, _ACTS = ({group.split()[0] for group in groups} for groups in (_READING, _ACTING))
_FILLERS = frozenset({"a", "an", "the", "of", "to", "for", "from", "in", "by", "and", "or", "its"})
_WORD_BREAK = re.compile(r"_|(?<=[a-z\d])(?=[A-Z])")
_SERVER_PREFIX = re.compile(r".*(__|[./:])")


@dataclass(frozen=True)
class Successor:
    tool: Tool
    # The new name of each parameter that has one.
    parameters: Mapping[str, str]


@dataclass(frozen=True)
class ToolChanges:
    """Each tool goes by its full name."""

    # Also of a tool that has kept its name, where a parameter has not.
    successors: Mapping[str, Successor]
    removed: tuple[str, ...]
    # The new tools that succeed none.
    added: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Definition:
    tool: Tool
    schema: Json
    name: tuple[str, ...]
    # Empty where another tool has the same one.
    description: tuple[str, ...]


def tool_changes(old: Prompt, new: Prompt) -> ToolChanges:
    return _changes(_offered(old), _offered(new))


def _offered(prompt: Prompt) -> tuple[Tool, ...]:
    """Those that can be called, which the heading of a namespace cannot."""
    tools = {tool.full_name: tool for tool in (*prompt.declared_tools, *prompt.tools)}
    headings = {tool.namespace for tool in tools.values()}
    return tuple(tool for name, tool in tools.items() if name not in headings)


@lru_cache(maxsize=32)
def _changes(old: tuple[Tool, ...], new: tuple[Tool, ...]) -> ToolChanges:
    if old == new:
        return ToolChanges({}, (), ())
    before, after = _definitions(old), _definitions(new)
    gone = [each for name, each in before.items() if name not in after]
    come = [each for name, each in after.items() if name not in before]
    rules = (_has_same_name, _has_same_description, _has_like_name, _has_like_description)
    renamed = _pair_off(gone, come, rules, _can_be_called_alike)
    successors = {
        name: Successor(now.tool, parameters)
        for name, now in after.items()
        if name in before and (parameters := _new_names(before[name].schema, now.schema))
    }
    for was, now in renamed.items():
        parameters = _new_names(was.schema, now.schema) or {}
        successors[was.tool.full_name] = Successor(now.tool, parameters)
    return ToolChanges(
        successors,
        removed=tuple(each.tool.full_name for each in gone if each not in renamed),
        added=tuple(each.tool.full_name for each in come if each not in renamed.values()),
    )


def _pair_off(
    old: Sequence[_Item],
    new: Sequence[_Item],
    rules: Iterable[Callable[[_Item, _Item], bool]],
    is_possible: Callable[[_Item, _Item], bool],
) -> dict[_Item, _Item]:
    pairs: dict[_Item, _Item] = {}
    for rule in rules:
        found = [(a, b) for a in old for b in new if rule(a, b) and is_possible(a, b)]
        olds, news = Counter(a for a, _ in found), Counter(b for _, b in found)
        pairs |= {a: b for a, b in found if olds[a] == news[b] == 1}
        old, new = [a for a in old if a not in olds], [b for b in new if b not in news]
    return pairs


def _definitions(tools: Sequence[Tool]) -> dict[str, _Definition]:
    shown = [definition_of(tool) for tool in tools]
    descriptions = [_meanings(str(each.get("description") or "")) for each in shown]
    uses = Counter(descriptions)
    return {
        tool.full_name: _Definition(
            tool,
            _object(each.get("parameters")),
            _meanings(tool.full_name),
            description if uses[description] == 1 else (),
        )
        for tool, each, description in zip(tools, shown, descriptions, strict=True)
    }


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _spelling(text: str) -> list[str]:
    return words(_WORD_BREAK.sub(" ", text).lower())


def _meanings(text: str) -> tuple[str, ...]:
    stems = (word.removesuffix("s") or word for word in _spelling(text) if word not in _FILLERS)
    # "Fetches" has lost only its "s".
    return tuple(_VERBS.get(stem) or _VERBS.get(stem.removesuffix("e"), stem) for stem in stems)


def _has_same_name(old: _Definition, new: _Definition) -> bool:
    """One prefix in the place of another is not enough: that may be another server."""
    was, now = old.tool.full_name, new.tool.full_name
    return any(
        _spelling(name) in (_spelling(other), _spelling(_SERVER_PREFIX.sub("", other)))
        for name, other in ((was, now), (now, was))
    )


def _has_same_description(old: _Definition, new: _Definition) -> bool:
    return bool(old.description) and old.description == new.description and not _differs(old, new)


def _has_like_name(old: _Definition, new: _Definition) -> bool:
    shorter, longer = sorted((old.name, new.name), key=len)
    if not shorter or not set(shorter) <= set(longer) or _differs(old, new):
        return False
    if old.description and new.description:
        return _shared(old, new) >= _ALIKE_WITH_NAME or _holds_description(old, new)
    return longer[-len(shorter) :] == shorter


def _has_like_description(old: _Definition, new: _Definition) -> bool:
    is_alike = _holds_description(old, new) or _shared(old, new) >= _ALIKE_ALONE
    return is_alike and not _differs(old, new)


def _holds_description(old: _Definition, new: _Definition) -> bool:
    shorter, longer = sorted((old.description, new.description), key=len)
    is_held = f" {' '.join(shorter)} " in f" {' '.join(longer)} "
    return is_held and len(shorter) >= _WORDS_OF_A_DESCRIPTION


def _shared(old: _Definition, new: _Definition) -> float:
    was, now = set(old.description), set(new.description)
    return len(was & now) / max(1, len(was | now))


def _differs(old: _Definition, new: _Definition) -> bool:
    name = set(new.name)
    gained = name - {*old.name, *old.description}
    only_reads = bool(name & _READS) and not name & _ACTS
    if only_reads and set(old.name) <= name:
        return False
    return bool(gained & (_ACTS | set(new.description)))


def _can_be_called_alike(old: _Definition, new: _Definition) -> bool:
    """The parameters of a built-in tool are known only to the provider."""
    is_builtin = bool(old.tool.builtin or new.tool.builtin)
    return not is_builtin and _new_names(old.schema, new.schema) is not None


def _new_names(old: Json, new: Json) -> dict[str, str] | None:
    """The parameters that have been renamed, or None if the two schemas do not fit."""
    before, after = (_object(schema.get("properties")) for schema in (old, new))
    was_required, required = (_required(schema) for schema in (old, new))

    def fields(a: str, b: str, name: str) -> tuple[object, object]:
        return _object(before[a]).get(name), _object(after[b]).get(name)

    def has_same_type(a: str, b: str) -> bool:
        was, now = fields(a, b, "type")
        # A strict schema makes a type into a list of it and null.
        return not was or not now or was == now or (isinstance(now, list) and was in now)

    def has_same_description(a: str, b: str) -> bool:
        was, now = fields(a, b, "description")
        return bool(was) and was == now

    rules: list[Callable[[str, str], bool]] = [
        lambda a, b: _spelling(a) == _spelling(b),
        has_same_description,
        lambda a, b: a in was_required and b in required,
    ]
    gone, come = [a for a in before if a not in after], [b for b in after if b not in before]
    renamed = _pair_off(gone, come, rules, has_same_type)
    is_kept = all(has_same_type(name, name) for name in before if name in after)
    is_supplied = all(name in renamed.values() for name in come if name in required)
    return renamed if is_kept and is_supplied and len(renamed) == len(gone) else None


def _required(schema: Json) -> list[object]:
    names = schema.get("required")
    return names if isinstance(names, list) else []
