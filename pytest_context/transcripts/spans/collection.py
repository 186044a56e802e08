"""The spans of all the files that are read together, and the calls that they report.

1. A span that is there twice counts once.
2. A call that failed, with no reply and no counts, was not billed and is left out. One that the
   provider refused as too long stays.
3. An agent's span that has counts, and no call of its own, stands for its calls as one, unless its
   workers' calls make up those counts.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from pytest_context.content import Missing
from pytest_context.errors import UsageError
from pytest_context.exchange import Conversation, Exchange
from pytest_context.protocols.anthropic import PromptReader
from pytest_context.transcripts.source import SHAPE_ERRORS, explain
from pytest_context.transcripts.spans.duplicates import count_once, is_more_than
from pytest_context.transcripts.spans.kinds import Kind, kind_of
from pytest_context.transcripts.spans.reports import Report, read_report, with_missing
from pytest_context.transcripts.spans.span import Event, Span
from pytest_context.transcripts.spans.trace_windows import find_trace_windows
from pytest_context.transcripts.spans.usage import read_usage
from pytest_context.wording import counted, excerpt

MAX_SPAN_DEPTH = 1_000

# A call gets the first of these warnings that applies to it.
_WARNINGS: dict[Missing, str] = {
    "calls": "only an agent's sum is given for {}, and not its calls. "
    "Each sum is shown as one call",
    "size": "the size of {} is unknown, as the trace has neither full token counts nor the whole "
    "request. No limit on tokens can pass",
    "messages": "the messages of {} are left out or cut. Totals come from the provider. "
    "Tokens that the trace does not show are counted under `system`, as inferred",
}


class SpanCollection:
    def __init__(self) -> None:
        self._spans: dict[tuple[str, str], Span] = {}
        self._events: defaultdict[tuple[str, str], list[Event]] = defaultdict(list)
        # By the label of each file: the name for its unnamed windows, and the name of its format.
        self._files: dict[str, tuple[str, str]] = {}
        self._kinds: dict[Span, Kind] = {}
        self._calls: dict[Exchange, Span] = {}

    def add_file(self, label: str, root_name: str, format_name: str) -> None:
        self._files[label] = root_name, format_name

    def add_span(self, span: Span) -> None:
        known = self._spans.setdefault((span.trace_id, span.id), span)
        if span.end > known.end or len(span.attributes) > len(known.attributes):
            # The other copy was exported while it ran, or without its content.
            self._spans[span.trace_id, span.id] = span

    def add_event(self, trace_id: str, span_id: str, event: Event) -> None:
        self._events[trace_id, span_id].append(event)

    def read_calls(self, default_model: str) -> dict[Exchange, tuple[float, float]]:
        """Each call, with the seconds at which it started and finished."""
        __tracebackhide__ = True
        self._link()
        reader, reports = PromptReader(), []
        for span in self._spans.values():
            with _naming(span):
                self._kinds[span] = kind_of(span)
                if self._kinds[span] == "call":
                    reports.append(read_report(span, reader, default_model))
        calls = {report: report.as_exchange() for report in count_once(reports, self._kinds)}
        self._calls = {
            exchange: report.span
            for report, exchange in calls.items()
            if exchange.overflowed or not report.is_failure
        }
        self._require_calls(reports)
        for report in self._bare_totals(reports, reader, default_model):
            self._calls[report.as_exchange()] = report.span
        # Some frameworks keep a call's span open while its tools run.
        ends = {span: span.end for span in self._calls.values()}
        for inner in (span for span, kind in self._kinds.items() if kind in ("agent", "tool")):
            for outer in filter(ends.__contains__, inner.ancestors()):
                ends[outer] = max(outer.start, min(ends[outer], inner.start))
        in_order = sorted(self._calls.items(), key=lambda call: (call[1].start, ends[call[1]]))
        return {exchange: (span.start, ends[span]) for exchange, span in in_order}

    def find_windows(self) -> list[Conversation]:
        """Once the calls have their ticks."""
        traces: defaultdict[str, dict[Exchange, Span]] = defaultdict(dict)
        for exchange, span in self._calls.items():
            traces[span.trace_id][exchange] = span
        windows = []
        for calls in traces.values():
            root_name, _ = self._files[next(iter(calls.values())).label]
            windows += find_trace_windows(calls, self._kinds, root_name)
        return windows

    def warnings(self) -> list[str]:
        gaps = Counter(
            (span.label, next(filter(exchange.prompt.missing.__contains__, _WARNINGS), None))
            for exchange, span in self._calls.items()
        )
        return [
            f"{label}: {_WARNINGS[gap].format(counted(count, 'run' if gap == 'calls' else 'call'))}"
            for (label, gap), count in gaps.items()
            if gap
        ]

    def _link(self) -> None:
        __tracebackhide__ = True
        for key, span in self._spans.items():
            span.events = span.events or self._events.get(key, [])
            span.parent = self._spans.get((span.trace_id, span.parent_id))
        for span in self._spans.values():
            if next(islice(span.ancestors(), MAX_SPAN_DEPTH, None), None):
                raise UsageError(
                    f"{_place(span)}: its parents form a circle, or are more than "
                    f"{MAX_SPAN_DEPTH:,} deep, which is the limit"
                )

    def _bare_totals(
        self, reports: list[Report], reader: PromptReader, default_model: str
    ) -> Iterator[Report]:
        __tracebackhide__ = True
        below: defaultdict[Span, list[Report]] = defaultdict(list)
        with_own_calls = set()
        for report in reports:
            outer = [span for span in report.span.ancestors() if self._kinds[span] == "agent"]
            with_own_calls.update(outer[:1])
            for span in outer:
                below[span].append(report)
        agents = [span for span, kind in self._kinds.items() if kind == "agent"]
        for span in sorted(agents, key=lambda each: -len(list(each.ancestors()))):
            with _naming(span):
                if span not in with_own_calls and is_more_than(read_usage(span), below[span]):
                    report = read_report(span, reader, default_model)
                    report.prompt = with_missing(report.prompt, "messages", "calls")
                    for outer_span in span.ancestors():
                        below[outer_span].append(report)
                    yield report

    def _require_calls(self, reports: list[Report]) -> None:
        __tracebackhide__ = True
        prompts = (exchange.prompt for exchange in self._calls)
        if not self._files or any(p.history.length or "size" not in p.missing for p in prompts):
            return
        if self._calls:
            cause = "whose model calls have neither token counts nor messages. Export one or both"
        elif reports:
            cause = "in which every model call failed"
        elif self._spans:
            cause = (
                f"with no model call among its {counted(len(self._spans), 'span')}. "
                "Instrument the model's client too: an agent's span gives only a sum"
            )
        else:
            cause = "with no span. Export the spans, and give them beside any log records"
        label, (_, format_name) = next(iter(self._files.items()))
        raise UsageError(f"{label}: {format_name} {cause}")


def _place(span: Span) -> str:
    return f"{span.label}: span {excerpt(span.id, 40)}"


@contextmanager
def _naming(span: Span) -> Iterator[None]:
    __tracebackhide__ = True
    try:
        yield
    except SHAPE_ERRORS as error:
        raise UsageError(f"{_place(span)}: {explain(error)}") from None
