import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pytest_context
from pytest_context.counting.tool_signatures import as_signature

STRING = {"type": "string"}


def signature(parameters, **fields):
    return as_signature(json.dumps({"name": "read", "parameters": parameters, **fields}))


def size(parameters, model="gpt-5"):
    tool = {"type": "function", "function": {"name": "read", "parameters": parameters}}
    return pytest_context.count(model=model, tools=[tool]).tools


def test_a_function_is_a_type_under_its_description():
    properties = {"id": STRING, "page": {"type": "integer", "minimum": 1}}
    schema = {"type": "object", "properties": properties, "required": ["id"]}
    dropped = {"$schema": "draft-07", "additionalProperties": False}
    assert signature(schema | dropped, description="Read an entry.").splitlines() == [
        "// Read an entry.",
        "type read = (_: {",
        "id: string,",
        "// minimum: 1",
        "page?: number,",
        "}) => any;",
        "",
    ]


@pytest.mark.parametrize(
    ("schema", "written"),
    [
        ({"type": "string", "enum": ["é", 1]}, 'a?: "é" | 1,'),
        ({"anyOf": [STRING, {"type": "null"}]}, "a?: string | null,"),
        ({"type": ["integer", "null"]}, "a?: number | null,"),
        (
            {"type": "array", "items": STRING | {"description": "An id."}},
            "// An id.\na?: string[],",
        ),
        ({"$ref": "#/$defs/Place"}, "a?: Place,"),
        ({"description": "One.\nTwo."}, "// One.\n// Two.\na?: any,"),
    ],
)
def test_keywords_become_syntax(schema, written):
    assert f"{{\n{written}\n}}" in signature({"properties": {"a": schema}})


@pytest.mark.parametrize("text", ["", "not JSON", "[1]", '{"type": "web_search"}', "[" * 100_000])
def test_what_is_no_function_is_read_as_it_stands(text):
    assert as_signature(text) == text


KEYWORDS = st.sampled_from(
    [
        *("type", "properties", "required", "items", "enum", "anyOf", "oneOf", "allOf", "$defs"),
        *("definitions", "description", "title", "default", "additionalProperties", "name"),
    ]
)
VALUES = st.recursive(
    st.sampled_from([None, False, 1, "", "string"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYWORDS, inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(KEYWORDS, VALUES, max_size=4), st.data())
def test_a_description_is_never_free_wherever_it_stands(schema, data):
    def dictionaries(value):
        if isinstance(value, dict):
            yield value
        if isinstance(value, dict | list):
            for each in value.values() if isinstance(value, dict) else value:
                yield from dictionaries(each)

    data.draw(st.sampled_from([*dictionaries(schema)]))["description"] = "Alondra"
    assert "Alondra" in signature(schema)


def test_only_openais_models_read_a_signature():
    schema = {"type": "object", "properties": dict.fromkeys("abcdefghijklmnopqrst", STRING)}
    assert size(schema) < 0.65 * size(schema, "llama")
