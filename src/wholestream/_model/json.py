"""Read JSON of any shape, and write it.

A value of the wrong type counts as empty, so that no server can cause a `TypeError`.
"""

import json
import re
from typing import Any, TypeGuard

from wholestream._text.carry import well_formed

Json = dict[str, Any]

_LONGEST_COPIED = 4096  # characters
LINE_SEPARATORS = "\x85\u2028\u2029"
_LINE_SEPARATOR = re.compile(f"[{LINE_SEPARATORS}]")
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


def obj(value: Any) -> Json:
    return value if type(value) is dict else {}


def objects(value: Any) -> list[Json]:
    """The objects in a list."""
    if not value or type(value) is not list:
        return []
    return [item for item in value if type(item) is dict]


def string(value: Any) -> str:
    return value if type(value) is str else ""


def is_index(value: Any) -> TypeGuard[int]:
    return type(value) is int and 0 <= value < 2**31


def copy_fields(source: Json, *keys: str) -> Json:
    """Fields for an event of our own. They stay in memory for a while, so long strings are left out."""
    fields: Json = {}
    for key in keys:
        value = source.get(key)
        if type(value) is int:
            fields[key] = value
        elif type(value) is str and 0 < len(value) < _LONGEST_COPIED:
            fields[key] = value if value.isascii() else well_formed(value)
    return fields


def write(value: Any) -> str:
    """JSON on one line, even for readers that split lines as `str.splitlines` does."""
    text = _encode(value)
    if text.isascii():
        return text
    return _LINE_SEPARATOR.sub(_escape, text)


def _escape(character: re.Match[str]) -> str:
    return f"\\u{ord(character[0]):04x}"


def has_line_separator(data: bytes) -> bool:
    """Whether data holds a raw character at which `str.splitlines` would cut a line. `write` escapes them."""
    if data.isascii():
        return False
    return any(character.encode() in data for character in LINE_SEPARATORS)


def with_text_replaced(value: Any, old: str, new: str) -> Any:
    """A run's event with another text. The fast path has made sure that no other field equals the old one."""
    if isinstance(value, dict):
        return {key: with_text_replaced(item, old, new) for key, item in value.items()}
    if isinstance(value, list):
        return [with_text_replaced(item, old, new) for item in value]
    return new if value == old else value
