"""Turn repaired events into deltas, for whoever needs to know what they add to the reply."""

from collections.abc import Callable
from functools import partial

from wholestream._apis import APIS
from wholestream._apis.api import Api
from wholestream._model.deltas import (
    CallNote,
    Delta,
    ReasoningDelta,
    RefusalDelta,
    TextDelta,
    ToolCallDelta,
    Translation,
)
from wholestream._model.events import Event, MoreText


class StreamTranslator:
    """Must be given every event of one reply, in order."""

    def __init__(self, api: Api) -> None:
        """`api` is the likely one. Each event says which it was read as."""
        self.api = api
        self.translator = api.translator()
        self._latest: Translation = []
        self.make_more: Callable[[str], Delta] | None = None  # makes the last of those again, with another text

    def deltas_of(self, event: Event | MoreText) -> Translation:
        if type(event) is MoreText:
            if not self._latest:
                return []
            self.make_more = self.make_more or _maker_of(self._latest[-1])
            return [self.make_more(event.text)] if self.make_more else []
        if event.kind != "event":
            return []
        if event.api != self.api.name:
            self.api = APIS[event.api]
            self.translator = self.api.translator()
        self._latest, self.make_more = self.translator.translate(event.value), None
        return self._latest


def _maker_of(delta: Delta | CallNote) -> Callable[[str], Delta] | None:
    if type(delta) is TextDelta or type(delta) is ReasoningDelta or type(delta) is RefusalDelta:
        return partial(type(delta), choice=delta.choice) if delta.choice else type(delta)
    if type(delta) is ToolCallDelta:
        return partial(ToolCallDelta, delta.index, None, None, choice=delta.choice)
    return None
