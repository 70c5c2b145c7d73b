"""Prove an event a plain, healthy delta, so that its bytes go out untouched.

Saying no is always safe: the slow path then gives the same result. Yes is said only where the
stream's state does not change, so the engine drops its `FastPath` when any other event comes.
"""

import json
from collections.abc import Callable
from functools import partial

import msgspec

from wholestream._apis.base import Api
from wholestream._model.deltas import Delta, Pending, ReasoningDelta, TextDelta, ToolCallDelta
from wholestream._sse.frame import Frame
from wholestream._text.carry import REPLACEMENT

_NOT_PLAIN = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_LEARN_EVERY = 32  # events, since a server that varies its events makes it wasted work
_PADDING = b',"obfuscation":"'
_decode_string = msgspec.json.Decoder(str).decode


class FastPath:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._deltas = api.deltas
        # Most servers repeat every byte of an event but its text. Then only the text needs proof.
        self._head, self._tail, self._text = b"\xff", b"", slice(0)
        self._delta_of: Callable[[str], Delta] = TextDelta
        self._padded = False  # OpenAI ends each event with a random string
        self._parsed = 0

    def takes_read(self, read: bytes) -> bool:
        """Whether a read that starts between events is exactly one plain event."""
        if self._padded:
            read = _without_padding(read)
        try:
            if read.startswith(self._head) and read.endswith(self._tail):
                text = _decode_string(read[self._text])
                if not text or REPLACEMENT in text:
                    return False
                if self._deltas is not None:
                    self._deltas.append(self._delta_of(text))
                return True
        except _NOT_PLAIN:
            pass
        if not self._parse(read):
            return False
        self._parsed += 1
        if self._parsed % _LEARN_EVERY == 2:
            self._padded |= _PADDING in read
            self._learn(_without_padding(read))
        return True

    def takes_frame(self, frame: Frame) -> bool:
        return frame.data is not None and not frame.flawed and self._prove(frame.raw, frame.data, frame.name)

    def _parse(self, read: bytes) -> bool:
        line, _, rest = (read.replace(b"\r\n", b"\n") if 13 in read else read).partition(b"\n")
        name = b""
        if rest != b"\n" and line[:7] == b"event: " and 13 not in line:
            name = line[7:]
            line, _, rest = rest.partition(b"\n")
        return rest == b"\n" and line[:5] == b"data:" and 13 not in line and self._prove(read, line[5:], name)

    def _prove(self, raw: bytes, data: bytes, name: bytes) -> bool:
        try:
            if not raw.isascii():
                raw.decode()  # msgspec does not check the fields that it skips
            return name != b"error" and self._api.quick(data, name)
        except _NOT_PLAIN:
            return False

    def _learn(self, read: bytes) -> None:
        """Find the text in a plain event, and make sure of the place by reading another text there."""
        match self._deltas_in(read):
            case [TextDelta(text, choice) | ReasoningDelta(text, choice) as delta]:
                delta_of: Callable[[str], Delta] = partial(type(delta), choice=choice) if choice else type(delta)
            case [ToolCallDelta(index, _, _, text, choice)]:
                delta_of = partial(ToolCallDelta, index, None, None, choice=choice)
            case _:
                return
        other = "a" if text != "a" else "b"
        for spelling in (json.dumps(text, ensure_ascii=False), json.dumps(text)):
            head, found, tail = read.partition(spelling.encode())
            if found and self._deltas_in(b'%s"%s"%s' % (head, other.encode(), tail)) == [delta_of(other)]:
                self._head, self._tail, self._text = head + b'"', b'"' + tail, slice(len(head), -len(tail))
                self._delta_of = delta_of
                return

    def _deltas_in(self, read: bytes) -> Pending:
        self._api.deltas = deltas = Pending()
        try:
            self._parse(read)
        finally:
            self._api.deltas = self._deltas
        return deltas


def _without_padding(read: bytes) -> bytes:
    """If the result is a plain event, so is the read, with one more field."""
    start, found, padding = read.rpartition(_PADDING)
    return start + b"}\n\n" if found and padding[-4:] == b'"}\n\n' and padding[:-4].isalnum() else read
