"""The parser for MiniMax M3's calls. Each key is a tag of its own, and lists and objects are tags within tags.

A special token stands before every tag, so a raw value ends at the next such token.
"""

import re
from typing import Any, NamedTuple

from wholestream._markup.scanner import BrokenMarkup, Parser, Scanner, Symbol
from wholestream._markup.written import NameCallback, RawElement, WrittenCall

_TAG = Symbol(r"<(?P<closes>/?)(?P<key>[^<>/\n]{1,128})>")


class ElementsDialect(NamedTuple):
    """A dialect for this parser. Its `start` has the group `name`, and opens the element `root`."""

    start: Symbol
    root: str
    token: Symbol

    def read(self, text: Scanner, start: re.Match[str], note_name: NameCallback) -> Parser[list[WrittenCall]]:
        note_name(start["name"])
        mark = text.mark()
        yield from text.skip_space()
        if not (yield from text.peek(self.token)):
            raise BrokenMarkup
        call = yield from self._read_root(text)
        arguments: dict[str, Any] = {child.key: child for child in call.children}
        if len(arguments) < len(call.children):
            raise BrokenMarkup
        return [WrittenCall(start["name"], arguments, start[0] + text.since(mark))]

    def _read_root(self, text: Scanner) -> Parser[RawElement]:
        open_elements = [RawElement(self.root, "", [])]
        while True:
            content = yield from text.until(self.token)
            tag = yield from text.need(_TAG)
            element = open_elements[-1]
            holds_elements = bool(element.children) or not tag["closes"]
            if holds_elements and content.strip():
                raise BrokenMarkup
            if not tag["closes"]:
                open_elements.append(RawElement(tag["key"], "", []))
                continue
            if tag["key"] != element.key:
                raise BrokenMarkup
            open_elements.pop()
            if not open_elements:
                return element
            open_elements[-1].children.append(element._replace(text=content))
