"""The smallest value that a JSON Schema allows.

An object has only its required properties, a list its fewest items, a text its fewest characters,
and a number is the nearest to zero. Of several alternatives it is null if that is one, or else the
first that does not contain itself. A `pattern` is not followed.

Example: a required `score` from 1 to 5 and an optional `reason` give `{"score": 1}`.
"""

import math
import re
from ast import literal_eval
from contextlib import suppress
from typing import Any

from pytest_context.content import Json

_FORMATS = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "duration": "P0D",
    "email": "a@example.com",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "uuid4": "00000000-0000-4000-8000-000000000000",
}
# Anthropic's API takes few limits, so clients move them into the description, and still validate
# the reply by them. Its SDK writes "{minimum: 1}", and LiteLLM "Note: minimum value: 1."
_LITELLM_NAMES = {
    "exclusive minimum value": "exclusiveMinimum",
    "exclusive maximum value": "exclusiveMaximum",
    "minimum value": "minimum",
    "maximum value": "maximum",
    "minimum length": "minLength",
    "minimum number of items": "minItems",
}
_LIMIT_NAMES = "|".join([*_LITELLM_NAMES, *_LITELLM_NAMES.values(), "multipleOf"])
_DESCRIBED_LIMIT = re.compile(rf"\b({_LIMIT_NAMES}): (-?\d+(?:\.\d+)?)")
# Older versions of that SDK move the choices there too: "{enum: ['red', 'blue']}", "{const: red}".
_DESCRIBED_ENUM = re.compile(r"(?:{|, )enum: (\[.*?\])(?:}$|, \w+: )")
_DESCRIBED_CONST = re.compile(r"(?:{|, )const: (.*?)(?:}$|, \w+: )")


class _Endless(Exception):
    """The schema requires a value of its own kind inside it."""


def least_value(schema: Json) -> Any:
    try:
        return _least(schema, schema, ())
    except _Endless:
        return None


def _least(schema: object, root: Json, entered: tuple[str, ...]) -> Any:
    if not isinstance(schema, dict):
        return None
    if reference := schema.get("$ref"):
        if reference in entered:
            raise _Endless
        merged = _resolve(reference, root) | _without(schema, "$ref")
        return _least(merged, root, (*entered, reference))
    if parts := schema.get("allOf"):
        rest = _without(schema, "allOf")
        values = [_least(rest | part, root, entered) for part in parts]
        objects = [value for value in values if isinstance(value, dict)]
        return {k: v for each in objects for k, v in each.items()} if objects else values[0]
    if alternatives := schema.get("anyOf") or schema.get("oneOf"):
        return _least_alternative(_without(schema, "anyOf", "oneOf"), alternatives, root, entered)
    schema = _described_choices(schema) | schema
    if "const" in schema or schema.get("enum"):
        return schema["const"] if "const" in schema else schema["enum"][0]
    return _least_of_type(_described_limits(schema) | schema, root, entered)


def _least_alternative(
    shared: Json, alternatives: list[Json], root: Json, entered: tuple[str, ...]
) -> Any:
    for alternative in sorted(alternatives, key=lambda each: each.get("type") != "null"):
        try:
            return _least(shared | alternative, root, entered)
        except _Endless:
            continue
    raise _Endless


def _least_of_type(schema: Json, root: Json, entered: tuple[str, ...]) -> Any:
    kind = schema.get("type") or ("object" if "properties" in schema else "string")
    if isinstance(kind, list):
        kind = "null" if "null" in kind else kind[0]
    match kind:
        case "object":
            properties = schema.get("properties") or {}
            required = schema.get("required") or ()
            return {name: _least(properties.get(name, {}), root, entered) for name in required}
        case "array":
            return _least_list(schema, root, entered)
        case "string":
            return _FORMATS.get(schema.get("format", "")) or "a" * int(schema.get("minLength", 0))
        case "integer" | "number":
            return _nearest_to_zero(schema, is_whole=kind == "integer")
    return False if kind == "boolean" else None


def _least_list(schema: Json, root: Json, entered: tuple[str, ...]) -> list[Any]:
    first = schema.get("prefixItems") or []
    more = [schema.get("items", {})] * (int(schema.get("minItems", 0)) - len(first))
    return [_least(item, root, entered) for item in (*first, *more)]


def _nearest_to_zero(schema: Json, *, is_whole: bool) -> float:
    above = schema.get("exclusiveMinimum", -math.inf)
    below = schema.get("exclusiveMaximum", math.inf)
    low = max(schema.get("minimum", -math.inf), above)
    high = min(schema.get("maximum", math.inf), below)
    step = schema.get("multipleOf") or 1
    nearest = round(min(max(0, low), high) / step)
    candidates = [(nearest + offset) * step for offset in (0, 1, -1)]
    allowed = (each for each in candidates if low <= each <= high and above < each < below)
    value: float = next(allowed, (low + high) / 2)
    return int(value) if is_whole else value


def _described_limits(schema: Json) -> Json:
    found = _DESCRIBED_LIMIT.findall(str(schema.get("description", "")))
    return {_LITELLM_NAMES.get(name, name): float(value) for name, value in found}


def _described_choices(schema: Json) -> Json:
    description = str(schema.get("description", ""))
    with suppress(ValueError, SyntaxError):
        if found := _DESCRIBED_ENUM.search(description):
            return {"enum": literal_eval(found[1])}
        if found := _DESCRIBED_CONST.search(description):
            return {
                "enum": [found[1] if schema.get("type") == "string" else literal_eval(found[1])]
            }
    return {}


def _resolve(reference: str, root: Json) -> Json:
    target = root
    for step in reference.split("/")[1:]:
        target = target.get(step.replace("~1", "/").replace("~0", "~"), {})
    return target


def _without(schema: Json, *names: str) -> Json:
    return {name: value for name, value in schema.items() if name not in names}
