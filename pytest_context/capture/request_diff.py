"""How a request differs from a recorded one."""

from collections.abc import Iterator
from itertools import chain, zip_longest

from pytest_context.content import Block, Json, Prompt
from pytest_context.protocols.fields import read_format
from pytest_context.sequences import common_start
from pytest_context.wording import counted, excerpt, plain

_LEAD_IN, _LONGEST_LEAD_IN, _SHOWN = 15, 28, 40
_ABSENT = object()
# Characters by which timestamps and ids may differ in length from run to run.
_JITTER = 100


def first_difference(old: Prompt, new: Prompt, old_body: Json, new_body: Json) -> str:
    """The first text that the model reads differently, or else the first field that differs."""
    if difference := _text_difference(old, new):
        return difference
    path, was, now = next(_field_differences(old_body, new_body, ""), ("the request", "", ""))
    return f"`{plain(path)}` {_field_contrast(was, now)}"


def _text_difference(old: Prompt, new: Prompt) -> str:
    if " ".join(old.system) != " ".join(new.system):
        return f"the system prompt {_contrast(' '.join(old.system), ' '.join(new.system))}"
    if old.declared_tools != new.declared_tools:
        return _tool_difference(old, new)
    before, after = old.history.messages(), new.history.messages()
    for number, pair in enumerate(zip(before, after, strict=False), start=1):
        was, now = ([block for block in each.blocks if block.kind != "extra"] for each in pair)
        for old_block, new_block in zip(was, now, strict=False):
            if old_block.text != new_block.text:
                contrast = _contrast(old_block.text, new_block.text)
                return f"message {number}{_subject(new_block)} {contrast}"
        if len(was) != len(now):
            return f"message {number} has {counted(len(now), 'block')}, not {len(was)}"
    if len(before) != len(after):
        return f"there are {counted(len(after), 'message')}, not {len(before)}"
    return ""


def _field_differences(old: object, new: object, path: str) -> Iterator[tuple[str, object, object]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in sorted({*old, *new}):
            was, now = old.get(name, _ABSENT), new.get(name, _ABSENT)
            yield from _field_differences(was, now, f"{path}.{name}".removeprefix("."))
    elif isinstance(old, list) and isinstance(new, list):
        for index, (was, now) in enumerate(zip_longest(old, new, fillvalue=_ABSENT)):
            yield from _field_differences(was, now, f"{path}[{index}]")
    elif old != new:
        yield path, old, new


def _field_contrast(old: object, new: object) -> str:
    if isinstance(old, str) and isinstance(new, str) and len(old + new) > _SHOWN:
        return _contrast(old, new)
    was, now = ("absent" if v is _ABSENT else excerpt(str(v), _SHOWN) for v in (old, new))
    return f"was {was} and is {now}"


def _subject(block: Block) -> str:
    return f", a result of `{plain(block.tool)}`," if block.kind == "tool_result" else ""


def _contrast(old: str, new: str) -> str:
    """Both texts, from the start of a word shortly before they differ."""
    same = common_start(old, new)
    nearby = sorted(
        range(max(0, same - _LONGEST_LEAD_IN), same + 1), key=lambda at: abs(same - _LEAD_IN - at)
    )
    start = next((at for at in nearby if at == 0 or old[at - 1].isspace()), None)
    # Some texts have no spaces, and show that they were cut.
    was, now = (
        f"...{text[same - _LEAD_IN :]}" if start is None else text[start:] for text in (old, new)
    )
    return f"read {excerpt(was, 45)} and now reads {excerpt(now, 45)}"


def _tool_difference(old: Prompt, new: Prompt) -> str:
    before = {tool.full_name: tool for tool in old.declared_tools}
    after = {tool.full_name: tool for tool in new.declared_tools}
    for verb, names in (
        ("added", [name for name in after if name not in before]),
        ("removed", [name for name in before if name not in after]),
        ("changed", [name for name in after if after[name] != before.get(name)]),
    ):
        if names:
            others = f" and {counted(len(names) - 1, 'other')}" if names[1:] else ""
            return f"the tools: `{plain(names[0])}`{others} {verb}"
    return "the tools are in another order"


def differs_in_size(old: Prompt, new: Prompt) -> bool:
    def size(prompt: Prompt) -> int:
        texts = [tool.text for tool in prompt.declared_tools]
        texts += [block.text for block in prompt.history.blocks()]
        formats = chain(*read_format(prompt.settings))
        return sum(map(len, [*prompt.system, prompt.extra, *formats, *texts]))

    return abs(size(old) - size(new)) > _JITTER
