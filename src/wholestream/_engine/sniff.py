"""Tell a body's wire from its first bytes, where no request says what it is."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator

from wholestream._apis import api_of_event
from wholestream._apis.api import Api
from wholestream._model.frame import Frame
from wholestream._model.payload import first_object
from wholestream._wires import amazon
from wholestream._wires.lines import LINES
from wholestream._wires.sse import SSE
from wholestream._wires.wire import Damaged, Framer, Wire


class Sniffer:
    """Stands in for a framer. It holds the first bytes until they tell, and then gives them to the real one."""

    between_events = False
    in_comment = False

    def __init__(self, api: Api | None, limit: int, framer_for: Callable[[Wire], Framer]) -> None:
        """`api` is the stream's, if that is certain."""
        self._api = api
        self._likely = api.wire if api else SSE
        self._if_no_frame = amazon.CHUNKS if api and api.comes_on(amazon.CHUNKS) else self._likely
        self._limit = limit
        self._framer_for = framer_for
        self._start = bytearray()

    def feed(self, chunk: bytes) -> Iterable[Frame]:
        self._start += chunk
        wire = self._wire(has_new_line=b"\n" in chunk)
        if not wire and len(self._start) <= self._limit:
            return ()
        return self._framer_for(wire or self._likely).feed(bytes(self._start))

    def finish(self) -> Iterator[Frame]:
        fallback = self._if_no_frame if self._start.startswith(b"\0") else self._likely
        framer = self._framer_for(self._wire(has_new_line=True) or fallback)
        yield from framer.feed(bytes(self._start))
        yield from framer.finish()

    def _wire(self, *, has_new_line: bool) -> Wire | None:
        start = self._start
        if BOM_UTF8.startswith(start):
            return None
        may_be_amazons = not self._api or self._api.comes_on(amazon.CHUNKS)
        if start[0] == 0 and may_be_amazons:  # the top byte of a frame's length
            return self._amazons()
        if self._likely is LINES or not start.startswith((b"{", BOM_UTF8 + b"{")):
            return self._likely
        if self._api:
            return SSE  # which reads a whole reply too
        if not has_new_line:
            return None
        api = api_of_event(first_object(bytes(start).removeprefix(BOM_UTF8).partition(b"\n")[0]))
        return LINES if api and api.comes_on(LINES) else SSE

    def _amazons(self) -> Wire | None:
        try:
            return amazon.wire_of(self._start)
        except Damaged:  # Amazon's framer will say so, unless the body cannot be meant for it
            return self._if_no_frame
