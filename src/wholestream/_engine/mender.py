"""The slow path: decide what each frame is, and apply the one rule for it.

- Held text goes out before whatever ends the stream.
- A rule that must end the stream raises a `StreamError`, which the engine hands to `fail`.
"""

from contextlib import suppress
from typing import Any

import msgspec

from wholestream._apis import APIS, api_of_event
from wholestream._apis.base import Api, obj, string
from wholestream._apis.failures import as_error, is_failure, message_of
from wholestream._apis.heartbeats import is_heartbeat
from wholestream._channels import Channels, Json
from wholestream._engine.sender import OURS, Sender
from wholestream._model.deltas import Pending
from wholestream._model.errors import MalformedError, StreamError, TruncatedError, as_event
from wholestream._model.options import Options
from wholestream._model.report import Reporter
from wholestream._sse import payload
from wholestream._sse.frame import Frame
from wholestream._sse.payload import DONE, Payload
from wholestream._text.printable import quote


class Mender:
    def __init__(self, settings: Options, api: str | None, reporter: Reporter, deltas: Pending | None) -> None:
        self._settings = settings
        self._reporter = reporter
        self._deltas = deltas
        self.channels = Channels(settings, reporter)
        self.send = Sender(self.channels, reporter, deltas, strict=settings["strict"])
        self.out = self.send.out
        self.api_name = api  # None until an event tells
        self.api: Api = APIS.get(api or "", APIS["chat"])(settings, self.channels, reporter, deltas)
        self._guessing = settings["api"] is None and api != "other"  # the first event may overrule the path
        self.over = False  # after [DONE] or an error, nothing more is read
        self.frame = OURS  # the one in hand
        self.heartbeats = 0
        self.muted = 0  # the heartbeats that the SDK would have crashed on
        self.idle_events = 0  # the heartbeats that have an event number
        self._owes_done = False  # a JSON reply has become a stream
        self._ignored = (-1, b"")  # the last text that was no event, and when; it may say why the stream stops

    @property
    def mending(self) -> bool:
        """Whether events are read as an API's. Delta readers assume chat until an event tells."""
        return not self.over and self.api_name != "other" and (self.api_name is not None or self._deltas is not None)

    def stands_alone(self, data: bytes) -> bool:
        if self.api_name == "other":
            return False
        read = payload.read(data)
        if self.api_name is None and not any(api_of_event(obj(value)) for value in read.values):
            return False
        return not read.unreadable or (not read.values and is_heartbeat(read.unreadable, b""))

    def take(self, frame: Frame) -> None:
        self.frame = frame
        if frame.data is None and frame.name != b"error":
            if frame.stray and self._ignored[0] != self._reporter.event:
                self._ignored = self._reporter.event, frame.stray[:1000]
            self._heartbeat(frame, None)
            return
        self._reporter.event += 1
        if not self.over and self.api_name != "other":
            read = payload.read_frame(frame)
            if self._guessing:
                self._recognise(read, frame)
            if self.mending:
                self._take_values(frame, read)
                return
        if self._settings["stall_timeout"] and _is_heartbeat_frame(frame):
            self._count_idle()
        self.send.unread(frame)

    def _recognise(self, read: Payload, frame: Frame) -> None:
        """The first event that says anything decides the API."""
        for value in [*read.values, read.unreadable]:
            if api := self.api.name if self.api.recognises(obj(value)) else api_of_event(obj(value)):
                self.api_name, self._guessing = api, False
                if api != self.api.name:
                    self.api = APIS[api](self._settings, self.channels, self._reporter, self._deltas)
            elif value == DONE or "choices" in obj(value) or is_heartbeat(value, frame.name):
                continue
            elif self.api_name is None:
                self._unknown_api(value, frame)
            return

    def _unknown_api(self, value: Any, frame: Frame) -> None:
        if self._deltas is None:
            self.api_name = "other"
        elif not (is_failure(value, frame.name, owned=False) or string(value).startswith("{")):
            self.api_name = "other"
            raise MalformedError(
                "the first event is not from chat, completions, Responses or Messages "
                f"(if the stream is, name it with the option api): {quote(frame.data)}"
            )

    def _take_values(self, frame: Frame, read: Payload) -> None:
        values = [*read.values, read.unreadable] if read.unreadable or not read.values else read.values
        if len(values) > 1 or (read.flawed and read.values):
            frame = msgspec.structs.replace(frame, raw=b"", flawed=True)  # no one value may forward these bytes
        self.channels.may_pair = read.leading_half
        for position, value in enumerate(values):
            if position:
                self._reporter.event += 1
                frame = Frame(b"", self.api.name_of(obj(value)), flawed=True, cut=frame.cut)
            self._take_value(value, frame, read)
            if self.over:
                break

    def _take_value(self, value: Any, frame: Frame, read: Payload) -> None:
        if isinstance(value, dict) and "type" not in value:
            self.api.supply_type(value, frame.name)
        owned = isinstance(value, dict) and self.api.owns(value)
        if value == DONE:
            self._done(frame)
        elif is_failure(value, frame.name, owned=owned) or self.api.sdk_raises(value, frame.name):
            self._server_failure(value, frame, read)
        elif not owned and is_heartbeat(value, frame.name):
            self.idle_events += 1
            self._heartbeat(frame, value)
        elif not isinstance(value, dict):
            self._unreadable(value, frame)
        elif (frame.bare or not owned) and (events := self.api.unroll(value)):
            self._whole_reply(events, read)
        else:
            if not owned:
                self._ignored = self._reporter.event, (frame.data or b"")[:1000]
            self._event(value, frame, read)

    def _event(self, event: Json, frame: Frame, read: Payload) -> None:
        self.api.mend(event)
        if self._settings["stall_timeout"] and frame is not OURS and self.api.is_idle(event):
            self._count_idle()
        if cause := self.api.failure(event):
            self.api.give_up()
        self.send.event(self.api, event, frame, read)
        if cause:
            raise as_error(cause)

    def _whole_reply(self, events: list[Json], read: Payload) -> None:
        self._reporter.note("body_mode")
        for event in events:
            self._event(event, OURS, read)
        self._owes_done = self.api.ends_with_done
        self.api.ended |= self._owes_done

    def _heartbeat(self, frame: Frame, value: Any) -> None:
        self.heartbeats += 1
        if not self.mending:
            self.send.unread(frame)
        elif frame.cut and (self._owes_done or self.channels.holding or not self.api.ended):
            self.out.heartbeat()  # an event of ours may follow, and must not be glued to this
        elif frame.cut or frame.is_comment or self.api.sdk_survives(frame, value, after_id=self.out.after_id):
            self.send.unread(frame)
        else:
            self.muted += 1
            self.out.heartbeat(blank=frame.raw.isspace())

    def _count_idle(self) -> None:
        self.idle_events += 1
        self.heartbeats += 1

    def _done(self, frame: Frame) -> None:
        self.send.held_text(self.api)
        self._end()
        plain = frame.raw and (frame.data or b"").startswith(DONE.encode()) and (frame.cut or not frame.flawed)
        if plain and not (self.api.needs_names and frame.name):  # that SDK would parse a named one as JSON
            self.send.unread(frame)
        else:
            self._reporter.note("framing")
            self.out.event(DONE, replacing=frame)

    def _server_failure(self, value: Any, frame: Frame, read: Payload) -> None:
        if events := self.api.rescue(message_of(value)):
            self._reporter.note("parse_error")
            for event in events:
                self._event(event, OURS, read)
            self.out.event(DONE)
            self._end()
        elif self.api.sdk_raises(value, frame.name):
            self.send.server_error(self.api, value, frame, read)
            self._end()
            self._reporter.fail(as_error(value))
        else:
            self._reporter.note("framing")
            raise as_error(value)

    def _unreadable(self, value: Any, frame: Frame) -> None:
        event, text = self._reporter.event, quote(value if isinstance(value, str) else payload.write(value))
        if not frame.cut:
            raise MalformedError(f"event {event} cannot be read: {text}")
        if not self.api.ended:
            raise TruncatedError(f"the stream was cut off inside event {event}: {text}")
        self._reporter.note("framing")  # the reply is whole without it

    def _end(self) -> None:
        self.over, self.send.strict = True, False

    def finish(self) -> None:
        """The body has ended cleanly."""
        if not self.mending:
            return
        if self._settings["require_end"] and not self.api.ended:
            event, ignored = self._ignored
            raise TruncatedError(
                f"the stream was cut off: it stopped without {self.api.ending}, after {self._reporter.event} events"
                + (f" and this text: {quote(ignored)}" if event == self._reporter.event else "")
                + ". If this server never marks the end, pass require_end=False"
            )
        self.send.held_text(self.api)
        if self._owes_done:
            self.out.event(DONE)

    def fail(self, error: StreamError, *, in_band: bool = True) -> None:
        if self.over:
            return
        with suppress(StreamError):  # a limit that is reached stays reached
            self.send.text_before_error(self.api)
        self._end()
        if in_band:
            self.out.event(payload.write(as_event(error)), b"error")
        self._reporter.fail(error)


def _is_heartbeat_frame(frame: Frame) -> bool:
    read = payload.read(frame.data or b"")
    return is_heartbeat(read.values[0] if read.values else read.unreadable, frame.name)
