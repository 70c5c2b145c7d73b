"""`hold`: keep an attempt's events from the app. While nothing is delivered, a failure needs only a retry."""

from wholestream._engine.engine import Engine
from wholestream._model.events import Events


class Holder:
    """A stage that lets go once, and then passes everything."""

    def __init__(self, engine: Engine) -> None:
        self.is_holding = True
        self._answer = engine.answer if engine.options["hold"] == "reasoning" else None
        self._room = engine.options["max_event_bytes"]
        self._held: Events = []

    def push(self, events: Events, *, has_failed: bool) -> Events:
        self._held += events
        for event in events:
            self._room -= event.size
        has_answer = self._answer is not None and self._answer.has_begun
        return self.release() if self._room < 0 or (has_answer and not has_failed) else []

    def release(self) -> Events:
        held, self._held, self.is_holding = self._held, [], False
        return held
