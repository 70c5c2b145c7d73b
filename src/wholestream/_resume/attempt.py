"""One try at the reply: an engine, and the stages that decide which of its events the app gets.

Events go through the holder and then the splicer. A background response has no splicer, since it is never spliced: it
is rejoined, and then the same attempt reads on from another source.
"""

from msgspec.structs import replace

from wholestream._apis import APIS
from wholestream._engine.engine import Engine
from wholestream._engine.failure import Failure
from wholestream._model.events import Event, Events, MoreText
from wholestream._resume.delivered import Delivered, Mismatch
from wholestream._resume.holder import Holder
from wholestream._resume.rejoin import Rejoin
from wholestream._resume.request import Resendable
from wholestream._resume.splicer import Seam, Splicer


class Attempt:
    """Takes what each read gives, and returns the events for the app. It raises `Mismatch`."""

    def __init__(self, engine: Engine, request: Resendable, seam: Seam, *, may_start_over: bool = False) -> None:
        """With `may_start_over`, it becomes a reply of its own where it would have raised `Mismatch`."""
        self.engine = engine
        engine.wants_only_bytes = False
        self.failure: Failure | None = None
        self.raised: Exception | None = None  # by its source
        self.has_ended = False  # its body may still go on
        self.why_not_resent = ""  # something that it has shown forbids another attempt
        self.rejoin = Rejoin(request.api.resume_rules) if request.can_be_rejoined else None
        if self.rejoin:  # it must know all that the engine has read, even if a later stage holds that
            engine.stages.insert(0, self.rejoin)
        self._request = request
        self._unspliced: Events | None = [] if may_start_over else None  # until any of them has gone out
        self._room = engine.options["max_event_bytes"]  # for those
        self._begin(seam)

    @property
    def delivered(self) -> Delivered:
        return self._seam.delivered

    @property
    def holds_output(self) -> bool:
        """Whether it has more than an opening that has not gone out."""
        return bool(self._splicer and self._splicer.holds_output) or self.engine.sender.rules.holds_text()

    @property
    def has_caught_up(self) -> bool:
        return not self._holder and self._seam.debt.is_settled

    def take_more(self, chunk: bytes) -> Events | None:
        """As the engine's: the short way for most reads. `None` means that the read must go to `take`."""
        if not (self._flows and (more := self.engine.take_more(chunk))):
            return None
        return self._flows.push_more(more)

    def take(self, chunk: bytes | Exception | None) -> Events:
        """`None` is the end of the source. A read must have been offered to `take_more` first."""
        engine = self.engine
        if isinstance(chunk, bytes):
            more = None if self._flows else engine.take_more(chunk)  # or else `take_more` has had it
            events, self.failure = (Events([more]), None) if more else engine.feed(chunk)
        else:
            events, self.failure = engine.finish() if chunk is None else engine.abort(chunk)
            self.raised = chunk
        self.has_ended = engine.ending.is_over or not isinstance(chunk, bytes)
        if engine.detection.name is None and not self.has_ended:  # these come before any API's, so none need wait
            return events
        self._look_at(events)
        try:
            return self._through_stages(events)
        except Mismatch:
            if self._unspliced is None:
                raise
        return self._start_over(self._unspliced)

    def good_text(self) -> Events:
        """Give up on it: all that has not gone out."""
        events = (self._holder.release() if self._holder else []) + self.engine.good_text(self.failure)
        return self._splicer.push(events) + self._splicer.release_all() if self._splicer else events

    @property
    def _is_unexpected(self) -> bool:
        return not self._request.expects(self.engine.detection.name)

    def _begin(self, seam: Seam) -> None:
        options = self.engine.options
        self._seam = seam
        self._holder = Holder(self.engine) if options["hold"] and seam.delivered.is_empty else None
        self._splicer = None if self.rejoin else Splicer(self.engine, seam)
        self._flows: Splicer | None = None  # the splicer, once it is the only stage that is left

    def _look_at(self, events: Events) -> None:
        for event in events + self.failure.last_events if self.failure else events:
            if type(event) is Event and event.kind == "event" and APIS[event.api].resume_rules.shows_tool(event.value):
                self.why_not_resent = "the server has run a tool"
        if self._is_unexpected:
            self.why_not_resent = "the stream is not of the API that was asked for"

    def _through_stages(self, events: Events) -> Events:
        is_whole = self.has_ended and not self.failure
        # Where there will be no other attempt, nothing needs to wait for one.
        must_go = is_whole or self._is_unexpected
        if self._unspliced is not None:
            self._keep(events)
        if self._holder:
            events = self._holder.push(events, has_failed=bool(self.failure))
            if must_go or (not self.failure and (self.engine.expects_no_more or self.why_not_resent)):
                events += self._holder.release()
            if self._holder.is_holding:
                return []
            self._holder = None
        if not self._splicer:
            self.delivered.is_empty &= not any(type(event) is Event and event.kind == "event" for event in events)
            return events
        out = self._splicer.push(events)
        if must_go:
            if not self._seam.debt.is_settled:
                raise Mismatch
            out += self._splicer.release_all()
        if out:
            self._unspliced, self._flows = None, self._splicer
        return out

    def _keep(self, events: Events) -> None:
        assert self._unspliced is not None
        self._unspliced += events
        self._room -= sum(event.size for event in events)
        if self._room < 0:
            self._unspliced = None

    def _start_over(self, events: Events) -> Events:
        self._unspliced = None
        self._begin(self._seam.anew())
        return self._through_stages([self._as_it_came(event) for event in events])

    def _as_it_came(self, event: Event | MoreText) -> Event | MoreText:
        """The splicer has cut what was repeated out of the event's JSON."""
        if type(event) is Event and event.kind == "event":
            return replace(event, value=self.engine.wire.read(event.data).values[0])
        return event
