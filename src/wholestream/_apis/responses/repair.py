"""Repair a Responses stream. It builds on `order.py`, which places each event, and `closing.py`, which checks it."""

from wholestream._apis.edit import Edit, Piece, Run, Slot
from wholestream._apis.failures import as_error
from wholestream._apis.responses.closing import CHECKED, ClosingRepairer
from wholestream._apis.responses.events import (
    CALL_TYPES,
    FINAL_STEPS,
    KINDS,
    TEXTS,
    channel_name,
    is_known,
    part_of,
    statements,
    stem_and_step,
)
from wholestream._apis.responses.items import Item, StrayNumbers
from wholestream._model.json import Json, copy_fields, obj, objects, string
from wholestream._model.limits import KeptText
from wholestream._model.options import Options

_IN_CONTENT = ("content_part", "output_text", "output_text.annotation", "refusal", "reasoning_text")
_ADDRESS = ("type", "sequence_number", "item_id", "output_index", "content_index", "summary_index", "command_index")


class ResponsesRepairer(ClosingRepairer):
    """Takes each event through three steps: place it, repair its text, and check it against what came before."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._strays = StrayNumbers()

    def hear(self, heartbeat: Json) -> None:
        if self._numbers.last is not None and heartbeat.get("sequence_number") == self._numbers.last + 1:
            self._numbers.advance()

    def _repair(self, edit: Edit) -> None:
        event = edit.event
        stem, step = stem_and_step(event)
        if event.get("type") == "error":
            edit.failure = as_error(event)
            return
        self._numbers.see(event.get("sequence_number"), event.get("delta"))
        if not (self.opened or self._joined):
            if not is_known(event, stem, step):
                edit.too_early = True
                return
            self._open_response(edit, "" if stem else step)
        if stem == "output_item" and step == "added":
            if fields := obj(event.get("item")):
                self._add_item(edit, fields)
        elif stem:
            self._repair_in_item(edit, stem, step)
        elif step:
            self._repair_response(edit, step)

    def _repair_response(self, edit: Edit, step: str) -> None:
        response = obj(edit.event.get("response"))
        self._keep_response_id(edit, response)
        if step not in FINAL_STEPS:
            return
        if edit.suspect or self._channels.busy:
            self._channels.close_all(edit)
            self._deliver_released(edit)
            self._repair_reply(edit, response)
        status = response["status"] if response.get("status") in FINAL_STEPS else step
        if "failed" in (step, status):
            edit.failure = as_error(response.get("error") or "the response failed")
        elif status in ("completed", "done") and not self.ended:
            self._close_response(edit, response)
            self._check_calls(edit)
        self.ended = True

    def _repair_in_item(self, edit: Edit, stem: str, step: str) -> None:
        event = edit.event
        item = self._item_of(edit, stem)
        if item and (item.is_repeating or (not item.is_announced and self._is_nameless_call(item, stem))):
            self._drop(edit, "event of a call that is not open")
            return
        if item and stem in _IN_CONTENT:
            part = self._place_part(edit, item, stem, step)
            part = part if item.type == "message" else 0  # reasoning is one text, however its parts are numbered
        else:
            part = part_of(event)
        if step == "delta":
            self._repair_delta(edit, item, stem, part)
        elif step == "done":
            self._repair_done(edit, item, stem, part)

    def _is_nameless_call(self, item: Item, stem: str) -> bool:
        """The SDK cannot take arguments for a call that was not added. `output_item.done` will bring them again."""
        is_nameless = stem == CALL_TYPES.get(item.type) and not item.lacks_start
        if is_nameless:
            self._text(item, stem, 0)
        return is_nameless

    def _repair_delta(self, edit: Edit, item: Item | None, stem: str, part: int) -> None:
        event = edit.event
        is_plain = not (edit.suspect or self._channels.busy)
        if not is_plain:
            for slot in self._slots(event, stem, part):
                self._channels.repair(edit, slot)
        delta, kept = string(event.get("delta")), None
        if item and stem in CHECKED:
            text = self._text(item, stem, part)
            text.is_closed &= not delta
            kept = text.kept
            kept.add(delta)
        if is_plain and delta and not event.get("logprobs"):
            edit.run = self._run(delta, kept, event.get("sequence_number"))

    def _run(self, text: str, kept: KeptText | None, number: object) -> Run | None:
        keep = (kept.add,) if kept else ()
        if type(number) is not int:
            return Run(text, 1, keep)
        return Run(text, 1, (self._numbers.advance, *keep), number) if self._numbers.is_counting else None

    def _slots(self, event: Json, stem: str, part: int) -> list[Slot]:
        """A delta is a text, or an object of texts such as a command's `stdout` and `stderr`."""
        group, delta = self._strays.of(event), event.get("delta")
        address: Json = copy_fields(event, *_ADDRESS) | ({"logprobs": []} if "logprobs" in event else {})
        kind, name = KINDS.get(stem, "input"), channel_name(group, stem, part)
        if isinstance(delta, str):
            return [Slot(event, "delta", kind, group, name, lambda text: address | {"delta": text})]

        def nested(key: str) -> Slot:
            return Slot(obj(delta), key, "input", group, f"{name}.{key}", lambda text: address | {"delta": {key: text}})

        keys = [key for key, value in obj(delta).items() if isinstance(value, str)]
        return [nested(key) for key in keys if key.isascii() and key.isidentifier() and len(key) < 80]

    def _events_for(self, pieces: list[Piece]) -> list[Json]:
        """The number of the event that a text was held back from would be a break by now."""
        return [event | self._numbers.as_field() for event in super()._events_for(pieces)]

    def _repair_done(self, edit: Edit, item: Item | None, stem: str, part: int) -> None:
        event = edit.event
        if edit.suspect or self._channels.busy:
            group, stems = self._strays.of(event), (stem, *KINDS) if "part" in event else (stem,)
            ended = ("",) if stem == "output_item" else tuple(channel_name(group, name, part) for name in stems)
            self._channels.close(edit, group, ended)
            self._deliver_released(edit)
            self._repair_statements(edit, event, stem)
        if item and stem == "output_item":
            if fields := obj(event.get("item")):
                self._close_item(edit, item, fields)
                if item.is_announced:
                    edit.supply(event, "output_index", item.index)
        elif item:
            for holder, key, name in statements(event, stem):
                if name in CHECKED and TEXTS[name].item == item.type:
                    self._close_text(edit, item, name, part, holder[key])

    def _repair_reply(self, edit: Edit, reply: Json) -> None:
        for item in objects(reply.get("output")):
            self._repair_statements(edit, {"item": item}, "output_item")

    def _repair_statements(self, edit: Edit, event: Json, stem: str) -> None:
        for holder, key, name in statements(event, stem):
            self._channels.repair_whole(edit, holder, key, KINDS[name])
