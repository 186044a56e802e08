"""Why a window's history or its tool results have grown, from the `contents` of both sides.

A result that Claude Code saved to a file is the cause if it is larger than any before it. Otherwise
the source that has gained the most is examined, and the first rule that fits decides.

1. The window was compacted, and no longer is.
2. Tasks that had a window each now share one, or the first call opens with more old replies:
   history is carried from one task to the next.
3. Half of the gain or more is base64, escapes, indentation, or text that the request already
   holds, and that share has risen.
4. It holds more images or documents.
5. Its blocks have grown by more than their number has: they are larger. Otherwise there are more.

Example: `read` returned 2,000 characters a call and still does, but 9 results are held where 3
were. Rule 5 says that more are kept, and does not blame the tool.
"""

from collections import Counter
from typing import Any

from pytest_context.analysis.budget.changed_blocks import fullest_request, passages_of, with_diff
from pytest_context.analysis.budget.contents import RESULT, with_copies
from pytest_context.analysis.budget.counterparts import Cause, Counterparts
from pytest_context.analysis.budget.spills import spills_of
from pytest_context.analysis.budget.text_diff import (
    describe_change,
    marked,
)
from pytest_context.content import Json
from pytest_context.wording import counted, plain

EVERY_TURN = "compaction now runs at every turn"

_FORMS = {
    "base64": ("base64 as text", "Send it as an image or a document block, or save it to a file."),
    "escapes": ("`\\u` escapes as text", "Write the JSON with `ensure_ascii=False`."),
    "indentation": ("indented JSON", "Write the JSON without `indent`."),
}
_HISTORY_SOURCES = {
    "user": "the user's text",
    "assistant": "the model's text",
    "calls": "the tool calls",
    "reasoning": "the model's reasoning",
}
# How far a form's share of a source must rise. One that was always there only grew with the rest.
_SHARE_RISE = 0.1
_IN_A_ROW = 3
_LARGER = 1.1


def results_cause(each: Counterparts) -> Cause:
    spill = max((spill for window in each.windows for spill in spills_of(window)), default=None)
    if spill and spill.tokens > each.before["largest_tool_result"]:
        return Cause(spill.phrase, gist=f"`{plain(spill.tool)}` returns larger results")
    return _sent_results_cause(each)


def _sent_results_cause(each: Counterparts) -> Cause:
    old, new = each.before["tool_results_by_name"], each.after["tool_results_by_name"]
    rises = {tool: tokens - _former(old, new, tool, 0) for tool, tokens in sorted(new.items())}
    name = max(rises, key=rises.__getitem__, default="")
    tool, source, rise = f"`{plain(name)}`", RESULT + name, rises.get(name, 0)
    if not _has_contents(each):
        cause = Cause(f"{tool} returned {rise:,} more", gist=f"{tool} returned more")
        return with_diff(cause, each, source) if rise > 0 else Cause()
    if cause_of_window := _window_cause(each):
        return cause_of_window
    if form := wasteful_form(each, source, f"{tool} now returns"):
        return with_diff(form, each, source)
    was, now = _sides(each, source)
    # A tool that gives each call the same answer did so before that answer grew.
    is_same_answer = now["held"] <= was["held"] and now["copies"] > was["copies"]
    if was and not is_same_answer and (copies := _copies(each, [source], "result", f" of {tool}")):
        return copies
    if not was and not each.before["contents"].get("compactions"):
        phrase = f"{tool} is now called, and returns {rise:,}"
        return with_diff(Cause(phrase, gist=f"{tool} is now called"), each, source)
    if now["media"] * was["held"] > was["media"] * now["held"]:
        return Cause(f"{tool} now returns more images or documents")
    size = now["mean"] / was["mean"] if was["mean"] else 1
    whole_results = now["characters"] / max(was["characters"], 1) / max(size, 0.01)
    number = max(now["held"] / max(was["held"], 1), whole_results)
    if size < max(number, _LARGER) and (more := _more_results(each, source, tool)):
        return more
    gist = f"{tool} returns larger results"
    phrase = f"{gist}, {was['mean']:,} -> {now['mean']:,} characters each" if size > 1 else gist
    return with_diff(Cause(phrase, gist=gist), each, source)


def _more_results(each: Counterparts, source: str, tool: str) -> Cause | None:
    was, now = _sides(each, source)
    before, after = Counter(_totals(each.before)), Counter(_totals(each.after))
    if now["made"] > was["made"] and not before["compactions"]:
        gist = f"{tool} is called more often"
        return Cause(f"{gist}, {was['made']:,} -> {counted(now['made'], 'result')}", gist=gist)
    held, holds = now["held"] - was["held"], after["results"] - before["results"]
    if held > 0 and held >= holds:
        phrase = f"more results of {tool} are kept, {was['held']:,} -> {now['held']:,} results"
    elif holds > 0:
        phrase = f"more results are kept, {before['results']:,} -> {after['results']:,} results"
    elif before["compactions"] and now["characters"] > _LARGER * was["characters"]:
        phrase = f"more results of {tool} are kept whole"
    else:
        return None
    return Cause(phrase + _less_compaction(each), gist="more results are kept")


def _less_compaction(each: Counterparts) -> str:
    was, now = (side["contents"].get("compactions", 0) for side in (each.before, each.after))
    return f", as compaction ran {_times(was)} and now runs {_times(now)}" if now < was else ""


def history_cause(each: Counterparts) -> Cause:
    if not _has_contents(each):
        return with_diff(Cause(), each, "user")
    if cause := _window_cause(each):
        return cause
    source = max(_HISTORY_SOURCES, key=lambda name: _gain(each, name, "characters"))
    was, now = _sides(each, source)
    subject = _HISTORY_SOURCES[source]
    if cause := wasteful_form(each, source, f"{subject} now holds"):
        return with_diff(cause, each, source)
    if _gain(each, "user", "media") > 0:
        return Cause("more images or documents are sent")
    if _gain(each, source, "characters") <= 0:
        return Cause()
    if source == "reasoning" and not was:
        return with_diff(Cause(f"{subject} is now sent back to it"), each, source)
    if cause := _copies(each, list(_HISTORY_SOURCES), "message"):
        return cause
    if each.after["calls"] > each.before["calls"] and now["held"] > was["held"]:
        turns = f"{each.before['calls']:,} -> {each.after['calls']:,}"
        return Cause(f"it takes more turns, {turns}", gist="it takes more turns")
    before, after = (side["contents"].get("messages", 0) for side in (each.before, each.after))
    if after > before and _gain(each, "assistant", "held") + _gain(each, "calls", "held") > 0:
        phrase = f"more turns are kept, {before:,} -> {after:,} messages{_less_compaction(each)}"
        return Cause(phrase, gist="more turns are kept")
    change = describe_change(passages_of(each, source), grew=True)
    verb = "are" if source == "calls" else "is"
    return with_diff(Cause(f"{subject} {change or f'{verb} longer'}"), each, source)


def more_compaction(each: Counterparts) -> Cause | None:
    """A summary is a call of its own, and any compaction loses the cache."""
    if not _has_contents(each):
        return None
    was, now = Counter(_totals(each.before)), Counter(_totals(each.after))
    old, new = (max(side["compactions"], side["summaries"]) for side in (was, now))
    if new <= old:
        return None
    before = f"compaction ran {_times(old)}" if old else "compaction did not run"
    if now["compactions_in_a_row"] >= max(_IN_A_ROW, was["compactions_in_a_row"] + 1):
        advice = "Check that the compacted history is kept, and that it is well under the trigger."
        gist = EVERY_TURN
        return Cause(f"{before} and now runs at every turn", "", advice if old else "", gist)
    return Cause(f"{before} and now runs {_times(new)}", gist="compaction runs more often")


def _window_cause(each: Counterparts) -> Cause | None:
    was, now = Counter(_totals(each.before)), Counter(_totals(each.after))
    if was["compactions"] and not now["compactions"]:
        phrase = f"compaction ran {_times(was['compactions'])} and now never does"
        advice = (
            "Check which token count triggers compaction. "
            "Anthropic's `input_tokens` leaves out cached tokens."
        )
        advice = advice if _uses_markers(each) else ""
        return Cause(phrase, "", advice, "compaction has stopped", is_of_window=True)
    starts_less = each.has_lost_windows or now["fresh_starts"] < was["fresh_starts"]
    opens_with_more = now["opening_replies"] > was["opening_replies"]
    if now["tasks"] > was["tasks"] and (starts_less or opens_with_more):
        gist = "history is carried from one task to the next"
        phrase = f"{gist}: a call holds {now['tasks'] + 1:,} tasks, and held {was['tasks'] + 1:,}"
        advice = "Look for a list of messages, or a thread id, that outlives its task."
        return Cause(phrase, _first_message(each), advice, gist, is_of_window=True)
    return None


def _uses_markers(each: Counterparts) -> bool:
    return any(c.cache_written for w in each.windows for c in w.calls if "claude" in c.model)


def _first_message(each: Counterparts) -> str:
    prompt = fullest_request(each, "history")
    messages = prompt.history.messages() if prompt else []
    lines = marked(" ", messages[0].text) if messages else ()
    return "\n".join(["The last task's request still opens with:", *lines]) if messages else ""


def wasteful_form(each: Counterparts, source: str, subject: str) -> Cause | None:
    if not _has_contents(each):
        return None
    for form, (name, advice) in _FORMS.items():
        if _explains(each, [source], form):
            return Cause(f"{subject} {name}", advice=advice, gist=name)
    return None


def _copies(each: Counterparts, sources: list[str], noun: str, owner: str = "") -> Cause | None:
    if not _explains(each, sources, "repeated"):
        return None
    number = sum(_gain(each, source, "copies") for source in sources)
    what = f"{counted(number, noun)}{owner}" if number > 0 else f"text in the {noun}s{owner}"
    prompt = fullest_request(each, "tool_results" if owner else "history")
    copies = Counter(c for s, _, c in (with_copies(prompt) if prompt else ()) if c and s in sources)
    longest = max(copies, key=len, default="")
    how = "more than twice" if max(copies.values(), default=1) > 1 else "twice"
    text = "\n".join([f"Sent {how}:", *marked("+", longest)]) if longest else ""
    phrase = f"{what} {'are' if number > 1 else 'is'} sent {how}"
    return Cause(phrase, text, gist=f"{noun}s{owner} are sent twice")


def _explains(each: Counterparts, sources: list[str], figure: str) -> bool:
    was, now = Counter[str](), Counter[str]()
    for old, new in (_sides(each, source) for source in sources):
        was, now = was + old, now + new
    gain = now["characters"] - was["characters"]
    old_share, new_share = (side[figure] / max(side["characters"], 1) for side in (was, now))
    return 0 < gain <= 2 * (now[figure] - was[figure]) and new_share >= old_share + _SHARE_RISE


def _has_contents(each: Counterparts) -> bool:
    return "contents" in each.before and "contents" in each.after


def _totals(entry: Json) -> dict[str, int]:
    return {name: value for name, value in entry["contents"].items() if name != "sources"}


def _sides(each: Counterparts, source: str) -> tuple[Counter[str], Counter[str]]:
    old, new = (side["contents"]["sources"] for side in (each.before, each.after))
    return Counter(_former(old, new, source, {})), Counter(new.get(source, {}))


def _former(old: Json, new: Json, name: str, default: Any) -> Any:
    """The old entry of a name. If one tool has gone and one has come, it was renamed."""
    gone, come = old.keys() - new.keys(), new.keys() - old.keys()
    is_renamed = (
        come == {name} and len(gone) == 1 and not {name, *gone} & {"system", *_HISTORY_SOURCES}
    )
    return old[gone.pop()] if is_renamed else old.get(name, default)


def _gain(each: Counterparts, source: str, figure: str) -> int:
    was, now = _sides(each, source)
    return now[figure] - was[figure]


def _times(number: int) -> str:
    return "once" if number == 1 else f"{number:,} times"
