"""Whether a sweep's filler reached the system. If it did not, a flat curve proves nothing.

The trials at the longest length are looked at, and the first rule that fits decides.

1. Yes, if the context or the input has grown since the shortest length, or has overflowed.
2. No, if no trial asked for its filler.
3. Yes, if a request in any window held a passage of the filler. A passage is 8 words in a row, or
   all of a shorter document. It must not be in the task, in a document that was given to
   `trial.mix`, or in a request at length 0.
4. Yes, if the system read the list that `trial.mix` returned, and a request held some of a document
   that was given to it. The system has then picked that out of the filler.
5. Otherwise, no.

Example: workers read the two best hits of a search, so their context is the same at every length.
If one hit is a look-alike, rule 3 applies. If the search never errs, rule 4 does. An agent that
calls `trial.mix(documents)`, and then reads only `documents`, meets neither.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from pytest_context.analysis.curves.design import Design
from pytest_context.analysis.curves.evidence import PASSAGE_WORDS, Finder, comparable_words, spaced
from pytest_context.analysis.curves.point import Point, TrialResult, evidence_in, is_measured
from pytest_context.analysis.curves.trial_calls import texts_read
from pytest_context.trace import exchange_of
from pytest_context.windows.text_matching import DISTINCTIVE_LENGTH

# Tokens of context for each document or token of filler.
_LEAST_GROWTH = 0.05
# Blank filler has no words, so it is known by this many of its first characters.
_BLANK_OPENING = 40


def unreached_filler(points: Sequence[Point], design: Design) -> str | None:
    """The warning for a sweep whose filler did not reach the system."""
    shortest, longest = points[0], points[-1]
    if shortest is longest or not is_measured(longest) or _grew(shortest, longest):
        return None
    if not any(evidence_in(trial).filler for trial in longest.trials):
        cause = "The system never asked for it: use trial.mix(), trial.filler or trial.messages."
    else:
        without_filler = _texts_sent(shortest.trials) if shortest.length == 0 else []
        if any(_was_reached(trial, without_filler) for trial in longest.trials):
            return None
        cause = "None of it was seen in a request: give the agent the list from trial.mix()."
    return (
        f"the context of {design.name} did not grow with length: its peak is "
        f"{shortest.peak or 0:,} tokens at {design.at(shortest.length)} and "
        f"{longest.peak:,} at {longest.length:,}. The scores say nothing about the filler. {cause}"
    )


def _grew(shortest: Point, longest: Point) -> bool:
    """Workers may read more while no one window does."""
    least = _LEAST_GROWTH * (longest.length - shortest.length)

    def mean(point: Point, figure: str) -> float:
        return fmean(getattr(trial.trace, figure) for trial in point.trials)

    rises = (mean(longest, each) - mean(shortest, each) for each in ("peak", "input_tokens"))
    return bool(longest.overflows) or max(rises) > least


def _was_reached(trial: TrialResult, without_filler: Sequence[str]) -> bool:
    evidence, sent = evidence_in(trial), _texts_sent([trial])
    others = [evidence.task, *(text for _, text in evidence.documents), *without_filler]
    if _holds_filler(sent, evidence.filler, others):
        return True
    return evidence.is_mix_read and any(each.share_in(sent) for each in Finder(evidence).documents)


def _holds_filler(sent: Sequence[str], filler: Sequence[str], others: Sequence[str]) -> bool:
    """Rule 3. What the `others` hold too may have come from them."""
    held, common = ([comparable_words(text) for text in texts] for texts in (sent, others))
    passages = set(_passages(held)).difference(_passages(common))
    whole, whole_common = ("\n".join(map(spaced, texts)) for texts in (held, common))

    def is_held(document: str) -> bool:
        words = comparable_words(document)
        if len(words) >= PASSAGE_WORDS:
            return not passages.isdisjoint(_passages([words]))
        if len(document.encode(errors="replace")) < DISTINCTIVE_LENGTH:
            return False
        if words:
            return spaced(words) in whole and spaced(words) not in whole_common
        opening = document[:_BLANK_OPENING]
        return any(opening in text for text in sent) and not any(opening in t for t in others)

    return any(map(is_held, filler))


def _passages(texts: Iterable[Sequence[str]]) -> Iterator[tuple[str, ...]]:
    for words in texts:
        yield from zip(*(words[start:] for start in range(PASSAGE_WORDS)), strict=False)


def _texts_sent(trials: Iterable[TrialResult]) -> list[str]:
    """With what the server cleared or compacted before the model read it."""
    calls = [call for trial in trials for call in trial.trace.calls if call.source != "declared"]
    texts = (text for c in calls for text in (*texts_read(c), *exchange_of(c).prompt.texts()))
    return list(dict.fromkeys(texts))
