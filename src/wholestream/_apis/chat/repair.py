"""Repair a chat stream."""

from collections.abc import Iterable

from wholestream._apis.chat import slots
from wholestream._apis.chat.events import function_of
from wholestream._apis.chat.parse_error import Delivered
from wholestream._apis.chat.tool_indexes import ToolIndexes
from wholestream._apis.choices.events import refuse_text
from wholestream._apis.choices.repair import ChoicesRepairer
from wholestream._model.edit import Edit, Run, Slot
from wholestream._model.json import Json, obj, objects, string
from wholestream._model.options import Options

# A delta with one of these says more than a piece of text.
_NOT_PLAIN = ("refusal", "function_call", "audio", "extra_content", "reasoning_details")


class ChatRepairer(ChoicesRepairer):
    """Gives every choice its index and delta, and every tool call its index."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._tools = ToolIndexes()
        self._streaming: set[int] = set()  # the choices that have sent text in a `delta`
        self._delivered = Delivered() if "parse_error" in options["fix"] else None

    def rest_of_reply(self, message: str) -> list[Json]:
        rest = self._delivered.rest(message) if self._delivered and self._begun <= {0} else None
        if rest is None:
            return []
        self._envelope.setdefault("object", "chat.completion.chunk")
        last = self._chunk(0, {})
        last["choices"][0]["finish_reason"] = "stop"
        return [self._chunk(0, rest if self._begun else {"role": "assistant", **rest}), last]

    def _repair_fields(self, edit: Edit, choice: Json, index: int) -> None:
        edit.supply(choice, "index", index)
        delta = choice.get("delta")
        if type(delta) is not dict:
            delta = self._supply_delta(edit, choice, index)
        elif index not in self._streaming and any(slot.holder[slot.key] for slot in slots.of(delta, index)):
            self._streaming.add(index)
        if delta.get("tool_calls"):
            for call in objects(delta["tool_calls"]):
                call_id, name = string(call.get("id")), string(function_of(call).get("name"))
                edit.supply(call, "index", self._tools.place(index, call.get("index"), call_id, name))
        if self._delivered:
            self._delivered.add(delta)

    def _supply_delta(self, edit: Edit, choice: Json, index: int) -> Json:
        """A `message` stands in for the delta, unless it only sums up the deltas before it."""
        refuse_text(choice.get("delta"), "delta")
        if isinstance(choice.get("message"), dict) and index not in self._streaming:
            edit.note("body_mode")
            edit.set(choice, "delta", choice.pop("message"))
        else:
            edit.supply(choice, "delta", {})
        return obj(choice["delta"])

    def _slots(self, choice: Json, index: int) -> Iterable[Slot]:
        return slots.of(obj(choice["delta"] if "delta" in choice else choice.get("message")), index)

    def _run_of(self, choice: Json) -> Run | None:
        delta = choice["delta"]
        if self._delivered or any(map(delta.get, _NOT_PLAIN)):
            return None
        content, calls = delta.get("content"), delta.get("tool_calls")
        reasoning = [text for key in ("reasoning_content", "reasoning") if (text := delta.get(key))]
        if calls:
            return None if content or reasoning else _run_of_arguments(objects(calls))
        if content and not reasoning and type(content) is str:
            return Run(content, copies=1 + (choice.get("text") == content))  # Together also fills the legacy field
        if reasoning and not content and type(reasoning[0]) is str and reasoning[0] == reasoning[-1]:
            return Run(reasoning[0], copies=len(reasoning))
        return None

    def _chunk(self, index: int, content: Json) -> Json:
        return {**self._envelope, "choices": [{"index": index, "delta": content, "finish_reason": None}]}


def _run_of_arguments(calls: list[Json]) -> Run | None:
    if len(calls) != 1 or any(map(calls[0].get, ("id", "extra_content", "custom"))):
        return None
    function = obj(calls[0].get("function"))
    text = string(function.get("arguments"))
    return Run(text) if text and not function.get("name") else None
