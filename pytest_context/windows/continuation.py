"""Evidence, in the content of a request, that it continues an earlier exchange.

`grouping` asks these in order, of windows that have the `same_role`:

1. For a request that adds to the last one: the reply `echoes`, the window `accepts_other_reply`,
   or it `chats_on` under a system prompt from the same template.
2. For any other: a summary `replaces` what it dropped, it `carries_on`, or it `restates`.

Example: after the reply `read(id=t1)`, the request [task, result of t1] repeats nothing, but it
answers the open call, so it `carries_on`.
"""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

from pytest_context.content import History, Message, Prompt
from pytest_context.exchange import Exchange
from pytest_context.windows.text_matching import PHRASE_WORDS, spaced, words

# Two system prompts of one agent differ by a date or by notes; two agents' differ by more.
_SAME_SYSTEM = 0.85
_KEPT_IN_ORDER = 0.75
_OPENING_WORDS, _OPENING_CHARACTERS = 12, 400
# More than the "You are a" that any two roles share.
_TEMPLATE_WORDS = 5
_ASKS_FOR_SUMMARY = re.compile(r"summar|compact|condens|recap|resum", re.IGNORECASE)


def same_role(earlier: Prompt, later: Prompt, *, across_nodes: bool) -> bool:
    """Whether two requests are one agent's. The first rule that fits decides.

    1. The system prompts are equal: yes.
    2. One holds the other, as when notes are appended: yes. In another node, only with equal tools.
    3. The later one is in another node: no.
    4. It has the same tools, and ends with a tool result: yes.
    5. They share 85% of their words, numbers aside: yes.
    """
    if earlier.system == later.system:
        return True
    before, after = "\n".join(earlier.system), "\n".join(later.system)
    same_tools = earlier.declared_tools == later.declared_tools
    if before and after and (before in after or after in before):
        return same_tools or not across_nodes
    if across_nodes:
        return False
    is_mid_loop = any(block.kind == "tool_result" for block in later.history.message.blocks)
    return (same_tools and is_mid_loop) or _vocabulary_is_alike(before, after)


@lru_cache(maxsize=1024)
def _vocabulary(system: str) -> frozenset[str]:
    return frozenset(word for word in words(system) if word.isalpha())


def _vocabulary_is_alike(first: str, second: str) -> bool:
    ours, theirs = _vocabulary(first), _vocabulary(second)
    return len(ours & theirs) >= _SAME_SYSTEM * len(ours | theirs)


def echoes(message: Message, exchange: Exchange) -> bool:
    """Whether `message` is the exchange's reply, sent back."""
    reply = exchange.reply
    if reply is None or message.role != "assistant":
        return False
    if calls := reply.tool_calls:
        return any(call in calls for call in message.tool_calls)
    said = reply.text.strip()
    return message.text.strip() == said if said else message.blocks[:1] == reply.blocks[:1]


def chats_on(exchange: Exchange, prompt: Prompt, following: Message) -> bool:
    """Whether this is a chat's next turn, with its system prompt filled in from one template."""
    earlier = exchange.prompt
    is_next_turn = prompt.history.length == earlier.history.length + 2 and not exchange.open_calls
    if not is_next_turn or earlier.declared_tools != prompt.declared_tools:
        return False
    before, after = (words("\n".join(each.system)) for each in (earlier, prompt))
    ends = slice(_TEMPLATE_WORDS), slice(-_TEMPLATE_WORDS, None)
    return echoes(following, exchange) and any(before[end] == after[end] for end in ends)


def accepts_other_reply(exchange: Exchange, prompt: Prompt, shared: History) -> bool:
    """Whether an agent that did not send the reply back as it came is still the same one.

    While a tool call is unanswered, a request that branches off before it is a worker's. The call
    may come back under another id: OpenAI's SDK doubles one that a gateway repeats in a stream.
    """
    calls = exchange.open_calls
    if not calls:
        return True
    ids, contents = {c.call_id for c in calls}, {(c.tool, c.text) for c in calls}
    added = prompt.history.since(shared) or []
    is_sent_back = any((c.tool, c.text) in contents for m in added[:1] for c in m.tool_calls)
    return is_sent_back or any(b.call_id in ids for m in added for b in m.blocks)


@lru_cache(maxsize=1024)
def _opening(text: str) -> str:
    return spaced(" ".join(words(text)[:_OPENING_WORDS]))


class PromptText:
    """A request's words, for finding other text in it whatever the quoting and spacing."""

    def __init__(self, prompt: Prompt) -> None:
        self._prompt = prompt

    @cached_property
    def _text(self) -> str:
        return spaced("\n".join(self._prompt.texts()))

    def holds(self, text: str) -> bool:
        sought = spaced(text)
        return not sought.isspace() and sought in self._text

    def holds_opening(self, text: str) -> bool:
        sought = _opening(text[:_OPENING_CHARACTERS])
        return not sought.isspace() and sought in self._text

    def quotes_reply(self, exchange: Exchange) -> bool:
        return exchange.reply is not None and self.holds_opening(exchange.reply.text)

    def restates(self, earlier: Prompt) -> bool:
        """Whether this is `earlier` rendered again from a state that has grown."""
        old = [word for text in earlier.texts() for word in words(text) if not word.isdigit()]
        new = [word for word in self._text.split() if not word.isdigit()]
        pairs = set(pairwise(old))
        is_in_order = len(pairs & set(pairwise(new))) >= _KEPT_IN_ORDER * len(pairs)
        return set(old) < set(self._text.split()) and is_in_order

    def replaces(self, turns: Sequence[Exchange], summary: Exchange) -> bool:
        """Whether the reply of `summary` stands here for what this request drops from `turns`."""
        if summary is turns[-1]:
            is_echoed = any(echoes(m, summary) for m in self._prompt.history.messages()[1:])
            return len(turns) > 1 and _asks_for_summary(summary.prompt) and not is_echoed
        is_conversation = turns[-1].prompt.history.length > 1 or turns[-1].open_calls
        if not is_conversation or summary.started < turns[-1].finished or summary.open_calls:
            return False
        if _is_peer(summary.prompt, turns[-1]):
            return False
        kept = set(self._prompt.history.blocks())
        reply = turns[-1].reply
        earlier = [*turns[-1].prompt.history.blocks()[1:], *(reply.blocks if reply else ())]
        dropped = [
            block.text
            for block in earlier
            if block.kind in ("text", "tool_result") and block.text and block not in kept
        ]
        read = PromptText(summary.prompt)
        summarised = [text for text in dropped if read.holds_opening(text)]
        # One that read only the final answer is collecting it.
        is_collector = reply is not None and summarised == [reply.text]
        return not is_collector and len(summarised) * 2 >= max(len(dropped), 1)


def picks_an_option(exchange: Exchange) -> bool:
    """Whether the reply is a word or two that its own request offered, such as "Yes"."""
    said = exchange.reply.text if exchange.reply else ""
    return len(words(said)) < PHRASE_WORDS and PromptText(exchange.prompt).holds(said)


def _asks_for_summary(prompt: Prompt) -> bool:
    return bool(_ASKS_FOR_SUMMARY.search(prompt.history.message.text))


def _is_peer(prompt: Prompt, turn: Exchange) -> bool:
    """Whether a request is another agent's, which read the same sources for a task of its own."""
    known = {*turn.prompt.history.blocks(), *(turn.reply.blocks if turn.reply else ())}
    if any(block.kind == "tool_call" and block not in known for block in prompt.history.blocks()):
        return True
    return prompt.role == turn.prompt.role and any(prompt.role) and not _asks_for_summary(prompt)


def carries_on(turns: Sequence[Exchange], messages: list[Message], prompt_text: PromptText) -> bool:
    """Whether a request that does not repeat the last of `turns` still goes on from it.

    It does if it holds the last reply, answers the open tool call, or extends a scratchpad. After
    an overflow, it need only keep the last message or either end of the text. In the middle of a
    loop, it need only keep the task, with something beside it.
    """
    last = turns[-1]
    awaited = {call.call_id for call in last.open_calls}
    if any(echoes(message, last) for message in messages):
        return True
    if any(b.kind == "tool_result" and b.call_id in awaited for m in messages for b in m.blocks):
        return True
    if _extends_scratchpad(last, messages):
        return True
    if not last.overflowed and not (awaited and len(turns) > 1):
        return False
    before = last.prompt.history.messages()
    if last.overflowed:
        ends = (words(before[0].text[:400])[:4], words(before[-1].text[-400:])[-4:])
        return before[-1] in messages or any(prompt_text.holds(" ".join(end)) for end in ends)
    # Cut down by code in mid-loop, to the task and a note.
    is_bare_task = messages == before[:1]
    return not is_bare_task and prompt_text.holds(before[0].text)


def _extends_scratchpad(last: Exchange, messages: list[Message]) -> bool:
    """Whether the last message has grown by the reply to it, as a ReAct loop in text does."""
    history = last.prompt.history
    if not (last.reply and last.reply.text.strip()) or history.length != len(messages):
        return False
    before, after = history.message.text.rstrip(), messages[-1].text
    added = after.removeprefix(before).lstrip()
    return after.startswith(before) and added.startswith(last.reply.text.strip())
