"""Notices a tool that worked when it was recorded, and fails in this replay.

Its short error would be measured in the place of its result. Each result that is new in a request
is compared with the recorded one, and the first rule that fits decides.

1. The recorded one was an error, or the new one is an extract of it, as a shortened log or article
   may be: not broken. A long result was an error only if that is plain, since a page may well be
   titled "Error handling". Nor is a result broken that Claude Code saved to a file for its size.
2. It has the protocol's flag, or is plainly an error: broken.
3. It opens like an error, or is JSON that reports one, and the recorded one did not: broken.
4. It is short, and has a phrase such as "connection refused" or the name of a key's variable, which
   it does not quote from the recorded one: broken.

An agent that sends results as plain text has no flag and no call ids, so there the text must also
have lost half its length. In a first request, such as a summariser's, the text that has changed
inside the prompt must plainly be an error.

Example: `search` returned 2,000 words, and now returns "KeyError: 'SEARCH_API_KEY'". That is an
error. Had it returned the first 50 of those words, or "No results", it would only be shorter.
"""

import json
import re
from collections.abc import Iterator
from itertools import chain, takewhile

from pytest_context.content import Block, History, Prompt
from pytest_context.protocols.claude_code.spills import spills_in
from pytest_context.sequences import common_ends
from pytest_context.windows.text_matching import spaced, words
from pytest_context.wording import excerpt, plain

_OPENS_AS_ERROR = re.compile(
    r"""
    \W* ((observation | call\ id:\ \S+ | output | result | tool (\ \S+)?) \W+)?
    (
        ((tool_use_)?error | exception)\b
        (?! (\ count)? ['"]? :\ ?(null | none | false | 0\b | '' | "" | \[\]))
      | fatal: | traceback\ \( | an?\ (\w+\ )?error\ occurred
      | (?-i: [\w.]+(Error|Exception)) \s*[:(] | (client|server|http|mcp)\ error\b
      | fehler\b | erreur\b | erro(re)?\b | ошибка\b | 错误 | エラー | 오류
      | (returncode | exit\ (code|status)) \W+ [1-9]
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_PLAINLY_ERROR = re.compile(
    r"""
    [\w.]* (error | exception | fatal) (:\ (?!0\b|none|null) | \() | <\w*error> | traceback\ \(
  | \{\s* ['"]error['"] :\ ? (\{\s*)? ['"]\w
    """,
    re.VERBOSE | re.IGNORECASE,
)
_ERROR_PHRASE = re.compile(
    r"""
    ^\W* ((i\ |sorry,?\ )?(could\ ?n[o']t | can\ ?not | unable\ to | failed\ to) | failed\W)
  | (?<!\b\d\ ) (?<!\b\d\d\ ) \b (error|exception|failed|failure) (: | \ (with|while|when)\b)
  | ^\W* ([^\W\d]+\ ){1,4} (failed | unavailable | timed\ out) (\W*$ | \ ?[.,(] | \ for\b)
  | (?P<name> (?-i: \b[A-Z]\w*(Error|Exception)\b | \b[A-Z][A-Z\d_]*_(KEY|TOKEN|SECRET|PASSWORD)\b))
  | \b (http | status ([_\ ]?code)?) \W{1,4} [45]\d\d \b
  | \b (exit | return) [_\ ]? (code | status) \W{1,4} [1-9]\d*
  | ['"] (status['"]:\ ?['"](error|failed|failure) | (ok|success)['"]:\ ?false)
  | ['"] error['"]:\ ?['"]\w+
  | \b (api.?key | credentials? | access\ token) \b .{0,40} \b (missing | not | required | invalid)
  | \b (missing | no | invalid | incorrect | bad) \b .{0,30} \b (api.?key | credentials?)
  | \b [45]\d\d \W+ (client | server | forbidden | not\ found | too\ many | bad | service)
  | \[errno | unauthori[sz]ed | (permission|access)\ denied | not\ (configured | authenticated)
  | no\ such\ (file|table|host) | (command|:)\ not\ found | connection\ (refused|reset|error)
  | (max\ retries | quota | rate\ limit)\ exceeded | try\ again\ later | illegal\ header
  | name\ resolution | name\ or\ service\ not\ known | authentication\ (failed|required)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_WORD_AND_SPACE = re.compile(r"\S+\s*")
_TRACEBACK = "Traceback (most recent call last)"
_SHORT = 600
# A text of fewer words is an extract only word for word: "Error: no key" is in any long manual.
_WORDS_OF_AN_EXTRACT, _SHARE_OF_AN_EXTRACT = 12, 0.9


def new_errors(recorded: Prompt, now: Prompt) -> Iterator[str]:
    """A sentence for each result of the latest turn that has become an error."""
    after = _latest_turn(now.history)
    before = _same_turn(recorded.history, after)
    results = [block for block in before if block.kind == "tool_result"]
    by_call = {block.call_id: block for block in results}
    for position, new in enumerate(block for block in after if block.kind == "tool_result"):
        # An agent may number its calls afresh on each run.
        old = by_call.get(new.call_id) or next(iter(results[position:]), None)
        if old and _became_error(old, new):
            yield _sentence(f"`{plain(new.tool)}`", new.text)
    texts = ([block for block in turn if block.kind == "text"] for turn in (before, after))
    for old, new in zip(*texts, strict=False):
        if 2 * len(new.text) >= len(old.text):
            continue
        if not any(message.role == "assistant" for message in now.history.messages()):
            was, text = _without_common_ends(old.text, new.text)
            if _is_plainly_error(text) and not (_is_plainly_error(was) or _is_extract(text, was)):
                yield _sentence("the tool that fills in the prompt", text)
        elif _became_error(old, new):
            yield _sentence(f"the tool that answers in message {now.history.length}", new.text)


def latest_errors(prompt: Prompt) -> Iterator[tuple[str, str]]:
    """Each tool that has failed in the latest turn, and its error, where there is no recording."""
    has_replied = any(step.message.role == "assistant" for step in prompt.history.backwards())
    for block in _latest_turn(prompt.history) if has_replied else ():
        text = block.text.strip()
        if block.kind == "tool_result" and (block.is_error or _was_error(text)):
            yield f"`{plain(block.tool)}`", text
        elif block.kind == "text" and _is_like_error(text):
            yield "a tool", text


def _sentence(tool: str, text: str) -> str:
    # A traceback names its cause last.
    cause = text.strip().splitlines()[-1] if "Traceback (" in text else text.strip()
    return f"{tool} worked when it was recorded, and now returns {excerpt(cause, 120)}"


def _same_turn(recorded: History, turn: list[Block]) -> list[Block]:
    """The turn that answers the same calls. It is not the latest if a reply was passed over."""
    answered = {block.call_id for block in turn if block.kind == "tool_result"}
    replies = (step for step in recorded.backwards() if step.message.role == "assistant")
    for end in chain([recorded], (step.previous for step in replies)) if answered else ():
        earlier = _latest_turn(end) if end else []
        if any(block.call_id in answered for block in earlier):
            return earlier
    return _latest_turn(recorded)


def _latest_turn(history: History) -> list[Block]:
    """What follows the model's last message."""
    messages = (step.message for step in history.backwards())
    latest = list(takewhile(lambda message: message.role != "assistant", messages))
    return [block for message in reversed(latest) for block in message.blocks]


def _became_error(old: Block, new: Block) -> bool:
    was, now = old.text.strip(), new.text.strip()
    if was == now or old.is_error or _was_error(was) or spills_in([new]):
        return False
    # Looking for an extract reads both texts whole, so it comes last.
    return (new.is_error or _reads_as_error(now, was)) and not _is_extract(now, was)


def _was_error(text: str) -> bool:
    is_short_error = len(text) <= _SHORT and (_is_like_error(text) or _ERROR_PHRASE.search(text))
    return bool(is_short_error) or _is_plainly_error(text)


def _reads_as_error(now: str, was: str) -> bool:
    if _is_plainly_error(now) or (_is_like_error(now) and not _is_like_error(was)):
        return True
    phrases = _ERROR_PHRASE.finditer(now) if len(now) <= _SHORT else ()
    return any(not _is_quoted(phrase, was) for phrase in phrases)


def _is_plainly_error(text: str) -> bool:
    """It opens as "Error:" or `{"error": "…` do, or it ends in a traceback."""
    if _PLAINLY_ERROR.match(text[:_SHORT]):
        return True
    _, found, rest = text.rpartition(_TRACEBACK)
    if not found:
        return False
    return sum(len(line) for line in rest.splitlines() if not line.startswith(" ")) <= _SHORT


def _is_like_error(text: str) -> bool:
    return bool(_OPENS_AS_ERROR.match(text[:_SHORT]) or _is_json_error(text))


def _is_quoted(phrase: re.Match[str], old: str) -> bool:
    """Any long text may say "failed", so plain words must have a neighbour in common too."""
    before, own = words(phrase.string[: phrase.start()])[-1:], words(phrase[0])
    after = words(phrase.string[phrase.end() :])[:1]
    with_neighbour = [form for form in (before + own, own + after) if form != own]
    forms = [own] if phrase["name"] else with_neighbour
    recorded = spaced(old)
    return any(spaced(" ".join(form)) in recorded for form in forms)


def _without_common_ends(old: str, new: str) -> tuple[str, str]:
    was, now = (_WORD_AND_SPACE.findall(text) for text in (old, new))
    start, end = common_ends(old.split(), new.split())
    return "".join(was[start : len(was) - end]), "".join(now[start : len(now) - end])


def _is_extract(new: str, old: str) -> bool:
    said = words(new)
    if len(said) < _WORDS_OF_AN_EXTRACT:
        return len(said) > 1 and spaced(new) in spaced(old)
    known = set(words(old))
    return sum(word in known for word in said) >= _SHARE_OF_AN_EXTRACT * len(said)


def _is_json_error(text: str) -> bool:
    try:
        fields = json.loads(text) if text.startswith("{") else {}
    except (ValueError, RecursionError):
        return False
    return bool(
        any(fields.get(name) for name in ("error", "errors", "isError", "is_error"))
        or any(fields.get(name) is False for name in ("ok", "success"))
        or fields.get("status") in ("error", "failed", "failure")
    )
