"""What differs between two sets of files, test by test.

1. Files are paired by their paths. Those with the same bytes, line ends aside, are not parsed.
2. A test's recording explains its change. Its baselines do only if that shows none.
3. A sweep's trials are added up, and the one whose tokens moved most explains the change.
4. The baseline of a sweep is only said to have changed.

Example: a longer system prompt changes a test's recording and its baseline. By rule 2 the change is
told once, from the recording.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_context.analysis.budget.context_diff import Difference, diff_baselines, diff_traces
from pytest_context.cli.files import TraceLoader
from pytest_context.content import MALFORMED
from pytest_context.errors import UsageError
from pytest_context.storage import baselines
from pytest_context.storage.context_files import kind_of, owner_of
from pytest_context.storage.versioned_json import UnreadableFile, read_document
from pytest_context.trace import Trace
from pytest_context.wording import counted

_SWEEP_FIGURES = ("scores", "tokens_per_trial", "cases")


@dataclass(frozen=True)
class Finding:
    place: Path
    difference: Difference
    note: str = ""


class Comparison:
    """`old` and `new` say where to read each file, by the path under which it is reported."""

    def __init__(
        self, old: Mapping[Path, Path], new: Mapping[Path, Path], loader: TraceLoader
    ) -> None:
        self._old, self._new, self._loader = old, new, loader
        self.findings: list[Finding] = []
        # Each of these is a test's folder, a sweep's folder or a file, and a note or "".
        self.added: list[tuple[Path, str]] = []
        self.gone: list[tuple[Path, str]] = []
        self.sweep_baselines: list[tuple[Path, str]] = []
        # Files that differ in no figure or prompt, but in their timings, say.
        self.rewritten: list[tuple[Path, str]] = []
        self.errors: list[str] = []

    def compare(self, *, is_one_file: bool) -> None:
        """An unreadable file is noted, and hides no other test's change."""
        for test, names in _grouped((owner_of(name), name) for name in {*self._old, *self._new}):
            try:
                if is_one_file:
                    self._compare_file(names[0])
                else:
                    self._compare_test(test, names)
            except UsageError as error:
                self.errors.append(str(error))

    def _compare_file(self, name: Path) -> None:
        """For a file of any name, whose kind only its content tells."""
        if name not in self._old or name not in self._new:
            self._note_unpaired(name, [name])
            return
        old, new = map(_is_baseline, (self._old[name], self._new[name]))
        if old and new:
            self._compare_baseline(name)
            return
        if old or new:
            baseline, other = (self._old, self._new) if old else (self._new, self._old)
            # Whatever is wrong with the other file comes first.
            self._loader.load([other[name]], may_be_empty=True)
            raise UsageError(f"{baseline[name]} is a baseline, and {other[name]} is not")
        # Read even if they are the same, so that two unreadable files are no success.
        traces = self._traces(name)
        if self._differs(name):
            self._note(name, name, _explain(*traces))

    def _compare_test(self, test: Path, names: list[Path]) -> None:
        if self._note_unpaired(test, names):
            return
        kinds = {name: kind_of(name) for name in names}
        own = [name for name in names if kinds[name] != "trial"]
        changed = [n for n in own if not self._note_unpaired(n, [n]) and self._differs(n)]
        is_explained = False
        for name in (name for name in changed if kinds[name] == "recording"):
            is_explained = self._note(test, name, _explain(*self._traces(name)))
        for name in (name for name in changed if kinds[name] == "baseline"):
            self._compare_baseline(name, is_explained=is_explained)
        for sweep, trials in _grouped((n.parent, n) for n in names if kinds[n] == "trial"):
            self._compare_sweep(sweep, trials)

    def _compare_baseline(self, name: Path, *, is_explained: bool = False) -> None:
        paths = self._old[name], self._new[name]
        old, new = map(baselines.read_baseline, paths)
        try:
            if old == new:
                return
            if any(key in each["figures"] for each in (old, new) for key in _SWEEP_FIGURES):
                self.sweep_baselines.append((name, ""))
            elif not is_explained:
                self._note(name, name, diff_baselines(old, new))
        except MALFORMED as error:
            raise UsageError(
                f"{paths[0]} or {paths[1]}: the baseline is corrupt: {error!r}"
            ) from None

    def _compare_sweep(self, sweep: Path, trials: list[Path]) -> None:
        paired = [name for name in trials if name in self._old and name in self._new]
        for listed, side in ((self.added, self._new), (self.gone, self._old)):
            if unpaired := sum(name in side for name in trials) - len(paired):
                listed.append((sweep, counted(unpaired, "trial")))
        # Only the totals are kept, as a sweep's traces may not fit in memory together.
        tokens = {
            name: [trace.total_tokens for trace in self._traces(name)]
            for name in paired
            if self._differs(name)
        }
        if not tokens:
            return
        before, after = map(sum, zip(*tokens.values(), strict=True))
        change = f" ({after / before - 1:+.0%})" if before else ""
        summary = (
            f"{len(tokens):,} of {counted(len(paired), 'trial')} changed, "
            f"{before:,} -> {after:,} tokens{change}"
        )
        for name in sorted(tokens, key=lambda name: -abs(tokens[name][1] - tokens[name][0])):
            if (difference := _explain(*self._traces(name))).cause:
                self.findings.append(
                    Finding(sweep, difference, f"{summary}; most of all {name.name}")
                )
                return
        self.rewritten.append((sweep, summary))

    def _note(self, place: Path, name: Path, difference: Difference) -> bool:
        """Return whether there is a change to explain."""
        if difference.cause:
            self.findings.append(Finding(place, difference))
        else:
            self.rewritten.append((name, ""))
        return bool(difference.cause)

    def _note_unpaired(self, place: Path, names: list[Path]) -> bool:
        """Return whether one side has none of these files."""
        for listed, other_side in ((self.added, self._old), (self.gone, self._new)):
            if other_side.keys().isdisjoint(names):
                listed.append((place, ""))
                return True
        return False

    def _differs(self, name: Path) -> bool:
        old, new = self._old[name], self._new[name]
        return old != new and _content(old) != _content(new)

    def _traces(self, name: Path) -> list[Trace]:
        sides = (self._old, self._new)
        return [self._loader.load([side[name]], may_be_empty=True) for side in sides]


def _grouped(pairs: Iterable[tuple[Path, Path]]) -> list[tuple[Path, list[Path]]]:
    groups = defaultdict(list)
    for key, name in sorted(pairs):
        groups[key].append(name)
    return list(groups.items())


def _explain(old: Trace, new: Trace) -> Difference:
    """A recording has no call if its test only ran a judge, or its trial never reached a model."""
    if old.calls and new.calls:
        return diff_traces(old, new)
    if not old.calls and not new.calls:
        return Difference("", "", "")
    cause = f"the agent {'now calls' if new.calls else 'no longer calls'} a model"
    return Difference(f"total {old.total_tokens:,} -> {new.total_tokens:,}: {cause}", cause, "")


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes().replace(b"\r\n", b"\n")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None


def _is_baseline(path: Path) -> bool:
    try:
        return path.is_file() and bool(read_document(path, "baseline", baselines.VERSION))
    except UnreadableFile:
        return False
