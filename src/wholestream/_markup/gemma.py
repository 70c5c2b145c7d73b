"""The parser for Gemma's calls. Their arguments are JSON but for their quotes, so they are rewritten and decoded."""

import json
import re
from typing import NamedTuple

from wholestream._markup.scanner import Parser, Scanner, Symbol
from wholestream._markup.written import NameCallback, WrittenCall, json_in

_QUOTE = Symbol(r'<\|"\|>')
_PIECE = Symbol(
    rf"(?P<quote>{_QUOTE.pattern})|(?P<mark>[{{}}\[\],:])"
    r"|(?P<key>[^{}\[\],:<\s]{1,128})(?=:)|(?P<word>[\w.+\-]{1,128})(?=[\s,}\]])"
)
_DEPTH = {"{": 1, "[": 1, "}": -1, "]": -1}
_WORDS = {"None": "null", "True": "true", "False": "false"}


class GemmaDialect(NamedTuple):
    """A dialect. Its `start` has the group `name`, and ends before a brace."""

    start: Symbol

    def read(self, text: Scanner, start: re.Match[str], note_name: NameCallback) -> Parser[list[WrittenCall]]:
        note_name(start["name"])
        mark, pieces, depth = text.mark(), list[str](), 0
        while depth or not pieces:
            piece = yield from text.need(_PIECE)
            if piece["quote"]:
                pieces.append(json.dumps((yield from text.until(_QUOTE))))
            elif piece["key"]:
                pieces.append(json.dumps(piece["key"]))
            else:
                pieces.append(_WORDS.get(piece[0], piece[0]))
                depth += _DEPTH.get(piece[0], 0)
        return [WrittenCall(start["name"], json_in(" ".join(pieces)), start[0] + text.since(mark))]
