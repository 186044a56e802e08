"""Why a trial scored less than 1, as far as its trace shows.

The last call is the one that answered, which `trial_calls` finds. Whatever follows it does not
count. `evidence` says how much of a document a call held. The first rule that fits decides.

1. `overflow`: the provider refused a request as too long.
2. `cut off`: the last reply was stopped at its limit of tokens, or by the provider's filter.
3. `repeating`: the model's latest tool call is one that it made three times, with one result.
   Or the last reply is mostly the same words over and over.
4. `not retrieved`: no call held any of some document that was given to `mix`.
5. `dropped`: a call held some document, and the last held none of it, or under half as much. Or it
   was sent, and taken out before the model read it.
6. `cut off`: the server read only a part of the last request.
7. `ignored`: the last call held every document whole, and the model answered.
8. `unknown`: anything else.

Rules 4 and 5 do not apply where the trace cannot show all that the model read, as with an image or
a history that the server holds. Nor does rule 5 where a model passed the document on in its own
words, since the trace cannot say whether it kept what mattered.

Example: an agent reads the document in call 2, trims its history before call 5, and answers wrongly
in call 6. That is `dropped`. Had a summary in call 6 kept a name from it, it would be `unknown`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from pytest_context.analysis.curves.evidence import (
    Evidence,
    Finder,
    Sought,
    questions_in,
)
from pytest_context.analysis.curves.trial_calls import (
    blocks_read,
    end_of,
    hidden_in,
    last_of_main_window,
    number_of,
    returned_call,
    texts_read,
    texts_written,
)
from pytest_context.content import History
from pytest_context.trace import Call, Trace, Window, exchange_of, was_cut
from pytest_context.windows.text_matching import phrases, words
from pytest_context.wording import excerpt, plain

if TYPE_CHECKING:
    from pytest_context.results import Failure

# Twice is a retry.
_FEWEST_REPEATS = 3
# A reply of so many phrases or more, of which under this share are distinct, is going round.
_LOOP_PHRASES, _LOOP_SHARE = 40, 0.2
_FEWEST_SHARERS = 3
_STOPS = {"limit": "at its limit of output tokens", "filter": "by the provider's filter"}


@dataclass(frozen=True, slots=True)
class Cause:
    failure: Failure
    # It names the document and the call.
    reason: str
    # The call to look at.
    call: Call | None = None

    @property
    def sentence(self) -> str:
        return self.reason[0].upper() + self.reason[1:]


def find_cause(trace: Trace, output: object, evidence: Evidence, *, overflowed: bool) -> Cause:
    if overflowed:
        refused = [call for call in trace.calls if exchange_of(call).overflowed]
        if not refused:
            return Cause("overflow", "The system raised a context overflow.")
        reason = f"Call {number_of(refused[-1], trace)} did not fit in the context window."
        return Cause("overflow", reason, refused[-1])
    returned = returned_call(trace, output)
    last = returned or last_of_main_window(trace)
    if last is None:
        return Cause("unknown", "No request was seen, so there is no telling what the model read.")
    return _CauseFinder(trace, last, evidence, is_guess=returned is None).cause()


class _CauseFinder:
    """A trial's calls, up to the one that answered."""

    def __init__(self, trace: Trace, last: Call, evidence: Evidence, *, is_guess: bool) -> None:
        self._is_guess = is_guess
        self._trace, self._last, self._finder = trace, last, Finder(evidence)
        earlier = (call for call in trace.calls if end_of(call) < end_of(last))
        answered = (call for call in earlier if not exchange_of(call).refused)
        self._calls = [*sorted(answered, key=end_of), last]
        self._windows = {call: window for window in trace.windows for call in window.calls}
        self._texts = cache(texts_read)

    def cause(self) -> Cause:
        last, exchange = self._last, exchange_of(self._last)
        if exchange.refused or exchange.reply is None:
            return Cause("unknown", f"The last one, {self._name(last)}, got no reply.", last)
        if early := self._stopped(last) or self._repeated_call() or self._repeated_words():
            return early
        causes = []
        for cause in filter(None, map(self._loss_of, self._finder.documents)):
            if cause.failure == "not retrieved":
                return cause
            causes.append(cause)
        for failure in ("dropped", "cut off"):
            if found := next((cause for cause in causes if cause.failure == failure), None):
                return found
        if was_cut(last):
            reason = f"The server reported far fewer tokens than {self._name(last)} was sent"
            return Cause("cut off", f"{reason}, so it has probably cut the request.", last)
        return causes[0] if causes else self._with_nothing_lost()

    def _with_nothing_lost(self) -> Cause:
        last, documents = self._last, self._finder.documents
        if not documents:
            reason = (
                "No document was given to trial.mix(), "
                "so it is not known what the model needed to read."
            )
            return Cause("unknown", reason, last)
        held = _title(documents[0]) if len(documents) == 1 else f"All {len(documents)} documents"
        held += f" {'was' if len(documents) == 1 else 'were'} in {self._name(last)}"
        exchange = exchange_of(last)
        # A tool that has never returned anything may be the way to hand in an answer.
        working = {b.tool for b in exchange.prompt.history.blocks() if b.kind == "tool_result"}
        if tool := next((call.tool for call in exchange.open_calls if call.tool in working), ""):
            reason = f"{held}, but the run ended while the model was calling `{plain(tool)}`."
            return Cause("unknown", reason, last)
        return Cause("ignored", f"{held}, which gave the answer.", last)

    def _stopped(self, call: Call) -> Cause | None:
        if stop := exchange_of(call).stop:
            reason = f"The reply to {self._name(call)} was stopped {_STOPS[stop]}."
            return Cause("cut off", reason, call)
        return None

    def _repeated_call(self) -> Cause | None:
        window = self._windows.get(self._last)
        turns = [exchange_of(call) for call in self._calls if self._windows.get(call) is window]
        made = [block for turn in turns for block in turn.open_calls]
        alike = [b for b in made if (b.tool, b.text) == (made[-1].tool, made[-1].text)]
        if len(alike) < _FEWEST_REPEATS:
            return None
        # Each as it was first read, since it may have been cleared afterwards.
        visited: set[History] = set()
        read = (b for t in turns for m in t.prompt.history.unvisited(visited) for b in m.blocks)
        results = {b.call_id: b.text for b in reversed([*read]) if b.kind == "tool_result"}
        latest = [results[b.call_id] for b in alike[-_FEWEST_REPEATS:] if b.call_id in results]
        if len(set(latest)) > 1:
            # It was polling, or turning pages.
            return None
        reason = (
            f"By {self._name(self._last)}, the model had called `{plain(made[-1].tool)}` "
            f"{len(alike)} times with {plain(made[-1].text)[:80] or 'no arguments'}."
        )
        return Cause("repeating", reason, self._last)

    def _repeated_words(self) -> Cause | None:
        said = list(phrases(words(self._last.reply.text)))
        if len(said) < _LOOP_PHRASES or len(set(said)) >= _LOOP_SHARE * len(said):
            return None
        reason = f"The reply to {self._name(self._last)} says the same words over and over."
        return Cause("repeating", reason, self._last)

    def _loss_of(self, document: Sought) -> Cause | None:
        """None if the last call held all of it."""
        last, title = self._last, _title(document)
        left = document.share_in(self._texts(last))
        if left == 1:
            return None
        shares = {call: document.share_in(self._texts(call)) for call in self._calls}
        most = max(share or 0 for share in shares.values())
        if left is None or (not most and None in shares.values()):
            return Cause("unknown", f"{title} is too short to be recognised in a request.", last)
        if left and 2 * left >= most:
            reason = f"Only {_percent(left)} of {title} was in {self._name(last)}"
            return Cause("unknown", f"{reason}, and that part may or may not be enough.", last)
        if most:
            readers = [call for call, share in shares.items() if share == most]
            return self._unseen(document, last) or self._gone(document, readers, most, left)
        return self._never_read(document)

    def _unseen(self, document: Sought, call: Call, *, media: bool = False) -> Cause | None:
        if hidden := hidden_in(call, media=media):
            reason = f"{_title(document)} is not in the text of {self._name(call)}, but may be in"
            return Cause("unknown", f"{reason} {hidden}.", call)
        return None

    def _never_read(self, document: Sought) -> Cause:
        last, title = self._last, _title(document)
        for call in self._calls:
            if unseen := self._unseen(document, call, media=True):
                return unseen
        for call in sorted(self._trace.calls, key=end_of):
            exchange = exchange_of(call)
            is_unread = end_of(call) <= end_of(last) and (exchange.edited or exchange.overflowed)
            if is_unread and document.share_in(exchange.prompt.texts()):
                sent = f"{title} was sent in {self._name(call)}"
                if exchange.overflowed:
                    return Cause("dropped", f"{sent}, which overflowed, and never again.", last)
                if self._was_retold(document, call, by_worker=False):
                    return Cause("unknown", f"{sent}, and the server's summary retold it.", last)
                return Cause("dropped", f"{sent}, and the server took it out.", last)
        count = len(self._calls)
        few = {1: f"not in {self._name(last)}", 2: "in neither call"}
        where = few.get(count, f"not in any of the {count} calls")
        return Cause("not retrieved", f"{title} was {where}.", last)

    def _gone(self, document: Sought, readers: Sequence[Call], most: float, left: float) -> Cause:
        """For a document that the `readers` held, and of which the last call has little or none."""
        last = self._last
        reader = next((call for call in reversed(readers) if call in self._windows), readers[-1])
        title = _title(document)
        read = f"{title if most == 1 else f'{_percent(most)} of {title}'} was in "
        read += self._name(reader)
        window = self._windows.get(reader)
        is_elsewhere = window is not None and window is not self._windows.get(last)
        is_workers = is_elsewhere and window is not None and window.parent is not None
        if window and is_workers and (stopped := self._stopped(window.calls[-1])):
            return stopped
        if self._was_retold(document, readers[0], by_worker=is_elsewhere):
            reason = f"{read}, and reached {self._name(last)} only as a model retold it."
            return Cause("unknown", reason, last)
        if not is_workers and self._is_one_of_many(reader):
            reason = f"{read}, one of several whose replies no later call reads."
            return Cause("unknown", reason, reader)
        if is_elsewhere and self._may_follow_the_answer():
            reason = (
                f"{read}, "
                f"and it is not known whether that call or {self._name(last)} gave the answer."
            )
            return Cause("unknown", reason, reader)
        if left:
            reason = f"{read}, and only {_percent(left)} of it was left in {self._name(last)}."
        elif is_elsewhere:
            reason = f"{read}, and was not passed on to {self._name(last)}."
        else:
            after = self._calls[self._calls.index(reader) + 1 :]
            gone = next((call for call in after if self._windows.get(call) is window), last)
            reason = f"{read}, and was gone from {self._name(gone)}"
            reason += "." if gone == last else f" to the last, {self._name(last)}."
        return Cause("dropped", reason, last)

    def _was_retold(self, document: Sought, first_reader: Call, *, by_worker: bool) -> bool:
        """Whether the last call holds something of it that a model wrote after reading it.

        A worker is asked for the very fact, so any telling word counts. A summary is about
        everything, so fewer do.
        """
        start, held = self._calls.index(first_reader), self._texts(self._last)
        written = [text for call in self._calls[start:-1] for text in texts_written(call)]
        written += [block.text for block in blocks_read(self._last) if block.kind == "compaction"]
        if document.share_in(written) and document.share_in(held):
            return True
        told = [text for call in self._calls[:start] for text in texts_written(call)]
        told += [q for text in self._texts(self._calls[0]) for q in questions_in(text)]
        if by_worker:
            kept = document.terms_in(written, only_names=False)
        else:
            kept = document.terms_in_summaries(written)
        kept -= document.terms_given(told)
        return bool(kept and kept & document.terms_in(held, only_names=False))

    def _may_follow_the_answer(self) -> bool:
        """A lone call whose reply was not returned may be a judge, a guardrail or a title."""
        window = self._windows.get(self._last)
        return self._is_guess and window is not None and len(window.calls) == 1

    def _is_one_of_many(self, reader: Call) -> bool:
        """Whether code has shared the documents out among calls, and put the replies together."""
        role = exchange_of(self._last).prompt.role
        sharers = [
            call
            for call in self._calls
            if exchange_of(call).prompt.role == role
            and all(m.role != "assistant" for m in exchange_of(call).prompt.history.messages())
        ]
        if len(sharers) < _FEWEST_SHARERS or not {reader, self._last} <= set(sharers):
            return False
        later, said = self._calls[self._calls.index(reader) + 1], reader.reply.text.strip()
        return not said or all(
            text.count(said) <= sum(old.count(said) for old in self._texts(reader))
            for text in self._texts(later)
        )

    def _name(self, call: Call) -> str:
        """`call 3`, with its window where that is not the one that answered."""
        window: Window | None = self._windows.get(call)
        if window is None or window is self._windows.get(self._last):
            return f"call {number_of(call, self._trace)}"
        return f"call {number_of(call, self._trace)} (in `{plain(window.name)}`)"


def _title(document: Sought) -> str:
    return f"document {excerpt(document.id, 48)}"


def _percent(share: float) -> str:
    """Never rounded to none or all."""
    return f"{min(max(share, 0.01), 0.99):.0%}"
