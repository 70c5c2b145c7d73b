"""The option `observe`: the app gets each read as it came, and another delivery only reports on a copy."""

from collections.abc import Callable, Iterable

from wholestream._delivery.commands import Commands, Delivery, End
from wholestream._model.events import Event, Events, MoreText, unread
from wholestream._model.reporter import Reporter
from wholestream._wires.sse import SSE

Decode = Callable[[bytes], Iterable[bytes]]


class Observer:
    """Whatever goes wrong in here, the app must get the stream that it would get without us."""

    def __init__(self, watched: Delivery, reporter: Reporter, decode: Decode | None) -> None:
        """With `decode`, the reads are still compressed."""
        self._watched = watched
        self._reporter = reporter
        self._decode = decode
        self._steps: Commands | None = watched.run()  # `None` once it has ended
        self._is_blind = reporter.is_off  # or the body could not be decoded, which the app will find out by itself
        self._has_passed_fault = False  # in the latest read

    def run(self) -> Commands:
        self._safely(self._show, None)  # a generator must be started with `None`
        read = yield []
        while type(read) is bytes:
            self._has_passed_fault = False
            self._safely(self._show_decoded, read)
            read = yield unread(read)
        self._safely(self._show, read)
        self._has_passed_fault = False
        return End([], read)

    def start_read(self) -> None:
        self._watched.start_read()

    def write(self, events: Events) -> bytes:
        return SSE.write(events)

    def close(self) -> None:
        if self._has_passed_fault and not self._reporter.has_ended:
            self._reporter.warn_of_crash()
        self._watched.close()

    def _safely(self, step: Callable[..., None], *args: object) -> None:
        if self._is_blind:
            return
        try:
            step(*args)
        except Exception:
            self._is_blind = True
            self._reporter.log_exception("the stream cannot be observed any further, and passes on")

    def _show_decoded(self, read: bytes) -> None:
        pieces = self._decode(read) if self._decode else [read]
        for piece in pieces:
            self._reporter.keep_read(piece)
            self._show(piece)

    def _show(self, read: bytes | Exception | None) -> None:
        if not self._steps:
            return
        try:
            events = self._steps.send(read)
        except StopIteration as end:
            self._steps = None
            events = end.value.events
        if isinstance(events, list) and any(map(_is_repaired, events)):
            self._has_passed_fault = True


def _is_repaired(event: Event | MoreText) -> bool:
    if type(event) is not Event:
        return False
    return event.kind == "muted" or (event.kind == "event" and event.raw is None)
