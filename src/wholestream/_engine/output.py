"""Collect the events that leave the engine in one step.

- Whatever text goes out is UTF-8.
- A fault is noted first, and then travels with the next event. Each kind counts once in a channel of an event.
"""

from wholestream._apis.api import Api
from wholestream._engine import errors
from wholestream._engine.failure import Failure, Step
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
        self._failed: tuple[Events, Failure] | None = None  # the step's good events, and what ended them

    def note(self, *faults: Fault) -> None:
        if self._noted_number != self.number:
            self._noted_number, self._noted = self.number, set()
        for fault in faults:
            repair = repair_of(fault, self.number)
            if repair not in self._noted:
                self.has_faults = True
                self.has_broken_call |= repair.kind == "broken_call"
                self._noted.add(repair)
                self._repairs.append(repair)

    def note_or_refuse(self, faults: list[Fault]) -> Failure | None:
        """Note faults, and return the failure that `strict` makes of a lost character."""
        self.note(*faults)
        losses = [fault for fault in faults if fault[0] in LOSSES] if self.is_strict else []
        return Failure(errors.character_lost(repair_of(losses[0], self.number))) if losses else None

    def add(self, event: Event) -> None:
        if self._repairs:
            event.repairs, self._repairs = self._repairs, []
        self.takes_tail = bool(event.raw)
        self.events.append(event)

    def add_more(self, more: MoreText) -> None:
        self.number += 1
        self.events.append(more)

    def add_tail(self, frame: Frame) -> None:
        """A frame's last byte goes out only if the rest of that frame did."""
        if self.takes_tail:
            self.add(Event("filler", frame.raw))

    def pass_on(self, kind: EventKind, frame: Frame) -> Failure | None:
        """A frame whose meaning is not ours to judge only has to be UTF-8."""
        raw = frame.raw
        if not (frame.is_binary or payload.is_utf8(raw)):
            if failure := self.note_or_refuse([("invalid_bytes", None)]):
                return failure
            raw = raw.decode("utf-8", "replace").encode()
        self.add(Event(kind, raw, frame.name, frame.data or b""))
        return None

    def take(self) -> Events:
        if self._repairs:
            self.events.append(Event("filler", b"", repairs=self._repairs))
            self._repairs = []
        taken, self.events = self.events, []
        return taken

    def fail(self, failure: Failure, start: int) -> None:
        """End the step's good events at `start`. What is added from now on is the failure's notice."""
        events = self.take()
        if failure.is_half_call:  # all of the reply is good, and the stages must see it
            start = len(events)
        failure.number, failure.last_events = self.number, events[start:]
        self._failed = events[:start], failure

    def take_step(self) -> Step:
        if self._failed:
            (events, failure), self._failed = self._failed, None
            failure.notice = self.take()
            return events, failure
        if self._repairs:
            return self.take(), None
        events, self.events = self.events, []
        return events, None


def own_event(value: Json, api: Api) -> Event:
    """An event that the server did not send. A field that it copies from an earlier one may still be ill formed."""
    text = write(value)
    if not text.isascii() and (mended := well_formed(text)) != text:
        text, value = mended, payload.first_object(mended.encode())
    return Event("event", None, api.event_name(value), text.encode(), value=value, api=api.name)


def own_done(extras: bytes = b"") -> Event:
    return Event("done", None, data=payload.DONE.encode(), extras=extras)
