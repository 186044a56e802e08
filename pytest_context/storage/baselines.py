"""One test's baselines: read for comparison, and written only when an update is asked for."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from pytest_context.checks import MODELS_CALLED, Check, Measurement, Review, Stored
from pytest_context.content import MALFORMED, Json
from pytest_context.errors import UsageError
from pytest_context.storage.baseline_shape import check_baseline
from pytest_context.storage.paths import TestFolder
from pytest_context.storage.versioned_json import (
    UnreadableFile,
    naming_faults,
    read_document,
    write_document,
)
from pytest_context.wording import table

VERSION = 2

_CHECK = "assert_no_regression"
# Where only these differ, the figures cannot be judged, but can be shown side by side.
_COMPARABLE = {"model", "counter", MODELS_CALLED, "replies", "failing_tools"}
# What an experiment means by leaving these out.
_UNSTATED: Json = {"replies": "model", "failing_tools": []}


class Pending(NamedTuple):
    content: Json
    version: int
    summary: str


@dataclass
class BaselineFiles:
    folder: TestFolder
    # What every baseline of this run is an experiment with: the model and the counter.
    conditions: Json
    # None, "new", "better" or "all".
    update: str | None
    command: str
    store_text: bool
    # The files that a missing one may succeed, given its content, each with a phrase about it.
    predecessors: Callable[[Path, Json], list[tuple[Path, str]]]
    # What `commit` will write.
    pending: dict[Path, Pending] = field(default_factory=dict)
    # A line about each baseline that passed, and is looser than it could be.
    hints: dict[Path, str] = field(default_factory=dict)

    def review(self, key: str, measurement: Measurement) -> Check:
        __tracebackhide__ = True
        texts = measurement.texts if self.store_text else _hashed(measurement.texts)
        experiment = self.conditions | measurement.experiment
        now = replace(measurement, experiment=experiment, texts=texts)
        path = self.folder.baseline(key)
        if not path.exists():
            return self._create(path, now)
        try:
            with _reading(path) as stored:
                review = self._compare(stored, now)
        except UnreadableFile as error:
            if self.update == "all":
                return self._accept(path, now, Check(_CHECK, "failed", str(error)))
            remedy = f"{self.command} --context-update=all"
            raise UsageError(f"{error}. Restore it, or replace it: {remedy}") from None
        check = review.check
        if self.update == "all" and (check.outcome == "failed" or review.is_outdated):
            return self._accept(path, replace(now, figures=review.accepted or now.figures), check)
        if check.outcome == "failed" and review.is_incomplete:
            return self._complete(path, now, review)
        if check.outcome == "failed":
            remedy = f"If this is intended: {self.command} --context-update=all"
            remedy = f"{check.advice}\n{remedy}".lstrip()
            return replace(check, detail=f"{check.detail}\n\n{remedy}".lstrip())
        if check.outcome == "passed":
            self._maintain(path, stored, now, review)
        return check

    def commit(self) -> None:
        __tracebackhide__ = True
        for path, pending in self.pending.items():
            write_document(path, "baseline", pending.version, pending.content)

    def _compare(self, stored: Json, now: Measurement) -> Review:
        __tracebackhide__ = True
        old, new = _UNSTATED | stored["experiment"], _UNSTATED | now.experiment
        differing = [name for name in sorted(old | new) if _differs(name, old, new)]
        if not differing:
            return now.judge(_as_stored(stored))
        changes = (_describe(name, old.get(name), new.get(name)) for name in differing)
        check = Check(_CHECK, "failed", f"baseline not comparable: {'; '.join(changes)}")
        # Judging scores may take further trials, which only an update is worth.
        if self.update in ("new", "all") and _COMPARABLE.issuperset(differing):
            check = _side_by_side(check, stored, now)
        return Review(check)

    def _create(self, path: Path, now: Measurement) -> Check:
        __tracebackhide__ = True
        if self.update not in ("new", "all"):
            remedy = f"{self.command} --context-update=new"
            return Check(_CHECK, "failed", f"no baseline to compare with. Write one: {remedy}")
        content = _content(now)
        checks = []
        for earlier, phrase in self.predecessors(path, content):
            with suppress(UsageError), _reading(earlier) as stored:
                against = Check(_CHECK, "passed", f"new baseline, against {phrase}")
                checks.append(_side_by_side(against, stored, now))
        summary = "\n\n".join(check.message for check in checks) or "new baseline"
        self.pending[path] = Pending(content, VERSION, summary)
        return checks[0] if checks else Check(_CHECK, "passed", summary)

    def _complete(self, path: Path, now: Measurement, review: Review) -> Check:
        """For a check that failed only because the baseline lacks some figures."""
        __tracebackhide__ = True
        check = review.check
        if self.update != "new":
            remedy = f"Add what it lacks: {self.command} --context-update=new"
            return replace(check, detail=f"{check.detail}\n{remedy}")
        headline = f"completed, as there was {check.headline}"
        content = _content(replace(now, figures=review.renewed or {}))
        self.pending[path] = Pending(content, VERSION, headline)
        return replace(check, outcome="passed", headline=headline)

    def _accept(self, path: Path, now: Measurement, check: Check) -> Check:
        __tracebackhide__ = True
        check = replace(check, outcome="passed", headline=f"accepted: {check.headline}")
        summary = replace(check, detail=check.detail or _old_against_new(check)).message
        self.pending[path] = Pending(_content(now), VERSION, summary)
        return check

    def _maintain(self, path: Path, stored: Json, now: Measurement, review: Review) -> None:
        """For a check that passed: the updates that accept no figure, or else a hint."""
        if self.update == "better" and review.fall:
            summary = f"lowered: {review.fall}"
            content = {**stored, "figures": review.lowered}
            self.pending[path] = Pending(content, stored["version"], summary)
            return
        renewed = _content(replace(now, figures=review.renewed or {}))
        if self.update in ("new", "all") and stored["version"] < VERSION:
            summary = f"upgraded to version {VERSION}\n\n{_old_against_new(review.check)}"
            self.pending[path] = Pending(renewed, VERSION, summary.rstrip())
        elif self.update == "new" and review.is_incomplete:
            self.pending[path] = Pending(renewed, VERSION, "added the figures that it lacked")
        elif self.update == "all" and stored.get("texts") != renewed.get("texts"):
            summary = "new system prompts or tool definitions, with the same figures"
            self.pending[path] = Pending(renewed, VERSION, summary)
        elif review.fall:
            remedy = "Lower the baseline with --context-update=better"
            self.hints[path] = f"{review.fall}. It could grow back without failing. {remedy}"
        elif review.addition:
            remedy = "Store its figures with --context-update=all"
            self.hints[path] = f"{review.addition} has no baseline of its own. {remedy}"


def read_baseline(path: Path) -> Json:
    """The stored document, or else one line that says what is wrong with it."""
    __tracebackhide__ = True
    document = read_document(path, "baseline", VERSION)
    with naming_faults(path, "baseline"):
        check_baseline(document, path)
    return document


@contextmanager
def _reading(path: Path) -> Iterator[Json]:
    """The stored document. What goes wrong while it is in use is put down to the file."""
    __tracebackhide__ = True
    try:
        yield read_baseline(path)
    except MALFORMED as error:
        raise UnreadableFile(f"{path}: the baseline is corrupt: {error!r}") from None


def _as_stored(document: Json) -> Stored:
    return Stored(document["figures"], document["version"], document.get("texts", {}))


def _content(now: Measurement) -> Json:
    figures = now.figures() if callable(now.figures) else now.figures
    texts = {kind: by_key for kind, by_key in now.texts.items() if by_key}
    return {"experiment": now.experiment, "figures": figures, **({"texts": texts} if texts else {})}


def _hashed(texts: Json) -> Json:
    return {kind: {key: hash_and_size(each[key]) for key in each} for kind, each in texts.items()}


def hash_and_size(value: Any) -> Json:
    """What a baseline keeps of a prompt or a tool definition where it may keep no text."""
    text = json.dumps(value, sort_keys=True, ensure_ascii=False).encode(errors="replace")
    return {"sha256": hashlib.sha256(text).hexdigest(), "bytes": len(text)}


def _differs(name: str, old: Json, new: Json) -> bool:
    was, now = old.get(name), new.get(name)
    if name == MODELS_CALLED:
        return bool(was and now and set(was).isdisjoint(now))
    return bool(was != now)


def _describe(name: str, was: Any, now: Any) -> str:
    if name == "replies":
        return f"its replies came from a {was}, and now come from a {now}"
    if name != "failing_tools":
        return f"{name} was {was!r} and is {now!r}"
    if begun := Counter(now) - Counter(was):
        return f"{min(begun)} now returns an error"
    return f"{min(Counter(was) - Counter(now))} no longer returns an error"


def _side_by_side(check: Check, stored: Json, now: Measurement) -> Check:
    """`check`, with old against new, and with the failure that the old figures would have given."""
    __tracebackhide__ = True
    judged = now.judge(_as_stored(stored)).check
    finding = f": {judged.headline}" if check.outcome == "passed" else f"; {judged.headline}"
    detail = _old_against_new(judged) or "No figure differs."
    return replace(check, headline=check.headline + finding, detail=detail, changes=judged.changes)


def _old_against_new(check: Check) -> str:
    moved = [(c["figure"], c["old"] or 0, c["new"] or 0) for c in check.changes]
    rows = [
        [figure, f"{old:,}", f"{new:,}", f"{round(new - old, 3):+,}"]
        for figure, old, new in moved
        if old != new
    ]
    return table(rows, ["figure", "baseline", "now", "change"]) if rows else ""
