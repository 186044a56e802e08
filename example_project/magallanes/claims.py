"""A claim is one line that ends with the id of its source: `- The captain was Ortega [doc-24]`."""

import re

from magallanes.library import words


def nearest_source(finding: str, texts: dict[str, str]) -> str:
    """The id of the text that a finding most likely came from. A small model cannot copy ids."""
    return max(texts, key=lambda id: len(words(finding) & words(texts[id])), default="no source")


def parse_claims(text: str) -> list[tuple[str, str]]:
    """Each claim and the id that it cites, leaving out the gaps."""
    return re.findall(r"^- (.*) \[(.+)\]$", text.partition("## Gaps")[0], flags=re.MULTILINE)
