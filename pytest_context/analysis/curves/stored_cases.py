"""A baseline's figures for each case, and how its cases differ from a sweep's.

Without cases the figures stand alone. With them, each case has the same figures under its key,
beside a hash of what it held.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from pytest_context.analysis.curves.case_falls import listed
from pytest_context.analysis.curves.design import Design
from pytest_context.checks import Check, Review
from pytest_context.content import Json
from pytest_context.wording import counted, plain

CHECK = "assert_no_regression"


def stored_form(by_case: Mapping[str, Json], design: Design) -> Json:
    if not design.plan.cases:
        return by_case[""]
    return {"cases": {c.key: by_case[c.key] | {"hash": c.fingerprint} for c in design.plan.cases}}


class StoredCases:
    """`shared` has the stored figures of each case that is still what it was, by its key."""

    def __init__(self, figures: Json, design: Design) -> None:
        self._had_cases, self._has_cases = "cases" in figures, bool(design.plan.cases)
        stored = figures["cases"] if self._had_cases else {}
        now = {case.key: case for case in design.plan.cases}
        self._added = [case.label for key, case in now.items() if key not in stored]
        self._removed = [plain(key) for key in stored if key not in now]
        edited = {
            key for key in now if key in stored and stored[key]["hash"] != now[key].fingerprint
        }
        self._edited = [case.label for key, case in now.items() if key in edited]
        self.shared: dict[str, Json] = {
            key: stored[key] for key in now if key in stored and key not in edited
        }
        if not (self._had_cases or self._has_cases):
            self.shared = {"": figures}

    @property
    def _are_same(self) -> bool:
        return bool(self.shared) and not (self._added or self._removed or self._edited)

    def not_comparable(self) -> Review:
        return Review(Check(CHECK, "failed", f"baseline not comparable: {self._change()}"))

    def amend(self, review: Review) -> Review:
        """The review of the shared cases, failed if the baseline does not cover exactly these.

        To add a case accepts no figure, so `--context-update=new` may. To drop or edit one may
        hide a regression, and takes `all`.
        """
        if self._are_same:
            return review
        check = review.check
        if check.outcome == "failed":
            detail = f"{check.detail}\n\nAlso, {self._change()}.".lstrip()
            return Review(replace(check, detail=detail))
        detail = f"For the {counted(len(self.shared), 'unchanged case')}, {check.headline}."
        if self._removed or self._edited:
            return Review(replace(self.not_comparable().check, detail=detail))
        headline = f"no baseline for {counted(len(self._added), 'new case')}: {listed(self._added)}"
        failed = Check(CHECK, "failed", headline, detail)
        return Review(failed, renewed=review.renewed, is_incomplete=check.outcome == "passed")

    def _change(self) -> str:
        if self._had_cases != self._has_cases:
            return f"it was written {'with' if self._had_cases else 'without'} cases="
        kinds = {"added": self._added, "removed": self._removed, "edited": self._edited}
        changes = (f"{kind} {listed(labels)}" for kind, labels in kinds.items() if labels)
        return f"the cases have changed: {'; '.join(changes)}"
