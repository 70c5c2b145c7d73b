"""An event's data as JSON values, and back.

Invalid bytes survive parsing as U+DC80..U+DCFF, so that a channel can still join them.
"""

import json
import re
from typing import Any

import msgspec

from wholestream._sse.frame import Frame

DONE = "[DONE]"
BACKSLASH = ord("\\")  # looking for a number in bytes is much faster than looking for bytes

_BETWEEN_VALUES = re.compile(r"(?:\s+|data:|(?:event:|id:|retry:|:).*?(?=data:|\n|\Z))*+")
_END_OF_SCALAR = re.compile(r"[ \t]*(?:data:|\n|\Z)")
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")
_DONE = DONE.encode()
_REPLACEMENT = "\ufffd".encode()
_ESCAPED_REPLACEMENT = re.compile(rb"\\u[fF]{3}[dD]")
_LEADING_LOW_HALF = re.compile(rb'"\\u[dD][c-fC-F]')
_LINE_SEPARATOR = re.compile("[\x85\u2028\u2029]")
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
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


def read(data: bytes) -> Payload:
    """Parse data that may hold glued values or raw control characters."""
    if data == _DONE:
        return Payload([DONE], len(data), True)
    try:
        value = _read_strictly(data)  # msgspec refuses every string that is ill formed
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return _read_flawed(data)
    is_plain = data.isascii() and BACKSLASH not in data
    return Payload([value], len(data), True, not is_plain and may_hold_replacement(data))


def first_object(data: bytes | None) -> dict[str, Any]:
    """The first value in some data if that is a JSON object, and otherwise an empty one."""
    values = read(data).values if data else []
    return values[0] if values and type(values[0]) is dict else {}


def may_hold_replacement(data: bytes) -> bool:
    if not data.isascii() and data.find(_REPLACEMENT) >= 0:
        return True
    return BACKSLASH in data and _ESCAPED_REPLACEMENT.search(data) is not None


def _read_flawed(data: bytes) -> Payload:
    payload = Payload([], len(data), invalid=not is_utf8(data), leading_half=bool(_LEADING_LOW_HALF.search(data)))
    payload.ill_formed = payload.invalid or bool(_SURROGATE_ESCAPE.search(data))
    payload.suspect = payload.ill_formed or may_hold_replacement(data)
    text = data.decode("utf-8", "surrogateescape")
    try:
        payload.values.append(json.loads(text))
    except (ValueError, RecursionError):
        payload.flawed = not text.startswith(DONE)
        payload.unreadable = _split(text, payload.values)
    return payload


def read_frame(frame: Frame) -> Payload:
    first = read(frame.data or b"")
    if first.unreadable and frame.stray:  # after a raw line break, the rest of the JSON looks like other fields
        whole = read(frame.raw.partition(b"data:")[2].rstrip())
        if not whole.unreadable:
            whole.is_sound, whole.flawed = False, True
            return whole
    return first


def _split(text: str, values: list[Any]) -> str:
    position = 0
    while True:
        between = _BETWEEN_VALUES.match(text, position)
        position = between.end() if between else position
        if text.startswith(DONE, position):
            values.append(DONE)
            return ""
        try:
            value, end = _read_leniently(text, position)
        except (ValueError, RecursionError):
            return text[position:].strip()
        if not isinstance(value, dict) and not _END_OF_SCALAR.match(text, end):
            return text[position:].strip()  # such as `502 Bad Gateway`, which only starts like a number
        values.append(value)
        position = end


def write(value: Any) -> str:
    """JSON on one line, even for readers that split lines as `str.splitlines` does."""
    text = _encode(value)
    return text if text.isascii() else _LINE_SEPARATOR.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def has_line_separator(data: bytes) -> bool:
    """Whether data holds a raw character at which `str.splitlines` would cut a line. `write` escapes them."""
    return not data.isascii() and any(character.encode() in data for character in "\x85\u2028\u2029")
