"""The engine for a streamed body: bytes in, whole repaired events out.

It holds these parts, and calls them in this order:

1. The fast path's *template* takes an event that is the last one again with another text. The rest is then skipped.
2. The wire's *framer* cuts the reads into frames, and the wire parses their data. For bare bytes, a *sniffer* first
   tells which wire it is.
3. The *detection* says which API the stream speaks, until that is certain.
4. `classify.py` says what each value is: an event, a heartbeat, an error and so on.
5. The *sender* takes an event through its API's repairer. The *ending* takes whatever may end the stream.
6. The *output* collects the result as `Event`s, and the *stall* timer and the *answer* look at those.
7. The *stages* that options ask for, such as `reject`, take those events in turn.

Its invariants:

- The result does not depend on where the bytes are cut.
- What a server sends never raises here. A failure is returned, and the caller decides whether to deliver it.
- It knows no report. Each repair travels with its event, so what is discarded is not reported either.
"""

from collections.abc import Callable, Iterable
from time import monotonic
from typing import TypeVarTuple

from wholestream._engine import errors, heartbeats
from wholestream._engine.answer import Answer
from wholestream._engine.classify import Item, classify, classify_flawed
from wholestream._engine.detect import Detection, Guess
from wholestream._engine.ending import Ending
from wholestream._engine.failure import Failure, Step
from wholestream._engine.fast_path import Template, template_of
from wholestream._engine.output import Output
from wholestream._engine.sender import Sender
from wholestream._engine.sniff import Sniffer
from wholestream._engine.stages import Stage, stages_for
from wholestream._engine.stall import Stall
from wholestream._model.events import Event, Events, MoreText
from wholestream._model.frame import Frame
from wholestream._model.json import Json
from wholestream._model.options import Options
from wholestream._model.payload import DONE, Payload, read
from wholestream._model.request import Request
from wholestream._wires.wire import CutShort, Damaged, Framer, TooLarge, Wire

_Args = TypeVarTuple("_Args")


class Engine:
    """Reads one response. Give each read to `take_more` or else to `feed`, and then call `finish` or `abort`."""

    def __init__(self, options: Options, request: Request, guess: Guess | None = None, sdk: str = "") -> None:
        """Without a guess, the option `api` is taken as certain. `sdk` is the reader's package, if that is known."""
        self.options = options
        self.detection = Detection(options["api"], guess)
        self.wire = self.detection.wire
        self.wants_only_bytes = False  # nobody reads the text of what `take_more` gives
        self.last_read = b""  # the bytes of the latest frame that was read in full
        self._sdk = sdk
        self._limit = options["max_event_bytes"]
        self._template: Template | None = None  # it lasts until another event than a heartbeat is read in full
        self.output = Output(is_strict=options["strict"])
        self.sender = Sender(options, request, sdk, self.output, self.detection.api, self.wire)
        self.answer = Answer(options, self.sender, self.output)
        self.ending = Ending(options, self.sender, self.answer, self.output)
        self.stages = stages_for(options, self.sender, self.answer, self.output)
        self._has_finished = False
        self._detained: tuple[MoreText, list[Stage]] | None = None  # by the first of these stages, in `take_more`
        self._framer: Framer | None  # none is needed for as long as each read is one whole event
        self._is_between_events: bool  # the framer holds nothing, so a read may go round it
        self._open_source(None)
        if not (guess and guess.wire) and options["api"] != "other":
            self._framer = Sniffer(self.detection.api if self.detection.is_certain else None, self._limit, self._use)
            self._is_between_events = False

    def write(self, events: Events) -> bytes:
        return self.wire.write(events)

    def start_read(self) -> None:
        """Only `stall_timeout` needs to know that a read is about to start."""
        if self._stall:
            self._stall.start_read()

    def take_more(self, chunk: bytes) -> MoreText | None:
        """Most reads are exactly one event, and most events only add text. Any other read must go to `feed` next."""
        if not self._is_between_events or len(chunk) > self._limit:
            return None
        if not (self._template and (more := self._template.take(chunk))):
            return self._skim(chunk) if self.wants_only_bytes and self.sender.rules.skimmer else None
        self.output.number += 1
        if self._stall:
            self._stall.start_over()
        for stage in self.stages:
            if not stage.lets_by(more):
                self._detained = more, self.stages[self.stages.index(stage) :]
                return None
        return more

    def feed(self, chunk: bytes) -> Step:
        """It takes any read, but for most of them `take_more` is much faster."""
        if self._detained:
            (more, stages), self._detained = self._detained, None
            return self._through(stages, ([more], None), has_ended=False)
        if self._is_between_events and len(chunk) <= self._limit and (frame := self.wire.usual_frame(chunk)):
            self._take_frame(frame)
        else:
            self._framer = self._framer or self._new_framer()
            self._take_frames(self._framer.feed(chunk))
            self._is_between_events = self._framer.between_events
        if self._stall and not self.ending.is_stopped:
            is_filler = not chunk.strip() or bool(self._framer and self._framer.in_comment)
            if stalled := self._stall.end_read(self.output.events, self.sender.api, self.wire, is_filler=is_filler):
                self._apply(self.ending.stall, stalled)
        step = self.output.take_step()
        return self._through(self.stages, step, has_ended=False) if self.stages else step

    def finish(self) -> Step:
        """The source has ended."""
        self._has_finished = True
        if self._framer:
            self._take_frames(self._framer.finish())
        if self._reads_events:
            self._apply(self.ending.end_body)
        elif self.detection.refuses_foreign:
            self._refuse_foreign()
        else:
            self._apply(self.ending.end_foreign_body)
        step = self.output.take_step()
        return self._through(self.stages, step, has_ended=True) if self.stages else step

    def abort(self, cause: BaseException) -> Step:
        """The source has raised. If that fails the stream, the caller raises it again, in place of an error event."""
        self.ending.drop = errors.connection_lost(cause)
        if self._framer:
            self._take_frames(self._framer.finish())
        self._apply(self.ending.end_by_drop)
        return self._through(self.stages, self.output.take_step(), has_ended=True)

    def good_text(self, failure: Failure | None) -> Events:
        """Give up on the stream: all that must go out before a failure's notice. Nothing can be fed after this."""
        if failure and failure.is_from_stage:
            return failure.last_events
        self.sender.send_good_text(failure.unsent if failure else None)
        events = (failure.last_events if failure else []) + self.output.take()
        for stage in self.stages:
            events = stage.release() + events
        return events

    def for_another_attempt(self) -> "Engine":
        """An engine for another response to the same request. It shares no state with this one."""
        guess = Guess(self.sender.api, self.detection.is_certain or self.detection.is_firm, self.wire)
        engine = Engine(self.options, self.sender.request, guess, self._sdk)
        engine.answer.on_output = self.answer.on_output
        return engine

    def rejoin(self, is_repeat: Callable[[Json], bool]) -> None:
        """Go on after a failure, from another source for the same response. It may repeat events that were read."""
        self.ending = Ending(self.options, self.sender, self.answer, self.output)
        self.output.is_strict = self.options["strict"]
        self._has_finished = False
        self._open_source(is_repeat)

    def _skim(self, chunk: bytes) -> MoreText | None:
        """Take an event that fits no template, if the rules can tell at a glance that it needs nothing."""
        skimmer = self.sender.rules.skimmer
        if self.stages or self._stall or self.ending.is_over or not (skimmer and self.detection.is_certain):
            return None
        frame = self.wire.usual_frame(chunk)
        if not (frame and frame.only_data and frame.data and skimmer(frame.data, self.answer.has_begun)):
            return None
        self.output.number += 1
        self._template = self.ending.doubtful = None
        return MoreText(chunk, "")

    def _open_source(self, is_repeat: Callable[[Json], bool] | None) -> None:
        timeout = self.options["stall_timeout"]
        self._framer, self._is_between_events = None, True
        self._stall = Stall(timeout) if timeout else None
        self._is_repeat = is_repeat

    def _new_framer(self) -> Framer:
        return self.wire.framer(self._limit, self.detection.stands_alone, self.detection.is_json_line)

    def _use(self, wire: Wire) -> Framer:
        """The body's first bytes have shown its wire."""
        self.wire = self.detection.wire = wire
        self.sender.use(self.detection.api, wire)
        self._framer = self._new_framer()
        return self._framer

    @property
    def _reads_events(self) -> bool:
        return not (self.ending.is_over or self.detection.is_foreign)

    @property
    def expects_no_more(self) -> bool:
        """Whether the stream itself has said that the reply is over. Its body may still go on."""
        return self.ending.is_over or self.sender.rules.had_final_event()

    @property
    def has_read_all(self) -> bool:
        """Of a stream that has not failed: whether its reply is all there."""
        if self.detection.is_foreign:
            return self._has_finished or self.ending.is_whole or self.last_read.rstrip().endswith(DONE.encode())
        return self._has_finished or self.ending.is_over or self.sender.rules.has_ended()

    def _through(self, stages: list[Stage], step: Step, *, has_ended: bool) -> Step:
        events, failure = step
        is_last = has_ended or self.expects_no_more
        for stage in stages:
            events, own = stage.push(events, is_whole=is_last and not failure)
            if own:
                failure, self._template = own, None
                self.ending.overrule(own)
            elif failure and failure.is_from_stage:
                failure.last_events = stage.release() + failure.last_events
        return events, failure

    def _take_frames(self, frames: Iterable[Frame]) -> None:
        try:
            for frame in frames:
                if self.ending.is_stopped:
                    return
                if frame.is_tail:
                    self.output.add_tail(frame)
                elif self._template and not frame.flawed and (more := self._template.take(frame.raw)):
                    self.output.add_more(more)
                else:
                    self._take_frame(frame)
        except TooLarge:
            self._fail(Failure(errors.too_large(self.output.number + 1, self._limit)))
        except Damaged as why:
            self._fail(Failure(errors.damaged(self.output.number + 1, str(why))))
        except CutShort:
            self._apply(self.ending.take_cut_frame, self.detection.is_foreign)

    def _take_frame(self, frame: Frame) -> None:
        self.last_read = frame.data or b"" if frame.is_binary else frame.raw
        self.output.takes_tail = False  # a frame may be dropped with no event in its place
        if frame.data is None and frame.name != b"error":
            self.ending.note_stray(frame)
            self._apply(self._take_heartbeat, frame, None)
            return
        self.output.number += 1
        if self.ending.is_over or not (self.detection.is_watching or frame.is_failure):
            self._take_unread(frame)
            return
        payload = read(frame.data or b"", self.wire.glue)
        if not (self.detection.is_certain or frame.is_failure):
            self.detection.see(payload, frame)
            if self.detection.api is not self.sender.api:
                self._apply(self.sender.send_waiting)  # as the API that they were read as; no other has checked them
                self.sender.use(self.detection.api, self.wire)
            if self.ending.is_stopped:
                return
            if self.detection.is_foreign:
                self._take_unread(frame)
                return
        try:
            if payload.is_sound:
                self._take_item(classify(payload.values[0], frame, payload, self.sender.api))
            else:
                self._take_flawed(frame, payload)
        except RecursionError:
            self._fail(Failure(errors.nested_too_deeply(self.output.number)))

    def _take_flawed(self, frame: Frame, payload: Payload) -> None:
        for position, item in enumerate(classify_flawed(frame, payload, self.sender.api)):
            if not self.ending.is_over:
                self.output.number += position > 0  # values that were glued together each count
                self._take_item(item)

    def _take_item(self, item: Item) -> None:
        events = self.output.events
        start = len(events)
        match item.kind:
            case "event" if self._is_repeat and self._is_repeat(item.value):
                failure = None
            case "event":
                self.ending.has_events, self.ending.doubtful = True, None
                failure = self.sender.send(item)
            case "side event" | "doubtful":
                self.ending.note_side_event(item)
                failure = self.sender.send(item)
            case "heartbeat":
                self.ending.note_stray_data(item)
                self._apply(self._take_heartbeat, item.frame, item.value)
                return  # a run of text goes on after it
            case "done":
                failure = self.ending.take_done(item.frame)
            case "whole reply":
                failure = self.ending.take_whole_reply(item)
            case "error":
                failure = self.ending.take_error(item)
            case "unreadable":
                failure = self.ending.take_unreadable(item)
        self.ending.last_event_at = monotonic()
        if not (self.answer.has_begun or failure):
            self.answer.look(start)
        if not (failure or self.ending.is_over) and self.sender.rules.had_final_event():
            failure = self.ending.take_final_event()
        if failure:
            self._fail(failure, start)
        elif len(events) > start and type(last := events[-1]) is Event and last.run:
            self._template = template_of(item.frame, last, last.run, self.wire)
        else:
            self._template = None

    def _take_heartbeat(self, frame: Frame, value: object) -> Failure | None:
        if type(value) is dict and "sequence_number" in value:
            self._template = None
            self.sender.rules.hear(value)
        stand_in = None
        if self._reads_events:
            reader, has_opened = self.sender.quirks, self.sender.rules.has_opened()
            needs_its_end = frame.cut and self.ending.may_add_events
            stand_in = heartbeats.stand_in_for(frame, value, reader, has_opened, needs_its_end)
        if stand_in:
            self.output.add(stand_in)
        elif failure := self.output.pass_on("heartbeat", frame):
            return failure
        if frame.raw:  # a comment between the lines of an event has no bytes of its own, and keeps nobody waiting
            self.ending.note_heartbeat()
        return None

    def _take_unread(self, frame: Frame) -> None:
        self._apply(self.output.pass_on, "unread", frame)
        self.ending.note_foreign_event(frame)
        if self.ending.is_over and heartbeats.is_heartbeat_data(frame.data or b"", frame.name, self.wire):
            self.ending.note_heartbeat()
        if self.detection.refuses_foreign:
            self.ending.note_oddity(frame.data or b"")
            if not self.detection.is_watching:
                self._refuse_foreign()

    def _refuse_foreign(self) -> None:
        """The iterators cannot pass a stream on. If the request was for an API, its reply never came."""
        was_cut = self.detection.was_guessed and self.detection.is_watching
        self._fail(Failure(self.ending.cut_off() if was_cut else self.ending.unknown_api()))

    def _apply(self, rule: Callable[[*_Args], Failure | None], *args: *_Args) -> None:
        start = len(self.output.events)
        if failure := rule(*args):
            self._fail(failure, start)

    def _fail(self, failure: Failure, start: int | None = None) -> None:
        """The output from `start` on is that of the rule which failed. It waits with the failure."""
        self._template = None
        self.ending.fail(failure, len(self.output.events) if start is None else start)
