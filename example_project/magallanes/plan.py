"""Fixed plans, which issue the tool calls for a model that is too small to choose them.

A plan is a generator. It yields tool calls and gets their results, one per line, or yields a
question and gets the model's answer. What it returns is the agent's last word.
"""

from collections.abc import Generator
from dataclasses import dataclass

from magallanes.library import parse_listing


@dataclass(frozen=True)
class Ask:
    question: str
    opening: str


class Call:
    def __init__(self, tool: str, **arguments: object) -> None:
        self.tool = tool
        self.arguments = arguments


Plan = Generator[Ask | list[Call], str, str]


def search_and_read(query: str, limit: int) -> Generator[list[Call], str, dict[str, str]]:
    """Read every hit, since a plan cannot tell which ones matter. Returns the texts by id."""
    hits = yield [Call("search", query=query, limit=limit)]
    if not hits:
        return {}
    return parse_listing((yield [Call("read", id=id) for id in parse_listing(hits)]))
