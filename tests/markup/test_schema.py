import pytest

from wholestream._markup.schema import Schema
from wholestream._markup.written import RawValue

REFUSED = object()
INTEGER = {"type": "integer"}


def typed(value, schema):
    arguments = Schema({"properties": {"a": schema}, "$defs": {"n": INTEGER}}).typed({"a": value})
    return REFUSED if arguments is None else arguments["a"]


@pytest.mark.parametrize(
    ("text", "schema", "value"),
    [
        ("null", {"type": "string"}, "null"),
        ('"a"', {"type": "string"}, '"a"'),
        ("12", {}, "12"),
        (" 12 ", INTEGER, 12),
        ("1.5", INTEGER, REFUSED),
        ("True", INTEGER, REFUSED),
        ("1", {"type": "boolean"}, REFUSED),
        ("FALSE", {"type": "bool"}, False),
        ("none", {"type": ["string", "null"]}, "none"),
        ("None", {"type": ["string", "null"]}, None),
        ("null", {"type": "integer", "nullable": True}, None),
        ("12", {"anyOf": [{"type": "string"}, INTEGER]}, 12),
        ("twelve", {"oneOf": [{"type": "string"}, INTEGER]}, "twelve"),
        ("12", {"allOf": [{"$ref": "#/$defs/n"}]}, 12),
        ("1", {"enum": ["1", "2"]}, "1"),
        ("1", {"const": 1}, 1),
        ("[{'b': True}]", {"type": "array"}, [{"b": True}]),
        ("['\\d']", {"type": "array"}, REFUSED),
        ("[print(1)]", {"type": "array"}, REFUSED),
        ('["1"]', {"type": "array", "items": INTEGER}, REFUSED),
        ("{}", {"type": "object", "required": ["b"]}, REFUSED),
        ('{"b": 1}', {"type": "object", "additionalProperties": False}, REFUSED),
    ],
)
def test_a_raw_value_takes_a_type_that_its_schema_allows(text, schema, value):
    assert repr(typed(RawValue(text), schema)) == repr(value)


def test_dsmls_attribute_decides_only_where_the_schema_leaves_a_choice():
    either = {"type": ["string", "integer"]}
    assert [typed(RawValue("1", is_json), either) for is_json in (False, True)] == ["1", 1]
    assert typed(RawValue("1", True), {}) == 1
    assert typed(RawValue("1", False), INTEGER) == 1


def test_a_value_from_json_is_never_converted():
    assert typed("1", INTEGER) == REFUSED
    assert typed(1, {"type": "string"}) == REFUSED
