"""Remember what came last that was not the API's. If the stream then stops, that may be the reason."""

from wholestream._apis.failures import EMPTY, as_error, calls_itself_error
from wholestream._engine import errors
from wholestream._engine.classify import Received
from wholestream._engine.heartbeats import is_heartbeat
from wholestream._engine.output import Output
from wholestream._model.frame import Frame
from wholestream._model.payload import DONE
from wholestream._model.reply import StreamError

_LONGEST_TEXT = 1000  # bytes


class Oddities:
    """Keeps the latest odd text, and makes the error for a stream that stops without its ending."""

    def __init__(self, output: Output) -> None:
        self.doubtful: Received | None = None  # a side event that may mean a failure, if no event has come since
        self.has_events = False  # of the API
        self._output = output
        self._text = b""
        self._number = -1  # of the event that the text came in or after

    def note(self, text: bytes) -> None:
        self._text = text[:_LONGEST_TEXT]
        self._number = self._output.number

    def note_side_event(self, received: Received) -> None:
        self.doubtful = received if received.kind == "doubtful" else None
        self.note(received.frame.data or b"")

    def note_stray(self, frame: Frame) -> None:
        """A proxy may write its error page into the stream. Its first lines say the most."""
        if frame.stray and self._number != self._output.number:
            self.note(frame.stray)

    def note_heartbeat(self, received: Received) -> None:
        """Text that passes as a heartbeat may be a proxy's last words, such as `502 Bad Gateway`."""
        if type(received.value) is str and not is_heartbeat(received.value, received.frame.name):
            self.note(received.frame.data or b"")

    def error_at_end(self, ending: str) -> StreamError:
        """The error for a body that has ended too early. `ending` names what it lacks."""
        if self.doubtful and calls_itself_error(self.doubtful.value, self.doubtful.frame.name):
            return as_error(self.doubtful.value)
        return self.cut_off(ending)

    def cut_off(self, ending: str) -> StreamError:
        last_text = self._text if self._number == self._output.number else b""
        if last_text == DONE.encode() and not self.has_events:
            return errors.early_done(EMPTY)
        if self._text.startswith(b"\0") and self._output.number == 0:
            return errors.binary(self._text)
        return errors.cut_off(ending, self._output.number, last_text)

    def unknown_api(self) -> StreamError:
        return errors.unknown_api(self._text)
