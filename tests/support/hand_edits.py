"""Each way in which one field of a JSON file may be spoilt by hand."""

import json
from functools import reduce
from operator import getitem

MISSING = "missing"
OTHERS = [None, True, 7, "text", [7], {"a": 7}]


def places(data, path=()):
    """The path of each field, and of the first and the last item of each list."""
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else sorted({0, len(data) - 1} if data else ()):
            yield (*path, key)
            yield from places(data[key], (*path, key))


def kind_of(value):
    return int if isinstance(value, float) else type(value)


def edits(document, path):
    """Each edit's name, and the document after it: "missing", "empty", or a value's JSON."""
    value = reduce(getitem, path, document)
    values = {json.dumps(other): other for other in OTHERS if kind_of(other) is not kind_of(value)}
    if value and isinstance(value, str | list | dict):
        values["empty"] = type(value)()
    for name in [MISSING, *values]:
        edited = json.loads(json.dumps(document))
        holder = reduce(getitem, path[:-1], edited)
        if name == MISSING:
            del holder[path[-1]]
        else:
            holder[path[-1]] = values[name]
        yield name, edited
