"""Decide whether an event can go out as it came, and if not, make its new data."""

from typing import Any

from wholestream._engine.classify import Received
from wholestream._model import payload
from wholestream._model.events import Event, EventKind
from wholestream._model.frame import Frame
from wholestream._model.json import write
from wholestream._model.repairs import Fault
from wholestream._text.carry import well_formed


def event_of(kind: EventKind, received: Received, frame: Frame, faults: list[Fault], *, changed: bool) -> Event:
    """The event for a value, in a frame that may have been fitted to the reader. It adds to `faults`."""
    read = received.payload
    if frame.flawed:
        changed = True
        if not received.is_ours:
            faults.append(("framing", None))
    if read.invalid:
        changed = True
    elif not frame.is_usual and not payload.is_utf8(frame.raw):  # in a comment, say
        changed = True
        faults.append(("invalid_bytes", None))
    if changed or read.ill_formed:
        text, was_mended = write_mended(received.value, faults if read.ill_formed else [])
        if changed or was_mended:
            data = text.encode()
            value = payload.read(data).values[0] if was_mended else received.value
            return Event(kind, None, frame.name, data, frame.extras, value)
    return Event(kind, frame.raw, frame.name, frame.data or b"", frame.extras, received.value)


def write_mended(value: Any, faults: list[Fault]) -> tuple[str, bool]:
    """Serialise a value, and mend what is still ill formed outside its channels, such as an id or a vendor's field.

    Returns the JSON, and whether anything was mended.
    """
    text = write(value)
    kinds: list[str] = []
    mended = text if text.isascii() else well_formed(text, kinds.append)
    # A U+FFFD in a channel is already noted, and one elsewhere is not part of the reply.
    faults += [(kind, None) for kind in kinds if kind != "server_replacement"]
    return mended, mended != text
