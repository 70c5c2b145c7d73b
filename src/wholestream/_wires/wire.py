"""What the engine needs from a wire. Nothing above this package knows a wire's syntax."""

from collections.abc import Callable, Iterable
from typing import Protocol

import msgspec

from wholestream._model import payload
from wholestream._model.events import Event, Events, MoreText
from wholestream._model.frame import Frame
from wholestream._model.payload import Glue, Payload

Judge = Callable[[bytes], bool]  # answers a question about some data that only the API can answer


class TooLarge(Exception):
    """A frame has passed the limit."""


class Damaged(Exception):
    """The bytes cannot be a frame, and no later frame can be found. The message says why."""


class CutShort(Exception):
    """The body has ended inside a frame, of which nothing can be read."""


class Framer(Protocol):
    """Cuts one body into frames. Where its reads end makes no difference, and it holds at most its limit."""

    @property
    def between_events(self) -> bool:
        """Whether it holds nothing, so that a read which is one whole frame may go round it."""

    @property
    def in_comment(self) -> bool:
        """Whether what it holds is the start of a heartbeat."""

    def feed(self, chunk: bytes) -> Iterable[Frame]:
        """The frames that a read completes. Iterating over them may raise `TooLarge` or `Damaged`."""

    def finish(self) -> Iterable[Frame]:
        """The body has ended: give up what is held. Iterating may raise `CutShort`."""


class Wire(msgspec.Struct, frozen=True, eq=False):
    """One way to put events in a body. It holds no state."""

    media_type: str
    framer: Callable[[int, Judge, Judge], Framer]  # takes a limit, `stands_alone` and `is_json_line`
    frame_of: Callable[[bytes], Frame]  # for bytes that are known to be one frame
    usual_frame: Callable[[bytes], Frame | None]  # a shortcut for a read that is one frame of the commonest form
    write_anew: Callable[[Event], bytes]
    allows_template: Callable[[bytes], bool]  # whether a frame with another text in it would be a whole frame too
    glue: Glue = payload.WHITE_SPACE

    def write(self, events: Events) -> bytes:
        if len(events) == 1 and events[0].raw:
            return events[0].raw
        return b"".join([self.write_anew(e) if type(e) is Event and e.raw is None else e.raw or b"" for e in events])

    def read(self, data: bytes) -> Payload:
        return payload.read(data, self.glue)

    def in_full(self, more: MoreText, api: str) -> Event:
        """Parse an event that the fast path has not, for a stage that needs all of it."""
        frame = self.frame_of(more.raw)
        data = frame.data or b""
        return Event("event", more.raw, frame.name, data, frame.extras, self.read(data).values[0], api)
