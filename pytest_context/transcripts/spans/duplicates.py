"""Counts once a call that several spans report.

1. A call's span that holds one other is the same call, seen by two instrumentations. One that
   holds several is their sum, or their retries, and is dropped. A call inside an agent or a tool
   is not held in this sense.
2. But the inner one is a call of its own if it starts after the outer one has ended, or if their
   models and both their counts differ. And the outer one is, if it is far larger than all those
   inside it: it has then stayed open while a tool made them.
3. Two spans that are not nested are one call if they have the same counts, and either the same
   response id in one trace or at one time, or names that differ in more than the model while one
   ran within the other's time.

The call takes its content from the span that holds most. It takes the inner span's counts, unless
the outer one has the same output and more input: the inner one has then left out the cache.

Example: ADK's `call_llm` holds OpenAI's `openai.chat`, and both report 1,820 tokens: one call.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from pytest_context.exchange import Usage
from pytest_context.transcripts.spans.kinds import Kind
from pytest_context.transcripts.spans.reports import Report
from pytest_context.transcripts.spans.span import Span


def count_once(reports: list[Report], kinds: Mapping[Span, Kind]) -> list[Report]:
    """In order of start."""
    return _without_twins(sorted(_without_nested(reports, kinds), key=lambda r: r.span.start))


def _without_nested(reports: list[Report], kinds: Mapping[Span, Kind]) -> list[Report]:
    spans = {report.span: report for report in reports}
    held: defaultdict[Span, list[Report]] = defaultdict(list)
    kept = []
    for report in sorted(reports, key=lambda each: -sum(1 for _ in each.span.ancestors())):
        inner = held[report.span]
        answered = [each for each in inner if not each.is_failure] or inner[-1:]
        calls = [_merged(report, answered[0])] if len(answered) == 1 else answered or [report]
        if answered and is_more_than(report.usage, answered):
            calls = [report, *answered]
        calls += [each for each in inner if each not in answered]
        nearest = next((s for s in report.span.ancestors() if kinds[s] != "other"), None)
        outer = spans.get(nearest) if nearest else None
        if outer and not _is_apart(outer, report):
            held[outer.span] += calls
        else:
            kept += calls
    return kept


def is_more_than(usage: Usage | None, inner: list[Report]) -> bool:
    """Whether these counts are too large to be those of the inner calls, or their sum."""
    usages = [each.usage for each in inner if each.usage]
    if usage is None or len(usages) < len(inner):
        return False
    has_more_input = usage.context > 2 * sum(each.context for each in usages)
    has_more_output = usage.output_tokens > sum(each.output_tokens for each in usages)
    return not inner or (has_more_input and has_more_output)


def _is_apart(outer: Report, inner: Report) -> bool:
    if outer.span.start < outer.span.end < inner.span.start:
        return True
    first, second = (each.prompt.model.rpartition("/")[2] for each in (outer, inner))
    if not outer.usage or not inner.usage or first in second or second in first:
        return False
    same_output = outer.usage.output_tokens == inner.usage.output_tokens
    return not same_output and outer.usage.context != inner.usage.context


def _without_twins(reports: list[Report]) -> list[Report]:
    kept: list[Report] = []
    # The positions in `kept` of the calls that may have a twin.
    by_id: dict[tuple[str, int], int] = {}
    running: defaultdict[int, list[int]] = defaultdict(list)
    for report in reports:
        output = report.usage.output_tokens if report.usage else 0
        running[output] = [i for i in running[output] if kept[i].span.end > report.span.start]
        around = [i for i in running[output] if _ran_within(kept[i], report)]
        named = [by_id[key]] if (key := (report.response_id, output)) in by_id else []
        named = [i for i in named if _are_together(kept[i].span, report.span)]
        twin = next((i for i in (*named, *around) if _count_alike(kept[i], report)), None)
        if twin is not None:
            kept[twin] = _merged(kept[twin], report)
            continue
        if report.usage:
            running[output].append(len(kept))
        if report.response_id:
            by_id[key] = len(kept)
        kept.append(report)
    return kept


def _are_together(earlier: Span, later: Span) -> bool:
    """Some local servers give every response the same id."""
    return earlier.trace_id == later.trace_id or earlier.end >= later.start


def _ran_within(outer: Report, inner: Report) -> bool:
    names = {each.span.name.replace(each.prompt.model, "") for each in (outer, inner)}
    if len(names) == 1 or outer.span.end < inner.span.end:
        return False
    return len({outer.response_id, inner.response_id} - {""}) < 2


def _count_alike(first: Report, second: Report) -> bool:
    if not first.usage or not second.usage:
        return False
    return not _inputs(first.usage).isdisjoint(_inputs(second.usage))


def _inputs(usage: Usage) -> set[int]:
    """With and without the cached tokens."""
    cached = sum(charge.cache_read + charge.cache_write for charge in usage.charges)
    return {usage.context, usage.context - cached}


def _merged(outer: Report, inner: Report) -> Report:
    """The call keeps the outer span, which has its place among the agents."""
    fuller = min(
        inner, outer, key=lambda r: ("messages" in r.prompt.missing, len(r.prompt.missing))
    )
    usage = inner.usage or outer.usage
    if inner.usage and outer.usage and inner.usage.output_tokens == outer.usage.output_tokens:
        usage = max(inner.usage, outer.usage, key=lambda each: each.context)
    prompt = replace(fuller.prompt, model=inner.prompt.model or outer.prompt.model)
    return Report(outer.span, prompt, fuller.reply or inner.reply or outer.reply, usage)
