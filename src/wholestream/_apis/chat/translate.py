"""Turn chat chunks into deltas."""

from collections import defaultdict

import msgspec

from wholestream._apis.chat import slots
from wholestream._apis.chat.chunks import (
    STREAMED_IN_CALLS,
    USUAL_REASONING_FIELDS,
    function_of,
    has_only_text_fields,
    reasoning_in,
)
from wholestream._apis.chat.cursors import LONGEST_CALL_ID, MessageCursor, begins_result
from wholestream._apis.choices.translate import ChoicesTranslator
from wholestream._model.deltas import TEXT_DELTAS, CallNote, ReasoningDelta, TextDelta, ToolCallDelta, Translation
from wholestream._model.finish_reasons import is_limit_or_filter
from wholestream._model.json import Json, is_index, obj, objects, string


def translator() -> ChoicesTranslator:
    choices = _ChatChoiceTranslator()
    return ChoicesTranslator(choices.deltas_of, choices.has_calls)


class _CallPlaces(msgspec.Struct):
    """The place of each call of one choice in the reply. That is its `index`, until the server answers a call."""

    has_id: dict[int, bool] = {}  # for each place
    by_sent: dict[int, int] = {}  # by `index`
    by_id: dict[str, int] = {}
    without_arguments: int | None = None  # the latest call, while it has none


class _ChatChoiceTranslator:
    """Gives each choice's reasoning, answer, refusal and tool calls."""

    def __init__(self) -> None:
        self._calls: defaultdict[int, _CallPlaces] = defaultdict(_CallPlaces)  # these are all by choice
        self._cursors: dict[int, MessageCursor] = {}  # only once a tool's result has come
        self._reasoning_field: dict[int, str] = {}

    def has_calls(self, choice: int) -> bool:
        return choice in self._calls and bool(self._calls[choice].has_id)

    def deltas_of(self, choice: Json, index: int) -> Translation:
        deltas = self._deltas_in(choice["delta"], index)
        # OpenRouter says `tool_calls` where its provider has hit a limit, which would complete a call with only a name.
        if choice.get("native_finish_reason") and is_limit_or_filter(string(choice["native_finish_reason"])):
            place = self._calls[index].without_arguments
            if place is not None:
                deltas.append(CallNote("cut", place, index))
        return deltas

    def _deltas_in(self, delta: Json, index: int) -> Translation:
        if index in self._cursors or ("tool_call_id" in delta and begins_result(delta)):
            cursor = self._cursors.setdefault(index, MessageCursor())
            cursor.follow(delta)
            if cursor.answered_id:
                return self._take_result(delta, index, cursor.answered_id)
        deltas: Translation = []
        content = delta.get("content")
        is_plain = has_only_text_fields(delta)
        may_reason = not is_plain or delta.get("reasoning_content") or delta.get("reasoning")
        if may_reason:
            reasoning = self._reasoning_once(delta, index)
            if reasoning:
                deltas.append(ReasoningDelta(reasoning, index))
        if type(content) is not list and is_plain:
            if content:
                deltas.append(TextDelta(content, index))
            return deltas
        if content or delta.get("refusal"):
            for slot in slots.of_answer(delta, index):
                if text := slot.holder[slot.key]:
                    deltas.append(TEXT_DELTAS[slot.kind](text, index))
        for call in objects(delta.get("tool_calls")):
            deltas += self._translate_call(call, index)
        if function := obj(delta.get("function_call")):
            deltas += self._translate_call({"index": 0, "function": function}, index)
        return deltas

    def _reasoning_once(self, delta: Json, choice: int) -> str:
        """A delta's reasoning, from the field that spoke first. Another field may repeat it, at once or at the end."""
        usual = delta.get("reasoning_content") or delta.get("reasoning")
        if usual and self._reasoning_field.setdefault(choice, "reasoning") == "reasoning":
            return string(usual)
        for key, text in reasoning_in(delta).items():
            field = "reasoning" if key in USUAL_REASONING_FIELDS else key
            if self._reasoning_field.setdefault(choice, field) == field:
                return text
        return ""

    def _take_result(self, delta: Json, choice: int, call_id: str) -> Translation:
        """Withdraw the call that a tool's result answers. The result itself is no part of the answer."""
        calls = self._calls[choice]
        if is_index(delta.get("index")):
            calls.by_sent.clear()
        place = calls.by_id.pop(call_id, None)
        if place is None:
            return []
        del calls.has_id[place]
        calls.without_arguments = None
        calls.by_sent = {sent: other for sent, other in calls.by_sent.items() if other != place}
        return [CallNote("withdrawn", place, choice)]

    def _translate_call(self, call: Json, choice: int) -> Translation:
        function = function_of(call)
        arguments = string(function.get("arguments", function.get("input")))
        name = string(function.get("name"))
        calls = self._calls[choice]
        deltas: Translation = []

        is_new = call["index"] not in calls.by_sent
        if is_new:
            place = 0
            if calls.has_id:
                previous = next(reversed(calls.has_id))
                deltas.append(CallNote("stopped", previous, choice))
                place = previous + 1
            calls.by_sent[call["index"]] = place
        index = calls.by_sent[call["index"]]
        if arguments.strip():
            calls.without_arguments = None
        elif is_new:
            calls.without_arguments = index

        call_id = ""
        if not calls.has_id.get(index):  # only the first id counts, as in the case `protocol/shape-call-id-repeated`
            call_id = string(call.get("id"))
            calls.has_id[index] = bool(call_id)
        if call_id:
            calls.by_id[call_id[:LONGEST_CALL_ID]] = index

        if is_new:
            if call.get("custom"):
                deltas.append(CallNote("type", index, choice, "custom"))
            if namespace := string(function.get("namespace") or call.get("namespace")):
                deltas.append(CallNote("namespace", index, choice, namespace))
        if fields := _fields_of(call, is_new=is_new, takes_id=bool(call_id)):
            deltas.append(CallNote("fields", index, choice, fields))
        if is_new or call_id or name or arguments:
            deltas.append(ToolCallDelta(index, call_id or None, name or None, arguments, choice))
        return deltas


def _fields_of(piece: Json, *, is_new: bool, takes_id: bool) -> Json:
    """What a piece says of its call beside the name and the arguments, such as a vendor's signature."""
    fields = {key: value for key, value in piece.items() if value and key != "index"}
    if not takes_id:
        fields.pop("id", None)
    for key in fields.keys() & {"function", "custom"}:
        fields[key] = {name: value for name, value in fields[key].items() if value and name not in STREAMED_IN_CALLS}
        if not (fields[key] or is_new):
            del fields[key]
    return fields
