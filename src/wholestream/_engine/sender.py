"""Take an event through its API's repairer, fit it to the reader, and add it to the output.

- The repairer's own events go out before the one in hand.
- A vendor's event that comes before the API's opening one waits for it, since the SDKs' helpers raise on it there.
- An event that a later one may correct waits too, and so do those between them. At most 64 events wait.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from wholestream._apis.api import Api
from wholestream._apis.edit import Edit
from wholestream._apis.failures import has_other_purpose
from wholestream._apis.quirks import quirks_for
from wholestream._apis.repairer import Repairer
from wholestream._engine.classify import Item
from wholestream._engine.detect import MOST_EARLY_EVENTS
from wholestream._engine.failure import Failure
from wholestream._engine.output import Output, own_event
from wholestream._engine.rewrite import event_of
from wholestream._model.events import Event
from wholestream._model.frame import Frame
from wholestream._model.json import Json, has_line_separator
from wholestream._model.options import Options
from wholestream._model.payload import Payload
from wholestream._model.repairs import Fault
from wholestream._model.request import Request
from wholestream._wires.wire import Wire


class Sender:
    """Holds the API that the stream is read as, with its reader and its repairer."""

    def __init__(self, options: Options, request: Request, sdk: str, output: Output, api: Api, wire: Wire) -> None:
        self._options = options
        self.request = request
        self._sdk = sdk
        self._output = output
        self._waiting: list[tuple[Item, Edit]] = []
        self._escapes_separators = "line_separators" in options["fix"]
        self._begin(api, wire)

    def use(self, api: Api, wire: Wire) -> None:
        """The stream may show another API or wire than the request did."""
        if api is not self.api or wire is not self.wire:
            self._begin(api, wire)

    def send(self, item: Item) -> Failure | None:
        if item.lacked_type:
            self._output.note(("missing_field", None))
        if item.kind == "doubtful" and self._would_look_failed(item):
            self._output.note(("framing", None))
            self._drop(item)
            return None
        edit = self._repairer.repair(item.value, item.payload)
        frame = item.frame
        must_escape = self._escapes_separators and has_line_separator(frame.data or b"")
        if edit.is_empty() and item.is_sound and not (self._waiting or must_escape):  # as most are
            data = frame.data or b""
            self._output.add(Event("event", frame.raw, frame.name, data, b"", item.value, self.api.name, edit.run))
            return None
        if (edit.too_early or edit.waits) and self._can_wait(item):
            self._waiting.append((item, edit))
            self._drop(item)
            return None
        if self._waiting and self.rules.has_opened():
            self._put_opening_first(item, edit)
            return self.send_waiting()
        return self.send_waiting() or self._send(item, edit)

    def send_made(self, events: Iterable[Json], read: Payload) -> Failure | None:
        """Send events that were made from something else, such as a whole reply. `read` is its payload."""
        for event in events:
            frame = Frame(b"", self.api.event_name(event), flawed=True)
            if failure := self.send(Item("event", event, frame, read, is_ours=True)):
                return failure
        return None

    def send_waiting(self) -> Failure | None:
        waiting, self._waiting = self._waiting, []
        for item, edit in waiting:
            edit.run = None  # its frame is no longer the latest
            if failure := self._send(item, edit):
                return failure
        return None

    def flush(self) -> Failure | None:
        """No more text will come: send all that waits or is held back."""
        if self._waiting and (failure := self.send_waiting()):
            return failure
        if not self.rules.holds_text():
            return None
        edit = self._repairer.flush()
        if failure := self._output.note_or_refuse(edit.faults):
            return replace(failure, unsent=edit)
        self._send_own(edit.before)
        return None

    def send_good_text(self, unsent: Edit | None) -> None:
        """As `flush`, before an error."""
        edit = self._repairer.flush_before_error(unsent, strict=self._options["strict"])
        self._output.note(*edit.faults)
        self._send_own(edit.before)

    def _begin(self, api: Api, wire: Wire) -> None:
        self.api, self.wire = api, wire
        self.quirks = quirks_for(api.quirks, wire, self._sdk)
        self.rules = api.rules(self._options, self.request)
        self._repairer = Repairer(self.rules)

    def _send(self, item: Item, edit: Edit) -> Failure | None:
        edit.waits = False
        faults = list(edit.faults)
        event = None if edit.refusal or edit.dropped else self._event_for(item, edit, faults)
        loss = self._output.note_or_refuse(faults) if faults else None
        if edit.refusal:
            return Failure(edit.refusal, unsent=edit)
        if loss:
            return replace(loss, unsent=edit)
        self._send_own(edit.before)
        if event:
            self._output.add(event)
        else:
            self._drop(item)
        return Failure(edit.failure, is_declared=True) if edit.failure else None

    def _event_for(self, item: Item, edit: Edit, faults: list[Fault]) -> Event:
        frame = self.quirks.fit(item.frame, item.value, self.api.event_name)
        has_separator = self._escapes_separators and has_line_separator(frame.data or b"")
        if has_separator:
            faults.append(("line_separators", None))
        needs_its_end = frame.cut and not self.rules.has_ended()  # or our error would be glued to it
        changed = edit.changed or item.lacked_type or has_separator or needs_its_end
        event = event_of("event", item, frame, faults, changed=changed)
        event.api = self.api.name

        # The fast path can repeat a change, but not a report of it or an event of our own.
        is_repeatable = event.raw is not None or (frame.is_usual and not faults and not edit.before)
        if is_repeatable:
            event.run = edit.run
        return event

    def _send_own(self, events: list[Json]) -> None:
        for event in events:
            self._output.add(own_event(event, self.api))

    def _drop(self, item: Item) -> None:
        self._output.add(Event("dropped", b"", value=item.value))

    def _put_opening_first(self, item: Item, edit: Edit) -> None:
        """Add an event to those that wait. The ones that came too early go after the one that opens the reply."""
        self._waiting.append((item, edit))
        opening = next((waiting for waiting in self._waiting if not waiting[1].too_early), self._waiting[0])
        if opening is not self._waiting[0]:
            self._output.note(("structure", None))
            self._waiting = [opening, *(waiting for waiting in self._waiting if waiting is not opening)]

    def _can_wait(self, item: Item) -> bool:
        size = item.payload.size + sum(other.payload.size for other, _ in self._waiting)
        has_room = len(self._waiting) < MOST_EARLY_EVENTS and size <= self._options["max_event_bytes"]
        return has_room and (item.kind == "event" or not self.quirks.skips(item.frame.name))

    def _would_look_failed(self, item: Item) -> bool:
        """Whether only its name says that an event is no failure, and the reader must get it without that name."""
        return self.quirks.reads_only_json and bool(item.frame.name) and not has_other_purpose(item.value, b"")
