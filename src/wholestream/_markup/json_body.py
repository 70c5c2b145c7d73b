"""The parser for calls with a JSON body. Its brackets tell where a body ends, since a string may hold any tag."""

import re
from typing import Any, NamedTuple

from wholestream._markup.scanner import Broken, ReplyReader, Scanner, Token
from wholestream._markup.written import NoteName, Written, json_in

OBJECT = Token(r"\{")

_LIST = Token(r"\[")
_COMMA_OR_END_OF_LIST = Token(r"[,\]]")
_COMMA_OR_END_OF_OBJECT = Token(r"[,}]")
_KEY = Token(r'"(?P<key>name|arguments|parameters|id|type)"\s{0,16}:')
_LABEL = Token(r'"(?P<label>[^"\\\n]{0,128})"')
_START_OF_ARGUMENTS = Token(r'(?=[{"])')
_BRACKET_OR_QUOTE = Token(r'[{}\[\]"]')
_NOT_BETWEEN_STRINGS = re.compile(r"[^\s\d,:.+\-Etruefalsn]")  # numbers, `true`, `false` and `null` are
_QUOTE_OR_ESCAPE = re.compile(r'["\\]')


class NamedBody(NamedTuple):
    """A dialect whose `start` has the name, and perhaps an `id`. The arguments follow it."""

    start: Token
    end: Token | None = None

    def read(self, text: Scanner, start: re.Match[str], note_name: NoteName) -> ReplyReader[list[Written]]:
        note_name(start["name"])
        mark = text.mark()
        arguments = yield from read_object(text)
        source = start[0] + text.since(mark)
        if self.end:
            yield from text.need(self.end)
        return [Written(start["name"], arguments, source, start.groupdict().get("id") or "")]


class WholeBody(NamedTuple):
    """A dialect in which an object with the name and the arguments follows the `start`, or a list of such objects."""

    start: Token
    needs_arguments: bool = False  # where nothing else says that the object is a call

    def read(self, text: Scanner, start: re.Match[str], note_name: NoteName) -> ReplyReader[list[Written]]:
        if not (yield from text.take(_LIST)):
            return [(yield from self._read_call(text, note_name))]
        calls = [(yield from self._read_call(text, note_name))]
        while (yield from text.need(_COMMA_OR_END_OF_LIST))[0] == ",":
            calls.append((yield from self._read_call(text, note_name)))
        return calls

    def _read_call(self, text: Scanner, note_name: NoteName) -> ReplyReader[Written]:
        """It goes member by member, so that an answer in JSON is given up at its first key."""
        mark, members = text.mark(), dict[str, Any]()
        separator = yield from text.need(OBJECT)
        while separator[0] != "}":
            key = (yield from text.need(_KEY))["key"].replace("parameters", "arguments")  # Llama's word
            if key in members:
                raise Broken
            members[key] = (yield from read_object(text)) if key == "arguments" else (yield from _read_label(text))
            if key == "name":
                note_name(members[key])
            separator = yield from text.need(_COMMA_OR_END_OF_OBJECT)
        if "name" not in members or (self.needs_arguments and "arguments" not in members):
            raise Broken
        return Written(members["name"], members.get("arguments", {}), text.since(mark), members.get("id", ""))


def read_object(text: Scanner) -> ReplyReader[dict[str, Any]]:
    """Models that have seen OpenAI's form write the object inside a string."""
    yield from text.need(_START_OF_ARGUMENTS)
    mark = text.mark()
    yield from _pass_value(text)
    value = json_in(text.since(mark))
    value = json_in(value) if type(value) is str else value
    if type(value) is not dict:
        raise Broken
    return value


def _read_label(text: Scanner) -> ReplyReader[str]:
    return (yield from text.need(_LABEL))["label"]


def _pass_value(text: Scanner) -> ReplyReader[None]:
    depth = 0
    while True:
        yield from text.skip_to(_NOT_BETWEEN_STRINGS)
        character = (yield from text.need(_BRACKET_OR_QUOTE))[0]
        if character == '"':
            yield from _pass_string(text)
        else:
            depth += 1 if character in "{[" else -1
        if not depth:
            return


def _pass_string(text: Scanner) -> ReplyReader[None]:
    while True:
        yield from text.skip_to(_QUOTE_OR_ESCAPE)
        if (yield from text.character()) == '"':
            return
        yield from text.character()
