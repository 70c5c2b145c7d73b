"""Keep the app's timers alive while we hold a reply back. LangChain fails a stream after 120 s with no chunk."""

from msgspec.structs import replace

from wholestream._apis import APIS
from wholestream._engine.engine import Engine
from wholestream._engine.output import own_event
from wholestream._model.events import Event, Events, MoreText
from wholestream._model.json import Json, write

_INTERVAL = 5.0  # seconds


class KeepAlive:
    """Sees all that goes to the app, over all attempts, and adds an empty event where that has been too little."""

    def __init__(self, now: float) -> None:
        self.opening: Json | None = None  # the first event that the app has had
        self.has_opened_itself = False  # that was one of ours
        self._gave_at = now

    def after_progress(self, events: Events, engine: Engine, now: float) -> Events:
        """A read has brought `engine` some of the reply, and `events` go out for it."""
        for event in events:
            if type(event) is MoreText or event.kind == "event":
                self._gave_at = now
                if self.opening is None and type(event) is Event:
                    self.opening = event.value
                return events
        first = engine.meter.first
        if first is None or now - self._gave_at < _INTERVAL:
            return events

        api = APIS[first.api]
        values = api.resume_rules.signs_of_life(first.value, self.opening)
        self._gave_at = now
        if values and self.opening is None:
            self.opening = values[0]
            self.has_opened_itself = True
        # To our iterators they are heartbeats, which give no delta.
        return events + [Event("heartbeat", engine.write([own_event(value, api)])) for value in values]

    def fitted(self, events: Events) -> Events:
        """The events, for an SDK that has had our opening. An iterator reads their values, which stay as they are."""
        return [self._fitted(event) if type(event) is Event and event.kind == "event" else event for event in events]

    def _fitted(self, event: Event) -> Event:
        assert self.opening is not None
        value = APIS[event.api].resume_rules.after_early_opening(event.value, self.opening)
        if value is None:
            return replace(event, raw=b"")
        if value is event.value:
            return event
        return replace(event, raw=None, data=write(value).encode())
