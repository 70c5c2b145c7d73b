"""The parser for a name and raw pairs. No dialect escapes a value, so this is not XML."""

import re
from typing import Any, NamedTuple

from wholestream._markup.json_body import OBJECT, read_object
from wholestream._markup.scanner import BrokenMarkup, Parser, Scanner, Symbol
from wholestream._markup.written import NameCallback, RawValue, WrittenCall

_LINE_BREAK = Symbol(r"\r?\n")
_IS_JSON = {"true": False, "false": True}  # by DSML's attribute `string`


class PairsDialect(NamedTuple):
    """A dialect. Its `start` has the group `name`, and its `pair` the group `key`."""

    start: Symbol
    pair: Symbol
    end_of_value: Symbol
    end: Symbol
    damage: Symbol  # inside a value, it shows that the value has lost its end and swallowed the next
    frames_values: bool = False  # it may put a line break before and after each
    start_of_value: Symbol | None = None  # models sometimes leave it out

    def read(self, text: Scanner, start: re.Match[str], note_name: NameCallback) -> Parser[list[WrittenCall]]:
        note_name(start["name"])
        mark = text.mark()
        yield from text.skip_space()
        # DeepSeek sometimes writes one JSON object in place of the pairs.
        arguments: dict[str, Any] = (yield from read_object(text)) if (yield from text.peek(OBJECT)) else {}
        while not (yield from self._take_end(text)):
            pair = yield from text.need(self.pair)
            key = pair["key"].strip()
            if key in arguments:
                raise BrokenMarkup
            arguments[key] = RawValue(
                (yield from self._read_value(text)), _IS_JSON.get(pair.groupdict().get("string", ""))
            )
        return [WrittenCall(start["name"], arguments, start[0] + text.since(mark))]

    def _take_end(self, text: Scanner) -> Parser[bool]:
        yield from text.skip_space()
        return bool((yield from text.take(self.end)))

    def _read_value(self, text: Scanner) -> Parser[str]:
        if self.start_of_value and not (yield from text.take(self.start_of_value)):
            yield from text.take(_LINE_BREAK)  # it stood before the tag that is missing
        mark = text.mark()
        piece = yield from text.until(self.end_of_value)
        line_break = _LINE_BREAK.whole.match(piece) if self.frames_values else None
        # A value that has lines of its own may hold its closing tag inside one of them.
        while line_break and not piece.endswith("\n") and not (yield from self._goes_on(text)):
            piece = yield from text.until(self.end_of_value)
        value, _, _ = text.since(mark).rpartition("</")  # all that was read, without the last closing tag
        if self.damage.whole.search(value):
            raise BrokenMarkup
        frame = line_break[0] if line_break else "\n"
        return value.removeprefix(frame).removesuffix(frame) if self.frames_values else value

    def _goes_on(self, text: Scanner) -> Parser[bool]:
        """Whether what comes next can follow a value."""
        yield from text.skip_space()
        return bool((yield from text.peek(self.pair)) or (yield from text.peek(self.end)))
