"""Turn chunks of `choices` into deltas."""

from collections.abc import Callable

from wholestream._apis.api import Identity
from wholestream._apis.choices.chunks import index_of, usage_in
from wholestream._model.deltas import Counts, Finish, Translation
from wholestream._model.json import Json


class ChoicesTranslator:
    """Gives the finish reasons and the usage, around the deltas of each choice."""

    def __init__(
        self, deltas_of: Callable[[Json, int], Translation], has_calls: Callable[[int], bool] = lambda choice: False
    ) -> None:
        """`deltas_of` takes a choice and its index, and `has_calls` an index."""
        self.identity = Identity()
        self._counts = Counts("prompt_tokens", "completion_tokens")
        self._deltas_of = deltas_of
        self._has_calls = has_calls
        # The hash of each choice's last reason. See `test_a_finish_reason_is_told_once_and_usage_follows`.
        self._reasons: dict[int, int] = {}

    def translate(self, event: Json) -> Translation:
        is_identified = self.identity.id and self.identity.model
        if not is_identified and "type" not in event:  # with a type, it is a vendor's side event
            self.identity.learn(event)
        deltas: Translation = []
        for position, choice in enumerate(event.get("choices", ())):
            index = index_of(choice, position)
            deltas += self._deltas_of(choice, index)
            reason = choice.get("finish_reason")
            if reason and type(reason) is str and self._reasons.get(index) != hash(reason):
                self._reasons[index] = hash(reason)
                if reason == "stop" and self._has_calls(index):
                    reason = "tool_calls"
                deltas.append(Finish(reason, index))
        if usage := usage_in(event):
            deltas.append(self._counts.usage_of(usage))
        return deltas
