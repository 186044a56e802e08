"""A tool as OpenAI's models read it: a TypeScript type, which is far shorter than its JSON schema.

1. The description is a comment above the type, and a property's is one above the property.
2. `type`, `properties`, `required`, `items`, `enum`, `anyOf`, `oneOf` and a `$ref` become syntax.
3. `$schema` and `additionalProperties: false` are dropped.
4. Any other keyword is a comment too. The provider may drop it, but it is never taken to be free.

Example: `read`, with a required string `id` and an optional `page` of at least 1.

    // Read an entry.
    type read = (_: {
    id: string,
    // minimum: 1
    page?: number,
    }) => any;
"""

import json
from functools import lru_cache
from typing import Any

from pytest_context.content import MALFORMED, Json
from pytest_context.protocols.fields import as_text

_decode = json.JSONDecoder().raw_decode


@lru_cache(maxsize=1024)
def as_signature(text: str) -> str:
    """`text` is a `Tool.text`. One that is not a function's definition is read as it stands."""
    try:
        definition, end = _decode(text)
        name = definition.pop("name")
        comments, parameters = _read(definition.pop("parameters"))
        takes = "" if parameters in ("any", "object") else f"_: {parameters}"
        return f"{_comments(definition)}{comments}type {name} = ({takes}) => any;\n\n{text[end:]}"
    except (*MALFORMED, RecursionError):
        return text


def _read(schema: Any) -> tuple[str, str]:
    """The comments above a schema, and its type."""
    if not isinstance(schema, dict):
        return "", as_text(schema)
    rest = {key: value for key, value in schema.items() if key != "$schema"}
    if rest.get("additionalProperties") is False:
        del rest["additionalProperties"]
    inner, kind = _take_type(rest)
    shared = [*rest.pop("$defs", {}).items(), *rest.pop("definitions", {}).items()]
    named = "".join(_field(name, each) for name, each in shared)
    return _comments(rest) + inner + named, kind


def _take_type(rest: Json) -> tuple[str, str]:
    """The comments of the schemas within, and the type. The keywords that it used leave `rest`."""
    kind, required = rest.pop("type", "any"), set(_take_list(rest, "required"))
    plain = " | ".join(kind if isinstance(kind, list) else [kind]).replace("integer", "number")
    if properties := rest.pop("properties", None):
        fields = (_field(n if n in required else f"{n}?", each) for n, each in properties.items())
        return "", f"{{\n{''.join(fields)}}}"
    if values := _take_list(rest, "enum"):
        return "", " | ".join(json.dumps(value, ensure_ascii=False) for value in values)
    if choices := _take_list(rest, "anyOf") or _take_list(rest, "oneOf"):
        comments, kinds = zip(*map(_read, choices), strict=True)
        return "".join(comments), " | ".join(kinds)
    if "items" in rest:
        comment, item = _read(rest.pop("items"))
        return comment, f"{item}[]"
    if "$ref" in rest:
        return "", rest.pop("$ref").rpartition("/")[2]
    return "", plain


def _take_list(rest: Json, keyword: str) -> list[Any]:
    return list(rest.pop(keyword)) if isinstance(rest.get(keyword), list) else []


def _field(name: str, schema: Any) -> str:
    comments, kind = _read(schema)
    return f"{comments}{name}: {kind},\n"


def _comments(fields: Json) -> str:
    said = (
        as_text(value) if key in ("description", "title") else f"{key}: {as_text(value)}"
        for key, value in fields.items()
    )
    return "".join(f"// {line}\n" for text in said for line in text.splitlines())
