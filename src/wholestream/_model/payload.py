"""An event's data as JSON values.

Invalid bytes survive parsing as U+DC80..U+DCFF, so that a channel can still join them.
"""

import json
import re
from typing import Any, NamedTuple

import msgspec

DONE = "[DONE]"
BACKSLASH = ord("\\")  # looking for a number in bytes is much faster than looking for bytes

_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")
_DONE = DONE.encode()
_REPLACEMENT = "\ufffd".encode()
_ESCAPED_REPLACEMENT = re.compile(rb"\\u[fF]{3}[dD]")
_LEADING_LOW_HALF = re.compile(rb'"\\u[dD][c-fC-F]')
_read_strictly = msgspec.json.Decoder().decode
_read_leniently = json.JSONDecoder(strict=False).raw_decode


class Payload(msgspec.Struct, gc=False):
    """The JSON values in an event's data, and what was wrong with it."""

    values: list[Any]
    size: int  # of the data, in bytes
    is_sound: bool = False  # it is `[DONE]` or one JSON value, and every string in it is well formed
    suspect: bool = False  # some string may be ill formed, or hold U+FFFD
    unreadable: str = ""  # the text after the values, if it is not JSON
    flawed: bool = False  # the SDK's JSON parser would refuse it
    invalid: bool = False  # it is not UTF-8
    ill_formed: bool = False  # some string may hold invalid bytes, or half of a UTF-16 pair
    leading_half: bool = False  # some string starts with an escaped second half of a UTF-16 pair


class Glue(NamedTuple):
    """What a wire can leave between values that have run together in one frame."""

    between_values: re.Pattern[str]
    end_of_scalar: re.Pattern[str]


WHITE_SPACE = Glue(re.compile(r"\s*+"), re.compile(r"[ \t]*(?:\n|\Z)"))


def read(data: bytes, glue: Glue = WHITE_SPACE) -> Payload:
    """Parse data that may hold glued values or raw control characters."""
    if data == _DONE:
        return Payload([DONE], len(data), is_sound=True)
    try:
        value = _read_strictly(data)  # msgspec refuses every string that is ill formed
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return _read_flawed(data, glue)
    # Nearly every event is plain, so it is worth saving the call. Arguments by position are faster too.
    if data.isascii() and BACKSLASH not in data:
        return Payload([value], len(data), True)
    return Payload([value], len(data), True, may_hold_replacement(data))


def first_object(data: bytes | None) -> dict[str, Any]:
    """The first value in some data if that is a JSON object, and otherwise an empty one."""
    if not data:
        return {}
    values = read(data).values
    if values and type(values[0]) is dict:
        return values[0]
    return {}


def may_hold_replacement(data: bytes) -> bool:
    """Whether data has U+FFFD, or what looks like its escape."""
    if not data.isascii() and data.find(_REPLACEMENT) >= 0:
        return True
    return BACKSLASH in data and _ESCAPED_REPLACEMENT.search(data) is not None


def _read_flawed(data: bytes, glue: Glue) -> Payload:
    payload = Payload([], len(data))
    payload.invalid = not is_utf8(data)
    payload.leading_half = _LEADING_LOW_HALF.search(data) is not None
    payload.ill_formed = payload.invalid or _SURROGATE_ESCAPE.search(data) is not None
    payload.suspect = payload.ill_formed or may_hold_replacement(data)
    text = data.decode("utf-8", "surrogateescape")
    try:
        payload.values.append(json.loads(text))
    except (ValueError, RecursionError):
        payload.flawed = not text.startswith(DONE)
        payload.unreadable = _split(text, payload.values, glue)
    return payload


def _split(text: str, values: list[Any], glue: Glue) -> str:
    """Add each value in the text to `values`, and return the rest that cannot be read."""
    position = 0
    while True:
        between = glue.between_values.match(text, position)
        if between:
            position = between.end()
        if text.startswith(DONE, position):
            values.append(DONE)
            return ""
        try:
            value, end = _read_leniently(text, position)
        except (ValueError, RecursionError):
            return text[position:].strip()
        if not isinstance(value, dict) and not glue.end_of_scalar.match(text, end):
            return text[position:].strip()  # such as `502 Bad Gateway`, which only starts like a number
        values.append(value)
        position = end


def is_utf8(data: bytes) -> bool:
    if data.isascii():
        return True
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
