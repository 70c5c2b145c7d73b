"""Find the usage of a stream that nobody translates."""

import json
from collections import deque
from contextlib import suppress

from wholestream._apis import APIS
from wholestream._engine.translator import StreamTranslator
from wholestream._model.deltas import Usage
from wholestream._model.events import Event, Events

_LAST = 4  # events; Messages has one after its usage, and a gateway may add some more


class Meter:
    """Every API states its usage in its first event or its last ones. They are kept, and read only if someone asks."""

    def __init__(self) -> None:
        self.first: Event | None = None
        self._last: deque[Event] = deque(maxlen=_LAST)

    def add(self, events: Events) -> None:
        for event in events:
            if type(event) is Event and event.kind == "event":
                if self.first is None:
                    self.first = event
                else:
                    self._last.append(event)

    def usage(self) -> Usage | None:
        usage = None
        if self.first is None:
            return None
        translator = StreamTranslator(APIS[self.first.api])
        with suppress(RecursionError):
            for event in (self.first, *self._last):
                # A later stage may have changed the event's value, but not its data.
                unchanged = Event("event", None, value=json.loads(event.data), api=event.api)
                for delta in translator.deltas_of(unchanged):
                    if type(delta) is Usage:
                        usage = delta
        return usage
