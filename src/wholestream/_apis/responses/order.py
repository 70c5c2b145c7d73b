"""The first layer of the Responses repairer: put each event in its place, and supply the events that open it.

The legal order is `response.created`, the items, and a final event. An item is `output_item.added`, its own events
and `output_item.done`. In a message, each part is `content_part.added`, its deltas and its closing events.
"""

from abc import ABC

from wholestream._apis.api import Repairer
from wholestream._apis.calls import made_up_id
from wholestream._apis.edit import Edit
from wholestream._apis.responses.events import CALL_TYPES, MESSAGE_PARTS, TEXTS, blank, ids_in, ids_of, item_type_of
from wholestream._apis.responses.items import Item, Items, identity_of
from wholestream._apis.responses.numbers import Numbers
from wholestream._model.json import Json, copy_fields, is_index, obj, objects, string
from wholestream._model.options import Options


class OrderRepairer(Repairer, ABC):
    """Keeps the state, and gives every event an item and a part that the SDK has been told of."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.opened = False
        self._joined = False  # the stream starts in the middle, as with `starting_after`, and so lacks nothing
        self._response_id: str | None = None
        self._ids_change = False  # a gateway has given the response or an item a second id
        self._items = Items()
        self._numbers = Numbers()

    def _own_event(self, step: str, fields: Json) -> Json:
        return {"type": f"response.{step}", **self._numbers.as_field(), **fields}

    def _insert_step(self, edit: Edit, step: str, fields: Json) -> None:
        self._insert(edit, self._own_event(step, fields))

    # The response.

    def _open_response(self, edit: Edit, step: str) -> None:
        """Deal with a stream's first event."""
        number, response = edit.event.get("sequence_number"), obj(edit.event.get("response"))
        if step != "created" and type(number) is int and number > 0:
            self._joined = True
            return
        self.opened = True
        self._response_id = copy_fields(response, "id").get("id")
        if step != "created":
            fields = {"id": self._response_id or "", **copy_fields(response, "created_at", "model")}
            opening = {**fields, "object": "response", "status": "in_progress", "output": []}
            self._response_id = opening["id"]
            self._insert_step(edit, "created", {"response": opening})
            return
        if response.get("object") == "response" and "output" not in response:
            edit.supply(response, "output", [])  # before version 3, the SDK's helper appends to it
        for index, fields in enumerate(objects(response.get("output"))):
            self._register(edit, index, fields).is_announced = True

    def _keep_response_id(self, edit: Edit, response: Json) -> None:
        if self._response_id is not None and response and response.get("id") != self._response_id:
            self._ids_change |= bool(self._response_id and response.get("id"))
            self._put_right(edit, response, "id", self._response_id)

    # Items.

    def _register(self, edit: Edit, sent: object, fields: Json, ids: list[str] | None = None) -> Item:
        item = self._items.add(sent, fields, ids or ids_in(fields), self._numbers.breaks)
        if not self._budget.spend(edit.size if "response" not in edit.event else 0):
            item.fields = None
        for position, part in enumerate(objects(fields.get("content"))):
            self._items.add_part(item, position, string(part.get("type")))
        return item

    def _add_item(self, edit: Edit, fields: Json) -> None:
        event = edit.event
        sent = event.get("output_index")
        known = self._items.find(sent, ids_of(event)) if self._items.latest else None
        if known and self._is_added_again(known, fields, sent):
            known.is_repeating = known.is_closed
            self._drop(edit, "item added twice")
            return
        is_late = known and not (known.is_announced or known.is_closed) and known.type == fields.get("type")
        if known and is_late and known.id in ids_of(event):
            item = known
            item.identify(fields)  # it began with a delta, which has only one id
            item.fields = fields if self._budget.spend(edit.size) else None
        else:
            item = self._register(edit, sent, fields)
        item.is_announced = True
        edit.supply(event, "output_index", item.index)
        if item.type == "message":
            self._require(edit, fields, "content", [])
        elif item.type == "function_call":
            self._require(edit, fields, "arguments", "")
            if "tool_calls" in self._options["fix"] and not item.call_id:
                item.call_id = made_up_id(self._response_id, item.index, fields.get("name"))
                edit.supply(fields, "call_id", item.call_id, "tool_calls")

    def _is_added_again(self, known: Item, fields: Json, sent: object) -> bool:
        """Some servers give every item the same id, so an id alone does not make two items one."""
        if not known.is_announced or (is_index(sent) and self._items.find(sent, []) is not known):
            return False
        if known.identity != identity_of(fields):
            return False
        if known.is_closed:
            return bool(known.call_id) and is_index(sent)
        return bool(known.id or known.call_id) or not known.texts

    def _item_of(self, edit: Edit, stem: str) -> Item | None:
        """The item that an event belongs to. One that was never added begins here, if the event shows its type."""
        event = edit.event
        sent, wanted = event.get("output_index"), item_type_of(event, stem)
        item, item_id = self._items.latest, event["item_id"] if "item_id" in event else obj(event.get("item")).get("id")
        is_named = item and item_id and item_id == item.id and type(sent) is int and sent == item.index
        if item and is_named and wanted in (item.type, ""):
            return item  # as is usual, it is named by both its index and its id
        ids = ids_of(event)
        item = self._items.find(sent, ids) if wanted or ids or is_index(sent) else None
        if wanted and not (item and _may_be(item, wanted, stem)):
            item = self._open_item_of_type(wanted, ids, sent if not item else None)
            item = item or self._begin_unadded(edit, wanted, ids)
        if item and (item.is_announced or is_index(sent)):
            edit.supply(event, "output_index", item.index)
        if item and item.id and self._ids_change and "item_id" in event:
            self._put_right(edit, event, "item_id", item.id)
        return item

    def _open_item_of_type(self, wanted: str, ids: list[str], unknown_index: object) -> Item | None:
        """Where the index does not help, an event continues the item with its id, or else the latest of its type.

        A call takes no such guess.
        """
        item = self._items.find_by_id(ids)
        if item and item.type == wanted and not item.is_closed:
            return item
        item = self._items.latest_of_type.get(wanted)
        if not item or item.is_closed or is_index(unknown_index):
            return None
        return None if ids and wanted not in ("message", "reasoning") and not self._ids_change else item

    def _begin_unadded(self, edit: Edit, wanted: str, ids: list[str]) -> Item:
        event = edit.event
        fields = blank(event["item"]) if obj(event.get("item")) else {"type": wanted, "id": next(iter(ids), None)}
        item = self._register(edit, event.get("output_index"), fields | {"content": []}, ids)
        item.lacks_start = self._joined
        # Before version 3, the SDK's helper finds an item by its position, so it must be told of every one.
        if wanted in ("message", "reasoning") and not self._joined and "item" not in event:
            self._announce(edit, item, fields | ({"summary": []} if wanted == "reasoning" else {}))
        return item

    def _announce(self, edit: Edit, item: Item, fields: Json) -> None:
        """Supply an item's `output_item.added`, from its fields but without its text."""
        opening = blank(fields) | {"status": "in_progress"}
        if item.type == "message":
            item.id = item.id or f"msg_{item.index}"
            opening = {"role": "assistant", **opening, "id": item.id, "content": []}
        item.is_announced, item.fields, item.identity = True, opening, identity_of(opening)
        self._insert_step(edit, "output_item.added", {"output_index": item.index, "item": opening})

    def _keep_item_ids(self, edit: Edit, item: Item, fields: Json) -> None:
        """The SDK's helper raises if an item is closed under other ids than it was added with."""
        if not item.is_announced:
            return
        for key, first in (("id", item.id), ("call_id", item.call_id)):
            if first and fields.get(key) != first:
                self._ids_change |= bool(fields.get(key))
                self._put_right(edit, fields, key, first)

    # Parts.

    def _place_part(self, edit: Edit, item: Item, stem: str, step: str) -> int:
        """Make an event's `content_index` the position of its part, and return that."""
        event = edit.event
        sent = event.get("content_index")
        if not item.is_announced:
            return sent if is_index(sent) else 0
        kind = string(obj(event.get("part")).get("type")) if stem == "content_part" else stem.partition(".")[0]
        part = item.part_by_sent.get(sent) if type(sent) is int else None
        if step == "added" and stem == "content_part":
            part = part if _is_unused(item, part, kind) else self._items.add_part(item, sent, kind)
        elif part is None or (item.type == "message" and item.parts[part] != kind):
            part = self._part_for_stray(edit, item, kind, step)
        if part is None or (part == sent and type(sent) is int):
            return part or 0
        if is_index(sent):
            self._put_right(edit, event, "content_index", part)
        elif stem != "reasoning_text":
            edit.supply(event, "content_index", part)
        return part

    def _part_for_stray(self, edit: Edit, item: Item, kind: str, step: str) -> int | None:
        """An event names no part of its kind. It continues the last part, or if that is over, begins another."""
        last = len(item.parts) - 1 if item.parts else None
        if item.type != "message" or kind not in MESSAGE_PARTS:
            return last
        if last is not None and item.parts[last] == kind:
            text = item.texts.get((kind, last))
            if step != "delta" or not (text and text.is_closed):
                return last
        return self._open_part(edit, item, kind, edit.event.get("content_index"))

    def _open_part(self, edit: Edit, item: Item, kind: str, sent: object = None) -> int:
        part = self._items.add_part(item, sent, kind)
        opening: Json = {"type": kind, TEXTS[kind].key: ""} | ({"annotations": []} if kind == "output_text" else {})
        self._insert_step(edit, "content_part.added", {**address_of(item, part), "part": opening})
        return part


def address_of(item: Item, part: int) -> Json:
    """The fields by which an event names a text."""
    address: Json = {"item_id": item.id or item.call_id, "output_index": item.index}
    return address if item.type in CALL_TYPES else address | {"content_index": part}


def _may_be(item: Item, wanted: str, stem: str) -> bool:
    """The SDK insists on the type of item only for the answer's text and for arguments."""
    if not (item.is_announced or item.lacks_start):  # the SDK has never heard of it
        return item.type == wanted
    return item.type == wanted or stem not in ("output_text", "function_call_arguments", "output_item")


def _is_unused(item: Item, part: int | None, kind: str) -> bool:
    """A part may be announced twice, such as in `output_item.added` and then on its own."""
    return part is not None and item.parts[part] == kind and (kind, part) not in item.texts
