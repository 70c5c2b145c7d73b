"""The one place where bytes leave the engine, and deltas too if they are wanted."""

import json
from typing import Any

import msgspec

from wholestream._apis.api import Api, Translator
from wholestream._model.deltas import Translation
from wholestream._model.edit import Edit
from wholestream._model.json import Json
from wholestream._sse import payload
from wholestream._sse.frame import Frame
from wholestream._sse.payload import Payload
from wholestream._sse.writer import Writer
from wholestream._text.carry import well_formed

OWN_FRAME = Frame(b"", flawed=True)  # stands for the frame of an event that the server did not send

# For each event that went out, its deltas. A string is more text for the last delta of the event before it.
Translations = list[Translation | str]


class Output(Writer):
    """A writer that knows the API's events, and can translate each one that it writes."""

    def __init__(self) -> None:
        super().__init__()
        self.translations: Translations = []
        self.translator: Translator | None = None

    def send(self, event: Json, data: str | None, name: bytes, frame: Frame, *, stale: bool) -> None:
        """Write an event of the server's. `stale` says that `data` was repaired further than `event`."""
        self.replace(frame, data, name)
        if self.translator:
            self.translations.append(self.translator.translate(json.loads(data) if data and stale else event))

    def send_own(self, events: list[Json], api: Api) -> None:
        for event in events:
            data = _write_soundly(event)
            self.write(data, api.event_name(event))
            if self.translator:
                self.translations.append(self.translator.translate(event if data.isascii() else json.loads(data)))


def new_data(edit: Edit, value: Any, frame: Frame, name: bytes, read: Payload) -> str | None:
    """The data to write for a value, or `None` if the frame's own bytes will do. Faults go in the edit."""
    changed = edit.changed or read.invalid
    if frame.flawed or name != frame.name:
        changed = True
        if frame is not OWN_FRAME:
            edit.note("framing")
    if not (read.invalid or frame.raw.isascii() or payload.is_utf8(frame.raw)):  # in a comment, say
        changed = True
        edit.note("invalid_bytes")
    if not read.ill_formed:
        return _write_soundly(value) if changed else None
    text = payload.write(value)
    repaired = repair_outside_channels(edit, text)
    return repaired if changed or repaired != text else None


def repair_outside_channels(edit: Edit, text: str) -> str:
    """Repair what is still ill formed in serialised JSON, such as an id or a vendor's field."""
    faults: list[str] = []
    text = well_formed(text, faults.append)
    # A U+FFFD in a channel is already noted, and one elsewhere is not part of the reply.
    edit.faults += [(fault, None) for fault in faults if fault != "server_replacement"]
    return text


def as_utf8(frame: Frame) -> Frame:
    return msgspec.structs.replace(frame, raw=frame.raw.decode("utf-8", "replace").encode())


def _write_soundly(value: Any) -> str:
    """A repairer may have copied a field from an earlier event, where its faults have already been reported."""
    text = payload.write(value)
    return text if text.isascii() else well_formed(text)
