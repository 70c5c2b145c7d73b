"""Find where events end, however the bytes are cut.

- The frames' `raw` bytes, joined, are the input.
- A frame comes out as soon as its last line has ended. A CR ends a line at once.
- Each byte is scanned a fixed number of times, and at most `limit` bytes are held.
"""

from collections.abc import Callable, Iterable, Iterator

from wholestream._model.frame import Frame
from wholestream._wires.sse.fields import BOM, FIELDS, field_of, has_field, parse, parse_usual, starts_json
from wholestream._wires.wire import TooLarge

LATE_LF = Frame(b"\n", is_tail=True)  # the second half of a CRLF whose frame is already out


class Framer:
    """Turns reads into frames. It is lazy, since one event can decide how the next in the same read is framed."""

    def __init__(
        self,
        limit: int,
        stands_alone: Callable[[bytes], bool] = lambda data: False,
        is_json_line: Callable[[bytes], bool] = lambda line: False,
    ) -> None:
        """The two functions judge a line's data.

        `stands_alone` tells a whole event that lacks its blank line from the first of several data lines.
        `is_json_line` tells a line of a JSON-lines body, which is no event and must not wait for a blank line.
        """
        self._is_json_line = is_json_line
        self._limit = limit
        self._stands_alone = stands_alone
        self._line = bytearray()  # a line whose end has not come
        self._block = bytearray()  # the ended lines of an event whose end has not come
        self._after_cr = False  # the next byte may be the LF of a CRLF
        self._payload: bytes | None = None  # the block's first data; b"" once it is known to go on
        self._payload_end = 0  # where its line ends in the block
        self._bare = False  # that data came without `data:`
        self._open_json = False  # bare JSON has not closed, so a blank line is only white space
        self._after_id = False  # an `id` lasts, and from there on even a lone blank line ends an event

    @property
    def between_events(self) -> bool:
        return not (self._line or self._block or self._after_cr)

    @property
    def in_comment(self) -> bool:
        return self._line.startswith(b":")

    def feed(self, chunk: bytes) -> Iterable[Frame]:
        if self.between_events and len(chunk) <= self._limit and (frame := parse_usual(chunk)):
            return (frame,)
        return self._feed_events(chunk)

    def _feed_events(self, chunk: bytes) -> Iterator[Frame]:
        """Cuts do not matter, so cut a longer read where most of its events can be taken in one step."""
        *events, rest = chunk.split(b"\n\n")
        if len(events) + bool(rest) <= 1:
            yield from self._feed_lines(chunk)
            return
        for event in events:
            yield from self.feed(event + b"\n\n")
        yield from self._feed_lines(rest)

    def _feed_lines(self, chunk: bytes) -> Iterator[Frame]:
        if self._after_cr and chunk.startswith(b"\n"):
            chunk, self._after_cr = chunk[1:], False
            if self._block:
                self._payload_end += self._payload_end == len(self._block)
                self._block += b"\n"
            else:
                yield LATE_LF
        if chunk:
            self._after_cr = chunk[-1] == 13

        for line in chunk.splitlines(keepends=True):
            if self._line or line[-1] not in b"\r\n":
                self._line += line
                if line[-1] not in b"\r\n":
                    break
                line = bytes(self._line)
                self._line.clear()
            if self._payload is not None and (frame := self._end_before(line)):
                yield frame
            if frame := self._add(line):
                yield frame
            if len(self._block) > self._limit:
                raise TooLarge

        may_start_next = self._payload is not None and len(self._line) <= len(b"data: ")  # it is too short to tell
        if len(self._block) + (0 if may_start_next else len(self._line)) > self._limit:
            if frame := self._end_before(bytes(self._line)):
                yield frame
            if len(self._block) + len(self._line) > self._limit:
                raise TooLarge

    def finish(self) -> Iterator[Frame]:
        """The body has ended: give up what is held."""
        line = bytes(self._line)
        self._line.clear()
        if frame := self._end_before(line):
            yield frame
        self._block += line
        if self._block:
            yield self._frame(len(self._block), flawed=True, cut=True)

    def _add(self, line: bytes) -> Frame | None:
        text = line if self._block else line.removeprefix(BOM)
        if text[0] in b"\r\n" and not self._open_json:
            self._block += line
            return self._frame(len(self._block))
        if text[0] == ord(":") and len(self._block) + len(line) <= self._limit:
            if not self._block:
                return Frame(line, is_comment=True)
            self._block += line
            return Frame(b"", is_comment=True)  # its bytes keep their place in the event, but it is a heartbeat now

        self._block += line
        if self._payload is None and (payload := _payload_of(text)):
            self._payload, self._payload_end = payload, len(self._block)
            self._bare = not text.startswith(b"data:")
            self._open_json = self._bare and starts_json(text) and not payload.endswith((b"}", b"]"))
            is_whole_line = starts_json(text) and not self._open_json and len(self._block) <= self._limit
            if is_whole_line and self._is_json_line(payload):
                return self._frame(len(self._block))
        elif self._open_json:
            self._open_json = not text.startswith((b"}", b"data:"))
        return None

    def _end_before(self, line: bytes) -> Frame | None:
        """Release an event that lacks its blank line, if this line starts the next one."""
        if self._payload is None or not _payload_of(line):
            return None
        first, self._payload = self._payload, b""
        if self._bare and line.startswith(b"data:"):
            return self._frame(len(self._block), flawed=True)
        if first and self._stands_alone(first):
            return self._frame(self._end_of_own_fields(first), flawed=True)
        return None

    def _end_of_own_fields(self, payload: bytes) -> int:
        """Fields between two data lines belong to the second, unless the first lacks them."""
        end = self._payload_end
        before = parse(bytes(self._block[:end]))
        for line in bytes(self._block[end:]).splitlines(keepends=True):
            field, value = field_of(line.rstrip())
            if field == b"event" and not before.name and b'"%s"' % value in payload and value != b"error":
                before.name = value
            elif field == b"event" or (field == b"id" and has_field(before, b"id")):
                break
            end += len(line)
        return end

    def _frame(self, end: int, *, flawed: bool = False, cut: bool = False) -> Frame:
        """Give up the start of the block."""
        frame = parse(bytes(self._block[:end]), flawed=flawed, cut=cut)
        del self._block[:end]
        self._payload, self._bare, self._open_json = None, False, False
        self._after_id = self._after_id or has_field(frame, b"id")
        frame.is_empty_event |= self._after_id and frame.data is None
        return frame


def _payload_of(line: bytes) -> bytes:
    """What a line carries as data, in any of the forms that servers use."""
    field, _, value = line.partition(b":")
    if field in (b"data", b"error"):
        return value.strip()
    return line.strip() if field not in FIELDS and starts_json(line) else b""
