"""Evidence, in the content of a request, that it continues an earlier exchange.

`grouping` asks these in order, of windows that have the `same_role`:

1. For a request that adds to the last one: the reply `echoes`, the window `accepts_other_reply`,
   or it `chats_on` under a system prompt from the same template.
2. For any other: a summary `replaces` what it dropped, or it `follows_compaction`; it `holds_reply`
   or `carries_on`; the window `is_warm_up`; it `cuts_down` a loop; or it `restates`.

Example: after the reply `read(id=t1)`, the request [task, result of t1] repeats nothing, but it
answers the open call, so it `holds_reply`.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

from pytest_context.content import Block, History, Message, Prompt
from pytest_context.exchange import Exchange
from pytest_context.windows.text_matching import (
    DISTINCTIVE_LENGTH,
    PHRASE_WORDS,
    phrases,
    spaced,
    words,
)

# Two system prompts of one agent differ by a date or by notes; two agents' differ by more.
_SAME_SYSTEM = 0.85
_KEPT_IN_ORDER = 0.75
_OPENING_WORDS, _OPENING_CHARACTERS = 12, 400
# How many passages of a summary are looked for, where only a part of it may have been kept.
_PASSAGES = 16
# More than the "You are a" that any two roles share.
_TEMPLATE_WORDS = 5
_WORDS_BEFORE_ARGUMENT = 6
_ASKS_FOR_SUMMARY = re.compile(r"summar|compact|condens|recap|resum", re.IGNORECASE)


def same_role(earlier: Prompt, later: Prompt, *, across_nodes: bool) -> bool:
    """Whether two requests are one agent's. The first rule that fits decides.

    1. The system prompts are equal: yes.
    2. One holds the other, as when notes are appended: yes. In another node, only with equal tools.
    3. The later one is in another node: no.
    4. It offers the same tools, and ends with a tool result: yes.
    5. It follows a hand-off, and their words differ: no. The tool that was just called is gone,
       and either it took no arguments or other tools are offered.
    6. They share 85% of their words, numbers aside: yes.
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
    if is_mid_loop and same_tools and later.declared_tools:
        return True
    if is_mid_loop and _follows_hand_off(earlier, later):
        return _vocabulary(before) == _vocabulary(after)
    return _vocabulary_is_alike(before, after)


def _follows_hand_off(earlier: Prompt, later: Prompt) -> bool:
    gone = {t.name for t in earlier.declared_tools} - {t.name for t in later.declared_tools}
    replies = (h.message for h in later.history.backwards() if h.message.role == "assistant")
    calls = next((reply.tool_calls for reply in replies), []) if gone else []
    return any(c.tool in gone and (later.declared_tools or not c.arguments) for c in calls)


@lru_cache(maxsize=1024)
def _vocabulary(system: str) -> frozenset[str]:
    return frozenset(word for word in words(system) if word.isalpha())


def _vocabulary_is_alike(first: str, second: str) -> bool:
    ours, theirs = _vocabulary(first), _vocabulary(second)
    return len(ours & theirs) >= _SAME_SYSTEM * len(ours | theirs)


def echoes(message: Message, exchange: Exchange) -> bool:
    """Whether `message` is the exchange's reply, sent back. A call may come back as text."""
    reply = exchange.reply
    if reply is None or message.role != "assistant":
        return False
    if calls := reply.tool_calls:
        if resent := message.tool_calls:
            return any(call in calls for call in resent)
        text, ids = message.text, (c.call_id for c in calls if len(c.call_id) >= DISTINCTIVE_LENGTH)
        return any(call_id in text and spaced(call_id) in spaced(text) for call_id in ids)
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
    It may also come back as a turn in prose, which names the tool or says what the reply said.
    """
    calls = exchange.open_calls
    if not calls:
        return True
    ids, contents = {c.call_id for c in calls}, {(c.tool, c.text) for c in calls}
    added = prompt.history.since(shared) or []
    is_sent_back = any((c.tool, c.text) in contents for m in added[:1] for c in m.tool_calls)
    is_answered = any(b.call_id in ids for m in added for b in m.blocks)
    return is_sent_back or is_answered or (len(added) > 1 and _retells(added[0], exchange))


def _retells(message: Message, exchange: Exchange) -> bool:
    if message.role != "assistant" or message.tool_calls or exchange.reply is None:
        return False
    told = spaced(message.text)
    marks = map(spaced, [exchange.reply.text, *(call.tool for call in exchange.open_calls)])
    return any(mark in told for mark in marks if not mark.isspace())


def holds_reply(messages: Iterable[Message], exchange: Exchange) -> bool:
    """Whether they send the exchange's reply back, or answer its tool call."""
    awaited = {call.call_id for call in exchange.open_calls}
    for message in messages:
        for block in message.blocks:
            if block.kind == "tool_result" and block.call_id in awaited:
                return True
        if echoes(message, exchange):
            return True
    return False


def extends(prompt: Prompt, exchange: Exchange) -> bool:
    """Whether it repeats the exchange's request and then its reply, with nothing left out."""
    added = prompt.history.since(exchange.prompt.history)
    return added is not None and holds_reply(added, exchange)


@lru_cache(maxsize=1024)
def _opening(text: str) -> str:
    return spaced(" ".join(words(text)[:_OPENING_WORDS]))


def opening_of(exchange: Exchange) -> list[str]:
    """The passage with which its reply begins, if that has any words."""
    opening = _opening(exchange.reply.text[:_OPENING_CHARACTERS]) if exchange.reply else " "
    return [] if opening.isspace() else [opening]


def own_passages(exchange: Exchange) -> list[str]:
    """Passages from all over its reply, leaving out any that it copied from its request."""
    said = words(exchange.reply.text) if exchange.reply else []
    passages = list(phrases(said, _OPENING_WORDS))
    spread = (f" {' '.join(each)} " for each in passages[:: len(passages) // _PASSAGES + 1])
    request = PromptText(exchange.prompt)
    return [passage for passage in spread if not request.holds_any([passage])]


class PromptText:
    """A request's words, for finding other text in it whatever the quoting and spacing."""

    def __init__(self, prompt: Prompt) -> None:
        self._prompt = prompt

    @cached_property
    def _text(self) -> str:
        return spaced("\n".join(self._prompt.texts()))

    @cached_property
    def prose(self) -> str:
        """Its messages, `spaced`, without tool traffic or thinking."""
        return spaced("\n".join(message.text for message in self._prompt.history.messages()))

    def holds(self, text: str) -> bool:
        sought = spaced(text)
        return not sought.isspace() and sought in self._text

    def holds_any(self, passages: Iterable[str]) -> bool:
        """The passages are `spaced` already."""
        return any(passage in self._text for passage in passages)

    def holds_opening(self, text: str) -> bool:
        sought = _opening(text[:_OPENING_CHARACTERS])
        return not sought.isspace() and sought in self._text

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
            if len(turns) < 2 or extends(self._prompt, turns[-2]):
                return False
            is_echoed = any(echoes(m, summary) for m in self._prompt.history.messages()[1:])
            return asks_for_summary(summary.prompt) and not is_echoed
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


def asks_for_summary(prompt: Prompt) -> bool:
    messages = (history.message for history in prompt.history.backwards())
    last = next((message.text for message in messages if message.role != "system"), "")
    return bool(_ASKS_FOR_SUMMARY.search(last))


def _is_peer(prompt: Prompt, turn: Exchange) -> bool:
    """Whether a request is another agent's, which read the same sources for a task of its own."""
    known = {*turn.prompt.history.blocks(), *(turn.reply.blocks if turn.reply else ())}
    if any(block.kind == "tool_call" and block not in known for block in prompt.history.blocks()):
        return True
    return prompt.role == turn.prompt.role and any(prompt.role) and not asks_for_summary(prompt)


def follows_compaction(earlier: Exchange, summary: Exchange, prompt: Prompt) -> bool:
    """Whether `summary` compacted a loop, although nothing of its reply can be recognised.

    It read the whole of the `earlier` request again, in the same role, and called no tool. This
    request goes on from the earlier one, with new text in the place of some of it.
    """
    if summary.open_calls or not earlier.open_calls or summary.started < earlier.finished:
        return False
    if summary.prompt.system != earlier.prompt.system or extends(summary.prompt, earlier):
        return False
    if not holds_reply(prompt.history.messages(), earlier):
        return False
    before, reread = (set(each.prompt.history.blocks()) for each in (earlier, summary))
    told = (b for m in prompt.history.messages() if m.role == "user" for b in m.blocks)
    has_new_text = any(block.kind == "text" and block not in reread for block in told)
    return before < reread and has_new_text and not before <= set(prompt.history.blocks())


def carries_on(last: Exchange, messages: list[Message], prompt_text: PromptText) -> bool:
    """Whether a request that does not hold the reply to `last` as a turn still goes on from it.

    It does if it extends a scratchpad, or opens as before and writes the tool call out. After an
    overflow, it need only keep the last message or either end of the text.
    """
    if _extends_scratchpad(last, messages) or _lists_call(last, prompt_text):
        return True
    before = last.prompt.history.messages() if last.overflowed else []
    if not before:
        return False
    ends = (words(before[0].text[:400])[:4], words(before[-1].text[-400:])[-4:])
    return before[-1] in messages or any(prompt_text.holds(" ".join(end)) for end in ends)


def is_warm_up(exchange: Exchange) -> bool:
    """Whether it only loaded a role into the provider's cache: no message, and nothing said."""
    return not exchange.prompt.history.length and not (exchange.reply and exchange.reply.blocks)


def cuts_down(turns: Sequence[Exchange], messages: list[Message], prompt_text: PromptText) -> bool:
    """Whether code has cut a loop down, in the middle, to its task and something beside it."""
    if len(turns) < 2 or not turns[-1].open_calls:
        return False
    task = turns[-1].prompt.history.messages()[:1]
    return messages != task and any(prompt_text.holds(message.text) for message in task)


def writes_out(text: str, call: Block) -> bool:
    """Whether a `spaced` text has the tool's name and then its first argument: `read(page="a")`."""
    values = (call.arguments or {}).values()
    first = _opening(str(next(iter(values), ""))[:_OPENING_CHARACTERS]).lstrip()
    between = rf"(\S+ ){{0,{_WORDS_BEFORE_ARGUMENT}}}"
    return bool(re.search(re.escape(spaced(call.tool)) + between + re.escape(first), text))


def _lists_call(last: Exchange, prompt_text: PromptText) -> bool:
    """Whether a loop tells its last step in the user's text, as under "Steps so far"."""
    if not last.open_calls or not last.prompt.history.length:
        return False
    task = last.prompt.history.messages()[0].text[:_OPENING_CHARACTERS]
    told = prompt_text.prose
    opens_alike = told.startswith(spaced(" ".join(words(task)[:PHRASE_WORDS])))
    return opens_alike and all(writes_out(told, call) for call in last.open_calls)


def _extends_scratchpad(last: Exchange, messages: list[Message]) -> bool:
    """Whether the last message has grown by the reply to it, as a ReAct loop in text does."""
    history = last.prompt.history
    if history.length != len(messages) or last.reply is None:
        return False
    before, after = history.message.text.rstrip(), messages[-1].text
    said = last.reply.text.strip() if after.startswith(before) else ""
    return bool(said) and after.removeprefix(before).lstrip().startswith(said)
