"""The parser for Gemma's calls. Their arguments are JSON but for their quotes, so they are rewritten and decoded."""

import json
import re
from typing import NamedTuple

from wholestream._markup.scanner import Parser, Scanner, Symbol
from wholestream._markup.written import NameCallback, WrittenCall, json_in

_PIECE = Symbol(
    r"(?P<mark>[{}\[\],:])"
    r"|(?P<key>[^{}\[\],:<\s]{1,128})(?=:)|(?P<word>[\w.+\-]{1,128})(?=[\s,}\]])"
)
_WORDS = {"None": "null", "True": "true", "False": "false"}


class GemmaDialect(NamedTuple):
    """A dialect for this parser. Its `start` has the group `name`, and ends before a brace."""

    start: Symbol
    quote: Symbol  # it stands before and after a string

    def read(self, text: Scanner, start: re.Match[str], note_name: NameCallback) -> Parser[list[WrittenCall]]:
        note_name(start["name"])
        mark = text.mark()
        arguments = yield from _read_as_json(text, self.quote)
        source = start[0] + text.since(mark)
        return [WrittenCall(start["name"], json_in(arguments), source)]


def _read_as_json(text: Scanner, quote: Symbol) -> Parser[str]:
    """Read an object up to its closing brace, and return the same in JSON."""
    pieces = []
    depth = 0
    while True:
        yield from text.skip_space()
        if (yield from text.take(quote)):
            string = yield from text.until(quote)
            pieces.append(json.dumps(string))
            continue

        piece = yield from text.need(_PIECE)
        if piece["key"]:
            pieces.append(json.dumps(piece["key"]))
        else:
            pieces.append(_WORDS.get(piece[0], piece[0]))

        if piece["mark"] in ("{", "["):
            depth += 1
        elif piece["mark"] in ("}", "]"):
            depth -= 1
        if depth == 0:
            return " ".join(pieces)
