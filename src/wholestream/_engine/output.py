"""Collect the events that leave the engine in one step.

- Whatever text goes out is UTF-8.
- A fault is noted first, and then travels with the next event. Each kind counts once in a channel of an event.
"""

from wholestream._apis.api import Api
from wholestream._engine import errors
from wholestream._engine.failure import Stop
from wholestream._model import payload
from wholestream._model.events import Event, EventKind, Events, MoreText
from wholestream._model.frame import Frame
from wholestream._model.json import Json, write
from wholestream._model.repairs import LOSSES, Fault, Repair, repair_of
from wholestream._text.carry import well_formed


class Output:
    """The events of the step in hand, and the faults that wait for an event to go with."""

    def __init__(self, *, is_strict: bool) -> None:
        self.number = 0  # of the latest event that came in
        self.events: Events = []
        self.is_strict = is_strict  # a lost character is a failure
        self.has_faults = False  # in the whole stream so far
        self.has_broken_call = False
        self.takes_tail = False  # the latest frame went out as it came
        self._repairs: list[Repair] = []
        self._noted: set[Repair] = set()  # in the event with `_noted_number`
        self._noted_number = 0

    def note(self, *faults: Fault) -> None:
        if self._noted_number != self.number:
            self._noted_number = self.number
            self._noted = set()
        for fault in faults:
            repair = repair_of(fault, self.number)
            if repair in self._noted:
                continue
            self._noted.add(repair)
            self._repairs.append(repair)
            self.has_faults = True
            if repair.kind == "broken_call":
                self.has_broken_call = True

    def note_or_refuse(self, faults: list[Fault]) -> Stop | None:
        """Note faults. Under `strict`, a lost character stops the stream."""
        self.note(*faults)
        if self.is_strict:
            for kind, channel in faults:
                if kind in LOSSES:
                    return Stop(errors.character_lost(repair_of((kind, channel), self.number)))
        return None

    def add(self, event: Event) -> None:
        if self._repairs:
            event.repairs = self._repairs
            self._repairs = []
        self.takes_tail = bool(event.raw)
        self.events.append(event)

    def add_more(self, more: MoreText) -> None:
        self.number += 1
        self.events.append(more)

    def add_tail(self, frame: Frame) -> None:
        """A frame's last byte goes out only if the rest of that frame did."""
        if self.takes_tail:
            self.add(Event("filler", frame.raw))

    def pass_on(self, kind: EventKind, frame: Frame) -> Stop | None:
        """A frame whose meaning is not ours to judge only has to be UTF-8."""
        raw = frame.raw
        if not (frame.is_binary or payload.is_utf8(raw)):
            if stop := self.note_or_refuse([("invalid_bytes", None)]):
                return stop
            raw = raw.decode("utf-8", "replace").encode()
        self.add(Event(kind, raw, frame.name, frame.data or b""))
        return None

    def take(self) -> Events:
        if self._repairs:
            self.events.append(Event("filler", b"", repairs=self._repairs))
            self._repairs = []
        taken = self.events
        self.events = []
        return taken


def own_event(value: Json, api: Api) -> Event:
    """An event that the server did not send. A field that it copies from an earlier one may still be ill formed."""
    text = write(value)
    if not text.isascii() and (mended := well_formed(text)) != text:
        text = mended
        value = payload.first_object(mended.encode())
    return Event("event", None, api.event_name(value), text.encode(), value=value, api=api.name)


def own_done(extras: bytes = b"") -> Event:
    return Event("done", None, data=payload.DONE.encode(), extras=extras)
