"""Judge values by a tool's JSON Schema, as far as types and keys go. The rest is the app's to check, as always."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from wholestream._markup.written import RawValue
from wholestream._model.json import Json, obj, objects, string

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
    "array": (list,),
    "object": (dict,),
}
# Schemas that are made from Python's signatures have these.
_OTHER_NAMES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}
_WORDS = {"True": True, "False": False, "None": None, "TRUE": True, "FALSE": False}  # `none` may well be a string
_STRING = r"""(?P<quote>['"])(?:(?!(?P=quote))[^\\\n]|\\[\\'"nrtxuU])*+(?P=quote)"""
_PYTHON = re.compile(rf"(?:{_STRING}|[-\d][\d.e+-]*+(?!\w)|True|False|None|[][{{}}:,\s])*")
_OF_NO_TYPE = object()


class Schema:
    """One tool's parameters. One that refers to itself without end raises `RecursionError`."""

    def __init__(self, root: Json) -> None:
        self._root = root

    def typed(self, arguments: Json) -> Json | None:
        """The arguments with their raw values decoded, or `None` if they do not fit."""
        if len(arguments) == 1 and (key := next(iter(arguments))) in ("arguments", "input"):
            arguments = self._unwrapped(key, arguments[key]) or arguments
        typed = {key: self._typed(key, value) if type(value) is RawValue else value for key, value in arguments.items()}
        return typed if self._fits(typed, self._root) else None

    def _unwrapped(self, key: str, value: Any) -> Json:
        """DeepSeek may put all its arguments under one key that the tool does not have."""
        is_wrapper = type(value) is RawValue and not list(self._schemas_of(key, self._root))
        return obj(_decoded(value.text)) if is_wrapper else {}

    def _typed(self, key: str, raw: RawValue) -> Any:
        """The decoded value if the key's schema asks for its type, and otherwise the text."""
        schema = {"anyOf": list(self._schemas_of(key, self._root))}  # for an unknown key, that allows anything
        if raw.is_json is False and self._fits(raw.text, schema):
            return raw.text
        value = _decoded(raw.text)
        allows_any_type = self._fits(_OF_NO_TYPE, schema)
        must_stay_text = not raw.is_json and (type(value) is str or allows_any_type)
        return value if self._fits(value, schema) and not must_stay_text else raw.text

    def _schemas_of(self, key: str, schema: Json) -> Iterator[Json]:
        if key in obj(schema.get("properties")):
            yield obj(schema["properties"][key])
        elif more := obj(schema.get("additionalProperties")):
            yield more
        for other in self._required_by(schema) + _alternatives_in(schema):
            yield from self._schemas_of(key, other)

    def _fits(self, value: Any, schema: Json) -> bool:
        if value is None and schema.get("nullable") is True:
            return True
        alternatives = _alternatives_in(schema)
        return (
            _has_type(value, schema)
            and all(self._fits(value, other) for other in self._required_by(schema))
            and (not alternatives or any(self._fits(value, other) for other in alternatives))
            and self._members_fit(value, schema)
        )

    def _members_fit(self, value: Any, schema: Json) -> bool:
        if type(value) is list:
            return not obj(schema.get("items")) or all(self._fits(item, schema["items"]) for item in value)
        if type(value) is not dict:
            return True
        properties, required = obj(schema.get("properties")), schema.get("required")
        if type(required) is list and not all(string(key) in value for key in required):
            return False
        is_closed = schema.get("additionalProperties") is False and not schema.get("patternProperties")
        if is_closed and value.keys() - properties.keys():
            return False
        return all(self._fits(value[key], obj(properties[key])) for key in value.keys() & properties.keys())

    def _required_by(self, schema: Json) -> list[Json]:
        """The other schemas that a value must fit too."""
        others = objects(schema.get("allOf"))
        if (reference := string(schema.get("$ref"))).startswith("#"):
            target = self._root
            for step in reference.split("/")[1:]:
                target = obj(target.get(step))
            others.append(target)
        return others


def _alternatives_in(schema: Json) -> list[Json]:
    return objects(schema.get("anyOf")) + objects(schema.get("oneOf"))


def _has_type(value: Any, schema: Json) -> bool:
    stated, members = schema.get("type"), [schema["const"]] if "const" in schema else schema.get("enum")
    if not stated:
        return type(members) is not list or type(value) in map(type, members)
    names = [string(name).lower() for name in (stated if type(stated) is list else [stated])]
    allowed = [_TYPES.get(_OTHER_NAMES.get(name, name)) for name in names]
    kind = int if type(value) is float and value.is_integer() else type(value)
    return any(types is None or kind in types for types in allowed)


def _decoded(text: str) -> Any:
    """Qwen's templates write `True` and `None`, and Seed's write containers as Python does. Other text stays."""
    bare = text.strip()
    if bare in _WORDS:
        return _WORDS[bare]
    with suppress(ValueError):
        return json.loads(bare, strict=False)
    if bare.startswith(("[", "{")) and _PYTHON.fullmatch(bare):  # on anything else, Python may print a warning
        with suppress(ValueError, SyntaxError, TypeError, MemoryError):
            return json.loads(json.dumps(ast.literal_eval(bare)))
    return text
