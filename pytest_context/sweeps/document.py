"""The unit of filler, and the shapes in which users hold their own documents."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_context.content import Json
from pytest_context.errors import UsageError
from pytest_context.validation import field_of

_TEXT_FIELDS = ("text", "page_content", "content", "contents", "body")
_ID_FIELDS = ("id", "_id", "doc_id", "docid")


@dataclass(frozen=True, slots=True)
class Document:
    """A text, and the id by which an agent cites it. `str(document)` is the text."""

    id: str
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class Episode(Document):
    """A document that stands for whole turns, from a user's message to the assistant's answer.

    Any episodes in a row are therefore a valid history.
    """

    # As JSON, so that an agent that edits its messages cannot change another trial's.
    _messages: str = field(repr=False)


def messages_of(episode: Episode) -> list[Json]:
    messages: list[Json] = json.loads(episode._messages)
    return messages


def digest(*parts: object) -> str:
    """A hash of JSON data that is the same on every Python and platform."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def as_documents(given: object, *, caller: str) -> list[Document]:
    """One document or many, in any usual shape. One that has no id is named after its text."""
    seen: Counter[str] = Counter()
    documents = []
    for item in _items(given):
        if isinstance(item, Document):
            documents.append(item)
            continue
        name, text = id_and_text(item)
        if text is None:
            raise UsageError(
                f"{caller} cannot read a document from {_described(item)}: give Documents, "
                'strings, (id, text) pairs, {id: text}, or records with a "text" field'
            )
        seen[text] += 1
        documents.append(Document(name or f"doc-{digest(text, seen[text])[:8]}", text))
    return documents


def id_and_text(item: Any) -> tuple[str | None, str | None]:
    """The id and the text of a string, a pair, a record or an object; None for what it lacks."""
    if isinstance(item, str):
        return None, item
    texts = (field_of(item, name) for name in _TEXT_FIELDS)
    text = next((value for value in texts if isinstance(value, str)), None)
    if text is not None:
        holders = (item, field_of(item, "metadata"))
        ids = (field_of(holder, name) for holder in holders for name in _ID_FIELDS)
        return next((str(value) for value in ids if value not in (None, "")), None), text
    if isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], str):
        return str(item[0]), item[1]
    return None, None


def _items(given: Any) -> Iterable[object]:
    if isinstance(given, Mapping):
        if id_and_text(given)[1] is not None:
            return [given]
        return [_filed_under(key, value) for key, value in given.items()]
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    if isinstance(given, set | frozenset):
        # A set's order changes with the process, and a recording would not replay.
        return sorted(given, key=lambda item: repr(id_and_text(item)))
    # A LangChain document can be iterated, over its fields.
    if several and (isinstance(given, tuple) or id_and_text(given)[1] is None):
        return list(given)
    return [given]


def _filed_under(key: object, value: object) -> object:
    text = id_and_text(value)[1]
    return value if text is None or isinstance(value, Document) else (key, text)


def _described(item: object) -> str:
    if isinstance(item, Mapping):
        return f"a record with the fields {[*item][:8]}"
    return f"a value of type {type(item).__name__}"
