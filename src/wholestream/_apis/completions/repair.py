"""Repair a legacy completions stream. A choice has one channel, its `text`."""

from collections.abc import Iterator

from wholestream._apis.choices.envelope import Envelope
from wholestream._apis.choices.repair import Choices
from wholestream._apis.edit import Edit, Slot
from wholestream._apis.field_types import text_in
from wholestream._apis.repairer import Rules
from wholestream._model.events import Run
from wholestream._model.json import Json
from wholestream._model.options import Options
from wholestream._model.request import Request


class CompletionsRules(Rules):
    """It has only the rules of `Choices`."""

    def __init__(self, options: Options, request: Request) -> None:
        self._choices = Choices(options, request, Envelope(None), _slots_of)
        self.channels = self._choices.channels

    def repair(self, edit: Edit) -> None:
        for position, choice in enumerate(self._choices.of(edit)):
            index = self._choices.index_of(edit, choice, position)
            text = text_in(edit, choice, "text")
            if self._choices.advance(edit, choice, index, speaks=bool(text)):
                edit.run = Run(text)
        self._choices.note_usage(edit.event)

    def repair_reply(self, edit: Edit) -> None:
        self._choices.repair_reply(edit)

    def has_ended(self) -> bool:
        return self._choices.have_ended()

    def owes_answer(self) -> bool:
        return self._choices.owes_answer()

    def awaits_usage(self) -> bool:
        return self._choices.awaits_usage()

    def holds_text(self) -> bool:
        return self._choices.hold_text()

    def release_all(self, edit: Edit) -> None:
        self._choices.release_all(edit)

    def lack_at_done(self) -> str | None:
        return self._choices.lack_at_done()


def _slots_of(choice: Json, index: int) -> Iterator[Slot]:
    if isinstance(choice.get("text"), str):
        yield Slot(choice, "text", "text", index, f"choices[{index}].text", lambda text: {"text": text})
