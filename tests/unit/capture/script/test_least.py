import datetime
import enum
import json
import uuid
from typing import Annotated, Literal

import anthropic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import AnyUrl, BaseModel, Field

from pytest_context.capture.script.least import least_value


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Section(BaseModel):
    title: Annotated[str, Field(min_length=3)]
    parent: "Section | None"
    children: list["Section"]


class Report(BaseModel):
    rating: Annotated[int, Field(ge=1, le=5, description="From poor to good.")]
    share: Annotated[float, Field(gt=0, lt=1)]
    debt: Annotated[int, Field(lt=-3)]
    kind: Literal["brief", "long"]
    colour: Colour
    sections: Annotated[list[Section], Field(min_length=2)]
    day: datetime.date
    moment: datetime.datetime
    key: uuid.UUID
    link: AnyUrl
    either: int | str
    is_final: bool
    remark: str = "none"


def test_only_what_is_required_is_given():
    properties = {"score": {"type": "integer", "minimum": 1}, "reason": {"type": "string"}}
    assert least_value({"properties": properties, "required": ["score"]}) == {"score": 1}


@pytest.mark.parametrize(
    "convert", [Report.model_json_schema, lambda: anthropic.transform_schema(Report)]
)
def test_pydantic_accepts_it_even_after_the_sdk_has_moved_the_limits(convert):
    report = Report.model_validate_json(json.dumps(least_value(convert())))
    assert (report.rating, report.debt, len(report.sections), report.remark) == (1, -4, 2, "none")
    assert report.sections[0] == Section(title="aaa", parent=None, children=[])


@pytest.mark.parametrize(
    ("schema", "least"),
    [
        ({"const": 7}, 7),
        ({"type": "integer", "description": "Note: exclusive minimum value: 2."}, 3),
        ({"type": ["string", "null"]}, None),
        ({"prefixItems": [{"type": "integer"}, {"type": "boolean"}], "type": "array"}, [0, False]),
        (
            {
                "allOf": [
                    {"required": ["a"], "type": "object"},
                    {"required": ["b"], "type": "object"},
                ]
            },
            {"a": "", "b": ""},
        ),
        ({"type": "object", "required": ["self"], "properties": {"self": {"$ref": "#"}}}, None),
        ({"oneOf": [{"$ref": "#"}, {"type": "integer"}]}, 0),
    ],
)
def test_other_forms(schema, least):
    assert least_value(schema) == least


@given(st.integers(-50, 50), st.integers(2, 40), st.sampled_from([1, 2, 5]))
def test_an_integer_is_the_allowed_one_nearest_to_zero(low, width, step):
    high = low + width * step
    schema = {"type": "integer", "exclusiveMinimum": low, "maximum": high, "multipleOf": step}
    allowed = [each for each in range(low + 1, high + 1) if each % step == 0]
    assert least_value(schema) == min(allowed, key=abs)


@pytest.mark.parametrize(
    ("kind", "description", "least"),
    [
        ("string", "A colour.\n\n{enum: ['red, dark', 'blue']}", "red, dark"),
        ("integer", "{default: 3, enum: [2, 3], examples: [3]}", 2),
        ("string", "{const: 1}", "1"),
        ("boolean", "{const: True}", True),
        ("string", "{enum: [one of ours]}", ""),
    ],
)
def test_choices_that_were_moved_into_the_description_are_kept(kind, description, least):
    assert least_value({"type": kind, "description": description}) == least
