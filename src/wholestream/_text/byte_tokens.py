"""Turn the names of byte tokens, such as `<0xE4><0xBD><0xA0>`, into their character.

Names whose bytes make no character stay as they are.
"""

import codecs
import re

from wholestream._text.carry import Note

_NAME_LENGTH = len("<0x00>")
_RUN = re.compile(r"(?:<0x[0-9A-Fa-f]{2}>)+")
_PART_OF_NAME = re.compile(r"<(?:0(?:x[0-9A-Fa-f]{0,2})?)?\Z")


class ByteTokens:
    """Decodes the names of byte tokens in one channel."""

    def __init__(self, note: Note, *, in_json: bool) -> None:
        self._note = note
        self._in_json = in_json  # there a quote or a newline would break the arguments
        self.held = ""

    def push(self, text: str, *, last: bool) -> str:
        text = self.held + text
        part = None if last else _PART_OF_NAME.search(text)
        end = part.start() if part else len(text)
        self.held = text[end:]
        return _RUN.sub(lambda run: self._decode(run[0], last=last or run.end() < end), text[:end])

    def _decode(self, names: str, *, last: bool) -> str:
        data = bytes.fromhex(names.replace("<0x", "").replace(">", ""))
        characters, used = codecs.utf_8_decode(data, "surrogateescape", last)
        self.held = names[used * _NAME_LENGTH :] + self.held

        out, start = [], 0
        for character in characters:
            end = start + len(character.encode("utf-8", "surrogateescape")) * _NAME_LENGTH
            if "\udc80" <= character <= "\udcff" or (self._in_json and character.isascii()):
                out.append(names[start:end])
            else:
                out.append(character)
                self._note("byte_tokens")
            start = end
        return "".join(out)
