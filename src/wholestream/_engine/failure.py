"""A failure, as a value. Nobody has been told of it yet, so `resume` can discard it and try again."""

from enum import Enum

import msgspec

from wholestream._engine.classify import Received
from wholestream._model.events import Events
from wholestream._model.reply import StreamError


class Cause(Enum):
    """Where a failure lies."""

    BODY = "the body is cut or damaged, or has the server's error in it"
    DECLARED = "an event of the API says that the reply has failed, as `response.failed` does"
    HALF_CALL = "the reply has ended, but inside a tool call"
    STAGE = "a stage has rejected the reply, so whatever the engine has read since then does not count"


class Stop(msgspec.Struct):
    """What a rule or a stage returns to end the stream. It never leaves the engine, which makes a `Failure` of it."""

    error: StreamError
    cause: Cause = Cause.BODY
    told_by: Received | None = None  # the server's error event
    withheld: Events = []
    # Only a stage gives these two. For a rule, the engine knows them.
    number: int = 0
    last_events: Events = []


class Failure(msgspec.Struct, frozen=True):
    """Why a stream cannot go on. To deliver it, send `Engine.give_up(failure)` and then its `notice`."""

    error: StreamError
    cause: Cause
    number: int  # of the event after which it came
    last_events: Events  # the good ones that came with it, such as the one that declares it
    withheld: Events  # after half a call, the event that would have told the reader that all is well
    notice: Events  # what tells the reader, and whatever followed the server's own error in the same read
    raised: Exception | None  # by the source
    must_raise: bool  # no event can tell this reader

    @property
    def exception(self) -> Exception | None:
        """What to raise after the notice, if anything."""
        if self.raised:
            return self.raised
        return self.error if self.must_raise else None


StepResult = tuple[Events, Failure | None]  # what one call to the engine gives
