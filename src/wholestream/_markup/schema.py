"""Judge values by a tool's JSON Schema, as far as types and keys go. The rest is the app's to check, as always."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from wholestream._markup.written import RawElement, RawValue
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
_OF_NO_TYPE = object()  # only a schema that allows every type allows this
_WRAPPER_KEYS = ("arguments", "input")


class Schema:
    """One tool's parameters. One that refers to itself without end raises `RecursionError`."""

    def __init__(self, root: Json) -> None:
        self._root = root

    def typed(self, arguments: Json) -> Json | None:
        """The arguments with their raw values decoded, or `None` if they do not fit.

        Raises:
            ValueError: An object that was written as tags has a key twice.
        """
        typed = {}
        for key, value in self._unwrapped(arguments).items():
            if type(value) is RawValue:
                typed[key] = self._typed(value, self._schema_of(key, self._root))
            elif type(value) is RawElement:
                typed[key] = self._typed_element(value, self._schema_of(key, self._root))
            else:
                typed[key] = value
        return typed if self._fits(typed, self._root) else None

    def _unwrapped(self, arguments: Json) -> Json:
        """The true arguments, which DeepSeek may put under one key that the tool does not have."""
        if len(arguments) != 1:
            return arguments
        [(key, value)] = arguments.items()
        if key not in _WRAPPER_KEYS or type(value) is not RawValue:
            return arguments
        if list(self._schemas_of(key, self._root)):
            return arguments
        inner = obj(_decoded(value.text))
        return inner if inner else arguments

    def _typed_element(self, element: RawElement, schema: Json) -> Any:
        """A list and an object are written alike, and an empty one like an empty string, so the schema decides."""
        children = element.children
        if not children:
            empties: tuple[Any, ...] = ([], {})
            if not element.text and not self._fits("", schema):
                return next((empty for empty in empties if self._fits(empty, schema)), "")
            return self._typed(RawValue(element.text), schema)

        if all(child.key == "item" for child in children):
            item_schema = {"anyOf": list(self._item_schemas_of(schema))}
            if not list(self._schemas_of("item", schema)):  # which would make it an object with a key of that name
                return [self._typed_element(child, item_schema) for child in children]
        members = {child.key: self._typed_element(child, self._schema_of(child.key, schema)) for child in children}
        if len(members) < len(children):
            raise ValueError("a key is there twice")
        return members

    def _typed(self, raw: RawValue, schema: Json) -> Any:
        """The decoded value if the key's schema asks for its type, and otherwise the text."""
        if raw.is_json is False and self._fits(raw.text, schema):
            return raw.text
        value = _decoded(raw.text)
        allows_any_type = self._fits(_OF_NO_TYPE, schema)
        if not self._fits(value, schema):
            return raw.text
        if raw.is_json:
            return value
        # Only the schema says to decode it. So a string keeps its quotes, and a value of no stated type stays text.
        if type(value) is str or allows_any_type:
            return raw.text
        return value

    def _schema_of(self, key: str, schema: Json) -> Json:
        """One schema for the value of this key. For an unknown key, it allows anything."""
        return {"anyOf": list(self._schemas_of(key, schema))}

    def _item_schemas_of(self, schema: Json) -> Iterator[Json]:
        """Every schema that a list's schema has for its items."""
        if items := obj(schema.get("items")):
            yield items
        for other in self._required_by(schema) + _alternatives_in(schema):
            yield from self._item_schemas_of(other)

    def _schemas_of(self, key: str, schema: Json) -> Iterator[Json]:
        """Every schema that an object's schema has for the value of this key."""
        properties = obj(schema.get("properties"))
        additional = obj(schema.get("additionalProperties"))
        if key in properties:
            yield obj(properties[key])
        elif additional:
            yield additional
        for other in self._required_by(schema) + _alternatives_in(schema):
            yield from self._schemas_of(key, other)

    def _fits(self, value: Any, schema: Json) -> bool:
        if value is None and schema.get("nullable") is True:
            return True
        if not _has_type(value, schema):
            return False
        if not all(self._fits(value, other) for other in self._required_by(schema)):
            return False
        alternatives = _alternatives_in(schema)
        if alternatives and not any(self._fits(value, other) for other in alternatives):
            return False
        if type(value) is list:
            return self._items_fit(value, schema)
        if type(value) is dict:
            return self._members_fit(value, schema)
        return True

    def _items_fit(self, items: list[Any], schema: Json) -> bool:
        item_schema = obj(schema.get("items"))
        if not item_schema:
            return True
        return all(self._fits(item, item_schema) for item in items)

    def _members_fit(self, members: Json, schema: Json) -> bool:
        required = schema.get("required")
        if type(required) is list and not all(string(key) in members for key in required):
            return False
        properties = obj(schema.get("properties"))
        is_closed = schema.get("additionalProperties") is False and not schema.get("patternProperties")
        unknown_keys = members.keys() - properties.keys()
        if is_closed and unknown_keys:
            return False
        known_keys = members.keys() & properties.keys()
        return all(self._fits(members[key], obj(properties[key])) for key in known_keys)

    def _required_by(self, schema: Json) -> list[Json]:
        """The other schemas that a value must fit too."""
        others = objects(schema.get("allOf"))
        reference = string(schema.get("$ref"))
        if reference.startswith("#"):
            target = self._root
            for step in reference.split("/")[1:]:
                target = obj(target.get(step))
            others.append(target)
        return others


def _alternatives_in(schema: Json) -> list[Json]:
    return objects(schema.get("anyOf")) + objects(schema.get("oneOf"))


def _has_type(value: Any, schema: Json) -> bool:
    stated = schema.get("type")
    if not stated:
        return _has_type_of_a_member(value, schema)
    if type(stated) is list:
        return any(_has_named_type(value, name) for name in stated)
    return _has_named_type(value, stated)


def _has_type_of_a_member(value: Any, schema: Json) -> bool:
    """Whether a value has a type that `const` or `enum` shows. A schema without either allows every type."""
    if "const" in schema:
        return type(value) is type(schema["const"])
    members = schema.get("enum")
    if type(members) is not list:
        return True
    return any(type(value) is type(member) for member in members)


def _has_named_type(value: Any, name: Any) -> bool:
    """Whether a value has the type of this name. A name that we do not know allows every type."""
    name = string(name).lower()
    types = _TYPES.get(_OTHER_NAMES.get(name, name))
    if types is None:
        return True
    if type(value) is float and value.is_integer():  # to JSON Schema, 1.0 is an integer
        return int in types
    return type(value) in types


def _decoded(text: str) -> Any:
    """The value that a raw text spells, or else the text itself.

    Beside JSON, Qwen's templates write `True` and `None`, and Seed's write containers as Python does.
    """
    bare = text.strip()
    if bare in _WORDS:
        return _WORDS[bare]
    with suppress(ValueError):
        return json.loads(bare, strict=False)
    if bare.startswith(("[", "{")) and _PYTHON.fullmatch(bare):  # on anything else, Python may print a warning
        with suppress(ValueError, SyntaxError, TypeError, MemoryError):
            return json.loads(json.dumps(ast.literal_eval(bare)))
    return text
