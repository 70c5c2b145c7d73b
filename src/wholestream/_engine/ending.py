"""Decide whether a stream has ended well. No SDK notices a stream that just stops.

Three words have a fixed meaning here:

- A reply is *whole* once nothing of it is missing, as after a finish reason.
- Its stream is *over* after `[DONE]` or an error. From there on, nothing is a failure any more.
- The stream is *stopped* if the rest of its body is not even passed on, so that the source can be closed.

Each rule returns a `Stop` if the stream must fail. Held text always goes out before whatever ends the stream.
"""

from time import monotonic

from msgspec.structs import replace

from wholestream._apis import invoke
from wholestream._apis.failures import as_error, message_of
from wholestream._engine import errors
from wholestream._engine.answer import AnswerWatch
from wholestream._engine.classify import Received
from wholestream._engine.failure import Cause, Stop
from wholestream._engine.oddities import Oddities
from wholestream._engine.output import Output, own_done
from wholestream._engine.repairer import Repairer
from wholestream._model.events import Event
from wholestream._model.frame import Frame
from wholestream._model.json import Json, objects
from wholestream._model.options import Options
from wholestream._model.payload import DONE
from wholestream._model.reply import StreamError
from wholestream._wires.amazon import CHUNKS

_MOST_LATE_HEARTBEATS = 16
_PATIENCE = 0.25  # seconds


class Ending:
    """Knows whether the stream is over, and has a rule for each thing that may end it."""

    def __init__(self, options: Options, repairer: Repairer, answer: AnswerWatch, output: Output) -> None:
        self.is_over = False
        self.is_stopped = False
        self.last_event_at = 0.0  # by the monotonic clock
        self.oddities = Oddities(output)
        self._requires_end = options["require_end"]
        self._requires_whole_calls = options["require_whole_calls"]
        self._repairer = repairer
        self._answer = answer
        self._output = output
        self._late_heartbeats = 0
        self._is_judged = False
        self._had_final_event = False
        self._invoke_has_ended = False
        self._owes_done = False  # a whole reply has become a stream, which still lacks its `[DONE]`

    @property
    def is_whole(self) -> bool:
        return self._owes_done or self._invoke_has_ended or self._repairer.rules.has_ended()

    @property
    def may_add_events(self) -> bool:
        """Whether an event of ours would follow, if the body ended here."""
        return self._owes_done or self._repairer.rules.holds_text() or not self.is_whole

    @property
    def has_half_call(self) -> bool:
        """Whether the reply would fail for half a call, if it ended here."""
        return self._requires_whole_calls and self._repairer.rules.half_call() is not None

    def end(self, *, stops: bool) -> None:
        """The stream is over. With `stops`, the rest of its body is not passed on."""
        self.is_over = True
        self._output.is_strict = False  # no character of the reply can be lost any more
        if stops:
            self.is_stopped = True

    # What a server sends.

    def take_done(self, frame: Frame) -> Stop | None:
        """Proxies add `[DONE]` to a stream that was cut, so it ends a reply only where the API itself uses it."""
        repairer = self._repairer
        lacks_end = self._requires_end and not self.is_whole
        if lacks_end and not repairer.api.ends_with_done:
            self.oddities.note(DONE.encode())
            self._output.add(Event("heartbeat", b"" if repairer.quirks.reads_only_json else None))
            return None
        if lacks_end and self.oddities.doubtful:
            return Stop(as_error(self.oddities.doubtful.value))
        if stop := repairer.flush():
            return stop
        if lacks_end and (lack := repairer.rules.lack_at_done()):
            return Stop(errors.early_done(lack))
        if stop := self._judge_reply():
            return stop
        self.end(stops=False)
        self._send_done(frame)
        return None

    def take_final_event(self, event: Json) -> Stop | None:
        """The API's final event, or one after it, has just been added to the output.

        A server may go on after an early `message_stop`. A call that it is still writing then is not half.
        """
        if self._had_final_event and not self._repairer.api.only_ends(event):
            return None
        self._had_final_event = True
        self._answer.judge()
        stop = self._refuse_half_call()
        if not (stop and self._output.events):
            return stop
        # On `message_stop`, Anthropic's helper hands the app the whole message, with the call's JSON completed.
        last = self._output.events[-1]
        if type(last) is Event and last.kind == "event" and self._repairer.api.only_ends(last.value):
            self._output.events[-1] = Event("filler", b"", repairs=last.repairs)
            stop.withheld = [replace(last, repairs=())]
        return stop

    def take_whole_reply(self, received: Received) -> Stop | None:
        """A server that ignores `stream` sends its reply as plain JSON, in which the SDK finds no event at all."""
        api = self._repairer.api
        self._output.note(("body_mode", None))
        stop = self._repairer.take_made(api.reply_to_events(received.value), received.payload)
        self._owes_done = api.ends_with_done and not self._repairer.rules.lack_at_done()
        return stop

    def take_error(self, received: Received) -> Stop | None:
        """The server's error stops the stream, unless it quotes the rest of the reply, as llama.cpp's may."""
        rest = self._repairer.rules.rest_of_reply(message_of(received.value))
        if not rest:
            return Stop(as_error(received.value), told_by=received)
        self._output.note(("parse_error", None))
        if stop := self._repairer.take_made(rest, received.payload):
            return stop
        self._output.add(own_done())
        self.end(stops=False)
        return None

    def take_unreadable(self, received: Received) -> Stop | None:
        """Reading on could splice two answers together, so this ends the stream, unless the reply is whole anyway."""
        number = self._output.number
        is_first_bare_value = number == 1 and received.frame.bare
        if is_first_bare_value and any(map(self._repairer.api.recognises, objects(received.value))):
            return Stop(errors.json_array())
        if not (received.frame.cut or self._repairer.rules.had_final_event()):
            return Stop(errors.unreadable(number, received.value))
        if not self.is_whole:
            return Stop(errors.cut_inside(number, received.value))
        self._output.note(("framing", None))
        self._note_missing_usage()
        return None

    def take_cut_frame(self, is_foreign: bool) -> Stop | None:
        """A frame that states its length proves a cut, even in a stream whose ending we do not know."""
        if is_foreign or not self.is_whole:
            return Stop(errors.cut_inside_frame(self._output.number + 1))
        self._output.note(("framing", None))
        return None

    def note_foreign_event(self, frame: Frame) -> None:
        if self._repairer.wire is CHUNKS:
            self._invoke_has_ended = invoke.is_last_event(frame.data or b"", is_first=self._output.number == 1)

    def note_heartbeat(self) -> None:
        """The SDKs read to the end of the body, so heartbeats after the API's final event would hold them for ever.

        A few that come at once may still be followed by the body's end, which lets the connection be used again.
        """
        if not (self.is_over or self._repairer.rules.had_final_event()):
            return
        self._late_heartbeats += 1
        if self._late_heartbeats > _MOST_LATE_HEARTBEATS or monotonic() - self.last_event_at > _PATIENCE:
            self.end(stops=True)

    # What a source does.

    def end_body(self) -> Stop | None:
        if self._requires_end and not self.is_whole:
            return Stop(self.oddities.error_at_end(self._repairer.api.ending))
        if stop := self.end_reply():
            return stop
        if self._owes_done:
            self._output.add(own_done())
        return None

    def end_foreign_body(self) -> Stop | None:
        """Of the streams that we do not read, only those behind Bedrock's `invoke` have an ending that we know."""
        is_invoke = self._repairer.wire is CHUNKS
        if is_invoke and self._requires_end and not (self.is_over or self._invoke_has_ended):
            return Stop(errors.cut_off(invoke.ENDING, self._output.number, b""))
        return None

    def end_by_drop(self, error: StreamError) -> Stop | None:
        """Once the reply is whole, only its usage can be missing, however the body ends."""
        if self.is_over:
            return None
        if not self.is_whole:
            return Stop(error)
        self._note_missing_usage()
        return self.end_body()

    def end_by_stall(self, error: StreamError) -> Stop | None:
        """Heartbeats after a whole reply are no failure, but there is no reason to wait for more of them."""
        if not self.is_whole:
            return Stop(error)
        self._note_missing_usage()
        if stop := self.end_reply():
            return stop
        self.end(stops=True)
        return None

    def _send_done(self, frame: Frame) -> None:
        quirks = self._repairer.quirks
        has_own_frame = bool(frame.raw) and (frame.data or b"").startswith(DONE.encode())
        is_readable = frame.cut or not frame.flawed
        if has_own_frame and is_readable and quirks.reads_done(frame):
            self._output.pass_on("done", frame)
            return
        self._output.note(("framing", None))
        self._output.add(Event("done", b"") if quirks.reads_only_json else own_done(frame.extras))

    def _note_missing_usage(self) -> None:
        """The stream is lost after the reply has ended. An app that bills by the usage would count nothing."""
        if self._repairer.rules.awaits_usage():
            self._output.note(("missing_usage", None))

    def end_reply(self) -> Stop | None:
        return self._repairer.flush() or self._judge_reply()

    def _judge_reply(self) -> Stop | None:
        """Note what only the whole reply shows."""
        if not self._is_judged:
            self._is_judged = True
            if faults := self._repairer.rules.faults_of_reply():
                self._output.note(*faults)
            self._answer.judge()
        return self._refuse_half_call()

    def _refuse_half_call(self) -> Stop | None:
        """LangChain and Anthropic's helper complete the JSON, and an agent then runs the call."""
        if self._requires_whole_calls and (half := self._repairer.rules.half_call()):
            return Stop(errors.half_call(half), Cause.HALF_CALL)
        return None
