"""Work out what a repaired event adds to the reply: as deltas, or as the parts by which `resume` compares attempts."""

from collections.abc import Callable, Sequence
from functools import partial

from wholestream._apis import APIS
from wholestream._apis.api import Api
from wholestream._apis.resume_rules import Part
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

DeltaMaker = Callable[[str], Delta]  # makes the delta of an event from the fast path, given its text


class StreamTranslator:
    """Turns one reply's events into deltas. It must be given every one that was read in full, in order."""

    def __init__(self, api: Api) -> None:
        """`api` is the likely one. Each event says which it was read as."""
        self.api = api
        self.translator = api.translator()
        self._latest: Translation = []

    def deltas_of(self, event: Event | MoreText) -> Translation:
        if type(event) is MoreText:
            make = self.maker()
            return [make(event.text)] if make else []
        if event.kind != "event":
            return []
        if event.api != self.api.name:
            self.api = APIS[event.api]
            self.translator = self.api.translator()
        self._latest = self.translator.translate(event.value)
        return self._latest

    def maker(self) -> DeltaMaker | None:
        return maker_after(self._latest)


def maker_after(deltas: Sequence[Delta | CallNote]) -> DeltaMaker | None:
    """An event from the fast path gives the last of the deltas before it again, with another text."""
    if not deltas:
        return None
    last = deltas[-1]
    if type(last) is TextDelta or type(last) is ReasoningDelta or type(last) is RefusalDelta:
        return partial(type(last), choice=last.choice) if last.choice else type(last)
    if type(last) is ToolCallDelta:
        return partial(ToolCallDelta, last.index, None, None, choice=last.choice)
    return None


def parts_of(event: Event) -> list[Part]:
    if event.kind != "event":
        return []
    if event.parts is None:
        event.parts = APIS[event.api].resume_rules.parts(event.value)
    return event.parts
