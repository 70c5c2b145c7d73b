"""A failure, as a value. It has not been delivered or reported, so `resume` can discard it and try again."""

import msgspec

from wholestream._apis.edit import Edit
from wholestream._engine.classify import Item
from wholestream._model.events import Events
from wholestream._model.reply import StreamError


class Failure(msgspec.Struct):
    """Why a stream cannot go on. To deliver it, send `Engine.good_text(failure)` and then its `notice`."""

    error: StreamError
    unsent: Edit | None = None  # the edit of an event that cannot go out, but may have good text
    told_by: Item | None = None  # the server's error event
    is_declared: bool = False  # an event of the API says so, such as `response.failed`
    is_from_stage: bool = False  # so what the engine has read since then does not count
    is_half_call: bool = False  # the reply has ended, but inside a call; an iterator marks the call instead
    withheld: Events = []  # after half a call, the event that would tell the reader that all is well
    # The engine fills in the rest.
    number: int = 0  # of the event after which it came
    must_raise: bool = False  # no event tells the reader, so the pump has to
    last_events: Events = []  # those that came with it, such as the one that declares it
    notice: Events = []  # what tells the reader, and whatever followed the server's own error in the same read


Step = tuple[Events, Failure | None]  # what one call to the engine gives
