"""Thirty long documents from a seed: a log, a muster book and a ledger for each of ten legs."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from random import Random

from scripted.phrases import BOOKS, PORTS, SLOTS, Book

DEPARTURE = date(1587, 3, 2)
DAYS_A_LEG = 23
SENTENCES_A_DAY = 6
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)


@dataclass(frozen=True)
class Paper:
    id: str
    text: str
    book: Book
    findings: list[str]
    """The sentences of `text` that belong in a report."""


def generate(seed: int) -> list[Paper]:
    random = Random(seed)
    return [
        write(random, f"{name}-{leg + 1:02}", book, leg, origin, port)
        for name, book in BOOKS.items()
        for leg, (origin, port) in enumerate(pairwise(PORTS))
    ]


def write(random: Random, id: str, book: Book, leg: int, origin: str, port: str) -> Paper:
    """An entry for each day. Those of the first day, the last and one between have a finding."""
    eventful = (0, random.randrange(1, DAYS_A_LEG - 1), DAYS_A_LEG - 1)
    due = dict(zip(eventful, book.findings, strict=True))
    entries, findings = [f"{book.title} of the ship Alondra, from {origin} to {port}."], []
    for number in range(DAYS_A_LEG):
        day = DEPARTURE + timedelta(days=leg * DAYS_A_LEG + number)
        today = f"{day.day} {MONTHS[day.month - 1]} {day.year}"
        sentences = [fill(random, each) for each in random.sample(book.routine, SENTENCES_A_DAY)]
        if number in due:
            findings.append(fill(random, due[number], date=today, origin=origin, port=port))
            sentences.insert(0, findings[-1])
        entries.append(f"Day {number + 1}. {' '.join(sentences)}")
    return Paper(id, "\n\n".join(entries), book, findings)


def fill(random: Random, sentence: str, **given: str) -> str:
    return re.sub(
        r"\{(\w+)\}", lambda slot: given.get(slot[1]) or random.choice(SLOTS[slot[1]]), sentence
    )
