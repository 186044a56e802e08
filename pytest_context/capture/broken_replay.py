"""Notices a tool that worked when it was recorded, and fails in this replay.

Its short error would be measured in the place of its result. Each result that is new in a request
is compared with the recorded one. It has become an error if all of these hold:

1. It reports an error: by the protocol's flag, by how it opens, as JSON with an `error`, or, if it
   is short, by a phrase such as "connection refused" or the name of a key's variable.
2. The recorded one does not.
3. It is not an extract of the recorded one, as a shortened log or article may be.

An agent that sends results as plain text has no flag and no call ids, so there the text must also
have lost half its length.

Example: `search` returned 2,000 words, and now returns "KeyError: 'SEARCH_API_KEY'". That is an
error. Had it returned the first 50 of those words, or "No results", it would only be shorter.
"""

import json
import re
from collections.abc import Iterator
from itertools import takewhile

from pytest_context.content import Block, Prompt
from pytest_context.windows.text_matching import spaced, words
from pytest_context.wording import excerpt, plain

_OPENS_AS_ERROR = re.compile(
    r"""
    \W* ((observation | call\ id:\ \S+ | output | result | tool (\ \S+)?) \W+)?
    (
        ((tool_use_)?error | exception)\b (?! ['"]:\ ?(null | none | false | 0 | '' | "" | \[\]))
      | fatal: | traceback\ \( | an?\ (\w+\ )?error\ occurred
      | (?-i: [\w.]+(Error|Exception)) \s*[:(] | (client|server|http|mcp)\ error\b
      | fehler\b | erreur\b | erro(re)?\b | ошибка\b | 错误 | エラー | 오류
      | (returncode | exit\ (code|status)) \W+ [1-9]
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_ERROR_PHRASE = re.compile(
    r"""
    ^\W* ((i\ |sorry,?\ )?(could\ ?n[o']t | can\ ?not | unable\ to | failed\ to) | failed\W)
  | \b (error | exception | failed | failure) (: | \ with\b | \ (while|when)\b)
  | ^\W* (\w+\ ){1,3} (failed | (is\ )?unavailable | timed\ out) \W*$
  | (?-i: \b[A-Z]\w*(Error|Exception)\b | \b[A-Z][A-Z\d_]*_(KEY|TOKEN|SECRET|PASSWORD)\b)
  | \b (api.?key | credentials? | access\ token) \b .{0,40} \b (missing | not | required | invalid)
  | \b (missing | no | invalid | incorrect) \b .{0,30} \b (api.?key | credentials?)
  | \b [45]\d\d \W+ (client | server | forbidden | not\ found | too\ many | bad | service)
  | \[errno | unauthori[sz]ed | (permission|access)\ denied | not\ configured | no\ such\ file
  | command\ not\ found | connection\ (refused|reset|error) | max\ retries\ exceeded
  | name\ resolution | name\ or\ service\ not\ known | authentication\ (failed|required)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SHORT = 600
# A text of fewer words is an extract only word for word: "Error: no key" is in any long manual.
_WORDS_OF_AN_EXTRACT, _SHARE_OF_AN_EXTRACT = 12, 0.9


def new_errors(recorded: Prompt, now: Prompt) -> Iterator[str]:
    """A sentence for each result of the latest turn that has become an error."""
    before, after = _latest_turn(recorded), _latest_turn(now)
    results = [block for block in before if block.kind == "tool_result"]
    by_call = {block.call_id: block for block in results}
    for position, new in enumerate(block for block in after if block.kind == "tool_result"):
        # An agent may number its calls afresh on each run.
        old = by_call.get(new.call_id) or next(iter(results[position:]), None)
        if old and _became_error(old, new):
            yield _sentence(f"`{plain(new.tool)}`", new)
    texts = ([block for block in turn if block.kind == "text"] for turn in (before, after))
    for old, new in zip(*texts, strict=False):
        if 2 * len(new.text) < len(old.text) and _became_error(old, new):
            yield _sentence(f"the tool that answers in message {now.history.length}", new)


def reports_error(result: Block) -> bool:
    text = result.text.strip()
    if result.is_error or _OPENS_AS_ERROR.match(text[:_SHORT]) or _is_json_error(text):
        return True
    return len(text) <= _SHORT and bool(_ERROR_PHRASE.search(text))


def _sentence(tool: str, result: Block) -> str:
    # A traceback names its cause last.
    text = result.text.strip()
    cause = text.splitlines()[-1] if "Traceback (" in text else text
    return f"{tool} worked when it was recorded, and now returns {excerpt(cause, 120)}"


def _latest_turn(prompt: Prompt) -> list[Block]:
    """What follows the model's last message. The first request has no such turn."""
    messages = (history.message for history in prompt.history.backwards())
    latest = list(takewhile(lambda message: message.role != "assistant", messages))
    if len(latest) == prompt.history.length:
        return []
    return [block for message in reversed(latest) for block in message.blocks]


def _became_error(old: Block, new: Block) -> bool:
    return reports_error(new) and not reports_error(old) and not _is_extract(new.text, old.text)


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
