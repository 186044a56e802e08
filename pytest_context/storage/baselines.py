"""One test's baselines: read for comparison, and written only when an update is asked for."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pytest_context.checks import MODELS_CALLED, Check, Figures
from pytest_context.content import MALFORMED, Json
from pytest_context.errors import UsageError
from pytest_context.storage.paths import TestFolder
from pytest_context.storage.versioned_json import UnreadableFile, read_document, write_document

VERSION = 1

_CHECK = "assert_no_regression"


@dataclass
class BaselineFiles:
    folder: TestFolder
    # What every baseline of this run is an experiment with: the model and the counter.
    conditions: Json
    # None, "new" or "all".
    update: str | None
    command: str
    # What `commit` will write, and a line about each for the user.
    pending: dict[Path, tuple[Json, str]] = field(default_factory=dict)

    def review(
        self, key: str, experiment: Json, figures: Figures, judge: Callable[[Json], Check]
    ) -> Check:
        __tracebackhide__ = True
        experiment = self.conditions | experiment
        path = self.folder.baseline(key)
        if path.exists():
            check = self._compare(path, experiment, judge)
            if self.update != "all" or not (check.outcome == "failed" or check.improved):
                return self._with_remedy(check)
            check = replace(check, outcome="passed", headline=f"accepted: {check.headline}")
        elif self.update:
            check = Check(_CHECK, "passed", "new baseline")
        else:
            remedy = f"{self.command} --context-update=new"
            return Check(_CHECK, "failed", f"no baseline to compare with. Write one: {remedy}")
        content = {"experiment": experiment, "figures": figures() if callable(figures) else figures}
        self.pending[path] = content, check.message
        return check

    def commit(self) -> None:
        __tracebackhide__ = True
        for path, (content, _) in self.pending.items():
            write_document(path, "baseline", VERSION, content)

    def _with_remedy(self, check: Check) -> Check:
        if check.outcome != "failed":
            return check
        remedy = f"If this is intended: {self.command} --context-update=all"
        return replace(check, detail=f"{check.detail}\n\n{remedy}".lstrip())

    def _compare(self, path: Path, experiment: Json, judge: Callable[[Json], Check]) -> Check:
        __tracebackhide__ = True
        try:
            return _judge_stored(path, experiment, judge)
        except UnreadableFile as error:
            if self.update == "all":
                return Check(_CHECK, "failed", str(error))
            remedy = f"{self.command} --context-update=all"
            raise UsageError(f"{error}. Restore it, or replace it: {remedy}") from None


def _judge_stored(path: Path, experiment: Json, judge: Callable[[Json], Check]) -> Check:
    __tracebackhide__ = True
    stored = read_document(path, "baseline", VERSION)
    try:
        differences = [
            f"{name} was {stored['experiment'].get(name)!r} and is {experiment.get(name)!r}"
            for name in sorted(stored["experiment"] | experiment)
            if _differs(name, stored["experiment"].get(name), experiment.get(name))
        ]
        if differences:
            return Check(_CHECK, "failed", f"baseline not comparable: {'; '.join(differences)}")
        return judge(stored["figures"])
    except MALFORMED as error:
        raise UnreadableFile(f"{path}: the baseline is corrupt: {error!r}") from None


def _differs(name: str, old: Any, new: Any) -> bool:
    if name == MODELS_CALLED:
        return bool(old and new) and set(old).isdisjoint(new)
    return bool(old != new)
