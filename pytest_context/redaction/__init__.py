"""Removal of secrets from whatever is bound for a file or a report.

1. `clues` judges names and values, and finds the secrets in the environment.
2. `forms` finds secrets in a text by their form, or by the name in front of them.
3. `marks` is what takes a secret's place.
4. `blanker` puts these together for a text, and `json_strings` reaches the texts of a body.
"""

from pytest_context.redaction.blanker import holds, redact, redact_data
from pytest_context.redaction.marks import REDACTED

__all__ = ["REDACTED", "holds", "redact", "redact_data"]
