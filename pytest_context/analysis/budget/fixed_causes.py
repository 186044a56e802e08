"""Why a system prompt or the tool definitions have grown or shrunk, from their stored texts.

The first rule that fits decides. For the system prompt:

1. It holds the old one twice or more.
2. Its gain is mostly base64, escapes or indentation.
3. Its text has gained too little to explain the rise, and the request has a setting that counts
   with it, such as an output format.
4. Otherwise, the largest passage that it gained or lost is quoted.

For the tools:

1. One was renamed.
2. One is sent twice.
3. Some came or went, and they account for as much as all the edits of the others.
4. Otherwise, the definition that changed the most is quoted.

Example: `fetch` is added at 300 tokens, and the description of `read` gains 40. Rule 3 names
`fetch`.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from pytest_context.analysis.budget import measures
from pytest_context.analysis.budget.counterparts import Cause, Counterparts
from pytest_context.analysis.budget.message_causes import wasteful_form
from pytest_context.analysis.budget.text_diff import (
    changed_passages,
    describe_change,
    marked,
    short_diff,
)
from pytest_context.content import Json
from pytest_context.protocols.fields import counted_settings
from pytest_context.storage.recording import digest
from pytest_context.trace import Window, exchange_of
from pytest_context.wording import counted, plain

_SHORTEST_COPY = 40
# No token has more characters than this, on average.
_CHARACTERS_A_TOKEN = 8
_MANY_TOOLS, _SHOWN_TOOLS = 5, 6


def system_cause(each: Counterparts) -> Cause:
    rise = each.after["system"] - each.before["system"]
    old, new = stored_prompt(each.before, each.old_texts), stored_prompt(each.after, each.new_texts)
    unknown = Cause(_without_texts(each.windows) if rise > 0 else "")
    if old is None or new is None:
        return unknown
    passages = changed_passages(old, new)
    text = short_diff("The system prompt", passages)
    said = " ".join(old.split())
    if (
        rise > 0
        and len(said) >= _SHORTEST_COPY
        and (times := " ".join(new.split()).count(said)) > 1
    ):
        phrase = f"the system prompt is sent {'twice' if times == 2 else f'{times:,} times'}"
        return Cause(phrase, text, "Look for two layers that each add it.")
    if rise > 0 and (form := wasteful_form(each, "system", "the system prompt now holds")):
        return Cause(form.phrase, text, form.advice)
    names = _counted_settings(each.windows)
    if rise > 0 and names and (len(new) - len(old)) * _CHARACTERS_A_TOKEN < rise:
        return Cause(f"the request's {' or '.join(names)} is longer", text)
    if change := describe_change(passages, grew=rise > 0):
        # Two additions may open with the same words.
        gist = f"the system prompt {change} ({digest([p.added.split() for p in passages[:1]])})"
        return Cause(f"the system prompt {change}", text, gist=gist)
    return Cause(unknown.phrase, text)


def changed_texts(each: Counterparts) -> Iterator[str]:
    """A short diff of the system prompt and of each tool that differs, whatever their sizes."""
    sides = (each.before, each.old_texts), (each.after, each.new_texts)
    old, new = (stored_prompt(*side) for side in sides)
    if old is not None and new is not None:
        yield short_diff("The system prompt", changed_passages(old, new))
    was, now = each.before["tools_by_name"], each.after["tools_by_name"]
    if renamed := _renamed(each):
        yield renamed.text
    for fewer, more, grew in () if renamed else ((was, now, True), (now, was, False)):
        if extra := {name: tokens for name, tokens in more.items() if name not in fewer}:
            yield _came_or_went(each, extra, grew=grew).text
    for name in sorted(was.keys() & now.keys()):
        old, new = (stored_definition(name, *side) for side in sides)
        if old and new:
            yield short_diff(f"The definition of `{plain(name)}`", changed_passages(old, new))


def stored_prompt(entry: Json, texts: Json) -> str | None:
    """None where a baseline has only its hash, or nothing."""
    key = entry.get("system_prompt")
    if not key:
        return None if key is None else ""
    lines = texts.get("system_prompts", {}).get(key)
    return "\n".join(lines) if isinstance(lines, list) else None


def _counted_settings(windows: Sequence[Window]) -> list[str]:
    prompts = (exchange_of(call).prompt for window in windows for call in window.calls)
    names = {name for prompt in prompts for name in counted_settings(prompt.settings)}
    return [f"`{plain(name)}`" for name in sorted(names)]


def _without_texts(windows: Sequence[Window]) -> str:
    others = "".join(f" or the request's {name}" for name in _counted_settings(windows))
    return f"the system prompt{others} is longer"


def tools_cause(each: Counterparts) -> Cause:
    grew = each.after["tools"] > each.before["tools"]
    fewer, more = (each.before, each.after) if grew else (each.after, each.before)
    small, large = fewer["tools_by_name"], more["tools_by_name"]
    extra = {name: tokens for name, tokens in large.items() if name not in small}
    edits = {name: large[name] - small[name] for name in large if name in small}
    if renamed := _renamed(each):
        return renamed
    if grew and (repeated := _repeated_tools(each.windows)):
        rest = f" and {counted(len(repeated) - 1, 'other')} are" if len(repeated) > 1 else " is"
        return Cause(f"the tool `{plain(min(repeated))}`{rest} sent twice")
    net = sum(extra.values()) - sum(small[name] for name in small if name not in large)
    if extra and net > 0 and net >= sum(edits.values()):
        return _came_or_went(each, extra, grew=grew)
    name = max(sorted(edits), key=edits.__getitem__, default="")
    if not name or edits[name] <= 0:
        return Cause()
    old, new = (
        stored_definition(name, each.before, each.old_texts),
        stored_definition(name, each.after, each.new_texts),
    )
    passages = changed_passages(old, new) if old and new else []
    change = describe_change(passages, grew=grew)
    gist = f"the definition of `{plain(name)}` {change or ('grew' if grew else 'shrank')}"
    phrase = gist if change else f"{gist} by {edits[name]:,}"
    if others := sum(tokens * 10 >= edits[name] for tokens in edits.values()) - 1:
        phrase += f", and {counted(others, 'other')} {'grew' if grew else 'shrank'}"
    return Cause(phrase, short_diff(f"The definition of `{plain(name)}`", passages), gist=gist)


def _renamed(each: Counterparts) -> Cause | None:
    """One tool has gone and one has come, and they have a parameter in common."""
    was, now = each.before["tools_by_name"], each.after["tools_by_name"]
    gone, come = was.keys() - now.keys(), now.keys() - was.keys()
    if not len(gone) == len(come) == 1:
        return None
    [before], [after] = gone, come
    old, new = (
        stored_definition(before, each.before, each.old_texts),
        stored_definition(after, each.after, each.new_texts),
    )
    parameters = [{line for line in text.splitlines() if ".type: " in line} for text in (old, new)]
    others = sum(abs(now[name] - was[name]) for name in was.keys() & now.keys())
    if parameters[0].isdisjoint(parameters[1]) or others > abs(now[after] - was[before]):
        return None
    passages = changed_passages(old, new)
    edits = [passage for passage in passages if passage.added not in after]
    change = describe_change(edits, grew=now[after] > was[before])
    phrase = f"the tool `{plain(before)}` is now `{plain(after)}`" + (
        f", and {change}" if change else ""
    )
    return Cause(phrase, short_diff(f"The definition of `{plain(after)}`", passages))


def has_same_tools(each: Counterparts) -> bool:
    """False for a tool of the provider's own too, whose text may change out of our sight."""
    old, new = (
        [texts.get("tool_definitions", {}).get(key) for key in entry.get("tool_definitions", ())]
        for entry, texts in ((each.before, each.old_texts), (each.after, each.new_texts))
    )
    is_plain = all(isinstance(tool, dict) for tool in new) and not _repeated_tools(each.windows)
    return bool(new) and old == new and is_plain


def _repeated_tools(windows: Sequence[Window]) -> set[str]:
    offered = {exchange_of(call).prompt.declared_tools for w in windows for call in w.calls}
    times = (Counter(tool.full_name for tool in tools) for tools in offered)
    return {name for each in times for name in each if each[name] > 1}


def _came_or_went(each: Counterparts, tools: dict[str, int], *, grew: bool) -> Cause:
    name, tokens = measures.largest(tools)
    verb, sign = ("added", "+") if grew else ("removed", "-")
    if len(tools) == 1:
        gist = f"the tool `{name}` was {verb}"
    else:
        gist = f"{len(tools):,} tools were {verb}, the largest `{name}`"
    side = (each.after, each.new_texts) if grew else (each.before, each.old_texts)
    lines = ["The tools:"]
    for tool in sorted(tools, key=lambda tool: (-tools[tool], tool))[:_SHOWN_TOOLS]:
        opening = stored_definition(tool, *side).partition("\n")[0].removeprefix("description: ")
        lines += list(marked(sign, f"{tool} ({tools[tool]:,}) {opening}"))[:1]
    if hidden := max(0, len(tools) - _SHOWN_TOOLS):
        lines.append(f"{sign} and {hidden:,} more")
    called = measures.tools_called(each.windows).keys()
    advice = ""
    if grew and each.windows and len(tools) >= _MANY_TOOLS and called.isdisjoint(tools):
        advice = "This run calls none of them: load them on demand, or give each role its own."
    return Cause(f"{gist} ({tokens:,})", "\n".join(lines), advice, gist)


def stored_definition(name: str, entry: Json, texts: Json) -> str:
    """A line for each value in it, or nothing where a baseline has only its hash."""
    keys = (key for key in entry.get("tool_definitions", ()) if key.partition("#")[0] == name)
    stored = texts.get("tool_definitions", {}).get(next(keys, None), "")
    is_hash = isinstance(stored, dict) and "sha256" in stored
    return "" if is_hash else "\n".join(_lines(stored, ""))


def _lines(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key in sorted(value):
            inner = path if key in ("parameters", "properties") else f"{path}.{key}".lstrip(".")
            yield from _lines(value[key], inner)
    elif isinstance(value, list) and not all(isinstance(each, str) for each in value):
        for each in value:
            yield from _lines(each, path)
    else:
        separator = "\n" if path.endswith("description") or not path else ", "
        text = separator.join(value) if isinstance(value, list) else value
        yield f"{path}: {text if isinstance(text, str) else json.dumps(text)}".removeprefix(": ")
