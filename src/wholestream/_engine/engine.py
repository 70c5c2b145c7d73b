"""The engine for a streamed body: bytes in, whole repaired events out.

Theory of operation
-------------------

An engine reads one response, and does no I/O. Its caller gives it each read with `feed`, and then calls `finish` if
the body has ended, or `abort` if the source has raised. Each call is one *step*. It returns the events that are ready,
and perhaps a `Failure`.

Most reads are exactly one event, and most events differ from the one before only in their text. So `feed` first tries
the *template* that the last event has left, and if the read fits, the step is over. That is the fast path. Any other
read is taken apart:

1. The wire's framer cuts it into frames, however the network has cut it. For bare bytes, the `Sniffer` first tells
   which wire that is.
2. The `Detection` looks at each frame until it is certain which API the stream speaks. A stream of no known API is
   *foreign*, and passes unread.
3. `classify` says what each value in the frame is.
4. An event goes to the `Repairer`, which applies the API's rules. Whatever may end the stream goes to the `Ending`.
5. Both add their results to the `Output`.

At the end of the step, the output goes through the *stages*. There are none unless an option such as `reject` asks for
one.

A stream fails at most once. The repairer, the ending or a stage asks for that by returning a `Stop`. The step's events
are then in three parts: those before the failure, the good ones that came with it, and the notice that tells the SDK.
Only the first part is returned as the step's events. The other two are in the `Failure`, since the caller may discard
it and ask again.

What always holds:

- The result does not depend on where the bytes are cut.
- Nothing that a server sends raises here.
- The engine knows no report. Each repair travels with its event, so what is discarded is not reported either.
"""

from collections.abc import Callable, Iterable, Sequence
from time import monotonic
from typing import NamedTuple, TypeVarTuple

from msgspec.structs import replace

from wholestream._apis.api import Api
from wholestream._engine import errors, heartbeats, notice
from wholestream._engine.answer import AnswerWatch
from wholestream._engine.classify import Received, classify, classify_flawed
from wholestream._engine.detect import Brief, Detection, Guess
from wholestream._engine.ending import Ending
from wholestream._engine.failure import Cause, Failure, StepResult, Stop
from wholestream._engine.fast_path import Template, template_of
from wholestream._engine.meter import Meter
from wholestream._engine.output import Output
from wholestream._engine.repairer import Repairer
from wholestream._engine.sniff import Sniffer
from wholestream._engine.stages import Stage, stages_for
from wholestream._engine.stall import Stall, brought_nothing
from wholestream._engine.translator import StreamTranslator
from wholestream._model import finish_reasons
from wholestream._model.errors import TruncatedError
from wholestream._model.events import Event, Events, MoreText
from wholestream._model.frame import Frame
from wholestream._model.json import Json, obj
from wholestream._model.payload import DONE, Payload, read
from wholestream._model.reply import StreamError
from wholestream._wires.wire import CutShort, Damaged, Framer, TooLarge, Wire

_Args = TypeVarTuple("_Args")


class _Stopped(NamedTuple):
    """A rule has stopped the stream in this step. What the output has gained since then is the notice."""

    stop: Stop
    number: int
    earlier_events: Events
    last_events: Events
    must_raise: bool


class Engine:
    """Reads one response."""

    def __init__(
        self, brief: Brief, on_output: Callable[[], None] | None = None, first_stages: Sequence[Stage] = ()
    ) -> None:
        """`on_output` is called when the reply begins. `first_stages` come before those that the options ask for."""
        options = brief.options
        self.brief = brief
        self.is_stopped = False  # the source should be closed
        self.has_faults = False  # some event so far has had a repair
        self.idle_reads = 0  # those that brought nothing of the reply; they are counted only for `resume`
        self.meter = Meter()
        self.last_read = b""  # the bytes of the latest frame that was read in full

        self._limit = options["max_event_bytes"]
        self._watches_progress = bool(options["stall_timeout"] or options["resume"])
        self._detection = Detection(brief)
        self.wire = self._detection.wire
        self._output = Output(is_strict=options["strict"])
        self._repairer = Repairer(brief, self._output, self._detection.api, self.wire)
        self._answer = AnswerWatch(options, self._repairer, self._output, on_output)
        own_stages = stages_for(brief, self._repairer, self._answer, self._output)
        self._stages = [*first_stages, *own_stages]
        self._translator = StreamTranslator(self._detection.api) if own_stages else None
        self._template: Template | None = None  # it lasts until another event than a heartbeat is read in full
        self._stopped: _Stopped | None = None
        self._framer: Framer | None = None  # none is needed for as long as each read is one whole event
        self._open_source(None)

        knows_wire = brief.guess is not None and brief.guess.wire is not None
        if not knows_wire and options["api"] != "other":
            certain_api = self._detection.api if self._detection.is_certain else None
            self._framer = Sniffer(certain_api, self._limit, self._use_wire)
            self._is_between_events = False

    def _open_source(self, is_repeat: Callable[[Json], bool] | None) -> None:
        """Set up all that belongs to one source of bytes."""
        timeout = self.brief.options["stall_timeout"]
        self.is_stopped = False
        self._ending = Ending(self.brief.options, self._repairer, self._answer, self._output)
        self._stall = Stall(timeout) if timeout else None
        self._framer = None
        self._is_between_events = True  # the framer holds nothing, so a read may go round it
        self._is_repeat = is_repeat
        self._has_finished = False
        self._is_concluded = False
        self._raised: Exception | None = None
        self._drop: TruncatedError | None = None  # the error for that exception

    # The steps.

    def start_read(self) -> None:
        """Only `stall_timeout` needs to know that a read is about to start."""
        if self._stall:
            self._stall.start_read()

    def feed(self, chunk: bytes) -> StepResult:
        if not self._is_between_events or len(chunk) > self._limit:
            return self._read_in_full(chunk, None)

        more = self._template.take(chunk) if self._template else None
        if more is None:
            frame = self.wire.usual_frame(chunk)
            if frame and self._repairer.rules.skimmer and self._skim(frame):
                return [MoreText(chunk, "")], None
            return self._read_in_full(chunk, frame)

        self._output.number += 1
        if self._stall:
            self._stall.start_over()
        for stage in self._stages:
            if not stage.lets_by(more):
                return self._through(self._stages[self._stages.index(stage) :], [more], None, has_ended=False)
        return [more], None

    def finish(self) -> StepResult:
        """The source has ended."""
        self._has_finished = True
        if self._framer:
            self._take_frames(self._framer.finish())
        if self._reads_events:
            self._apply(self._ending.end_body)
        elif self._detection.refuses_foreign:
            self._refuse_foreign()
        else:
            self._apply(self._ending.end_foreign_body)
        return self._end_step(has_ended=True)

    def abort(self, cause: Exception) -> StepResult:
        """The source has raised. If that fails the stream, the caller raises it again, in place of an error event."""
        self._raised = cause
        self._drop = errors.connection_lost(cause)
        if self._framer:
            self._take_frames(self._framer.finish())
        self._apply(self._ending.end_by_drop, self._drop)
        return self._end_step(has_ended=True)

    def time_out(self, error: StreamError) -> StepResult:
        """The caller has waited long enough for the source, and closes it."""
        self._apply(self._ending.end_by_stall, error)
        return self._end_step(has_ended=True)

    def conclude(self) -> StepResult:
        """The reply is whole, and the server has gone quiet. Judge it now, though its usage may still come."""
        self._apply(self._ending.end_reply)
        self._is_concluded = True
        return self._end_step(has_ended=False)

    def reworded(self, failure: Failure, error: StreamError) -> Failure:
        """The same failure with another error, of which the reader is told as of any error of ours."""
        own_notice, must_raise = self._notice_for(Stop(error))
        return replace(failure, error=error, notice=[own_notice], raised=None, must_raise=must_raise)

    def give_up(self, failure: Failure | None) -> Events:
        """All the good text that has not gone out, which comes before a failure's notice. Nothing can be fed later."""
        if failure and failure.cause is Cause.STAGE:
            return failure.last_events
        self._repairer.flush_before_error()
        events = self._output.take()
        if failure:
            events = failure.last_events + events
        for stage in self._stages:
            events = stage.release() + events
        return events

    def rejoin(self, is_repeat: Callable[[Json], bool]) -> None:
        """Go on after a failure, from another source for the same response. It may repeat events that were read."""
        self._output.is_strict = self.brief.options["strict"]
        self._open_source(is_repeat)

    def brief_for_another_attempt(self) -> Brief:
        """What this response has shown of its API holds for another response to the same request."""
        is_firm = self._detection.is_certain or self._detection.is_firm
        return replace(self.brief, guess=Guess(self.api, is_firm, self.wire))

    def write(self, events: Events) -> bytes:
        return self.wire.write(events)

    # What the stream has shown so far.

    @property
    def api(self) -> Api:
        """The API that it is read as. That is only a guess while `api_name` is not this API's."""
        return self._repairer.api

    @property
    def api_name(self) -> str | None:
        """`other` for a foreign stream, and `None` while neither the request nor an event has told."""
        return self._detection.name

    @property
    def is_foreign(self) -> bool:
        return self._detection.is_foreign

    @property
    def event_count(self) -> int:
        return self._output.number

    @property
    def has_answer(self) -> bool:
        """Whether anything but reasoning and white space has come."""
        return self._answer.has_begun

    @property
    def holds_text(self) -> bool:
        """Whether some text waits for the rest of a character, or for a fix."""
        return self._repairer.rules.holds_text()

    @property
    def has_half_call(self) -> bool:
        """Whether the reply would fail for half a call, if it ended here."""
        return self._ending.has_half_call

    @property
    def has_ended_at_limit(self) -> bool:
        """Whether a token limit or a filter has ended the reply inside a call."""
        half = self._repairer.rules.half_call()
        return half is not None and finish_reasons.is_limit_or_filter(half.reason)

    @property
    def is_whole(self) -> bool:
        """Whether nothing of the reply is missing, as after a finish reason."""
        return self._ending.is_whole

    @property
    def is_over(self) -> bool:
        """Whether `[DONE]` or an error has come."""
        return self._ending.is_over

    @property
    def expects_no_more(self) -> bool:
        """Whether the stream itself has said that the reply is over. Its body may still go on."""
        return self._ending.is_over or self._is_concluded or self._repairer.rules.had_final_event()

    @property
    def has_read_all(self) -> bool:
        """Of a stream that has not failed: whether its reply is all there."""
        if self._has_finished or self._ending.is_whole:
            return True
        if self._detection.is_foreign:
            return self.last_read.rstrip().endswith(DONE.encode())
        return self._ending.is_over

    # From bytes to frames.

    def _use_wire(self, wire: Wire) -> Framer:
        """The body's first bytes have shown its wire."""
        self.wire = wire
        self._detection.wire = wire
        self._repairer.use(self._detection.api, wire)
        self._framer = self._new_framer()
        return self._framer

    def _new_framer(self) -> Framer:
        return self.wire.framer(self._limit, self._detection.stands_alone, self._detection.is_json_line)

    def _skim(self, frame: Frame) -> bool:
        """Pass an event that fits no template, if nobody needs its text and the rules can tell that it is sound."""
        if self.brief.needs_text or self._stages or self._stall or self._ending.is_over:
            return False
        skimmer = self._repairer.rules.skimmer
        if not (skimmer and self._detection.is_certain and frame.only_data and frame.data):
            return False
        if not skimmer(frame.data, self._answer.has_begun):
            return False
        self._output.number += 1
        self._template = None
        self._ending.oddities.doubtful = None
        return True

    def _read_in_full(self, chunk: bytes, frame: Frame | None) -> StepResult:
        """`frame` is given if the read is exactly that one frame."""
        if frame:
            self._take_frame(frame)
        else:
            self._framer = self._framer or self._new_framer()
            self._take_frames(self._framer.feed(chunk))
            self._is_between_events = self._framer.between_events
        if self._watches_progress and not self._ending.is_stopped:
            self._judge_progress(is_filler=not chunk.strip() or bool(self._framer and self._framer.in_comment))
        return self._end_step(has_ended=False)

    def _judge_progress(self, *, is_filler: bool) -> None:
        events = self._output.events
        if brought_nothing(events, self.api, self.wire, is_filler=is_filler):
            self.idle_reads += 1
        if self._stall and (error := self._stall.end_read(events, self.api, self.wire, is_filler=is_filler)):
            self._apply(self._ending.end_by_stall, error)

    def _take_frames(self, frames: Iterable[Frame]) -> None:
        try:
            for frame in frames:
                if self._ending.is_stopped:
                    return
                if frame.is_tail:
                    self._output.add_tail(frame)
                elif self._template and not frame.flawed and (more := self._template.take(frame.raw)):
                    self._output.add_more(more)
                else:
                    self._take_frame(frame)
        except TooLarge:
            self._stop(Stop(errors.too_large(self._output.number + 1, self._limit)))
        except Damaged as why:
            self._stop(Stop(errors.damaged(self._output.number + 1, str(why))))
        except CutShort:
            self._apply(self._ending.take_cut_frame, self._detection.is_foreign)

    # From a frame to events.

    @property
    def _reads_events(self) -> bool:
        return not (self._ending.is_over or self._detection.is_foreign)

    def _take_frame(self, frame: Frame) -> None:
        data = frame.data or b""
        self.last_read = data if frame.is_binary else frame.raw
        self._output.takes_tail = False  # a frame may be dropped with no event in its place
        if frame.data is None and frame.name != b"error":
            self._ending.oddities.note_stray(frame)
            self._apply(self._take_heartbeat, frame, None)
            return

        self._output.number += 1
        if self._ending.is_over or not (self._detection.is_watching or frame.is_failure):
            self._take_unread(frame)
            return
        payload = read(data, self.wire.glue)
        if not (self._detection.is_certain or frame.is_failure):
            self._detect(payload, frame)
            if self._ending.is_stopped:
                return
            if self._detection.is_foreign:
                self._take_unread(frame)
                return

        try:
            if payload.is_sound:
                self._take_value(classify(payload.values[0], frame, payload, self._repairer.api))
            else:
                self._take_flawed(frame, payload)
        except RecursionError:
            self._stop(Stop(errors.nested_too_deeply(self._output.number)))

    def _detect(self, payload: Payload, frame: Frame) -> None:
        self._detection.see(payload, frame)
        if self._detection.api is not self._repairer.api:
            self._apply(self._repairer.send_waiting)  # as the API that they were read as; no other has checked them
            self._repairer.use(self._detection.api, self.wire)

    def _take_flawed(self, frame: Frame, payload: Payload) -> None:
        first, *glued = classify_flawed(frame, payload, self._repairer.api)
        self._take_value(first)
        for received in glued:
            if self._ending.is_over:
                return
            self._output.number += 1
            self._take_value(received)

    def _take_value(self, received: Received) -> None:
        ending = self._ending
        events = self._output.events
        start = len(events)
        stop = None
        match received.kind:
            case "event":
                if not (self._is_repeat and self._is_repeat(received.value)):
                    ending.oddities.has_events = True
                    ending.oddities.doubtful = None
                    stop = self._repairer.take(received)
            case "side event" | "doubtful":
                ending.oddities.note_side_event(received)
                stop = self._repairer.take(received)
            case "heartbeat":
                ending.oddities.note_heartbeat(received)
                self._apply(self._take_heartbeat, received.frame, received.value)
                return  # a run of text goes on after it
            case "done":
                stop = ending.take_done(received.frame)
            case "whole reply":
                stop = ending.take_whole_reply(received)
            case "error":
                stop = ending.take_error(received)
            case "unreadable":
                stop = ending.take_unreadable(received)

        ending.last_event_at = monotonic()
        if not (stop or self._answer.has_begun):
            self._answer.look(start)
        if not (stop or ending.is_over) and self._repairer.rules.had_final_event():
            stop = ending.take_final_event(obj(received.value))
        if stop:
            self._stop(stop, start)
            return

        self._template = None
        if len(events) > start:
            last = events[-1]
            if type(last) is Event and last.run:
                self._template = template_of(received.frame, last, last.run, self.wire)

    def _take_heartbeat(self, frame: Frame, value: object) -> Stop | None:
        if type(value) is dict and "sequence_number" in value:
            self._template = None
            self._repairer.rules.hear(value)
        stand_in = None
        if self._reads_events:
            has_opened = self._repairer.rules.has_opened()
            needs_its_end = frame.cut and self._ending.may_add_events
            stand_in = heartbeats.stand_in_for(frame, value, self._repairer.quirks, has_opened, needs_its_end)
        if stand_in:
            self._output.add(stand_in)
        elif stop := self._output.pass_on("heartbeat", frame):
            return stop
        if frame.raw:  # a comment between the lines of an event has no bytes of its own, and keeps nobody waiting
            self._ending.note_heartbeat()
        return None

    def _take_unread(self, frame: Frame) -> None:
        self._apply(self._output.pass_on, "unread", frame)
        self._ending.note_foreign_event(frame)
        if self._ending.is_over and heartbeats.is_heartbeat_data(frame.data or b"", frame.name, self.wire):
            self._ending.note_heartbeat()
        if self._detection.refuses_foreign:
            self._ending.oddities.note(frame.data or b"")
            if not self._detection.is_watching:
                self._refuse_foreign()

    def _refuse_foreign(self) -> None:
        """An iterator cannot pass a stream on. If the request was for an API, its reply never came."""
        if self._detection.was_guessed and self._detection.is_watching:
            self._stop(Stop(self._ending.oddities.cut_off(self.api.ending)))
        else:
            self._stop(Stop(self._ending.oddities.unknown_api()))

    # Failing, and ending a step.

    def _apply(self, rule: Callable[[*_Args], Stop | None], *args: *_Args) -> None:
        start = len(self._output.events)
        if stop := rule(*args):
            self._stop(stop, start)

    def _stop(self, stop: Stop, start: int | None = None) -> None:
        """End the stream. The output from `start` on is that of the rule which stops it, and waits with the failure."""
        self._template = None
        if self._ending.is_over:
            self._ending.end(stops=True)
            return
        is_cut = isinstance(stop.error, TruncatedError) and stop.cause is not Cause.HALF_CALL and not stop.told_by
        if self._drop and is_cut:
            stop = replace(stop, error=self._drop)  # the lost connection is the cause of the cut

        if start is None:
            start = len(self._output.events)
        self._repairer.send_waiting()
        events = self._output.take()
        if stop.cause is Cause.HALF_CALL:  # all of the reply is good, and the stages must see it
            start = len(events)

        quirks = self._repairer.quirks
        has_told = stop.told_by is not None and notice.pass_servers_error(stop.told_by, quirks, self._output)
        # After the server's own error its body passes to the end, unless the SDK would raise nothing on it.
        stops = not has_told or quirks.errors == "raised"
        self._ending.end(stops=stops)
        must_raise = False
        if stops:
            own_notice, must_raise = self._notice_for(stop)
            self._output.add(own_notice)
        self._stopped = _Stopped(stop, self._output.number, events[:start], events[start:], must_raise)

    def _notice_for(self, stop: Stop) -> tuple[Event, bool]:
        """Our error event, and whether the error must be raised too."""
        quirks = self._repairer.quirks
        must_raise = notice.must_raise(stop, quirks, self.brief.request, self._output.number)
        return notice.own_notice(stop, quirks, is_raised=must_raise or stop.error is self._drop), must_raise

    def _end_step(self, *, has_ended: bool) -> StepResult:
        """Collect the step's events and failure, and run the stages. `has_ended` says that the source has ended."""
        events = self._output.take()
        self.is_stopped = self._ending.is_stopped
        self.has_faults = self._output.has_faults
        failure = None
        if self._stopped:
            stop, number, earlier_events, last_events, must_raise = self._stopped
            self._stopped = None
            failure = Failure(
                stop.error, stop.cause, number, last_events, stop.withheld, events, self._raised, must_raise
            )
            events = earlier_events
        self.meter.add(events + failure.last_events if failure else events)
        if not self._stages:
            return events, failure
        if self._translator:
            for event in events:
                if type(event) is Event:
                    event.deltas = self._translator.deltas_of(event)
        return self._through(self._stages, events, failure, has_ended=has_ended)

    def _through(self, stages: list[Stage], events: Events, failure: Failure | None, *, has_ended: bool) -> StepResult:
        """A stage's stop overrules any failure of the same step, since it lies further back in the stream."""
        is_last = has_ended or self.expects_no_more
        stop = None
        for stage in stages:
            events, own_stop = stage.push(events, is_whole=is_last and not (failure or stop))
            if own_stop:
                stop = own_stop
            elif stop:
                stop.last_events = stage.release() + stop.last_events
        self.has_faults = self._output.has_faults
        if not stop:
            return events, failure

        self._template = None
        self._ending.end(stops=True)
        self.is_stopped = True
        own_notice, must_raise = self._notice_for(stop)
        return events, Failure(
            stop.error, Cause.STAGE, stop.number, stop.last_events, [], [own_notice], self._raised, must_raise
        )
