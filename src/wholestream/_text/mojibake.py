"""Undo UTF-8 that was read as Latin-1 or Windows-1252.

Good text can look the same: in `IRMÃ”` or `Fuß…`, a letter and the mark after it are also the
bytes of one character. Such a sequence is undone only when the text around it is garbled too.
"""

import codecs
import re

from wholestream._text.carry import Note

_BYTES = {chr(byte): byte for byte in range(0x80, 0x100)}
_BYTES |= {bytes([byte]).decode("cp1252", "ignore") or chr(byte): byte for byte in range(0x80, 0xA0)}
_FOLLOWS_A_WORD = frozenset("\xa0\xad«»‹›‘’“”…–—†‡•·©®™°¹²³´ŠšŽž")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_INCOMPLETE, _NO_SEQUENCE = ("", -1), ("", 0)


class Mojibake:
    """Undoes mojibake in one channel."""

    def __init__(self, note: Note) -> None:
        self._note = note
        self._garbled: bool | None = None  # whether the last character outside ASCII was
        self._previous = ""  # the last character given out
        self.held = ""

    def push(self, text: str, *, last: bool) -> str:
        text, self.held = self.held + text, ""
        out, position = [], 0
        while found := _NOT_ASCII.search(text, position):
            start = found.start()
            out.append(text[position:start])
            self._previous = out[-1][-1:] or self._previous
            character, length = self._judge(text, start, last=last)
            if length < 0:
                self.held = text[start:]
                return "".join(out)
            if character:
                self._note("mojibake")
            self._garbled, self._previous = bool(character), character or found[0]
            out.append(self._previous)
            position = start + (length or 1)
        out.append(text[position:])
        self._previous = out[-1][-1:] or self._previous
        return "".join(out)

    def _judge(self, text: str, start: int, *, last: bool) -> tuple[str, int]:
        character, length = sequence = _sequence_at(text, start, last=last)
        if not character or self._garbled or not self._could_be_good(text[start : start + length]):
            return sequence
        following = _sequence_at(text, start + length, last=last)  # good text has no two in a row
        return sequence if following[0] else following

    def _could_be_good(self, sequence: str) -> bool:
        first, rest = sequence[0], sequence[1:]
        if any("\x80" <= mark <= "\x9f" for mark in rest) or (first.isupper() and self._previous.islower()):
            return False
        if first in "ÂÃ":  # these end words in capitals, or stand in quotes
            in_place = self._previous.isupper() or self._previous in {'"', "'"} or self._garbled is False
            return in_place and rest in _FOLLOWS_A_WORD and rest != "©"
        return len(rest) == 1 or _FOLLOWS_A_WORD.issuperset(rest)


def _sequence_at(text: str, start: int, *, last: bool) -> tuple[str, int]:
    """The character whose bytes start here, and how many they are."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    for length, mark in enumerate(text[start : start + 4], 1):
        try:
            if character := decoder.decode(bytes([_BYTES[mark]])):
                return character, length
        except (KeyError, UnicodeDecodeError):
            return _NO_SEQUENCE
    return _NO_SEQUENCE if last else _INCOMPLETE
