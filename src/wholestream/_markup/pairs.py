"""The parser for a name and raw pairs. No dialect escapes a value, so this is not XML."""

import re
from typing import Any, NamedTuple

from wholestream._markup.json_body import OBJECT, read_object
from wholestream._markup.scanner import BrokenMarkup, Parser, Scanner, Symbol
from wholestream._markup.written import NameCallback, RawValue, WrittenCall

_LINE_BREAK = Symbol(r"\r?\n")


class PairsDialect(NamedTuple):
    """A dialect for this parser. Its `start` has the group `name`, and its `pair` the group `key`."""

    start: Symbol
    pair: Symbol
    end_of_value: Symbol
    end: Symbol
    damage: Symbol  # inside a value, it shows that the value has lost its end and swallowed the next
    frames_values: bool = False  # the dialect may put a line break before and after each value
    start_of_value: Symbol | None = None  # GLM sometimes leaves it out (vllm#49248)
    closing_mark: str = "</"  # what `end_of_value` begins with

    def read(self, text: Scanner, start: re.Match[str], note_name: NameCallback) -> Parser[list[WrittenCall]]:
        note_name(start["name"])
        mark = text.mark()
        yield from text.skip_space()
        arguments: dict[str, Any] = {}
        if (yield from text.peek(OBJECT)):  # DeepSeek sometimes writes one JSON object in place of the pairs
            arguments = yield from read_object(text)
        while not (yield from self._take_end(text)):
            pair = yield from text.need(self.pair)
            key = pair["key"].strip()
            if key in arguments:
                raise BrokenMarkup
            value = yield from self._read_value(text)
            arguments[key] = RawValue(value, is_json=_is_json(pair))
        source = start[0] + text.since(mark)
        return [WrittenCall(start["name"], arguments, source)]

    def _take_end(self, text: Scanner) -> Parser[bool]:
        yield from text.skip_space()
        end = yield from text.take(self.end)
        return end is not None

    def _read_value(self, text: Scanner) -> Parser[str]:
        """Read a value and its closing tag, and return the value without its frame."""
        if self.start_of_value:
            has_start = yield from text.take(self.start_of_value)
            if not has_start:
                yield from text.take(_LINE_BREAK)  # it stood before the tag that is missing

        mark = text.mark()
        piece = yield from text.until(self.end_of_value)
        frame = "\n"
        line_break = _LINE_BREAK.whole.match(piece)
        if self.frames_values and line_break:
            frame = line_break[0]
            yield from self._read_to_true_end(text, piece)

        value, _, _ = text.since(mark).rpartition(self.closing_mark)  # all that was read, without the last closing tag
        if self.damage.whole.search(value):
            raise BrokenMarkup
        if self.frames_values:
            return value.removeprefix(frame).removesuffix(frame)
        return value

    def _read_to_true_end(self, text: Scanner, piece: str) -> Parser[None]:
        """Read on past any closing tag that is part of a value. `piece` is what stood before the first.

        A value that has lines of its own may hold its closing tag inside one of them. The true one begins a line, or
        has the next pair or the end of the call after it.
        """
        while not piece.endswith("\n"):
            yield from text.skip_space()
            if (yield from text.peek(self.pair)) or (yield from text.peek(self.end)):
                return
            piece = yield from text.until(self.end_of_value)


def _is_json(pair: re.Match[str]) -> bool | None:
    """Whether a value is JSON, if its tag says so: DSML has the attribute `string`, and Kimi K3 has `type`."""
    attributes = pair.groupdict()
    if attributes.get("string"):
        return attributes["string"] == "false"
    if attributes.get("type"):
        return attributes["type"] != "string"
    return None
