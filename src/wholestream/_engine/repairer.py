"""Take an event through its API's rules, fit it to the SDK that will read it, and add it to the output.

- An event that the rules supply goes out before the one in hand.
- A vendor's event that comes before the API's opening one waits for it, since the SDKs' helpers raise on it there.
- An event that a later one may correct waits too, and so do those between them. At most 64 events wait.
"""

from collections.abc import Iterable
from typing import NamedTuple

from wholestream._apis.api import Api
from wholestream._apis.edit import Edit, Piece
from wholestream._apis.failures import has_other_purpose
from wholestream._apis.quirks import quirks_for
from wholestream._engine.classify import Received
from wholestream._engine.detect import MOST_EARLY_EVENTS, Brief
from wholestream._engine.failure import Cause, Stop
from wholestream._engine.output import Output, own_event
from wholestream._engine.rewrite import event_of
from wholestream._model.errors import MalformedError
from wholestream._model.events import Event
from wholestream._model.frame import Frame
from wholestream._model.json import Json, has_line_separator
from wholestream._model.payload import Payload
from wholestream._model.repairs import Fault
from wholestream._text.carry import REPLACEMENT
from wholestream._wires.wire import Wire


class _Edited(NamedTuple):
    """An event that has been through the rules, and has not gone out."""

    received: Received
    edit: Edit


class Repairer:
    """Holds the API that the stream is read as, with that API's rules and its SDK's quirks."""

    def __init__(self, brief: Brief, output: Output, api: Api, wire: Wire) -> None:
        self._brief = brief
        self._output = output
        self._escapes_separators = "line_separators" in brief.options["fix"]
        self._waiting: list[_Edited] = []
        self._unsent: Edit | None = None  # of an event that has stopped the stream, but may have good text
        self._begin(api, wire)

    def use(self, api: Api, wire: Wire) -> None:
        """The stream may show another API or wire than the request did."""
        if api is not self.api or wire is not self.wire:
            self._begin(api, wire)

    def take(self, received: Received) -> Stop | None:
        """Repair an event of the API, or a vendor's side event."""
        if received.lacked_type:
            self._output.note(("missing_field", None))
        if received.kind == "doubtful" and self._would_look_failed(received):
            self._output.note(("framing", None))
            self._drop(received)
            return None

        edit = self._apply_rules(received)
        frame = received.frame
        must_escape = self._escapes_separators and has_line_separator(frame.data or b"")
        if edit.is_empty() and received.is_sound and not (self._waiting or must_escape):  # as most events are
            data = frame.data or b""
            self._output.add(Event("event", frame.raw, frame.name, data, b"", received.value, self.api.name, edit.run))
            return None

        must_wait = (edit.too_early or edit.waits) and self._can_wait(received)
        self._waiting.append(_Edited(received, edit))
        if must_wait:
            self._drop(received)
            return None
        if len(self._waiting) == 1:
            return self._send(*self._waiting.pop())
        return self.send_waiting()

    def take_made(self, events: Iterable[Json], payload: Payload) -> Stop | None:
        """Repair events that were made from something else, such as a whole reply, whose `payload` is given."""
        for event in events:
            frame = Frame(b"", self.api.event_name(event), flawed=True)
            if stop := self.take(Received("event", event, frame, payload, is_ours=True)):
                return stop
        return None

    def send_waiting(self) -> Stop | None:
        self._put_opening_first()
        waiting = self._waiting
        self._waiting = []
        for received, edit in waiting:
            edit.run = None  # the fast path can only follow the latest frame, which this may not be
            if stop := self._send(received, edit):
                return stop
        return None

    def flush(self) -> Stop | None:
        """No more text will come: send all that waits or is held back."""
        if self._waiting and (stop := self.send_waiting()):
            return stop
        if not self.rules.holds_text():
            return None
        edit = Edit({})
        self.rules.release_all(edit)
        self.rules.channels.deliver(edit)
        if stop := self._output.note_or_refuse(edit.faults):
            return self._keep_good_text(edit, stop)
        self._send_own(edit.before)
        return None

    def flush_before_error(self) -> None:
        """Send the text that is held back, and the good text of the event that has stopped the stream."""
        edit = Edit({})
        if self._unsent:
            edit.released = [*self._unsent.released, *self._unsent.written]
        try:
            self.rules.release_all(edit)
        except MalformedError:  # a limit was passed, which is what the error will say
            self._output.note(*edit.faults)
            return
        pieces = _one_for_each_channel(edit.released)
        if self._brief.options["strict"]:
            pieces = [Piece(slot, text.partition(REPLACEMENT)[0]) for slot, text in pieces]
        self._output.note(*edit.faults)
        self._send_own(self.rules.channels.events_for([piece for piece in pieces if piece.text]))

    def _begin(self, api: Api, wire: Wire) -> None:
        self.api = api
        self.wire = wire
        self.quirks = quirks_for(api.quirks, wire, self._brief.sdk)
        self.rules = api.rules(self._brief.options, self._brief.request)
        self._reported_rules: set[str] = set()

    def _apply_rules(self, received: Received) -> Edit:
        payload = received.payload
        edit = Edit(received.value, payload.suspect, payload.leading_half, payload.size, self._reported_rules)
        try:
            self.rules.repair(edit)
            if edit.failure:
                self.rules.release_all(edit)
        except MalformedError as error:
            edit.refusal = error.with_traceback(None)
        if edit.released:
            self.rules.channels.deliver(edit)
        return edit

    def _send(self, received: Received, edit: Edit) -> Stop | None:
        edit.waits = False
        faults = list(edit.faults)
        event = None
        if not (edit.refusal or edit.dropped):
            event = self._event_for(received, edit, faults)
        loss = self._output.note_or_refuse(faults)
        if edit.refusal:
            return self._keep_good_text(edit, Stop(edit.refusal))
        if loss:
            return self._keep_good_text(edit, loss)

        self._send_own(edit.before)
        if event:
            self._output.add(event)
        else:
            self._drop(received)
        return Stop(edit.failure, Cause.DECLARED) if edit.failure else None

    def _keep_good_text(self, edit: Edit, stop: Stop) -> Stop:
        self._unsent = self._unsent or edit
        return stop

    def _event_for(self, received: Received, edit: Edit, faults: list[Fault]) -> Event:
        frame = self.quirks.fit(received.frame, received.value, self.api.event_name)
        has_separator = self._escapes_separators and has_line_separator(frame.data or b"")
        if has_separator:
            faults.append(("line_separators", None))
        needs_its_end = frame.cut and not self.rules.has_ended()  # or our error would be glued to it
        changed = edit.changed or received.lacked_type or has_separator or needs_its_end
        event = event_of("event", received, frame, faults, changed=changed)
        event.api = self.api.name

        # The fast path can repeat a change, but not a report of it or an event of our own.
        is_repeatable = event.raw is not None or (frame.is_usual and not faults and not edit.before)
        if is_repeatable:
            event.run = edit.run
        return event

    def _send_own(self, events: list[Json]) -> None:
        for event in events:
            self._output.add(own_event(event, self.api))

    def _drop(self, received: Received) -> None:
        self._output.add(Event("dropped", b"", value=received.value))

    def _put_opening_first(self) -> None:
        """The events that came too early go after the one that opens the reply, or that brings our opening with it."""
        for position, waiting in enumerate(self._waiting):
            if waiting.edit.too_early:
                continue
            if position > 0 and (self.rules.has_opened() or waiting.edit.before):
                self._output.note(("structure", None))
                self._waiting.insert(0, self._waiting.pop(position))
            return

    def _can_wait(self, received: Received) -> bool:
        if received.kind != "event" and self.quirks.skips(received.frame.name):
            return False  # the SDK will not look at it, so it does no harm where it is
        size = received.payload.size + sum(waiting.received.payload.size for waiting in self._waiting)
        return len(self._waiting) < MOST_EARLY_EVENTS and size <= self._brief.options["max_event_bytes"]

    def _would_look_failed(self, received: Received) -> bool:
        """Whether only its name says that an event is no failure, and the SDK must get it without that name."""
        loses_its_name = self.quirks.reads_only_json and bool(received.frame.name)
        return loses_its_name and not has_other_purpose(received.value, b"")


def _one_for_each_channel(pieces: list[Piece]) -> list[Piece]:
    by_channel: dict[str, list[Piece]] = {}
    for piece in pieces:
        by_channel.setdefault(piece.slot.name, []).append(piece)
    return [Piece(same[0].slot, "".join(piece.text for piece in same)) for same in by_channel.values()]
