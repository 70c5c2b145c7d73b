"""The one place where bytes leave the engine, and deltas too if they are wanted."""

import json
from typing import Any, Literal

import msgspec

from wholestream._apis.api import Api, Translator
from wholestream._apis.edit import Edit
from wholestream._model import payload
from wholestream._model.deltas import Translation
from wholestream._model.events import Run
from wholestream._model.frame import Frame
from wholestream._model.json import Json, write
from wholestream._model.payload import Payload
from wholestream._text.carry import well_formed
from wholestream._wires.sse.writer import Writer

# How a reader is told of a failure. With `raised`, the pump raises it from the stream of bytes.
ErrorStyle = Literal["event", "unnamed event", "raised"]

OWN_FRAME = Frame(b"", flawed=True)  # stands for the frame of an event that the server did not send


class Translated(msgspec.Struct):
    """One event that went out, and its deltas."""

    data: bytes | str
    deltas: Translation
    run: Run | None  # if the fast path takes the next events, they continue its text


# A string is the text of an event that the fast path took. It is otherwise the same as the event before it.
Translations = list[Translated | str]


def take_deltas(translations: Translations) -> Translation:
    """Empty the translations of an engine whose fast path is off."""
    deltas = [delta for event in translations if isinstance(event, Translated) for delta in event.deltas]
    translations.clear()
    return deltas


class Output(Writer):
    """A writer that knows the API's events, and can translate each one that it writes."""

    def __init__(self) -> None:
        super().__init__()
        self.translations: Translations = []
        self.translator: Translator | None = None

    def send(self, edit: Edit, frame: Frame) -> None:
        """Pass on an event as it came."""
        self.forward(frame)
        if self.translator:
            deltas = self.translator.translate(edit.event)
            self.translations.append(Translated(frame.data or b"", deltas, edit.run))

    def send_anew(self, edit: Edit, data: str, name: bytes, frame: Frame) -> None:
        """Write an event with new data, in a frame's place."""
        self.write(data, name, frame)
        if self.translator:
            deltas = self.translator.translate(json.loads(data))  # writing it may have repaired it further
            self.translations.append(Translated(data, deltas, edit.run))

    def send_own(self, events: list[Json], api: Api) -> None:
        for event in events:
            self.send_anew(Edit(event), _write_soundly(event), api.event_name(event), OWN_FRAME)


def frame_for_sdk(frame: Frame, event: Json, api: Api) -> tuple[Frame, bytes]:
    """The frame without what the API's SDK cannot read, and the name that the event must have."""
    if api.sdk.reads_only_json and not frame.only_data and frame is not OWN_FRAME:
        frame = Frame(frame.raw, data=frame.data, flawed=True)
    if frame is OWN_FRAME or not api.sdk.reads_name(frame.name):
        return frame, api.event_name(event) or frame.name
    return frame, frame.name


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
    text = write(value)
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
    text = write(value)
    return text if text.isascii() else well_formed(text)
