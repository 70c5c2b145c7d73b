"""Turn chat chunks into deltas."""

from wholestream._apis.chat import slots
from wholestream._apis.chat.events import (
    STREAMED_IN_CALLS,
    USUAL_REASONING_FIELDS,
    function_of,
    has_only_text_fields,
    reasoning_in,
)
from wholestream._apis.choices.translate import ChoicesTranslator
from wholestream._model.deltas import (
    TEXT_DELTAS,
    CallNote,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
    Translation,
)
from wholestream._model.json import Json, obj, objects, string


def translator() -> ChoicesTranslator:
    content = _Content()
    return ChoicesTranslator(content.deltas_of, content.has_calls)


class _Content:
    """Gives each choice's reasoning, answer, refusal and tool calls."""

    def __init__(self) -> None:
        self._has_id: dict[tuple[int, int], bool] = {}  # for each call so far, by choice and index
        self._reasoning_field: dict[int, str] = {}  # by choice

    def has_calls(self, choice: int) -> bool:
        return (choice, 0) in self._has_id

    def deltas_of(self, choice: Json, index: int) -> Translation:
        delta = choice["delta"]
        deltas: Translation = []
        content, is_plain = delta.get("content"), has_only_text_fields(delta)
        may_reason = not is_plain or delta.get("reasoning_content") or delta.get("reasoning")
        if may_reason and (reasoning := self._reasoning_once(delta, index)):
            deltas.append(ReasoningDelta(reasoning, index))
        if type(content) is not list and is_plain:
            if content:
                deltas.append(TextDelta(content, index))
            return deltas
        if content or delta.get("refusal"):
            texts = ((slot.kind, slot.holder[slot.key]) for slot in slots.of_answer(delta, index))
            deltas += [TEXT_DELTAS[kind](text, index) for kind, text in texts if text]
        for call in objects(delta.get("tool_calls")):
            deltas += self._translate_call(call, index)
        if function := obj(delta.get("function_call")):
            deltas += self._translate_call({"index": 0, "function": function}, index)
        return deltas

    def _reasoning_once(self, delta: Json, choice: int) -> str:
        """The field that speaks first is the one that counts. Another may repeat it, at once or at the end."""
        usual = delta.get("reasoning_content") or delta.get("reasoning")
        if usual and self._reasoning_field.setdefault(choice, "reasoning") == "reasoning":
            return string(usual)
        for key, text in reasoning_in(delta).items():
            field = "reasoning" if key in USUAL_REASONING_FIELDS else key
            if self._reasoning_field.setdefault(choice, field) == field:
                return text
        return ""

    def _translate_call(self, call: Json, choice: int) -> Translation:
        function, index = function_of(call), call["index"]
        arguments, name = string(function.get("arguments", function.get("input"))), string(function.get("name"))
        is_new, has_id = (choice, index) not in self._has_id, self._has_id.get((choice, index), False)
        call_id = "" if has_id else string(call.get("id"))  # some servers repeat it with every piece
        self._has_id[choice, index] = has_id or bool(call_id)

        deltas: Translation = []
        if is_new and index:
            deltas.append(CallNote("stopped", index - 1, choice))
        if is_new and call.get("custom"):
            deltas.append(CallNote("type", index, choice, "custom"))
        if is_new and (namespace := string(function.get("namespace") or call.get("namespace"))):
            deltas.append(CallNote("namespace", index, choice, namespace))
        if fields := _fields_of(call, is_new=is_new, takes_id=bool(call_id)):
            deltas.append(CallNote("fields", index, choice, fields))
        if is_new or call_id or name or arguments:
            deltas.append(ToolCallDelta(index, call_id or None, name or None, arguments, choice))
        return deltas


def _fields_of(piece: Json, *, is_new: bool, takes_id: bool) -> Json:
    """What a piece says of its call beside the name and the arguments, such as a vendor's signature."""
    fields = {key: value for key, value in piece.items() if value and key != "index" and (takes_id or key != "id")}
    for key in fields.keys() & {"function", "custom"}:
        fields[key] = {name: value for name, value in fields[key].items() if value and name not in STREAMED_IN_CALLS}
        if not (fields[key] or is_new):
            del fields[key]
    return fields
