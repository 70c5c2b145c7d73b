"""Join a character that is spread over events.

- The output, joined, equals the input's bytes under `decode("utf-8", "replace")`, with UTF-16 pairs joined.
- Only an incomplete character is held: three bytes, or one half of a pair.
"""

import codecs
import re
from collections.abc import Callable

REPLACEMENT = "\ufffd"

Note = Callable[[str], None]  # takes a `Repair.kind`

_SURROGATE = re.compile("[\ud800-\udfff]")
_HALF = re.compile("[\ud800-\udc7f\udd00-\udfff]")  # U+DC80..U+DCFF stand for bytes


class Carry:
    """Holds the incomplete character at the end of a text until the next text completes it."""

    def __init__(self, note: Note) -> None:
        self._note = note
        self._bytes = b""
        self._half = ""

    @property
    def held(self) -> bool:
        return bool(self._bytes or self._half)

    def push(self, text: str, *, last: bool, may_pair: bool = True) -> str:
        """`may_pair` is false when a leading U+DC80..U+DCFF is known to be a raw byte."""
        if not (self._bytes or self._half or _SURROGATE.search(text)):
            if REPLACEMENT in text:
                self._note("server_replacement")
            return text

        if self._half and may_pair and "\udc00" <= text[:1] <= "\udfff":
            text = (self._half + text[0]).encode("utf-16", "surrogatepass").decode("utf-16") + text[1:]
            self._note("split_character")
        else:
            text = self._half + text
        self._half = text[-1] if not last and "\ud800" <= text[-1:] <= "\udbff" else ""
        return self._decode(text.removesuffix(self._half), last=last or bool(self._half))

    def _decode(self, text: str, *, last: bool) -> str:
        text, halves = _HALF.subn(REPLACEMENT, text)
        data = self._bytes + text.encode("utf-8", "surrogateescape")
        out, used = codecs.utf_8_decode(data, "replace", last)
        self._bytes = data[used:]

        written = data.count(REPLACEMENT.encode())
        invalid = out.count(REPLACEMENT) - written
        came_whole = len(text.encode("utf-8", "ignore").decode())
        if len(out) - invalid > came_whole:
            self._note("split_character")
        if invalid:
            self._note("invalid_bytes")
        if halves:
            self._note("lone_surrogate")
        if written > halves:
            self._note("server_replacement")
        return out


def well_formed(text: str, note: Note = lambda kind: None) -> str:
    """Mend a text that nothing follows."""
    return Carry(note).push(text, last=True)
