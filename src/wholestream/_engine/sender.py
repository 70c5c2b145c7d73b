"""Send events on. One that needed no change goes out as the bytes that came in."""

import json
from typing import Any

import msgspec

from wholestream._apis.base import Api
from wholestream._channels import Channels, Json, Piece
from wholestream._model.deltas import Pending
from wholestream._model.errors import MalformedError
from wholestream._model.report import Reporter
from wholestream._sse import payload
from wholestream._sse.frame import Frame
from wholestream._sse.payload import Payload
from wholestream._sse.writer import Writer
from wholestream._text.carry import well_formed

OURS = Frame(b"", flawed=True)  # stands for an event that the server did not send


class Sender:
    def __init__(self, channels: Channels, reporter: Reporter, deltas: Pending | None, *, strict: bool) -> None:
        self._channels = channels
        self._reporter = reporter
        self._deltas = deltas
        self.strict = strict
        self.out = Writer()

    def event(self, api: Api, event: Json, frame: Frame, read: Payload) -> None:
        """An event that `api` has mended, after the held text that it ends."""
        name = frame.name
        if frame is OURS or (api.needs_names and name in (b"", b"ping")):
            name = api.name_of(event) or name
        text = self._rewritten(event, frame, name, read)
        self._released(api)
        self._write(text, name, frame)
        if self._deltas is not None:
            self._deltas += api.read(json.loads(text) if text and read.suspect else event)

    def server_error(self, api: Api, value: Any, frame: Frame, read: Payload) -> None:
        self.text_before_error(api)
        self._write(self._rewritten(value, frame, frame.name, read), frame.name, frame)

    def unread(self, frame: Frame) -> None:
        """A frame whose meaning is not ours to judge. It only has to be UTF-8."""
        if not payload.is_utf8(frame.raw):
            self._reporter.note("invalid_bytes")
            self._check_strict()
            frame = msgspec.structs.replace(frame, raw=frame.raw.decode("utf-8", "replace").encode())
        self.out.forward(frame)

    def held_text(self, api: Api) -> None:
        api.give_up()
        self._released(api)

    def text_before_error(self, api: Api) -> None:
        api.give_up()
        self._carry(api, self._channels.abandon_event())

    def _released(self, api: Api) -> None:
        self._check_strict()
        self._carry(api, self._channels.end_event())

    def _carry(self, api: Api, pieces: list[Piece]) -> None:
        for event in api.carriers(pieces) if pieces else ():
            self.out.event(payload.write(event), api.name_of(event))
            if self._deltas is not None:
                self._deltas += api.read(event)

    def _rewritten(self, value: Any, frame: Frame, name: bytes, read: Payload) -> str | None:
        """The event's new data, or `None` if the bytes that came in will do."""
        reframed = frame.flawed or name != frame.name
        if reframed and frame is not OURS:
            self._reporter.note("framing")
        changed = reframed or self._channels.changed or read.invalid
        if not read.invalid and not payload.is_utf8(frame.raw):  # outside the data
            self._reporter.note("invalid_bytes")
            changed = True
        if not (changed or read.suspect):
            return None
        text = payload.write(value)
        mended = mend_outside_channels(text, self._reporter) if read.suspect else text
        return mended if changed or mended != text else None

    def _write(self, text: str | None, name: bytes, frame: Frame) -> None:
        if text is None:
            self.out.forward(frame)
        else:
            self.out.event(text, name, frame)

    def _check_strict(self) -> None:
        if self.strict and (loss := self._reporter.first_loss):
            raise MalformedError(
                f"a character was lost in event {loss.event} ({loss.kind}); without strict=True it becomes U+FFFD"
            )


def mend_outside_channels(text: str, reporter: Reporter) -> str:
    """Mend what is left ill formed in serialised JSON. A U+FFFD in it is already counted, or is not text."""
    return well_formed(text, lambda kind: None if kind == "server_replacement" else reporter.note(kind))
