"""Repair a legacy completions stream."""

from collections.abc import Iterator

from wholestream._apis.choices.repair import ChoicesRepairer
from wholestream._apis.edit import Edit, Run, Slot
from wholestream._model.json import Json, string


class CompletionsRepairer(ChoicesRepairer):
    """A choice has one channel, its `text`."""

    def _repair_fields(self, edit: Edit, choice: Json, index: int) -> bool:
        return bool(choice.get("text"))

    def _slots(self, choice: Json, index: int) -> Iterator[Slot]:
        if isinstance(choice.get("text"), str):
            yield Slot(choice, "text", "text", index, f"choices[{index}].text", lambda text: {"text": text})

    def _run_of(self, choice: Json) -> Run | None:
        text = string(choice.get("text"))
        return Run(text) if text else None

    def _chunk(self, index: int, content: Json) -> Json:
        return {**self._envelope, "choices": [{"index": index, **content, "finish_reason": None}]}
