"""Turn legacy completion chunks into deltas."""

from wholestream._apis.choices.translate import ChoicesTranslator
from wholestream._model.deltas import TextDelta, Translation
from wholestream._model.json import Json, string


def translator() -> ChoicesTranslator:
    return ChoicesTranslator(_deltas_of)


def _deltas_of(choice: Json, index: int) -> Translation:
    text = string(choice.get("text"))
    return [TextDelta(text, index)] if text else []
