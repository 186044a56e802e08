"""What a prompt cache sees in a request and the neutral form drops: markers, and key order."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pytest_context.content import Breakpoint, Caching, Json, SentTool
from pytest_context.protocols.blocks import read_system
from pytest_context.sequences import identical_start

MARKERS = ("cache_control", "prompt_cache_breakpoint")


class _Notable(NamedTuple):
    """A message that has a marker, or a call whose keys have moved."""

    place: int
    # The lifetime of each marker, by the index of its block.
    markers: dict[int, str]
    reordered: dict[str, str]


class CachingReader:
    """Reads the requests of one trace, in Anthropic's format."""

    def __init__(self) -> None:
        self._last_tools: tuple[str, tuple[SentTool, ...]] = ("", ())
        # The arguments of each tool call, as they were first sent.
        self._arguments: dict[str, object] = {}
        self._last_read: tuple[Sequence[Json], list[_Notable]] = ((), [])

    def read(self, body: Mapping[str, Any], messages: Sequence[Json]) -> Caching:
        """`messages` are those of the body that the model reads."""
        tools = [tool for tool in body.get("tools") or () if not tool.get("defer_loading")]
        if (text := _in_order(tools)) != self._last_tools[0]:
            self._last_tools = text, tuple(map(_sent_tool, tools))
        breakpoints = list(_fixed_breakpoints(tools, body.get("system")))
        reordered: dict[str, str] = {}
        for each in self._notable(messages):
            after = len(messages) - 1 - each.place
            breakpoints += (Breakpoint("messages", after, *mark) for mark in each.markers.items())
            reordered |= each.reordered
        return Caching(tuple(breakpoints), self._last_tools[1], reordered)

    def _notable(self, messages: Sequence[Json]) -> list[_Notable]:
        """The latest first. What the last request began with is not searched again."""
        known, earlier = self._last_read
        resent, found = identical_start(known, messages), []
        for place in reversed(range(resent, len(messages))):
            content, markers, reordered = messages[place].get("content"), {}, {}
            for index, block in enumerate(content if isinstance(content, list) else ()):
                if not isinstance(block, dict):
                    continue
                if marker := _marker_in(block):
                    markers[index] = _lifetime(marker)
                if "input" in block and self._is_reordered(block):
                    reordered[str(block.get("id"))] = _in_order(block["input"])
            if markers or reordered:
                found.append(_Notable(place, markers, reordered))
        found += (each for each in earlier if each.place < resent)
        self._last_read = tuple(messages), found
        return found

    def _is_reordered(self, call: Json) -> bool:
        """As after a round trip through a store that sorts keys."""
        now = call["input"]
        first = self._arguments.setdefault(str(call.get("id")), now)
        return first is not now and first == now and repr(first) != repr(now)


def _fixed_breakpoints(tools: Sequence[Json], system: object) -> Iterator[Breakpoint]:
    for count, tool in enumerate(tools, 1):
        if marker := _marker_in(tool):
            yield Breakpoint("tools", count, lifetime=_lifetime(marker))
    blocks = system if isinstance(system, list) else []
    for count, block in enumerate(blocks, 1):
        if isinstance(block, dict) and (marker := _marker_in(block)):
            yield Breakpoint("system", len(read_system(blocks[:count])), lifetime=_lifetime(marker))


def _marker_in(block: Json) -> object:
    """One inside a tool result marks that result."""
    marker = block.get("cache_control") or block.get("prompt_cache_breakpoint")
    if marker or not isinstance(inner := block.get("content"), list):
        return marker
    return next(filter(None, (_marker_in(each) for each in inner if isinstance(each, dict))), None)


def _lifetime(marker: object) -> str:
    return str(marker.get("ttl") or "") if isinstance(marker, dict) else ""


def _sent_tool(tool: Json) -> SentTool:
    """The order of a tool's own fields is no matter. That within its schema is."""
    fields = {name: tool[name] for name in sorted(tool) if name not in MARKERS}
    return SentTool(str(tool.get("name") or tool.get("type")), _in_order(fields))


def _in_order(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
