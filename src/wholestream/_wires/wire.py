"""What the engine needs from a wire. Nothing above this package knows a wire's syntax."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from wholestream._model.frame import Frame
from wholestream._model.payload import Payload

Judge = Callable[[bytes], bool]  # answers a question about some data that only the API can answer


class TooLarge(Exception):
    """A frame has passed the limit."""


class Framer(Protocol):
    """Cuts one body into frames. Where its reads end makes no difference, and it holds at most its limit."""

    @property
    def between_events(self) -> bool:
        """Whether it holds nothing, so that a read which is one whole frame may go round it."""

    @property
    def in_comment(self) -> bool:
        """Whether what it holds is the start of a heartbeat."""

    def feed(self, chunk: bytes) -> Iterable[Frame]:
        """The frames that a read completes. Iterating over them may raise `TooLarge`."""

    def finish(self) -> Iterable[Frame]:
        """The body has ended: give up what is held."""


class Wire(NamedTuple):
    """One way to put events in a body. It holds no state."""

    media_type: str
    framer: Callable[[int, Judge, Judge], Framer]  # takes a limit, `stands_alone` and `is_json_line`
    frame_of: Callable[[bytes], Frame]  # for bytes that are known to be one frame
    read: Callable[[Frame], Payload]
    write: Callable[[bytes, bytes, bytes], bytes]  # takes an event's name, its data and its frame's extras
    heartbeat: bytes  # what keeps a relay's connection alive, and no SDK takes for an event
    allows_template: Callable[[bytes], bool]  # whether a frame with another text in it would be a whole frame too
