"""Turn chunks of `choices` into deltas."""

from abc import abstractmethod

from wholestream._apis.api import Translator
from wholestream._apis.choices.events import index_of
from wholestream._model.deltas import Finish, Translation, usage_of
from wholestream._model.json import Json, obj


class ChoicesTranslator(Translator):
    """Gives the finish reasons and the usage. A subclass translates what is inside a choice."""

    def __init__(self) -> None:
        self._reasons: dict[int, int] = {}  # the hash of each choice's last reason, which some servers repeat

    @abstractmethod
    def _translate_choice(self, choice: Json, index: int) -> Translation: ...

    def _has_calls(self, choice: int) -> bool:
        return False

    def translate(self, event: Json) -> Translation:
        if not (self.id and self.model) and "type" not in event:
            self._identify(event)
        deltas: Translation = []
        for position, choice in enumerate(event["choices"]):
            index = index_of(choice, position)
            deltas += self._translate_choice(choice, index)
            reason = choice.get("finish_reason")
            if reason and type(reason) is str and self._reasons.get(index) != hash(reason):
                self._reasons[index] = hash(reason)
                deltas.append(Finish("tool_calls" if reason == "stop" and self._has_calls(index) else reason, index))
        usage = event.get("usage") or ("x_groq" in event and obj(event["x_groq"]).get("usage"))
        if usage and type(usage) is dict:
            deltas.append(usage_of(usage, "prompt_tokens", "completion_tokens"))
        return deltas
