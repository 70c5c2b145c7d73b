"""The parser for calls with a JSON body. Its brackets tell where a body ends, since a string may hold any tag.

A parser that looks for the closing tag instead cuts such a string short (vllm#48353).
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from wholestream._markup.scanner import BrokenMarkup, Parser, Scanner, Symbol
from wholestream._markup.written import NameCallback, WrittenCall, json_in

OBJECT = Symbol(r"\{")

_LIST = Symbol(r"\[")
_COMMA_OR_END_OF_LIST = Symbol(r"[,\]]")
_COMMA_OR_END_OF_OBJECT = Symbol(r"[,}]")
_KEY = Symbol(r'"(?P<key>name|arguments|parameters|input|id|type|tool_name|tool_call_id)"\s{0,16}:')
# What each key of a call means. `parameters` is Llama's word.
USUAL_KEYS = {"name": "name", "arguments": "arguments", "parameters": "arguments", "id": "id", "type": "type"}
_LABEL = Symbol(r'"(?P<label>[^"\\\n]{0,128})"')
_START_OF_ARGUMENTS = Symbol(r'(?=[{"])')
_BRACKET_OR_QUOTE = Symbol(r'[{}\[\]"]')
# Between its strings and brackets, JSON has only white space, separators, numbers, `true`, `false` and `null`.
_NOT_BETWEEN_STRINGS = re.compile(r"[^\s\d,:.+\-Etruefalsn]")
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
        call_id = start.groupdict().get("id")
        return [WrittenCall(start["name"], arguments, source, call_id or "")]


class WholeBodyDialect(NamedTuple):
    """A dialect in which an object with the name and the arguments follows the `start`, or a list of such objects."""

    start: Symbol
    needs_arguments: bool = False  # where nothing else says that the object is a call
    keys: Mapping[str, str] = USUAL_KEYS

    def read(self, text: Scanner, start: re.Match[str], note_name: NameCallback) -> Parser[list[WrittenCall]]:
        is_list = yield from text.take(_LIST)
        calls = []
        while True:
            call = yield from self._read_call(text, note_name)
            calls.append(call)
            if not is_list:
                return calls
            separator = yield from text.need(_COMMA_OR_END_OF_LIST)
            if separator[0] == "]":
                return calls

    def _read_call(self, text: Scanner, note_name: NameCallback) -> Parser[WrittenCall]:
        """Read one object member by member, so that an answer in JSON is given up at its first key."""
        mark = text.mark()
        members: dict[str, Any] = {}
        separator = yield from text.need(OBJECT)
        while separator[0] != "}":
            found = yield from text.need(_KEY)
            key = self.keys.get(found["key"])
            if key is None or key in members:
                raise BrokenMarkup
            if key == "arguments":
                members[key] = yield from read_object(text)
            else:
                members[key] = yield from _read_label(text)
            if key == "name":
                note_name(members[key])
            separator = yield from text.need(_COMMA_OR_END_OF_OBJECT)

        if "name" not in members:
            raise BrokenMarkup
        if self.needs_arguments and "arguments" not in members:
            raise BrokenMarkup
        return WrittenCall(members["name"], members.get("arguments", {}), text.since(mark), members.get("id", ""))


def read_object(text: Scanner) -> Parser[dict[str, Any]]:
    """Read a call's arguments: a JSON object, or a string that holds one."""
    yield from text.need(_START_OF_ARGUMENTS)
    mark = text.mark()
    yield from _pass_value(text)
    value = json_in(text.since(mark))
    if type(value) is str:  # models that have seen OpenAI's form write it so
        value = json_in(value)
    if type(value) is not dict:
        raise BrokenMarkup
    return value


def _read_label(text: Scanner) -> Parser[str]:
    """Read a short string without escapes, such as a name or an id."""
    found = yield from text.need(_LABEL)
    return found["label"]


def _pass_value(text: Scanner) -> Parser[None]:
    """Read to the end of a JSON object or string, without decoding it."""
    depth = 0
    while True:
        yield from text.skip_to(_NOT_BETWEEN_STRINGS)
        found = yield from text.need(_BRACKET_OR_QUOTE)
        if found[0] == '"':
            yield from _pass_string(text)
        elif found[0] in "{[":
            depth += 1
        else:
            depth -= 1
        if depth == 0:
            return


def _pass_string(text: Scanner) -> Parser[None]:
    """Read to the end of a JSON string, whose opening quote has been read."""
    while True:
        yield from text.skip_to(_QUOTE_OR_ESCAPE)
        character = yield from text.character()
        if character == '"':
            return
        yield from text.character()  # the one that the backslash escapes
