"""Judge a tool call's arguments, and deliver them once if the server has sent them several times."""

import json
import re
from itertools import pairwise
from typing import Any

import jiter
import msgspec

from wholestream._text.carry import Note

_check_quickly = msgspec.json.Decoder(msgspec.Raw).decode  # it builds nothing
_read_value = json.JSONDecoder(strict=False).raw_decode
# jiter refuses these in a string, but models write them: raw control characters, and half of a UTF-16 pair.
_TOO_ODD_FOR_JITER = re.compile(r"[\x00-\x1f]|(?<=\\u)[dD]")
_STRING = re.compile(r'"(?:[^"\\]|\\.?)*+(?:"|\Z)', re.DOTALL)  # the last one may be open


class ArgumentsOnce:
    """Holds a call's arguments until they end. If they are not JSON then, it looks for the JSON that they repeat."""

    def __init__(self, note: Note, limit: int) -> None:
        self._note = note
        self._room = limit  # characters; past it, the arguments flow as they come
        self._pieces: list[str] = []

    @property
    def held(self) -> bool:
        return bool(self._pieces)

    def push(self, text: str, *, last: bool) -> str:
        if text:
            self._pieces.append(text)
            self._room -= len(text)
        if not last and self._room >= 0:
            return ""
        pieces, self._pieces = self._pieces, []
        joined = "".join(pieces)
        if self._room < 0 or is_json(joined) or not (once := _cumulated(pieces) or _repeated(joined)):
            return joined
        self._note("tool_calls")
        return once


def is_json(text: str) -> bool:
    try:
        _check_quickly(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return _is_pythons_json(text)
    return True


def _is_pythons_json(text: str) -> bool:
    """Python also takes `NaN`, and half of a UTF-16 pair."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def say_the_same(first: str, second: str) -> bool:
    """A server may write arguments anew, with other white space."""
    try:
        return first == second or json.loads(first or "{}") == json.loads(second or "{}")
    except (ValueError, RecursionError):
        return False


def is_half_json(text: str) -> bool:
    """Whether a text is the start of a JSON value that has not ended. One that can never become JSON is not."""
    text = _TOO_ODD_FOR_JITER.sub(lambda found: "0" if found[0] in "dD" else " ", text)
    try:
        jiter.from_json(text.encode("utf-8", "replace"))
    except ValueError as error:
        return bool(text.strip()) and str(error).startswith("EOF")
    return False


def has_open_bracket(text: str) -> bool:
    """Whether a text that is not JSON opens more brackets than it closes, outside its strings."""
    outside = _STRING.sub("", text)
    return outside.count("{") + outside.count("[") > outside.count("}") + outside.count("]")


def _cumulated(pieces: list[str]) -> str | None:
    """The last piece, if it is JSON and repeats the pieces before it: each of them, or all of them joined."""
    if len(pieces) > 2 and pieces[0].strip() == "{}":
        pieces = pieces[1:]
    if not pieces or not is_json(last := pieces[-1]):
        return None
    each = all(later.startswith(earlier) for earlier, later in pairwise(pieces))
    return last if each or last.startswith("".join(pieces[:-1])) else None


def _repeated(text: str) -> str | None:
    """The first JSON value in a text that holds nothing else but copies of it, perhaps after a `{}`."""
    first: tuple[Any, str] | None = None
    start, text = 0, text.rstrip()
    while start < len(text):
        if text[start].isspace():
            start += 1
            continue
        if not (found := _first_value(text, start)):
            return None
        value, end = found
        if first is None or first[0] == {}:
            first = value, text[start:end]
        elif json.dumps(value) != json.dumps(first[0]):
            return None
        start = end
    return first[1] if first and isinstance(first[0], dict | list) else None


def _first_value(text: str, start: int) -> tuple[Any, int] | None:
    try:
        return _read_value(text, start)
    except (ValueError, RecursionError):
        return None
