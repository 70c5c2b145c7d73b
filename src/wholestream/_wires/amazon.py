"""Amazon's event stream, in the two forms that Bedrock has.

A frame is its length, the length of its headers, a checksum of those two, the headers, a payload, and a checksum of it
all. The libraries for this format come only inside botocore or a whole runtime, and do not bound a frame before
they hold it.

Above this file, a frame's data is the event as boto3's users know it:

- With `converse-stream`, a header names the event. The data is `{"contentBlockDelta": PAYLOAD}`.
- With `invoke-with-response-stream`, the payload holds the model's own event in base64. The data is that event.
- An exception frame's data is `{"error": {"type": "throttlingException", "message": ...}}`.
"""

import struct
from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from zlib import crc32

import msgspec

from wholestream._model.events import Event
from wholestream._model.frame import Frame
from wholestream._model.json import obj, string, write
from wholestream._model.payload import first_object
from wholestream._model.payload import read as read_payload
from wholestream._wires.wire import CutShort, Damaged, Judge, TooLarge, Wire

_PRELUDE = struct.Struct(">III")
_CHECKSUM_SIZE = 4
_LONGEST_HEADERS = 128 * 1024  # bytes, by the format
_LONGEST_CACHED = 256  # bytes of headers
_BYTES, _STRING = 6, 7  # the types of header value that begin with their length
_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}  # of the other types
_OWN_EXCEPTION = "modelStreamErrorException"  # boto3 loses the message of an exception that it does not know


class _Chunk(msgspec.Struct):
    """The payload of a frame behind `invoke`."""

    event: bytes = msgspec.field(default=b"", name="bytes")


_decode_chunk = msgspec.json.Decoder(_Chunk).decode
_check_json = msgspec.json.Decoder(msgspec.Raw).decode  # it builds nothing


class _Framer:
    """Checks each frame's length before it waits for the rest, and its checksum before it is read."""

    in_comment = False

    def __init__(self, limit: int, *judges: Judge) -> None:
        self._limit = limit
        self._held = bytearray()

    @property
    def between_events(self) -> bool:
        return not self._held

    def feed(self, chunk: bytes) -> Iterator[Frame]:
        self._held += chunk
        while len(self._held) >= _PRELUDE.size:
            length, _ = _lengths_in(self._held)
            if length > self._limit:
                raise TooLarge
            if length > len(self._held):
                return
            raw = bytes(self._held[:length])
            del self._held[:length]
            yield _frame_of(raw)

    def finish(self) -> Iterator[Frame]:
        yield from self.feed(b"")
        if self._held:
            raise CutShort


def _lengths_in(start: bytes | bytearray) -> tuple[int, int]:
    """Those of a frame, and of its headers."""
    length, headers_length, checksum = _PRELUDE.unpack_from(start)
    if crc32(start[:8]) != checksum:
        raise Damaged("the checksum of its length is wrong")
    if headers_length > min(length - _PRELUDE.size - _CHECKSUM_SIZE, _LONGEST_HEADERS):
        raise Damaged("its headers do not fit in it")
    return length, headers_length


def _usual_frame(read: bytes) -> Frame | None:
    """Whatever is wrong with a read, the framer will find it again."""
    try:
        return _frame_of(read) if len(read) >= _PRELUDE.size and _lengths_in(read)[0] == len(read) else None
    except Damaged:
        return None


def _frame_of(raw: bytes) -> Frame:
    if crc32(raw[:-_CHECKSUM_SIZE]) != int.from_bytes(raw[-_CHECKSUM_SIZE:]):
        raise Damaged("its checksum is wrong")
    end = _PRELUDE.size + _PRELUDE.unpack_from(raw)[1]
    head, payload = raw[_PRELUDE.size : end], raw[end:-_CHECKSUM_SIZE]
    name = _usual_name_in(head) if len(head) <= _LONGEST_CACHED else _name_in(head)
    if name is None:
        return Frame(raw, b"error", _error_in(_headers_in(head), payload), True, is_binary=True, is_failure=True)
    data = _event_in_chunk(payload) if name == b'"chunk"' else _event_named(name, payload or b"{}")
    return Frame(raw, b"", data, True, is_binary=True)


def _name_in(head: bytes) -> bytes | None:
    """An event's name, as JSON. A frame that reports a failure has none."""
    headers = _headers_in(head)
    is_failure = headers.get(":message-type") in ("exception", "error")
    return None if is_failure else write(headers.get(":event-type", "")).encode()


_usual_name_in = lru_cache(maxsize=64)(_name_in)


def _headers_in(head: bytes) -> dict[str, str]:
    """Only those whose value is a string."""
    headers, position = {}, 0
    while position < len(head):
        name_end = position + 1 + head[position]
        name, kind, start = head[position + 1 : name_end], int.from_bytes(head[name_end : name_end + 1]), name_end + 1
        if kind in (_BYTES, _STRING):
            start, size = start + 2, int.from_bytes(head[start : start + 2])
        else:
            size = _SIZES.get(kind, len(head))
        position = start + size
        if position > len(head):
            raise Damaged("its headers cannot be read")
        if kind == _STRING:
            headers[name.decode("utf-8", "replace")] = head[start:position].decode("utf-8", "replace")
    return headers


def _event_named(name: bytes, payload: bytes) -> bytes:
    """Whatever followed the payload's value would be read as the name of another event."""
    try:
        _check_json(payload)
    except (msgspec.DecodeError, RecursionError):
        found = read_payload(payload)  # it allows what can be repaired, such as half a character
        if len(found.values) != 1 or found.unreadable:
            raise Damaged("its payload is not one JSON value") from None
    return b"{%s:%s}" % (name, payload)


def _event_in_chunk(payload: bytes) -> bytes | None:
    try:
        return _decode_chunk(payload or b"{}").event or None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Damaged("its payload is not JSON with base64 in it") from None


def _error_in(headers: dict[str, str], payload: bytes) -> bytes:
    fields = first_object(payload)
    kind = headers.get(":exception-type") or headers.get(":error-code", "")
    message = fields.pop("Message", None) or headers.get(":error-message") or payload.decode("utf-8", "replace")
    return write({"error": {"type": kind, "message": message} | fields}).encode("utf-8", "replace")


def wire_of(start: bytes | bytearray) -> Wire | None:
    """The form of a body that begins with a frame, or `None` if that needs more bytes. It raises `Damaged`."""
    if len(start) < _PRELUDE.size or len(start) < (end := _PRELUDE.size + _lengths_in(start)[1]):
        return None
    return CHUNKS if _headers_in(bytes(start[_PRELUDE.size : end])).get(":event-type") == "chunk" else NAMED


def named_frame(name: str, payload: bytes, kind: str = "event") -> bytes:
    """`kind` may also be `exception`."""
    head = b""
    for key, value in ((f":{kind}-type", name), (":content-type", "application/json"), (":message-type", kind)):
        text = value.encode()
        head += struct.pack(f">B{len(key)}sBH", len(key), key.encode(), _STRING, len(text)) + text
    lengths = struct.pack(">II", _PRELUDE.size + len(head) + len(payload) + _CHECKSUM_SIZE, len(head))
    frame = lengths + crc32(lengths).to_bytes(_CHECKSUM_SIZE) + head + payload
    return frame + crc32(frame).to_bytes(_CHECKSUM_SIZE)


def chunk_frame(data: bytes) -> bytes:
    return named_frame("chunk", b'{"bytes":"%s"}' % b64encode(data))


def _frames_named_in(data: bytes) -> bytes:
    return b"".join(named_frame(name[:100], write(fields).encode()) for name, fields in first_object(data).items())


def _write(frame_for: Callable[[bytes], bytes], event: Event) -> bytes:
    if event.kind != "error":
        return frame_for(event.data) if event.kind == "event" else b""
    error = obj(first_object(event.data).get("error"))
    kind = string(error.get("type"))[:100]
    return named_frame(kind if kind.endswith("Exception") else _OWN_EXCEPTION, write(error).encode(), "exception")


def _wire(frame_for: Callable[[bytes], bytes]) -> Wire:
    return Wire(
        media_type="application/vnd.amazon.eventstream",
        framer=_Framer,
        frame_of=_frame_of,
        usual_frame=_usual_frame,
        write_anew=partial(_write, frame_for),
        allows_template=lambda raw: True,
    )


NAMED, CHUNKS = _wire(_frames_named_in), _wire(chunk_frame)
