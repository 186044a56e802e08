"""The one tool of every agent here, and the shape of its structured answer."""

import os

from pydantic import BaseModel, Field

SENTENCES = 40
SYSTEM = "You research one topic."
URL = os.environ["MODEL_URL"]


class Report(BaseModel):
    place: str
    confidence: int = Field(ge=1, le=5)


def read(topic: str) -> str:
    """Read the archive.

    Args:
        topic: What to read about.
    """
    return " ".join(f"Entry {n} on the {topic} lists item {n * 7}." for n in range(SENTENCES))
