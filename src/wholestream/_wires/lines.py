"""JSON lines: one event a line, as Ollama writes them. This wire has no names, and no heartbeat of its own."""

from codecs import BOM_UTF8
from collections.abc import Iterator

from wholestream._model.events import Event
from wholestream._model.frame import Frame
from wholestream._wires.wire import Judge, TooLarge, Wire


class _Framer:
    """Ends a frame at each line feed."""

    in_comment = False

    def __init__(self, limit: int, *judges: Judge) -> None:
        self._limit = limit
        self._line = bytearray()  # whose end has not come

    @property
    def between_events(self) -> bool:
        return not self._line

    def feed(self, chunk: bytes) -> Iterator[Frame]:
        *ended, rest = chunk.split(b"\n")
        for piece in ended:
            self._hold(piece + b"\n")
            yield _frame_of(self._take_line())
        self._hold(rest)

    def finish(self) -> Iterator[Frame]:
        if self._line:
            yield _frame_of(self._take_line())

    def _hold(self, piece: bytes) -> None:
        if len(self._line) + len(piece) > self._limit:
            raise TooLarge
        self._line += piece

    def _take_line(self) -> bytes:
        line, self._line = bytes(self._line), bytearray()
        return line


def _frame_of(line: bytes) -> Frame:
    """Ollama's SDK parses every line as JSON, so it crashes on a blank one and on a BOM."""
    data, is_cut = line.removeprefix(BOM_UTF8).strip(), not line.endswith(b"\n")
    is_flawed = not data or line.startswith(BOM_UTF8)
    return Frame(line, data=data or None, is_usual=not (is_flawed or is_cut), flawed=is_flawed, cut=is_cut)


def _usual_frame(read: bytes) -> Frame | None:
    return _frame_of(read) if read and read.find(b"\n") == len(read) - 1 else None


def _write(event: Event) -> bytes:
    return event.data + b"\n" if event.kind in ("event", "error") else b""


LINES = Wire(
    media_type="application/x-ndjson",
    framer=_Framer,
    frame_of=_frame_of,
    usual_frame=_usual_frame,
    write_anew=_write,
    allows_template=lambda raw: raw.endswith(b"\n"),
)
