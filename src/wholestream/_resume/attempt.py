"""One try at the reply: an engine, and the holder and splicer that decide which of its events the app gets.

Events go through the holder and then the splicer. A background response has no splicer, since it is never spliced: it
is rejoined, and then the same attempt reads on from another source.
"""

from collections.abc import Callable

from msgspec.structs import replace

from wholestream._apis import APIS
from wholestream._engine.detect import Brief
from wholestream._engine.engine import Engine
from wholestream._engine.failure import Failure
from wholestream._model.events import Event, Events, MoreText
from wholestream._model.reply import StreamError
from wholestream._resume.delivered import Delivered, Mismatch
from wholestream._resume.holder import Holder
from wholestream._resume.joining import joined
from wholestream._resume.rejoin import RejoinStage
from wholestream._resume.request import Resendable
from wholestream._resume.splicer import Seam, Splicer

_MOST_WAITING_HEARTBEATS = 100


class Attempt:
    """Takes what each read gives, and returns the events for the app. It raises `Mismatch`."""

    def __init__(
        self,
        brief: Brief,
        request: Resendable,
        seam: Seam,
        on_output: Callable[[], None],
        *,
        allows_restarts: bool,
    ) -> None:
        """With `allows_restarts`, a replay becomes a reply of its own where it would have raised `Mismatch`."""
        self._rejoin = RejoinStage(request.api.resume_rules) if request.can_be_rejoined else None
        # That stage comes first, since it must know all that the engine has read, even if a later stage holds it.
        self.engine = Engine(brief, on_output, [self._rejoin] if self._rejoin else [])
        self.failure: Failure | None = None
        self.is_at_own_target = True
        self.place = 0  # in the report's log, once it has failed
        self.raised: Exception | None = None  # by its source
        self.has_ended = False  # its body may still go on
        self.why_not_resent = ""  # something that it has shown forbids another attempt
        self._request = request
        self._allows_restarts = allows_restarts
        may_start_over = allows_restarts and seam.is_replay
        self._unspliced: Events | None = [] if may_start_over else None  # until any of them has gone out
        self._room = brief.options["max_event_bytes"]  # for those
        self._waiting_heartbeats = 0
        self._begin(seam)

    @property
    def delivered(self) -> Delivered:
        return self._seam.delivered

    @property
    def holds_output(self) -> bool:
        """Whether it has more than an opening that has not gone out."""
        return bool(self._splicer and self._splicer.holds_output) or self.engine.holds_text

    @property
    def holds_reply(self) -> bool:
        """Whether `hold="reply"` has let none of it go."""
        return self._holder is not None and self._holder.holds_answer

    @property
    def holds_whole_reply(self) -> bool:
        return self._holder is not None and self.engine.is_whole

    @property
    def has_caught_up(self) -> bool:
        return not self._holder and self._seam.debt.is_settled

    @property
    def rejoin_point(self) -> tuple[str, int] | None:
        """The id of a background response and the number of its last event, if both are known."""
        return self._rejoin.point if self._rejoin else None

    def take(self, read: bytes | Exception | None) -> Events:
        """Take the result of a read."""
        engine = self.engine
        if isinstance(read, bytes):
            events, self.failure = engine.feed(read)
            if len(events) == 1 and type(events[0]) is MoreText and not self.failure:
                if self._flows:
                    return self._flows.push_more(events[0])
                if self._holder and self._holder.keep_more(events[0]):
                    return []
            self.has_ended = engine.is_over
        else:
            events, self.failure = engine.finish() if read is None else engine.abort(read)
            self.raised = read
            self.has_ended = True
        return self._pass_on(events)

    def time_out(self, error: StreamError) -> Events:
        events, self.failure = self.engine.time_out(error)
        self.has_ended = True
        return self._pass_on(events)

    def conclude(self) -> Events:
        """The server has gone quiet after the finish reason. Let go of the reply, unless it now turns out to fail."""
        events, self.failure = self.engine.conclude()
        self.has_ended = self.engine.is_over
        return self._pass_on(events)

    def _pass_on(self, events: Events) -> Events:
        if self.engine.api_name is None and not self.has_ended:  # these come before any API's, so none need wait
            return events
        self._look_for_tools(events)
        try:
            return self._hold_and_splice(events)
        except Mismatch:
            if self._unspliced is None:
                raise
        return self._start_over(self._unspliced)

    def join_again(self) -> None:
        """Its response goes on in another source."""
        assert self._rejoin
        self.engine.rejoin(self._rejoin.test_for_repeats())
        self.raised = None

    def give_up(self) -> Events:
        """All of its good events that have not gone out."""
        events = self._holder.release() if self._holder else []
        events += self.engine.give_up(self.failure)
        if not self._splicer:
            return events
        return self._splicer.push(events) + self._splicer.release_all()

    def _begin(self, seam: Seam) -> None:
        self._seam = seam
        self._holder: Holder | None = None
        if self.engine.brief.options["hold"] and seam.delivered.is_empty:
            self._holder = Holder(self.engine)
        self._splicer = None if self._rejoin else Splicer(self.engine, seam, holds_calls=not self._allows_restarts)
        self._flows: Splicer | None = None  # the splicer, once the holder has let go

    def _look_for_tools(self, events: Events) -> None:
        if self.failure:
            events = events + self.failure.last_events
        for event in events:
            if type(event) is Event and event.kind == "event" and APIS[event.api].resume_rules.shows_tool(event.value):
                self.why_not_resent = "the server has run a tool"

    def _hold_and_splice(self, events: Events) -> Events:
        # Where there will be no other attempt, nothing needs to wait for one.
        must_go = self.has_ended and not self.failure
        if not self._request.expects(self.engine.api_name):
            self.why_not_resent = "the stream is not of the API that was asked for"
            must_go = True
        if self._holder or self._unspliced is not None or (self._splicer and self._splicer.is_waiting):
            events = self._without_surplus_heartbeats(events)
        if self._unspliced is not None:
            self._keep_unspliced(events)

        if self._holder:
            events = self._holder.push(events, has_failed=self.failure is not None)
            is_final = self.engine.expects_no_more or bool(self.why_not_resent)
            if must_go or (is_final and not self.failure):
                events += self._release_whole(self._holder)
            if self._holder.is_holding:
                return []
            self._holder = None

        if not self._splicer:
            if any(type(event) is Event and event.kind == "event" for event in events):
                self.delivered.is_empty = False
            return events
        out = self._splicer.push(events)
        if must_go:
            if not self._seam.debt.is_settled:
                raise Mismatch
            out += self._splicer.release_all()
        if out:
            self._unspliced = None
            self._flows = self._splicer
        return out

    def _release_whole(self, holder: Holder) -> Events:
        """Runs are joined for the APIs of OpenAI and Anthropic, on their own wire. Elsewhere the events stay.

        So do those of a background response, which the app may rejoin by their numbers.
        """
        events = holder.release()
        is_whole = self.has_ended or self.engine.expects_no_more
        api = self.engine.api
        may_join = api.resume_rules.joins_runs and self.engine.wire is api.wire and not self._rejoin
        return joined(events) if is_whole and may_join else events

    def _without_surplus_heartbeats(self, events: Events) -> Events:
        """A heartbeat that comes late helps nobody, and a great many would use up the room for what must wait."""
        kept: Events = []
        for event in events:
            if type(event) is Event and event.kind in ("heartbeat", "muted"):
                self._waiting_heartbeats += 1
                if self._waiting_heartbeats > _MOST_WAITING_HEARTBEATS:
                    continue
            kept.append(event)
        return kept

    def _keep_unspliced(self, events: Events) -> None:
        assert self._unspliced is not None
        self._unspliced += events
        self._room -= sum(event.size for event in events)
        if self._room < 0:
            self._unspliced = None

    def _start_over(self, events: Events) -> Events:
        self._unspliced = None
        self._begin(self._seam.anew())
        return self._hold_and_splice([self._as_it_came(event) for event in events])

    def _as_it_came(self, event: Event | MoreText) -> Event | MoreText:
        """The splicer has cut what was repeated out of the event's JSON."""
        if type(event) is Event and event.kind == "event":
            return replace(event, value=self.engine.wire.read(event.data).values[0], parts=None)
        return event
