"""Model calls as plain values, for the tests that need no SDK."""

import itertools
import json
from functools import reduce

from pytest_context.content import Block, History, Message, Prompt, Tool
from pytest_context.exchange import Exchange
from pytest_context.windows.call_site import CallSite, label_of
from pytest_context.windows.grouping import WindowGrouper
from pytest_context.windows.parents import link_windows


def user(*texts):
    return Message("user", tuple(Block("text", text) for text in texts))


def said(*texts):
    return Message("assistant", tuple(Block("text", text) for text in texts))


def calls(**arguments_by_id):
    """A reply that calls `act` once for each keyword, which is the call's id."""
    blocks = (
        Block("tool_call", json.dumps({"q": text}), "act", call_id, arguments={"q": text})
        for call_id, text in arguments_by_id.items()
    )
    return Message("assistant", tuple(blocks))


def results(**texts_by_id):
    blocks = (Block("tool_result", text, "act", call_id) for call_id, text in texts_by_id.items())
    return Message("user", tuple(blocks))


def prose(stem, words=8):
    """Words that no other stem's text has: `hulla hullb hullc ...`."""
    endings = (
        "".join(e)
        for size in (1, 2)
        for e in itertools.product("abcdefghijklmnopqrstuvwxyz", repeat=size)
    )
    return " ".join(stem + ending for ending in itertools.islice(endings, words))


def graph(inside=None):
    return CallSite("run", "LangGraph", inside)


def node(name, inside, *, sent=False):
    return CallSite("node", name, inside, sent=sent)


def tool_run(call_id):
    return CallSite("tool", "act", None, call_id=call_id)


def named(name, inside=None):
    return CallSite("window", name, inside)


class Calls:
    """Makes the exchanges of one trace, each after the last has ended."""

    def __init__(self):
        self._root = History()
        self._ticks = itertools.count(1)

    def prompt(self, *messages, system="", tools=(), **settings):
        """`system` is a text or a tuple of them, and a tool is a name or a `Tool`."""
        history = reduce(History.add, messages, self._root)
        declared = tuple(Tool(tool, tool) if isinstance(tool, str) else tool for tool in tools)
        blocks = system if isinstance(system, tuple) else (system,) if system else ()
        return Prompt("m", history, blocks, declared, settings)

    def exchange(self, messages, reply=None, *, overflowed=False, **role):
        prompt, started, finished = (
            self.prompt(*messages, **role),
            next(self._ticks),
            next(self._ticks),
        )
        return Exchange(prompt, "live", reply, None, started, finished, overflowed=overflowed)


class SortedCalls(Calls):
    """Sorts its calls into windows and links them, as a test's scope does."""

    def __init__(self):
        super().__init__()
        self.grouper = WindowGrouper()
        self._keys = {}

    def call(self, key, messages, reply=None, site=None, **role):
        """`key` only names the call in the answers below."""
        exchange = self.exchange(messages, reply or said(), **role)
        self._keys[exchange] = key
        self.grouper.add_call(exchange, label_of(site))

    def link(self):
        """Each window, under the keys of its turns."""
        found = link_windows({window: window.exchanges for window in self.grouper.all})
        return {" ".join(map(self._keys.get, each.turns)): each for each in found if each.turns}

    def parents(self):
        keys = {conversation: key for key, conversation in self.link().items()}
        return {key: keys[each.parent] for each, key in keys.items() if each.parent}

    def summaries(self):
        return {key: list(map(self._keys.get, c.summaries)) for key, c in self.link().items()}
