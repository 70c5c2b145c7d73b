"""The parser for calls with a JSON body. Its brackets tell where a body ends, since a string may hold any tag."""

import re
from typing import Any, NamedTuple

from wholestream._markup.scanner import BrokenMarkup, Parser, Scanner, Symbol
from wholestream._markup.written import NameCallback, WrittenCall, json_in

OBJECT = Symbol(r"\{")

_LIST = Symbol(r"\[")
_COMMA_OR_END_OF_LIST = Symbol(r"[,\]]")
_COMMA_OR_END_OF_OBJECT = Symbol(r"[,}]")
_KEY = Symbol(r'"(?P<key>name|arguments|parameters|id|type)"\s{0,16}:')
_LABEL = Symbol(r'"(?P<label>[^"\\\n]{0,128})"')
_START_OF_ARGUMENTS = Symbol(r'(?=[{"])')
_BRACKET_OR_QUOTE = Symbol(r'[{}\[\]"]')
_NOT_BETWEEN_STRINGS = re.compile(r"[^\s\d,:.+\-Etruefalsn]")  # numbers, `true`, `false` and `null` are
_QUOTE_OR_ESCAPE = re.compile(r'["\\]')


class NamedBodyDialect(NamedTuple):
    """A dialect whose `start` has the name, and perhaps an `id`. The arguments follow it."""

    start: Symbol
    end: Symbol | None = None

    def read(self, text: Scanner, start: re.Match[str], note_name: NameCallback) -> Parser[list[WrittenCall]]:
        note_name(start["name"])
        mark = text.mark()
        arguments = yield from read_object(text)
        source = start[0] + text.since(mark)
        if self.end:
            yield from text.need(self.end)
        return [WrittenCall(start["name"], arguments, source, start.groupdict().get("id") or "")]


class WholeBodyDialect(NamedTuple):
    """A dialect in which an object with the name and the arguments follows the `start`, or a list of such objects."""

    start: Symbol
    needs_arguments: bool = False  # where nothing else says that the object is a call

    def read(self, text: Scanner, start: re.Match[str], note_name: NameCallback) -> Parser[list[WrittenCall]]:
        if not (yield from text.take(_LIST)):
            return [(yield from self._read_call(text, note_name))]
        calls = [(yield from self._read_call(text, note_name))]
        while (yield from text.need(_COMMA_OR_END_OF_LIST))[0] == ",":
            calls.append((yield from self._read_call(text, note_name)))
        return calls

    def _read_call(self, text: Scanner, note_name: NameCallback) -> Parser[WrittenCall]:
        """It goes member by member, so that an answer in JSON is given up at its first key."""
        mark, members = text.mark(), dict[str, Any]()
        separator = yield from text.need(OBJECT)
        while separator[0] != "}":
            key = (yield from text.need(_KEY))["key"].replace("parameters", "arguments")  # Llama's word
            if key in members:
                raise BrokenMarkup
            members[key] = (yield from read_object(text)) if key == "arguments" else (yield from _read_label(text))
            if key == "name":
                note_name(members[key])
            separator = yield from text.need(_COMMA_OR_END_OF_OBJECT)
        if "name" not in members or (self.needs_arguments and "arguments" not in members):
            raise BrokenMarkup
        return WrittenCall(members["name"], members.get("arguments", {}), text.since(mark), members.get("id", ""))


def read_object(text: Scanner) -> Parser[dict[str, Any]]:
    """Models that have seen OpenAI's form write the object inside a string."""
    yield from text.need(_START_OF_ARGUMENTS)
    mark = text.mark()
    yield from _pass_value(text)
    value = json_in(text.since(mark))
    value = json_in(value) if type(value) is str else value
    if type(value) is not dict:
        raise BrokenMarkup
    return value


def _read_label(text: Scanner) -> Parser[str]:
    return (yield from text.need(_LABEL))["label"]


def _pass_value(text: Scanner) -> Parser[None]:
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


def _pass_string(text: Scanner) -> Parser[None]:
    while True:
        yield from text.skip_to(_QUOTE_OR_ESCAPE)
        if (yield from text.character()) == '"':
            return
        yield from text.character()
