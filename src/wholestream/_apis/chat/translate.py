"""Turn chat chunks into deltas."""

from wholestream._apis.chat import slots
from wholestream._apis.chat.events import function_of
from wholestream._apis.choices.translate import ChoicesTranslator
from wholestream._model.deltas import TEXT_DELTAS, ReasoningDelta, TextDelta, ToolCallDelta, Translation, VendorField
from wholestream._model.json import Json, obj, objects, string
from wholestream._sse.payload import write


class ChatTranslator(ChoicesTranslator):
    """Gives each choice's reasoning, answer, refusal and tool calls."""

    def __init__(self) -> None:
        super().__init__()
        self._names: dict[tuple[int, int], int | None] = {}  # the hash of each call's name, by choice and index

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
        arguments = function.get("arguments", function.get("input"))
        arguments = write(arguments) if isinstance(arguments, dict | list) else string(arguments)
        key, name = (choice, index), string(function.get("name")) or None
        first, known_name = key not in self._names, self._names.setdefault(key, None)
        if name and hash(name) == known_name:  # some servers repeat it with every piece
            name = None
        elif name:
            self._names[key] = hash(name)
        call_id = string(call.get("id")) if first or name else ""
        deltas: Translation = []
        if first or name or arguments:
            deltas.append(ToolCallDelta(index, call_id or None, name, arguments, choice))
        if call.get("extra_content"):
            deltas.append(VendorField("extra_content", call["extra_content"], choice, index))
        return deltas
