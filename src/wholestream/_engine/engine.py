"""The engine for a streamed body: bytes in, whole repaired events out.

- The result does not depend on where the bytes are cut.
- What a server sends never raises here. A failure ends the output with an error event.
- Held text goes out before whatever ends the stream.
- `on_repair` is called last in each step, when the state and the report are complete.
"""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import NamedTuple, Self

from wholestream._apis import APIS, api_of_event
from wholestream._apis.api import Api
from wholestream._apis.chat import CHAT
from wholestream._apis.failures import as_error, message_of
from wholestream._engine import endings
from wholestream._engine.classify import Item, classify, sound_event
from wholestream._engine.detect import Evidence, Guess, evidence_in
from wholestream._engine.fast_path import Template, template_of
from wholestream._engine.heartbeats import is_heartbeat, is_heartbeat_frame
from wholestream._engine.output import OWN_FRAME, ErrorStyle, Output, Translations, as_utf8, new_data
from wholestream._engine.stall import Stall
from wholestream._model.edit import Edit, Fault, Run
from wholestream._model.errors import StreamError, TruncatedError
from wholestream._model.json import Json, obj
from wholestream._model.options import Options
from wholestream._model.report import Report, Reporter
from wholestream._model.transcript import NativeForm
from wholestream._sse import payload
from wholestream._sse.frame import Frame, parse_usual
from wholestream._sse.framer import LATE_LF, Framer, TooLarge
from wholestream._sse.payload import DONE, Payload


class State(Enum):
    """Where a stream is."""

    DETECTING = auto()  # no event has shown the API, so events are read as the guessed one's
    FOREIGN = auto()  # there is no API to read events as, so they pass unread
    REPAIRING = auto()  # the API is known
    PASSING = auto()  # the server has ended the stream, with [DONE] or an error; the rest passes unread
    STOPPED = auto()  # we have ended the stream, and its source should be closed


DETECTING, FOREIGN, REPAIRING, PASSING, STOPPED = State

_MOST_EARLY_EVENTS = 64  # of a vendor's own, before the first of the API


class Ending(NamedTuple):
    """How a stream fails."""

    error: StreamError
    unsent: Edit | None = None  # the edit of an event that cannot go out
    told_by: Item | None = None  # an error event that the SDK understands, and that goes out in place of ours
    last_event: tuple[Item, Edit] | None = None  # a deferred event of the API that reports the failure
    is_raised: bool = False  # the source has raised, and the caller raises that again, so no event is needed


class Engine:
    """Takes one stream through the stages. Call `feed` with each read, and then `finish` or `abort`."""

    uses_fast_path = True  # tests switch this off, to show that the fast path changes nothing

    def __init__(
        self, options: Options, reporter: Reporter, guess: Guess | None = None, errors: ErrorStyle = "event"
    ) -> None:
        """Without a guess, the option `api` is taken as certain."""
        self.options = options
        self.events = 0  # the number of the latest event
        self.last_read = b""  # the bytes of the latest frame that was read in full
        self.muted_heartbeats = 0  # those that the SDK would have crashed on
        self.defers: Callable[[StreamError], bool] | None = None  # says which failures `resume` may still cure
        self.deferred: Ending | None = None  # such a failure, which is not written yet

        self._reporter = reporter
        self._errors = errors
        self._escapes_separators = "line_separators" in options["fix"]
        self._framer = self._new_framer()
        self._output = Output()
        self._stall = Stall(options["stall_timeout"]) if options["stall_timeout"] else None
        self._template: Template | None = None  # what the next event must match to take the fast path
        self._text_takers: list[Callable[[str], object]] = []  # they receive the text of such an event
        self._early: list[Item] = []  # side events that wait for the API's opening event
        self._whole_below = 0  # a shorter read starts between events, and is within the limit
        self._is_unread = False  # the stream is tapped, and its first byte has yet to come
        self._owes_done = False  # a whole reply has become a stream, which still lacks its [DONE]
        self._oddity = (-1, b"")  # an event number, and text after it that was no event; it may explain a cut
        self._doubtful: Item | None = None  # the latest item, if it may mean a failure
        self._drop: TruncatedError | None = None  # set once the source has raised

        self._guess = guess or Guess(APIS.get(options["api"] or ""))
        self.api_name = self._guess.api.name if self._guess.api else options["api"]  # `None` until an event tells
        self.state = FOREIGN if not self._guess.api else DETECTING if guess else REPAIRING
        self._use(self._guess.api or CHAT)

    @property
    def report(self) -> Report:
        return self._reporter.report

    @property
    def error(self) -> StreamError | None:
        return self.report.error

    @property
    def error_to_raise(self) -> StreamError | None:
        """The failure, if the reader cannot be told of it by an event."""
        return self.error if self._errors == "raised" else None

    @property
    def is_over(self) -> bool:
        return self.state is PASSING or self.state is STOPPED

    @property
    def translations(self) -> Translations:
        """The deltas of what has gone out since the caller last cleared this list. It is empty without `tap`."""
        return self._output.translations

    @property
    def identity(self) -> tuple[str | None, str | None]:
        """The response's id and its model, as far as the translated events have named them."""
        translator = self._output.translator
        return (translator.id, translator.model) if translator else (None, None)

    @property
    def native_form(self) -> NativeForm:
        return self._api.native

    def tap(self) -> Self:
        """Translate each event that goes out. Call it before the first read. A foreign stream is then an error."""
        self._is_unread = True
        self._output.translator = self._api.translator()
        if self.state is FOREIGN and self.api_name is None:
            self.state = DETECTING
        return self

    # The steps that a pump calls.

    def start_read(self) -> None:
        """Only `stall_timeout` needs to know that a read is about to start."""
        if self._stall:
            self._stall.start_read()

    def feed(self, chunk: bytes) -> bytes:
        if type(chunk) is not bytes:
            chunk = as_bytes(chunk)
        if len(chunk) < self._whole_below:  # it may be exactly one event, as most reads are
            if self._template and (text := self._template.text_of(chunk)):
                self.events += 1
                for take in self._text_takers:
                    take(text)
                return chunk
            if frame := parse_usual(chunk):
                self._take_frame(frame)
                self._reporter.announce()
                return self._output.take()
        if self._is_unread and chunk:
            self._is_unread = False
            if not chunk[0]:  # the top byte of a length
                self._fail(endings.binary())
                return self._end_step()
        self._take_frames(self._framer.feed(chunk))
        if self._stall and self.state is not STOPPED:
            self._check_stall(self._stall, chunk)
        return self._end_step()

    def finish(self) -> bytes:
        """The source has ended."""
        self._take_frames(self._framer.finish())
        if self.state is FOREIGN and self._output.translator:
            self._refuse_foreign()
        elif self._reads_events and self.options["require_end"] and not self._reply_is_whole:
            self._fail(self._cut_off())
        elif self._reads_events and self._flush():
            self._end_reply()
            if self._owes_done:
                self._output.write(DONE)
        return self._end_step()

    def abort(self, cause: BaseException) -> bytes:
        """The source has raised. The caller raises that again, so no error event is added."""
        self._drop = endings.connection_lost(cause)
        self._take_frames(self._framer.finish())
        if self._reads_events and self._reply_is_whole:
            if self._flush():
                self._end_reply()
        else:
            self._fail(self._drop)
        return self._end_step()

    def close(self) -> None:
        """The source is closed, whether or not it was read."""
        self._reporter.end()

    # The steps that `resume` calls when a failure is deferred.

    @property
    def holds_text(self) -> bool:
        return self._repairer.holds_text

    @property
    def has_opened(self) -> bool:
        return self._repairer.opened

    def fresh(self) -> "Engine":
        """An engine for another attempt at the same request."""
        engine = Engine(self.options, self._reporter, Guess(self._api, firm=True), self._errors)
        engine.defers = self.defers
        return engine

    def rejoin(self) -> Self:
        """Go on with the same reply, from another source."""
        self.deferred = self._drop = None
        self._framer, self._whole_below = self._new_framer(), 0
        self._stall = Stall(self.options["stall_timeout"]) if self.options["stall_timeout"] else None
        self._enter(REPAIRING)
        return self

    def write_held_text(self) -> bytes:
        """Give up what the deferred failure has kept back."""
        ending = self.deferred
        if ending and ending.last_event:
            item, edit = ending.last_event
            edit.failure = None
            self._send(item, edit)
        self._write_good_text(ending.unsent if ending else None)
        return self._end_step()

    def write_error(self, ending: Ending) -> bytes:
        """End the output as a deferred failure would have."""
        self._write_error(ending)
        return self._end_step()

    def _new_framer(self) -> Framer:
        return Framer(self.options["max_event_bytes"], self._stands_alone, self._is_json_line)

    def _end_step(self) -> bytes:
        # With a stall timer, every read has to end here, so that the timer hears of it.
        takes_whole_reads = self._framer.between_events and not self._stall
        self._whole_below = self.options["max_event_bytes"] if takes_whole_reads else 0
        self._reporter.announce()
        return self._output.take()

    # From frames to items.

    def _take_frames(self, frames: Iterable[Frame]) -> None:
        try:
            for frame in frames:
                if frame is LATE_LF:
                    self._output.late_lf()
                elif self._template and not frame.flawed and (text := self._template.text_of(frame.raw)):
                    self._take_plain(frame, text)
                else:
                    self._take_frame(frame)
                if self.state is STOPPED:
                    return
        except TooLarge:
            self._fail(endings.too_large(self.events + 1, self.options["max_event_bytes"]))

    def _take_plain(self, frame: Frame, text: str) -> None:
        self.events += 1
        self._output.forward(frame)
        for take in self._text_takers:
            take(text)
        if self._stall:
            self._stall.note_progress()

    def _take_frame(self, frame: Frame) -> None:
        self.last_read = frame.raw
        if frame.data is None and frame.name != b"error":
            if frame.stray and self._oddity[0] != self.events:
                self._oddity = self.events, frame.stray[:1000]
            self._take_heartbeat(frame, None)
            return
        self.events += 1
        if self.state is REPAIRING or self.state is DETECTING or self._may_yet_be_ours:
            read = payload.read_frame(frame) if frame.stray else payload.read(frame.data or b"")
            if self.state is not REPAIRING:
                self._detect(frame, read)
            if self.state is not FOREIGN:
                try:
                    self._take_items(frame, read)
                except RecursionError:
                    self._fail(endings.nested_too_deeply(self.events))
                return
        if self._stall:
            self._stall.note_heartbeat() if is_heartbeat_frame(frame) else self._stall.note_progress()
        if self.state is not STOPPED:
            self._pass_on(frame)
        if self.state is FOREIGN and self._output.translator:
            self._oddity = self.events, (frame.data or b"")[:1000]
            if not self._may_yet_be_ours:
                self._refuse_foreign()

    def _detect(self, frame: Frame, read: Payload) -> None:
        evidence = evidence_in(read, frame.name, self._api)
        if evidence and evidence.api:
            self.state, self.api_name = REPAIRING, evidence.api.name
            if evidence.api is not self._api:
                self._use(evidence.api)
        elif evidence and not self._guess.firm:
            self.state, self.api_name = FOREIGN, "other"

    @property
    def _may_yet_be_ours(self) -> bool:
        """A vendor may put events of its own before the API's first, so a foreign stream is watched for a while."""
        return self.state is FOREIGN and self.options["api"] != "other" and self.events < _MOST_EARLY_EVENTS

    def _refuse_foreign(self) -> None:
        """The iterators cannot pass a stream on. If the request was for an API, the reply never came."""
        was_cut = self._guess.api and self._may_yet_be_ours
        self._fail(self._cut_off() if was_cut else endings.unknown_api(self._oddity[1]))

    def _use(self, api: Api) -> None:
        self._api = api
        self._repairer = api.repairer(self.options)
        if self._output.translator:
            self._output.translator = api.translator()

    def _stands_alone(self, data: bytes) -> bool:
        """The framer asks this of a line of data that another follows: is it a whole event?"""
        if self.state is FOREIGN and not self._may_yet_be_ours:
            return False
        read = payload.read(data)
        if self.api_name in (None, "other") and not any(api_of_event(obj(value)) for value in read.values):
            return False
        return not read.unreadable or (not read.values and is_heartbeat(read.unreadable, b""))

    def _is_json_line(self, data: bytes) -> bool:
        """The framer asks this of a line of bare JSON: is it from a body of JSON lines, which is not ours?"""
        if self.state is FOREIGN and not self._may_yet_be_ours:
            return True
        if self.state not in (DETECTING, FOREIGN) or self._guess.firm:
            return False
        read = payload.read(data)
        return not read.unreadable and evidence_in(read, b"", self._api) == Evidence(None)

    # One rule for each kind of item.

    def _take_items(self, frame: Frame, read: Payload) -> None:
        if not self._stall and (item := sound_event(frame, read, self._api)):
            self._take_event(item)
            return
        for position, item in enumerate(classify(frame, read, self._api)):
            if self._reads_events:
                self.events += position > 0  # values that were glued together each count
                self._take_item(item)

    def _take_item(self, item: Item) -> None:
        if item.lacked_type:
            self._record([("missing_field", None)])
        if self._stall:
            self._tell_stall(self._stall, item)
        match item.kind:
            case "event":
                self._take_event(item)
            case "side event" | "doubtful":
                self._oddity = self.events, (item.frame.data or b"")[:1000]
                self._take_event(item)
                self._doubtful = item if item.kind == "doubtful" else None
            case "done":
                self._take_done(item.frame)
            case "heartbeat":
                self._take_heartbeat(item.frame, item.value)
            case "whole reply":
                self._take_whole_reply(item)
            case "error":
                self._take_error(item)
            case "unreadable":
                self._take_unreadable(item)

    def _take_event(self, item: Item) -> None:
        self._template = self._doubtful = None
        edit = self._repairer.repair(item.value, item.payload)
        if item.is_sound and edit.is_empty and not (self._early or self._escapes_separators):
            self._output.send(edit, None, b"", item.frame)
            if edit.run and self.state is REPAIRING and self.uses_fast_path:
                self._start_run(item.frame, edit.run)
            return
        if edit.too_early and self._can_wait(item):
            self._early.append(item)
            return
        opens = bool(self._early) and self._repairer.opened
        if opens:
            edit.note("structure")
        elif self._early:
            self._send_early()
        self._send(item, edit)
        if opens:
            self._send_early()

    def _can_wait(self, item: Item) -> bool:
        is_skipped = self._api.sdk.needs_names and not item.frame.name
        size = sum(early.payload.size for early in (*self._early, item))
        return not is_skipped and len(self._early) < _MOST_EARLY_EVENTS and size <= self.options["max_event_bytes"]

    def _send_early(self) -> None:
        early, self._early, self._template = self._early, [], None
        for item in early:
            if not self.is_over:
                self._send(item, Edit(item.value))

    def _send(self, item: Item, edit: Edit) -> None:
        event, frame, read = item.value, item.frame, item.payload
        edit.changed |= item.lacked_type
        if self._api.sdk.reads_only_json and (frame.name or frame.fields or frame.stray or b"data: " not in frame.raw):
            frame = frame if frame is OWN_FRAME else Frame(frame.raw, data=frame.data, flawed=True)
        if self._escapes_separators:
            edit.run = None
            if payload.has_line_separator(frame.raw):
                edit.changed = True
                edit.note("line_separators")
        name = frame.name
        if frame is OWN_FRAME or (self._api.sdk.needs_names and name in (b"", b"ping")):
            name = self._api.event_name(event) or name
        data = None if edit.refusal or edit.dropped else new_data(edit, event, frame, name, read)
        if edit.failure and not edit.refusal and self.defers and self.defers(edit.failure):
            self._fail(edit.failure, last_event=(item, edit))
            return
        loss = self._record(edit.faults) if edit.faults else None
        if refusal := edit.refusal or loss:
            self._fail(refusal, unsent=edit)
            return
        if edit.before:
            self._output.send_own(edit.before, self._api)
        if edit.dropped:
            self._output.drop()
            return
        self._output.send(edit, data, name, frame)
        if edit.failure:
            self._fail(edit.failure)
        elif edit.run and data is None and self.state is REPAIRING and self.uses_fast_path:
            self._start_run(frame, edit.run)

    def _start_run(self, frame: Frame, run: Run) -> None:
        self._template = template_of(frame.raw, run)
        self._text_takers = [run.keep] if run.keep else []
        if self._output.translator:
            self._text_takers.append(self.translations.append)

    def _take_own_events(self, events: Iterable[Json], read: Payload) -> None:
        for event in events:
            if self.state is not STOPPED:
                self._take_event(Item("event", event, OWN_FRAME, read))

    def _take_whole_reply(self, item: Item) -> None:
        self._record([("body_mode", None)])
        self._take_own_events(self._api.reply_to_events(item.value), item.payload)
        self._owes_done = self._api.ends_with_done

    def _take_heartbeat(self, frame: Frame, value: object) -> None:
        if self._stall:
            self._stall.note_heartbeat()
        if type(value) is dict and "sequence_number" in value:
            self._template = None
            self._repairer.hear(value)
        if not self._reads_events:
            self._pass_on(frame)
        elif self._api.sdk.reads_only_json and not self._sdk_survives(frame, value):
            self.muted_heartbeats += 1
            self._output.drop()
        elif frame.cut and (self._owes_done or self._repairer.holds_text or not self._reply_is_whole):
            self._output.heartbeat()  # an event of ours may follow, and must not be glued to this one
        elif frame.cut or frame.is_comment or self._sdk_survives(frame, value):
            self._pass_on(frame)
        else:
            self.muted_heartbeats += 1
            self._output.heartbeat(blank=frame.raw.isspace())

    def _sdk_survives(self, heartbeat: Frame, value: object) -> bool:
        return self._api.sdk.survives(heartbeat, value, after_id=self._output.after_id, started=self._repairer.opened)

    def _take_done(self, frame: Frame) -> None:
        must_end = self.options["require_end"] and not self._reply_is_whole
        if must_end and not self._api.ends_with_done:  # a proxy has added it; only the API's own ending counts
            self._oddity = self.events, DONE.encode()
            self._output.heartbeat(blank=self._api.sdk.reads_only_json)
            return
        if must_end and self._doubtful:
            self._fail(as_error(self._doubtful.value))
            return
        if not self._flush():
            return
        if must_end and (lack := self._repairer.lack_at_done()):
            self._fail(endings.early_done(lack))
            return
        self._end_reply()
        self._enter(PASSING)
        sound = frame.raw and (frame.data or b"").startswith(DONE.encode()) and (frame.cut or not frame.flawed)
        if self._api.sdk.reads_only_json:
            self._record([("framing", None)])
            self._output.drop()
        elif sound and not (self._api.sdk.needs_names and frame.name):  # that SDK would parse a named one as JSON
            self._pass_on(frame)
        else:
            self._record([("framing", None)])
            self._output.write(DONE, replacing=frame)

    def _take_error(self, item: Item) -> None:
        if rest := self._repairer.rest_of_reply(message_of(item.value)):
            self._record([("parse_error", None)])
            self._take_own_events(rest, item.payload)
            if self.state is not STOPPED:
                self._output.write(DONE)
                self._enter(PASSING)
        elif self._api.sdk.raises_on(item.value, item.frame.name):
            self._fail(as_error(item.value), told_by=item if self._errors == "event" else None)
        else:
            self._record([("framing", None)])
            self._fail(as_error(item.value))

    def _take_unreadable(self, item: Item) -> None:
        if not item.frame.cut:
            self._fail(endings.unreadable(self.events, item.value))
        elif not self._reply_is_whole:
            self._fail(endings.cut_inside(self.events, item.value))
        else:
            self._record([("framing", None)])  # the reply is whole without it

    def _pass_on(self, frame: Frame) -> None:
        """A frame whose meaning is not ours to judge only has to be UTF-8."""
        if frame.raw.isascii() or payload.is_utf8(frame.raw):
            self._output.forward(frame)
        elif refusal := self._record([("invalid_bytes", None)]):
            self._fail(refusal)
        else:
            self._output.forward(as_utf8(frame))

    def _tell_stall(self, stall: Stall, item: Item) -> None:
        is_event = item.kind in ("event", "side event", "doubtful")
        if item.kind == "heartbeat" or (is_event and self._api.is_idle(item.value)):
            stall.note_heartbeat()
        else:
            stall.note_progress()

    # Endings.

    @property
    def _reads_events(self) -> bool:
        return self.state is REPAIRING or self.state is DETECTING

    @property
    def _reply_is_whole(self) -> bool:
        return self._repairer.ended or self._owes_done

    def _enter(self, state: State) -> None:
        self.state, self._template = state, None

    def _record(self, faults: list[Fault]) -> StreamError | None:
        """Put faults in the report. Returns the error that `strict` makes of a lost character."""
        loss = self._reporter.record(faults, self.events)
        return endings.character_lost(loss) if loss and self.options["strict"] and not self.is_over else None

    def _flush(self) -> bool:
        """Send all held text. Returns whether the stream has survived that."""
        self._send_early()
        edit = self._repairer.flush()
        if refusal := self._record(edit.faults):
            self._fail(refusal, unsent=edit)
            return False
        self._output.send_own(edit.before, self._api)
        return True

    def _end_reply(self) -> None:
        self._record(self._repairer.check_reply().faults)

    def _cut_off(self) -> StreamError:
        number, text = self._oddity
        return endings.cut_off(self._api, self.events, text if number == self.events else b"")

    def _check_stall(self, stall: Stall, chunk: bytes) -> None:
        if stalled := stall.end_read(filler=not chunk.strip() or self._framer.in_comment):
            if not self._reply_is_whole:
                self._fail(stalled)
            self._enter(STOPPED)

    def _fail(
        self,
        error: StreamError,
        *,
        unsent: Edit | None = None,
        told_by: Item | None = None,
        last_event: tuple[Item, Edit] | None = None,
    ) -> None:
        """End the stream: first the good text, and then the error. With `resume`, both may wait."""
        if self.is_over:
            self._enter(STOPPED)
            return
        if self._drop and isinstance(error, TruncatedError) and not told_by:
            ending = Ending(self._drop, unsent, is_raised=True)
        else:
            ending = Ending(error, unsent, told_by, last_event)
        self._send_early()
        if self.defers and self.defers(ending.error):
            self.deferred = ending
            self._enter(STOPPED)
            return
        self._enter(PASSING if told_by else STOPPED)
        self._write_good_text(unsent)
        self._write_error(ending)

    def _write_good_text(self, unsent: Edit | None) -> None:
        edit = self._repairer.flush_before_error(unsent)
        self._output.send_own(edit.before, self._api)
        self._record(edit.faults)

    def _write_error(self, ending: Ending) -> None:
        if item := ending.told_by:
            edit, frame = Edit({}), item.frame
            self._output.replace(frame, new_data(edit, item.value, frame, frame.name, item.payload), frame.name)
            self._record(edit.faults)
        elif not ending.is_raised and self._errors != "raised":
            event, name = self._api.error_event(ending.error)
            self._output.write(payload.write(event), name if self._errors == "event" else b"")
        self._reporter.fail(ending.error, self.events)


def as_bytes(chunk: object) -> bytes:
    if not isinstance(chunk, bytes | bytearray | memoryview):
        raise TypeError(
            f"expected bytes, got {type(chunk).__name__}; pass the undecoded body, such as response.iter_bytes() "
            "(httpx), response.iter_content(None) (requests) or response.content.iter_any() (aiohttp)"
        )
    return bytes(chunk)
