"""What leaves the engine: repaired events, as values.

Whatever builds on the engine reads these, and never its bytes. A stage takes a list of them and returns one, and at
the end a wire writes them.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, final

import msgspec

from wholestream._model.deltas import CallNote, Delta
from wholestream._model.repairs import Repair

EventKind = Literal[
    "event",  # one of the API, or a vendor's side event
    "dropped",  # such an event that does not go out, or not yet
    "heartbeat",
    "muted",  # a heartbeat that the SDK would have crashed on
    "done",  # `[DONE]`, where that ends the stream
    "error",  # it tells the reader that the stream has failed
    "restart",  # for an iterator that allows it: the reply begins again, and `value` is the error that ended it
    "unread",  # it is from a foreign stream, or came after the end
    "filler",  # it says nothing: the last byte of a frame, or repairs that have no event to go with
]

_OVERHEAD = 200  # bytes; about what an `Event` itself takes


class Run(msgspec.Struct, gc=False):
    """Says that an event only adds `text` to a channel, and that the same event with another text would too.

    If this one was changed, the next would be changed in the same way. So the fast path can take them.
    """

    text: str
    copies: int = 1  # how many fields hold the text; some servers send reasoning under several names
    keep: tuple[Callable[[str], None], ...] = ()  # they take each further text, if the repairer needs to know of it
    number: int | None = None  # the event's `sequence_number`, which must go up by one


@final
class Event(msgspec.Struct):
    """An event that was read in full."""

    kind: EventKind
    raw: bytes | None  # the bytes that came in; empty if nothing goes out, and `None` if the wire must write it anew
    name: bytes = b""
    data: bytes = b""
    extras: bytes = b""  # as in its `Frame`
    value: Any = None  # `data`, parsed
    api: str = ""  # the API that it was read as, and whose shape it has; a later event may overrule that guess
    run: Run | None = None  # with this, `MoreText` may follow
    repairs: Sequence[Repair] = ()  # they reach the report only if the event reaches the app
    # What it adds to the reply. Each is worked out at most once, for all the stages that ask.
    deltas: Sequence[Delta | CallNote] = ()  # set by the engine, if it has any stage
    parts: list[Any] | None = None  # set by `parts_of`

    @property
    def size(self) -> int:
        """What it counts for while it is held. A heartbeat has a few bytes, and takes far more memory."""
        size = len(self.raw or self.data)
        return size if self.kind == "event" else size + _OVERHEAD


@final
class MoreText(msgspec.Struct, gc=False):
    """An event from the fast path. It is the latest `Event` of the kind `event` again, with another text in its run.

    A skimmed chunk is one too, with an empty `text`. That happens only if there is no stage and nobody needs the text.
    """

    raw: bytes
    text: str
    repairs: ClassVar[Sequence[Repair]] = ()

    @property
    def size(self) -> int:
        return len(self.raw)


Events = list[Event | MoreText]


def unread(raw: bytes) -> Events:
    """Bytes that go out as they are."""
    return [Event("unread", raw)]


def is_of_reply(event: Event | MoreText) -> bool:
    return type(event) is MoreText or event.kind == "event"
