"""The calls that users and tools have written. A model that writes one of them may only have copied it.

There are two tests, since each finds what the other misses. One parses the calls, so it finds a copy in another dialect
or with its keys in another order. The other compares letters, so it finds a copy of markup that does not parse.
"""

import html
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from wholestream._markup.dialects import ANY_JSON_CALL, DIALECTS
from wholestream._markup.scanner import BrokenMarkup, Parser, Scanner, Symbol
from wholestream._markup.written import RawElement, RawValue, WrittenCall
from wholestream._model.json import Json

_DIALECTS = (*DIALECTS, ANY_JSON_CALL)
_STARTS = Symbol.any_of(*(dialect.start for dialect in _DIALECTS))
_BEGINNING = Symbol(rf"(?=[<\[\]{{]|to=)(?:{_STARTS.pattern})")  # one test passes over most characters
_TEXT_KEYS = ("text", "content")
_MOST_ESCAPINGS = 3  # such as a web page, in JSON, in JSON
_MOST_READINGS = 16  # of a text's length; markup that never ends is read again from each beginning inside it
_ESCAPE = re.compile(r"\\+(?:u(?P<code>[0-9a-fA-F]{4})|[nrt])?")
_JSON_ESCAPE = re.compile(r'\\(?:u(?P<code>[0-9a-fA-F]{4})|(?P<letter>[nrt"/\\]))')
_ESCAPED_LETTERS = {"n": "\n", "r": "\r", "t": "\t"}
_PUNCTUATION = re.compile(r"\W+")


class _TooTangled(Exception):
    """A text has so much broken markup that it cannot be searched in linear time."""


class ForeignText:
    """The contents of the messages that the app did not write itself.

    Args:
        contents: The `content` of each such message.
        typed: Gives a call's arguments their types, or returns `None` if it cannot.
    """

    def __init__(self, contents: list[Any], typed: Callable[[WrittenCall], Json | None]) -> None:
        self._contents = contents
        self._typed = typed
        self._meanings: dict[str, set[object]] = {}  # by a tool's name

    def holds(self, call: WrittenCall, arguments: Json) -> bool:
        """Whether the same call stands here. The `arguments` are the call's, with their types."""
        if _letters_of(call.source) in self._letters:
            return True
        if not any(call.name in text for text in self._texts):
            return False
        if self._calls is None:  # in doubt, it is a copy
            return True
        if call.name not in self._meanings:
            self._meanings[call.name] = set(self._meanings_of(self._calls[call.name]))
        return _meaning_of(arguments) in self._meanings[call.name]

    def _meanings_of(self, calls: list[WrittenCall]) -> Iterator[object]:
        for call in calls:
            # One that does not fit its schema counts too, since the model may have mended its types.
            with suppress(RecursionError):
                yield _meaning_of(self._typed(call) or call.arguments)

    @cached_property
    def _joined(self) -> str:
        """All the strings. The texts come first, with nothing between them, since a call may lie across two."""
        texts = []
        others = []
        waiting: list[tuple[str, Any]] = [("content", self._contents)]
        while waiting:
            key, value = waiting.pop()
            if type(value) is dict:
                waiting += reversed(value.items())
            elif type(value) is list:
                waiting += [(key, item) for item in reversed(value)]
            elif type(value) is str and key in _TEXT_KEYS:
                texts.append(value)
            elif type(value) is str:
                others.append(value)
        return "\n".join(["".join(texts), *others])

    @cached_property
    def _letters(self) -> str:
        return _letters_of(self._joined)

    @cached_property
    def _texts(self) -> set[str]:
        """The text as it is, and with each layer of escapes taken off."""
        text = self._joined
        texts = {text, html.unescape(text)}
        for _ in range(_MOST_ESCAPINGS):
            text = _JSON_ESCAPE.sub(_decode, text)
            texts |= {text, html.unescape(text)}
        return texts

    @cached_property
    def _calls(self) -> defaultdict[str, list[WrittenCall]] | None:
        """The calls by their names, or `None` if not all could be looked for."""
        calls = defaultdict(list)
        try:
            for text in self._texts:
                for call in _calls_in(text):
                    calls[call.name].append(call)
        except _TooTangled:
            return None
        return calls


def _calls_in(text: str) -> list[WrittenCall]:
    """Every call, also in code, in quotation marks, and in the value of another."""
    calls: list[WrittenCall] = []
    characters_read = 0
    for beginning in _BEGINNING.whole.finditer(text):
        scanner = Scanner.of_whole(text, beginning.start())
        with suppress(BrokenMarkup):
            next(_read_calls(scanner, calls), None)  # it has the whole text, so it never waits
        characters_read += scanner.position
        if characters_read > _MOST_READINGS * len(text):
            raise _TooTangled
    return calls


def _read_calls(text: Scanner, calls: list[WrittenCall]) -> Parser[None]:
    for dialect in _DIALECTS:
        start = yield from text.take(dialect.start)
        if start:
            calls += yield from dialect.read(text, start, lambda name: None)
            return


def _meaning_of(value: Any) -> object:
    """What is left of a value without the order of its keys, its nulls, its types and its punctuation."""
    if type(value) is RawElement and value.children:
        return _meaning_of({child.key: child for child in value.children})
    if type(value) is RawElement or type(value) is RawValue:
        return _meaning_of(value.text)
    if type(value) is dict:
        return frozenset((key, _meaning_of(inner)) for key, inner in value.items() if inner is not None)
    if type(value) is list:
        return tuple(map(_meaning_of, value))
    if type(value) is float and value.is_integer():
        return _meaning_of(int(value))
    return _letters_of(str(value)).lower()


def _letters_of(text: str) -> str:
    """A text without its punctuation, white space and escapes.

    A copy is still one if it is laid out anew, or if a tool's result has it inside a JSON string or a web page.
    """
    unescaped = html.unescape(_ESCAPE.sub(_unescape, text))
    return _PUNCTUATION.sub("", unescaped)


def _unescape(escape: re.Match[str]) -> str:
    if escape["code"]:
        return chr(int(escape["code"], 16))
    return ""


def _decode(escape: re.Match[str]) -> str:
    if escape["code"]:
        return _unescape(escape)
    return _ESCAPED_LETTERS.get(escape["letter"], escape["letter"])
