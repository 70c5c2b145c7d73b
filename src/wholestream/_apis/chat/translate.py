"""Turn chat chunks into deltas."""

from wholestream._apis.chat import slots
from wholestream._apis.chat.events import function_of
from wholestream._apis.choices.translate import ChoicesTranslator
from wholestream._model.deltas import TEXT_DELTAS, ReasoningDelta, TextDelta, ToolCallDelta, Translation, VendorField
from wholestream._model.json import Json, obj, objects, string


class ChatTranslator(ChoicesTranslator):
    """Gives each choice's reasoning, answer, refusal and tool calls."""

    def __init__(self) -> None:
        super().__init__()
        self._has_id: dict[tuple[int, int], bool] = {}  # for each call so far, by choice and index

    def _translate_choice(self, choice: Json, index: int) -> Translation:
        delta = choice["delta"]
        deltas: Translation = []
        if reasoning := string(delta.get("reasoning_content")) or string(delta.get("reasoning")):
            deltas.append(ReasoningDelta(reasoning, index))
        if type(delta.get("content")) in (int, float):  # a gateway that parsed a token such as `42`
            deltas.append(TextDelta(str(delta["content"]), index))
        for slot in slots.of_answer(delta, index):
            if text := slot.holder[slot.key]:
                deltas.append(TEXT_DELTAS[slot.kind](text, index))
        for call in objects(delta.get("tool_calls")):
            deltas += self._translate_call(call, index)
        if function := obj(delta.get("function_call")):
            deltas += self._translate_call({"index": 0, "function": function}, index)
        for detail in objects(delta.get("reasoning_details")):
            deltas.append(VendorField("reasoning_details", detail, index))
        if delta.get("extra_content"):
            deltas.append(VendorField("extra_content", delta["extra_content"], index))
        return deltas

    def _translate_call(self, call: Json, choice: int) -> Translation:
        function, index = function_of(call), call["index"]
        arguments = string(function.get("arguments", function.get("input")))
        key, name = (choice, index), string(function.get("name"))
        call_id = "" if self._has_id.get(key) else string(call.get("id"))  # some servers repeat it with every piece
        deltas: Translation = []
        if key not in self._has_id or call_id or name or arguments:
            deltas.append(ToolCallDelta(index, call_id or None, name or None, arguments, choice))
        self._has_id[key] = self._has_id.get(key) or bool(call_id)
        if call.get("extra_content"):
            deltas.append(VendorField("extra_content", call["extra_content"], choice, index))
        return deltas
