"""Where a stream is, and how it fails."""

from enum import Enum, auto
from typing import NamedTuple

from wholestream._apis.edit import Edit
from wholestream._engine.classify import Item
from wholestream._model.errors import StreamError


class State(Enum):
    """Where a stream is."""

    DETECTING = auto()  # no event has shown the API, so events are read as the guessed one's
    FOREIGN = auto()  # there is no API to read events as, so they pass unread
    REPAIRING = auto()  # the API is known
    PASSING = auto()  # the server has ended the stream, with [DONE] or an error; the rest passes unread
    STOPPED = auto()  # we have ended the stream, and its source should be closed


DETECTING, FOREIGN, REPAIRING, PASSING, STOPPED = State

MOST_EARLY_EVENTS = 64  # of a vendor's own, before the first of the API


class Ending(NamedTuple):
    """How a stream fails."""

    error: StreamError
    unsent: Edit | None = None  # the edit of an event that cannot go out
    told_by: Item | None = None  # an error event that the SDK understands, and that goes out in place of ours
    last_event: tuple[Item, Edit] | None = None  # a deferred event of the API that reports the failure
    is_raised: bool = False  # the source has raised, and the caller raises that again, so no event is needed
