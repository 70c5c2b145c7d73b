"""Turn Responses events into deltas."""

from math import inf

from wholestream._apis.responses.events import FINAL_STEPS, KINDS, MESSAGE_PARTS, part_of, statements, stem_and_step
from wholestream._apis.responses.items import StrayNumbers
from wholestream._model.deltas import TEXT_DELTAS, Finish, ToolCallDelta, Translation, usage_of
from wholestream._model.json import Json, obj, objects, string
from wholestream._model.limits import check_room

_REASONS = {"max_output_tokens": "length", "max_tokens": "length"}


class ResponsesTranslator:
    """Gives each text once. A call or reasoning may have no deltas, and then comes from the event that closes it."""

    def __init__(self) -> None:
        self._numbers = StrayNumbers()
        self._given: dict[tuple[int, str], float] = {}  # by item and kind of text, the last part that was given
        self._calls: dict[int, int] = {}  # item to call index
        self._added: set[int] = set()
        self._joined = True  # until `response.created` comes

    def translate(self, event: Json) -> Translation:
        stem, step = stem_and_step(event)
        self._joined &= step != "created"
        if not stem:
            return self._translate_final(obj(event.get("response")), step) if step in FINAL_STEPS else []
        number, item = self._numbers.of(event), obj(event.get("item"))
        deltas: Translation = []
        if stem == "output_item" and step == "added":
            self._added.add(number)
        if stem == "output_item" and item.get("type") in ("function_call", "custom_tool_call"):
            deltas += self._begin_call(number, item)
        if step == "delta":
            deltas += self._give(stem, number, string(event.get("delta")))
        elif step == "done":
            part = -1 if stem == "output_item" else part_of(event)
            new = [said for said in statements(event, stem) if self._is_new(number, said.stem, part)]
            for holder, key, name in new:
                deltas += self._give(name, number, holder[key], part if part >= 0 else inf)
        return deltas

    def _is_new(self, number: int, stem: str, part: int) -> bool:
        """The repairer has put all of the answer into deltas. What a joined stream missed is not given either."""
        if stem in MESSAGE_PARTS or (self._joined and number not in self._added and number not in self._calls):
            return False
        return self._given.get((number, KINDS[stem]), -2) < part

    def _begin_call(self, number: int, item: Json) -> Translation:
        if number in self._calls:
            return []
        check_room(self._calls, "tool calls")
        self._calls[number] = len(self._calls)
        call_id = string(item.get("call_id")) or string(item.get("id"))
        return [ToolCallDelta(self._calls[number], call_id or None, string(item.get("name")) or None)]

    def _give(self, stem: str, number: int, text: str, part: float = inf) -> Translation:
        kind = KINDS.get(stem)
        is_call = kind in ("arguments", "input")
        if not text or kind is None or (is_call and number not in self._calls):
            return []
        if (number, kind) not in self._given:
            check_room(self._given, "channels")
        self._given[number, kind] = part
        return [ToolCallDelta(self._calls[number], arguments=text) if is_call else TEXT_DELTAS[kind](text)]

    def _translate_final(self, response: Json, step: str) -> Translation:
        deltas: Translation = []
        if not (self._given or self._calls or self._joined):  # all that there is, is in this event
            for index, item in enumerate(objects(response.get("output"))):
                deltas += self.translate({"type": "response.output_item.done", "output_index": index, "item": item})
        status = response["status"] if response.get("status") in FINAL_STEPS else step
        if status == "incomplete":
            reason = string(obj(response.get("incomplete_details")).get("reason")) or "length"
            deltas.append(Finish(_REASONS.get(reason, reason)))
        elif status in ("completed", "done"):
            deltas.append(Finish("tool_calls" if self._calls else "stop"))
        elif status == "cancelled":
            deltas.append(Finish(status))
        if usage := obj(response.get("usage")):
            deltas.append(usage_of(usage, "input_tokens", "output_tokens"))
        return deltas
