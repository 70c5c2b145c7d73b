"""The engine for a streamed body: bytes in, whole repaired events out.

It has three layers, and each calls only the next. This one turns reads into frames, and finds the API.
`rules.py` has a rule for each kind of item in a frame, and `delivery.py` repairs and writes events.

- The result does not depend on where the bytes are cut.
- What a server sends never raises here. A failure ends the output with an error event.
- `on_repair` is called last in each step, when the state and the report are complete.
"""

from collections.abc import Iterable
from typing import Self

from wholestream._apis import APIS, api_of_event
from wholestream._apis.chat import CHAT
from wholestream._engine import endings
from wholestream._engine.classify import classify
from wholestream._engine.detect import Evidence, Guess, evidence_in
from wholestream._engine.heartbeats import is_heartbeat, is_heartbeat_frame
from wholestream._engine.output import ErrorStyle
from wholestream._engine.rules import Rules
from wholestream._engine.stall import Stall
from wholestream._engine.state import DETECTING, FOREIGN, MOST_EARLY_EVENTS, REPAIRING, STOPPED, Ending, State
from wholestream._model.frame import Frame
from wholestream._model.json import obj, write
from wholestream._model.options import Options
from wholestream._model.payload import DONE, Payload
from wholestream._model.report import Reporter
from wholestream._wires.sse import SSE
from wholestream._wires.sse.fields import parse_usual
from wholestream._wires.sse.framer import LATE_LF, Framer
from wholestream._wires.wire import TooLarge


class Engine(Rules):
    """Takes one stream through the stages. Call `feed` with each read, and then `finish` or `abort`."""

    def __init__(
        self, options: Options, reporter: Reporter, guess: Guess | None = None, errors: ErrorStyle = "event"
    ) -> None:
        """Without a guess, the option `api` is taken as certain."""
        self._guess = guess or Guess(APIS.get(options["api"] or ""))
        api = self._guess.api
        state = FOREIGN if not api else DETECTING if guess else REPAIRING
        super().__init__(options, reporter, api or CHAT, state, errors)
        self.api_name = api.name if api else options["api"]  # `None` until an event tells
        self.last_read = b""  # the bytes of the latest frame that was read in full
        self._framer: Framer | None = None  # none is needed while each read is one usual event
        # A shorter read starts between events, and is within the limit. A stall timer has to hear of every read.
        self._whole_below = 0 if self._stall else options["max_event_bytes"]
        # The stream must be an API's, so a binary one is refused, and its first byte has yet to come.
        self._is_unread = state is REPAIRING or self._guess.firm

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
                return self._end_step()
        if self._is_unread and chunk and not self.last_read:
            self._is_unread = False
            if not chunk[0]:  # the top byte of a length
                self._fail(endings.binary())
                return self._end_step()
        framer = self._framer = self._framer or self._new_framer(at_start=not self.last_read)
        self._take_frames(framer.feed(chunk))
        if self._stall and self.state is not STOPPED:
            self._check_stall(self._stall, is_filler=not chunk.strip() or framer.in_comment)
        self._whole_below = self.options["max_event_bytes"] if framer.between_events and not self._stall else 0
        return self._end_step()

    def finish(self) -> bytes:
        """The source has ended."""
        if self._framer:
            self._take_frames(self._framer.finish())
        if self.state is FOREIGN and self._output.translator:
            self._refuse_foreign()
        elif self._reads_events:
            self._end_events()
        return self._end_step()

    def abort(self, cause: BaseException) -> bytes:
        """The source has raised. The caller raises that again, so no error event is added."""
        self._drop = endings.connection_lost(cause)
        if self._framer:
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

    def _end_events(self) -> None:
        if not self._reply_is_whole and self.options["require_end"]:
            self._fail(self._cut_off())
        elif self._flush():
            self._end_reply()
            if self._owes_done:
                self._output.write(DONE)

    def _end_step(self) -> bytes:
        if self._reporter.unannounced:
            self._reporter.announce()
        return self._output.take()

    def _check_stall(self, stall: Stall, *, is_filler: bool) -> None:
        if stalled := stall.end_read(filler=is_filler):
            if not self._reply_is_whole:
                self._fail(stalled)
            self._enter(STOPPED)

    # The steps that `resume` calls when a failure is deferred.

    def fresh(self) -> "Engine":
        """An engine for another attempt at the same request."""
        engine = Engine(self.options, self._reporter, Guess(self._api, firm=True), self._errors)
        engine.defers = self.defers
        return engine

    def rejoin(self) -> Self:
        """Go on with the same reply, from another source."""
        self.deferred = self._drop = None
        self._framer, self._whole_below = self._new_framer(at_start=True), 0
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

    # Frames.

    def _new_framer(self, *, at_start: bool) -> Framer:
        return Framer(self.options["max_event_bytes"], self._stands_alone, self._is_json_line, at_start=at_start)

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
        if self._rewrite:
            self._output.write(write(text).join(self._rewrite.parts), self._rewrite.name)
        else:
            self._output.forward(frame)
        for take in self._text_takers:
            take(text)
        if self._stall:
            self._stall.note_progress()

    def _take_frame(self, frame: Frame) -> None:
        if self._rewrite and not frame.flawed and (text := self._rewrite.template.text_of(frame.raw)):
            self._take_plain(frame, text)
            return
        self.last_read = frame.raw
        if frame.data is None and frame.name != b"error":
            if frame.stray and self._oddity[0] != self.events:
                self._oddity = self.events, frame.stray[:1000]
            self._take_heartbeat(frame, None)
            return
        self.events += 1
        if not (self.state is REPAIRING or self.state is DETECTING or self._may_yet_be_ours):
            self._take_unread(frame)
            return
        read = SSE.read(frame)
        if self.state is not REPAIRING and self._detect(frame, read) is FOREIGN:
            self._take_unread(frame)
            return
        try:
            if read.is_sound:
                self._take_item(classify(read.values[0], frame, read, self._api))
            else:
                self._take_flawed(frame, read)
        except RecursionError:
            self._fail(endings.nested_too_deeply(self.events))

    def _take_unread(self, frame: Frame) -> None:
        if self._stall:
            self._stall.note_heartbeat() if is_heartbeat_frame(frame) else self._stall.note_progress()
        if self.state is not STOPPED:
            self._pass_on(frame)
        if self.state is FOREIGN and self._output.translator:
            self._oddity = self.events, (frame.data or b"")[:1000]
            if not self._may_yet_be_ours:
                self._refuse_foreign()

    # Finding the API.

    def _detect(self, frame: Frame, read: Payload) -> State:
        evidence = evidence_in(read, frame.name, self._api)
        if evidence and evidence.api:
            self.state, self.api_name = REPAIRING, evidence.api.name
            if evidence.api is not self._api:
                self._use(evidence.api)
        elif evidence and not self._guess.firm:
            self.state, self.api_name = FOREIGN, "other"
        return self.state

    @property
    def _may_yet_be_ours(self) -> bool:
        """A vendor may put events of its own before the API's first, so a foreign stream is watched for a while."""
        return self.state is FOREIGN and self.options["api"] != "other" and self.events < MOST_EARLY_EVENTS

    def _refuse_foreign(self) -> None:
        """The iterators cannot pass a stream on. If the request was for an API, the reply never came."""
        was_cut = self._guess.api and self._may_yet_be_ours
        self._fail(self._cut_off() if was_cut else endings.unknown_api(self._oddity[1]))

    def _stands_alone(self, data: bytes) -> bool:
        """The framer asks this of a line of data that another follows: is it a whole event?"""
        if self.state is FOREIGN and not self._may_yet_be_ours:
            return False
        read = SSE.read(Frame(data, data=data))
        if self.api_name in (None, "other") and not any(api_of_event(obj(value)) for value in read.values):
            return False
        return not read.unreadable or (not read.values and is_heartbeat(read.unreadable, b""))

    def _is_json_line(self, data: bytes) -> bool:
        """The framer asks this of a line of bare JSON: is it from a body of JSON lines, which is not ours?"""
        if self.state is FOREIGN and not self._may_yet_be_ours:
            return True
        if self.state not in (DETECTING, FOREIGN) or self._guess.firm:
            return False
        read = SSE.read(Frame(data, data=data))
        return not read.unreadable and evidence_in(read, b"", self._api) == Evidence(None)


def as_bytes(chunk: object) -> bytes:
    if not isinstance(chunk, bytes | bytearray | memoryview):
        raise TypeError(
            f"expected bytes, got {type(chunk).__name__}; pass the undecoded body, such as response.iter_bytes() "
            "(httpx), response.iter_content(None) (requests) or response.content.iter_any() (aiohttp)"
        )
    return bytes(chunk)
