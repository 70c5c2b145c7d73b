"""`hold`: keep an attempt's events from the app. While nothing is delivered, a failure needs only a retry."""

from wholestream._engine.engine import Engine
from wholestream._model.events import Events, MoreText


class Holder:
    """Keeps an attempt's events back, lets go once, and then passes everything."""

    def __init__(self, engine: Engine) -> None:
        self.is_holding = True
        self._engine = engine
        self.holds_answer = engine.brief.options["hold"] == "reply"
        self._room = engine.brief.options["max_event_bytes"]
        self._held: Events = []

    def push(self, events: Events, *, has_failed: bool) -> Events:
        self._held += events
        for event in events:
            self._room -= event.size
        may_go_live = not self.holds_answer and self._engine.has_answer and not has_failed
        if may_go_live or self._room < 0:
            return self.release()
        return []

    def keep_more(self, more: MoreText) -> bool:
        """Take one event from the fast path, if all that this needs is to keep it."""
        if not self.holds_answer or self._room < len(more.raw):
            return False
        self._held.append(more)
        self._room -= len(more.raw)
        return True

    def release(self) -> Events:
        held = self._held
        self._held = []
        self.is_holding = False
        return held
