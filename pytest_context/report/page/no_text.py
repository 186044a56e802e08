"""A test's result without the text that its messages quote, for `context_store_text = false`.

A check loses its detail, and keeps its figures. In a headline or a warning, all from the first
quotation mark to the last goes. So do the first words of a prompt in a window's title, and the
source that a worker has cited.

Example: `the system prompt gained "Never guess." under "Style"` becomes
`the system prompt gained "..."`.
"""

import re

from pytest_context.results import CheckData, TestData

_QUOTED = re.compile(r'".*"', re.DOTALL)
_CITED = re.compile(r" cites .*(?=, which (?:does not exist|it never read))")
_TITLED = re.compile(r"(`(?:agent|worker)) \([^`]*\)`")


def without_quotations(test: TestData) -> TestData:
    return {
        **test,
        "checks": [_check(check) for check in test["checks"]],
        "warnings": [_blanked(warning) for warning in test["warnings"]],
        "shrinks": [{**each, "summary": _blanked(each["summary"])} for each in test["shrinks"]],
    }


def _check(check: CheckData) -> CheckData:
    return {
        **check,
        "headline": _blanked(check["headline"]),
        "detail": "",
        "changes": [{**each, "figure": _blanked(each["figure"])} for each in check["changes"]],
    }


def _blanked(message: str) -> str:
    return _TITLED.sub(r"\1`", _CITED.sub(" cites ...", _QUOTED.sub('"..."', message)))
