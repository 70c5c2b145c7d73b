"""Turn chunks of `choices` into deltas."""

from abc import ABC, abstractmethod

from wholestream._apis.choices.events import index_of
from wholestream._model.deltas import Finish, Translation, usage_of
from wholestream._model.json import Json, obj, string


class ChoicesTranslator(ABC):
    """Gives the finish reasons and the usage. A subclass translates what is inside a choice."""

    def __init__(self) -> None:
        self._reasons: dict[int, int] = {}  # the hash of each choice's last reason, which some servers repeat

    @abstractmethod
    def _translate_choice(self, choice: Json, index: int) -> Translation: ...

    def translate(self, event: Json) -> Translation:
        deltas: Translation = []
        for position, choice in enumerate(event["choices"]):
            index = index_of(choice, position)
            deltas += self._translate_choice(choice, index)
            reason = string(choice.get("finish_reason"))
            if reason and self._reasons.get(index) != hash(reason):
                self._reasons[index] = hash(reason)
                deltas.append(Finish(reason, index))
        if usage := obj(event.get("usage")):
            deltas.append(usage_of(usage, "prompt_tokens", "completion_tokens"))
        return deltas
