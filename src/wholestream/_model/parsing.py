"""Parse the JSON that a model wrote, whole or as far as it has come."""

import json
import re
from typing import Any

import jiter

from wholestream._text.carry import well_formed

# A string, perhaps cut off, or a character that stands between values.
_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]|\\u[0-9a-fA-F]{4}|\\[^u])*+)(?:"|(?P<cut>(?:\\u?\w{0,3})?\Z))|[][{},:]')
_FIRST_HALF = re.compile(r"(?<!\\)((?:\\\\)*+)\\u[dD][89abAB]..\Z")  # of a UTF-16 pair
_START_OF_NUMBER = re.compile(r"-?(?:\d+(?:\.\d*)?(?:[eE][+-]?\d*)?)?")
_WORDS = ("true", "false", "null", "NaN", "Infinity", "-Infinity")
_CLOSERS = {"{": "}", "[": "]"}


def parse(text: str) -> Any:
    """It takes raw control characters in strings, as models write them. It raises `ValueError`."""
    try:
        return with_sound_strings(json.loads(text, strict=False))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def parse_start(text: str) -> Any:
    """What has arrived so far. It never raises on the start of a text that `parse` takes."""
    try:
        return jiter.from_json(text.encode("utf-8", "replace"), partial_mode="trailing-strings")
    except ValueError:  # jiter is stricter than `parse`
        whole, without_last = _completions(text)
    try:
        return parse(whole)
    except ValueError:
        return parse(without_last)


def with_sound_strings(value: Any) -> Any:
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))


def _completions(text: str) -> tuple[str, str]:
    """The text with all that is open closed, and the same without its last member, which may be unfinished."""
    closers: list[str] = []
    whole, before_last, rest = text, 0, 0
    for token in _TOKEN.finditer(text):
        rest = token.end()
        if token["cut"] is not None:
            whole = text[: token.start()] + _FIRST_HALF.sub(r"\1", token["string"]) + '"'
        elif token[0] in _CLOSERS:
            closers.append(_CLOSERS[token[0]])
            before_last = token.end()
        elif token[0] == ",":
            before_last = token.start()
        elif closers and token[0] == closers[-1]:
            closers.pop()
            before_last = token.end()
    ending, last_word = "".join(reversed(closers)), text[rest:].strip()
    may_go_on = _START_OF_NUMBER.fullmatch(last_word) or any(word.startswith(last_word) for word in _WORDS)
    if not may_go_on or (rest and not closers):
        return whole, text
    return whole + ending, text[:before_last] + ending or "{}"
