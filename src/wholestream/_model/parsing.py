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
    """Parse JSON, or raise `ValueError`. A string may have raw control characters, as models write them."""
    try:
        return with_sound_strings(json.loads(text, strict=False))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def parse_start(text: str) -> Any:
    """Parse as much JSON as has arrived. This never raises on the start of a text that `parse` takes."""
    try:
        return jiter.from_json(text.encode("utf-8", "replace"), partial_mode="trailing-strings")
    except ValueError:  # jiter is stricter than `parse`
        whole, without_last = _completions(text)
    try:
        return parse(whole)
    except ValueError:
        return parse(without_last)


def with_sound_strings(value: Any) -> Any:
    """A copy of a JSON value in which every string is well formed."""
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))


def _completions(text: str) -> tuple[str, str]:
    """The text with all that is open closed, and the same without its last member, which may be unfinished."""
    closers: list[str] = []
    whole = text
    end_of_members = 0  # of those that are certainly finished
    end_of_tokens = 0
    for token in _TOKEN.finditer(text):
        end_of_tokens = token.end()
        if token["cut"] is not None:
            string = _FIRST_HALF.sub(r"\1", token["string"])
            whole = text[: token.start()] + string + '"'
        elif token[0] in _CLOSERS:
            closers.append(_CLOSERS[token[0]])
            end_of_members = token.end()
        elif token[0] == ",":
            end_of_members = token.start()
        elif closers and token[0] == closers[-1]:
            closers.pop()
            end_of_members = token.end()

    last_word = text[end_of_tokens:].strip()
    is_closed = end_of_tokens > 0 and not closers
    if is_closed or not _could_begin_a_value(last_word):
        return whole, text  # to drop anything here would hide that the text is not JSON
    ending = "".join(reversed(closers))
    without_last = text[:end_of_members] + ending
    if not without_last:
        without_last = "{}"
    return whole + ending, without_last


def _could_begin_a_value(word: str) -> bool:
    if _START_OF_NUMBER.fullmatch(word):
        return True
    return any(known.startswith(word) for known in _WORDS)
