"""Decide whether a stream has ended well, and tell the reader if it has not. No SDK notices a stream that just stops.

- Held text goes out before whatever ends the stream.
- A stream fails at most once.

A reply is *whole* once nothing of it is missing. Its stream is *over* after `[DONE]` or an error, and from there on
nothing is a failure any more. It is *stopped* if its body is not even passed on to the end.
"""

from time import monotonic

from msgspec.structs import replace

from wholestream._apis import invoke
from wholestream._apis.failures import EMPTY, as_error, calls_itself_error, message_of
from wholestream._engine import errors
from wholestream._engine.answer import Answer
from wholestream._engine.classify import Item
from wholestream._engine.failure import Failure
from wholestream._engine.heartbeats import is_heartbeat
from wholestream._engine.output import Output, own_done
from wholestream._engine.rewrite import event_of
from wholestream._engine.sender import Sender
from wholestream._model.errors import TruncatedError
from wholestream._model.events import Event
from wholestream._model.frame import Frame
from wholestream._model.json import objects, write
from wholestream._model.options import Options
from wholestream._model.payload import DONE
from wholestream._model.repairs import Fault
from wholestream._model.reply import StreamError
from wholestream._wires.amazon import CHUNKS

_LONGEST_ODDITY = 1000  # bytes
_MOST_LATE_HEARTBEATS = 16
_PATIENCE = 0.25  # seconds


class Ending:
    """Knows whether the stream is over, and has a rule for each thing that may end it."""

    def __init__(self, options: Options, sender: Sender, answer: Answer, output: Output) -> None:
        self.is_over = False  # by `[DONE]`, the server's error or our own
        self.is_stopped = False  # we have ended it, so the rest of the body is not even passed on
        self.drop: TruncatedError | None = None  # set once the source has raised
        self.has_events = False  # of the API
        self.last_event_at = 0.0  # by the monotonic clock
        self._late_heartbeats = 0
        self._requires_end = options["require_end"]
        self._requires_whole_calls = options["require_whole_calls"]
        self._sender = sender
        self._answer = answer
        self._output = output
        self._invoke_has_ended = False
        self._owes_done = False  # a whole reply has become a stream, which still lacks its `[DONE]`
        self._oddity = (-1, b"")  # an event's number, and text from there that was not the API's; it may explain a cut
        self.doubtful: Item | None = None  # an item that may mean a failure, if no event has come since

    @property
    def may_add_events(self) -> bool:
        """Whether an event of ours would follow, if the body ended here."""
        return self._owes_done or self._sender.rules.holds_text() or not self.is_whole

    @property
    def is_whole(self) -> bool:
        return self._owes_done or self._invoke_has_ended or self._sender.rules.has_ended()

    # What may explain a cut.

    def note_side_event(self, item: Item) -> None:
        self.doubtful = item if item.kind == "doubtful" else None
        self.note_oddity(item.frame.data or b"")

    def note_stray(self, frame: Frame) -> None:
        """A proxy may write its error page into the stream. Its first lines say the most."""
        if frame.stray and self._oddity[0] != self._output.number:
            self.note_oddity(frame.stray)

    def note_stray_data(self, item: Item) -> None:
        """Text that passes as a heartbeat may be a proxy's last words, such as `502 Bad Gateway`."""
        if type(item.value) is str and not is_heartbeat(item.value, item.frame.name):
            self.note_oddity(item.frame.data or b"")

    def note_oddity(self, text: bytes) -> None:
        self._oddity = self._output.number, text[:_LONGEST_ODDITY]

    def cut_off(self) -> StreamError:
        number, text = self._oddity
        if number == self._output.number and text == DONE.encode() and not self.has_events:
            return errors.early_done(EMPTY)
        if text.startswith(b"\0") and not self._output.number:
            return errors.binary(text)
        return errors.cut_off(
            self._sender.api.ending, self._output.number, text if number == self._output.number else b""
        )

    def unknown_api(self) -> StreamError:
        return errors.unknown_api(self._oddity[1])

    # What a server sends.

    def take_done(self, frame: Frame) -> Failure | None:
        """Proxies add `[DONE]` to a stream that was cut, so it ends a reply only where the API itself uses it."""
        sender = self._sender
        lacks_end = self._requires_end and not self.is_whole
        if lacks_end and not sender.api.ends_with_done:
            self.note_oddity(DONE.encode())
            self._output.add(Event("heartbeat", b"" if sender.quirks.reads_only_json else None))
            return None
        if lacks_end and self.doubtful:
            return Failure(as_error(self.doubtful.value))
        if failure := sender.flush():
            return failure
        if lacks_end and (lack := sender.rules.lack_at_done()):
            return Failure(errors.early_done(lack))
        if failure := self._judge_reply():
            return failure
        self._end()
        self._send_done(frame)
        return None

    def take_final_event(self) -> Failure | None:
        """The API's final event has gone out."""
        self._answer.judge()
        failure = self._refuse_half_call()
        last = self._output.events[-1] if self._output.events else None
        # On `message_stop`, Anthropic's helper hands the app the whole message, with the call's JSON completed.
        if failure and type(last) is Event and last.kind == "event" and self._sender.api.only_ends(last.value):
            self._output.events[-1] = Event("filler", b"", repairs=last.repairs)
            failure.withheld = [replace(last, repairs=())]
        return failure

    @property
    def has_half_call(self) -> bool:
        """Whether the reply would fail for half a call, if it ended here."""
        return self._requires_whole_calls and self._sender.rules.half_call() is not None

    def _send_done(self, frame: Frame) -> None:
        reader = self._sender.quirks
        stands_alone = frame.raw and (frame.data or b"").startswith(DONE.encode()) and (frame.cut or not frame.flawed)
        if stands_alone and reader.reads_done(frame):
            self._output.pass_on("done", frame)
            return
        self._output.note(("framing", None))
        self._output.add(Event("done", b"") if reader.reads_only_json else own_done(frame.extras))

    def take_whole_reply(self, item: Item) -> Failure | None:
        """A server that ignores `stream` sends its reply as plain JSON, in which the SDK finds no event at all."""
        sender, api = self._sender, self._sender.api
        self._output.note(("body_mode", None))
        failure = sender.send_made(api.reply_to_events(item.value), item.payload)
        self._owes_done = api.ends_with_done and not sender.rules.lack_at_done()
        return failure

    def take_error(self, item: Item) -> Failure | None:
        """Servers spell an error in many ways, and each SDK raises on only one. It skips the others, or crashes."""
        sender = self._sender
        if rest := sender.rules.rest_of_reply(message_of(item.value)):
            self._output.note(("parse_error", None))
            if failure := sender.send_made(rest, item.payload):
                return failure
            self._output.add(own_done())
            self._end()
            return None
        return Failure(as_error(item.value), told_by=item)

    def take_unreadable(self, item: Item) -> Failure | None:
        """Reading on could splice two answers together, so this ends the stream, unless the reply is whole anyway."""
        number, api = self._output.number, self._sender.api
        if number == 1 and item.frame.bare and any(map(api.recognises, objects(item.value))):
            return Failure(errors.json_array())
        if not (item.frame.cut or self._sender.rules.had_final_event()):
            return Failure(errors.unreadable(number, item.value))
        if not self.is_whole:
            return Failure(errors.cut_inside(number, item.value))
        self._output.note(("framing", None))
        self._note_missing_usage()
        return None

    def take_cut_frame(self, is_foreign: bool) -> Failure | None:
        """A frame that states its length proves a cut, even in a stream whose ending we do not know."""
        if is_foreign or not self.is_whole:
            return Failure(errors.cut_inside_frame(self._output.number + 1))
        self._output.note(("framing", None))
        return None

    # What a source does.

    def end_body(self) -> Failure | None:
        if self._requires_end and not self.is_whole:
            last = self.doubtful
            was_error = last and calls_itself_error(last.value, last.frame.name)
            return Failure(as_error(last.value) if last and was_error else self.cut_off())
        if failure := self._end_reply():
            return failure
        if self._owes_done:
            self._output.add(own_done())
        return None

    def note_foreign_event(self, frame: Frame) -> None:
        if self._sender.wire is CHUNKS:
            self._invoke_has_ended = invoke.is_last_event(frame.data or b"", is_first=self._output.number == 1)

    def end_foreign_body(self) -> Failure | None:
        """Of the streams that we do not read, only those behind Bedrock's `invoke` have an ending that we know."""
        if self._sender.wire is CHUNKS and self._requires_end and not (self.is_over or self._invoke_has_ended):
            return Failure(errors.cut_off(invoke.ENDING, self._output.number, b""))
        return None

    def end_by_drop(self) -> Failure | None:
        """Once the reply is whole, only its usage can be missing, however the body ends."""
        assert self.drop
        if self.is_over:
            return None
        if not self.is_whole:
            return Failure(self.drop)
        self._note_missing_usage()
        return self.end_body()

    def note_heartbeat(self) -> None:
        """The SDKs read to the end of the body, so heartbeats after the API's final event would hold them for ever.

        A few that come at once may still be followed by the body's end, which lets the connection be used again.
        """
        if self.is_over or self._sender.rules.had_final_event():
            self._late_heartbeats += 1
            if self._late_heartbeats > _MOST_LATE_HEARTBEATS or monotonic() - self.last_event_at > _PATIENCE:
                self.is_over = self.is_stopped = True

    def stall(self, error: StreamError) -> Failure | None:
        """Heartbeats after a whole reply are no failure, but there is no reason to wait for more of them."""
        if not self.is_whole:
            return Failure(error)
        self._note_missing_usage()
        if failure := self._end_reply():
            return failure
        self.is_over = self.is_stopped = True
        return None

    def _note_missing_usage(self) -> None:
        """The stream is lost after the reply has ended. An app that bills by the usage would count nothing."""
        if self._sender.rules.awaits_usage():
            self._output.note(("missing_usage", None))

    def _end_reply(self) -> Failure | None:
        if failure := self._sender.flush():
            return failure
        return self._judge_reply()

    def _judge_reply(self) -> Failure | None:
        """Note what only the whole reply shows."""
        if faults := self._sender.rules.faults_of_reply():
            self._output.note(*faults)
        self._answer.judge()
        return self._refuse_half_call()

    def _refuse_half_call(self) -> Failure | None:
        """LangChain and Anthropic's helper complete the JSON, and an agent then runs the call."""
        half = self._sender.rules.half_call() if self._requires_whole_calls else None
        return Failure(errors.half_call(half), is_half_call=True) if half else None

    # Failing.

    def fail(self, failure: Failure, start: int) -> None:
        """End the stream. The output from `start` on belongs to the failure."""
        if self.is_over:
            self.is_stopped = True
            return
        if self.drop and isinstance(failure.error, TruncatedError) and not (failure.told_by or failure.is_half_call):
            failure.error = self.drop  # it is the cause of the cut
        self._sender.send_waiting()
        self._output.fail(failure, start)
        self._end()
        servers_own = self._servers_notice(failure.told_by) if failure.told_by else None
        if servers_own:
            self._output.add(servers_own)
        # After the server's own error its body passes to the end, unless the reader would raise nothing on it.
        self.is_stopped = not servers_own or self._sender.quirks.errors == "raised"
        if self.is_stopped:
            self._output.add(self._own_notice(failure))

    def overrule(self, failure: Failure) -> None:
        """End the stream with a stage's failure, which lies before whatever has come since."""
        self._end()
        self.is_stopped = failure.is_from_stage = True
        failure.notice = [self._own_notice(failure)]

    def _servers_notice(self, item: Item) -> Event | None:
        """The server's error event, if the reader would raise on it with its cause."""
        reader = self._sender.quirks
        if not reader.raises_on(item.value, item.frame.name):
            self._output.note(("framing", None))
            return None
        if reader.errors != "event" and not reader.yields_errors:
            return None
        faults: list[Fault] = []
        event = event_of("error", item, item.frame, faults, changed=False)
        self._output.note(*faults)
        return event

    def _own_notice(self, failure: Failure) -> Event:
        reader = self._sender.quirks
        failure.must_raise = reader.errors == "raised" or self._would_stop_a_retry(failure)
        is_told = failure.is_declared and reader.yields_errors  # an event of ours would be no more than that one
        if failure.must_raise or is_told or failure.error is self.drop:
            return Event("error", b"")
        is_named = reader.errors == "event" and not reader.reads_only_json
        return Event("error", None, b"error" if is_named else b"", write(reader.error_event(failure.error)).encode())

    def _would_stop_a_retry(self, failure: Failure) -> bool:
        """google-genai gives up on a continuation whose first event is an error, but not on one that raises."""
        is_empty = isinstance(failure.error, TruncatedError) and not self._output.number
        return is_empty and self._sender.quirks.retry_field in self._sender.request

    def _end(self) -> None:
        self.is_over = True
        self._output.is_strict = False  # no character of the reply can be lost any more
