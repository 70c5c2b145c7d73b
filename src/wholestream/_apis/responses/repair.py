"""Repair a Responses stream."""

from wholestream._apis.api import Repairer
from wholestream._apis.failures import as_error
from wholestream._apis.responses.events import FINAL_STEPS, KINDS, ids_of, part_of, statements, stem_and_step
from wholestream._apis.responses.output_indexes import ItemNumbers, OutputIndexes
from wholestream._model.edit import Edit, Run, Slot
from wholestream._model.json import Json, copy_fields, is_index, obj, objects
from wholestream._model.options import Options

_NEEDS_CONTENT_INDEX = ("content_part", "output_text", "refusal")
_ADDRESS = ("type", "sequence_number", "item_id", "output_index", "content_index", "summary_index")


class ResponsesRepairer(Repairer):
    """Gives every event its indexes, and repairs each text in its deltas and in the events that close it."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._indexes = OutputIndexes()
        self._numbers = ItemNumbers()

    def _repair(self, edit: Edit) -> None:
        event = edit.event
        stem, step = stem_and_step(event)
        response = obj(event.get("response"))
        if stem:
            self._supply_indexes(edit, stem, step)
            self._repair_text(edit, stem, step)
        elif step == "created" and response.get("object") == "response" and "output" not in response:
            edit.supply(response, "output", [])  # before version 3, the SDK's helper appends to it
        elif step in FINAL_STEPS:
            self._channels.close_all(edit)
            self._repair_reply(edit, response)
            self.ended = True

        if event.get("type") == "error":
            edit.failure = as_error(event)
        elif event.get("type") == "response.failed" or (self.ended and response.get("status") == "failed"):
            edit.failure = as_error(response.get("error") or "the response failed")

    def _supply_indexes(self, edit: Edit, stem: str, step: str) -> None:
        event = edit.event
        sent, ids = event.get("output_index"), ids_of(event)
        if (stem, step) == ("output_item", "added") and isinstance(event.get("item"), dict):
            edit.supply(event, "output_index", self._indexes.add(sent, ids))
            self._indexes.parts[event["output_index"]] = len(objects(event["item"].get("content")))
            return
        needs_part = stem.startswith(_NEEDS_CONTENT_INDEX)
        index = self._indexes.find(sent, ids) if ids or needs_part or stem in KINDS or is_index(sent) else None
        if index is None or index not in self._indexes.parts:
            return
        edit.supply(event, "output_index", index)
        self._indexes.parts[index] += (stem, step) == ("content_part", "added")
        if needs_part and not is_index(event.get("content_index")):
            edit.supply(event, "content_index", max(self._indexes.parts[index] - 1, 0))

    def _repair_text(self, edit: Edit, stem: str, step: str) -> None:
        event = edit.event
        item, part = self._numbers.of(event), part_of(event)
        is_delta = step == "delta" and isinstance(event.get("delta"), str)
        if not (edit.suspect or self._channels.busy):
            edit.run = Run(event["delta"]) if is_delta and event["delta"] else None
        elif is_delta:
            address: Json = copy_fields(event, *_ADDRESS) | ({"logprobs": []} if "logprobs" in event else {})
            kind, name = KINDS.get(stem, "arguments"), _channel(item, stem, part)
            self._channels.repair(edit, Slot(event, "delta", kind, item, name, lambda text: address | {"delta": text}))
        elif step == "done":
            ended = [_channel(item, name, part) for name in (stem, *KINDS) if name == stem or "part" in event]
            self._channels.close(edit, item, None if stem == "output_item" else ended)
            self._repair_statements(edit, event, stem)

    def _repair_reply(self, edit: Edit, reply: Json) -> None:
        if edit.suspect or self._channels.busy:
            for item in objects(reply.get("output")):
                self._repair_statements(edit, {"item": item}, "output_item")

    def _repair_statements(self, edit: Edit, event: Json, stem: str) -> None:
        for statement in statements(event, stem):
            self._channels.repair_whole(edit, statement.holder, statement.key, KINDS[statement.stem])


def _channel(item: int, stem: str, part: int) -> str:
    return f"output[{item}].{stem}[{part}]"
