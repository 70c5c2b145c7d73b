"""The second layer of the Responses repairer: hold each closing event against the deltas, and supply what it lacks.

A text is stated whole up to four times: when it ends, and when its part, its item and the response end.
"""

from abc import ABC

from wholestream._apis.calls import has_broken_arguments
from wholestream._apis.edit import Edit
from wholestream._apis.responses.events import CALL_TYPES, MESSAGE_PARTS, TEXTS, channel_name, ids_in, statements_in
from wholestream._apis.responses.items import Item, Text
from wholestream._apis.responses.order import OrderRepairer, address_of
from wholestream._model.errors import MalformedError
from wholestream._model.json import Json, obj, objects, string

# OpenAI's own summaries can differ from their deltas, so they are not among these.
CHECKED = ("output_text", "refusal", "reasoning_text", "function_call_arguments", "custom_tool_call_input")


class ClosingRepairer(OrderRepairer, ABC):
    """Proves that no delta was lost or repeated, and makes the final event hold the whole reply."""

    def _text(self, item: Item, stem: str, part: int) -> Text:
        if not (text := item.texts.get((stem, part))):
            text = item.texts[stem, part] = Text(self._keep(channel_name(item.index, stem, part)))
        return text

    # Texts.

    def _close_text(self, edit: Edit, item: Item, stem: str, part: int, whole: str) -> None:
        text = self._text(item, stem, part)
        if text.is_closed or not whole or (said := text.kept.get()) is None:
            return
        self._compare(edit, item, stem, part, said[text.checked :], whole)
        text.is_closed, text.checked = True, len(said if said == whole else text.kept.get() or "")

    def _close_texts(self, edit: Edit, item: Item, fields: Json) -> bool:
        """Returns whether the item has any text. It may have other parts than its deltas, so the parts are joined."""
        wholes: dict[str, str] = {}
        for holder, key, stem in statements_in(fields):
            if stem in CHECKED and TEXTS[stem].item == item.type:
                wholes[stem] = wholes.get(stem, "") + holder[key]
        for stem, whole in wholes.items():
            parts = sorted(part for name, part in item.texts if name == stem)
            said = [item.texts[stem, part].kept.get() for part in parts]
            if whole and None not in said:
                self._compare(edit, item, stem, parts[-1] if parts else None, "".join(filter(None, said)), whole)
        return any(wholes.values())

    def _compare(self, edit: Edit, item: Item, stem: str, part: int | None, said: str, whole: str) -> None:
        if said == whole or item.lacks_start or item.differs or self._budget.is_spent:
            return
        numbers_broke = self._numbers.breaks > item.breaks_before
        if whole.startswith(said):
            # It is legal to send a call or reasoning without any delta. Only the answer is always expected in them.
            if stem in MESSAGE_PARTS or (item.is_announced and (said or numbers_broke)):
                self._deliver_rest(edit, item, stem, part, whole[len(said) :])
            return
        channel = channel_name(item.index, stem, part or 0)
        item.differs = True
        edit.note("text_mismatch", channel)
        if numbers_broke:
            raise MalformedError(
                f"a delta of {channel} was lost or repeated: the deltas differ from the closing text, "
                "and the sequence numbers are broken"
            )

    def _deliver_rest(self, edit: Edit, item: Item, stem: str, part: int | None, rest: str) -> None:
        if not item.is_announced:
            self._announce(edit, item, item.fields or {"type": item.type})
        is_placed = part is not None and item.parts[part : part + 1] == [stem]
        if not is_placed and stem in MESSAGE_PARTS and item.type == "message":
            part = len(item.parts) - 1 if item.parts[-1:] == [stem] else self._open_part(edit, item, stem)
        fields: Json = (
            address_of(item, part or 0) | {"delta": rest} | ({"logprobs": []} if stem == "output_text" else {})
        )
        edit.before.append(self._own_event(f"{stem}.delta", fields))
        edit.note("missing_text", channel_name(item.index, stem, part or 0))
        self._text(item, stem, part or 0).kept.add(rest)

    # Items.

    def _close_item(self, edit: Edit, item: Item, fields: Json) -> None:
        """`fields` is the item as the server states it whole."""
        if item.type and type(fields.get("type")) is not str:
            edit.supply(fields, "type", item.type)
        if item.type in CALL_TYPES and item.texts and not (item.is_announced or item.lacks_start or item.is_closed):
            self._announce_late(edit, item, fields)
        if not self._close_texts(edit, item, fields):
            self._fill_texts(edit, item, fields)
        self._keep_item_ids(edit, item, fields)
        item.is_closed = True
        item.fields = fields if self._budget.spend(0 if "response" in edit.event else edit.size) else None

    def _announce_late(self, edit: Edit, item: Item, fields: Json) -> None:
        """A call's deltas came without its name, and were dropped. Now that it is known, the call goes out whole."""
        item.id, item.call_id = string(fields.get("id")) or None, string(fields.get("call_id")) or None
        self._announce(edit, item, fields)
        for holder, key, stem in statements_in(fields):
            if holder[key]:
                edit.before.append(self._own_event(f"{stem}.delta", address_of(item, 0) | {"delta": holder[key]}))
                self._text(item, stem, 0).kept.add(holder[key])

    def _fill_texts(self, edit: Edit, item: Item, fields: Json) -> None:
        """Give an item that is closed without its text what its deltas said."""
        if item.lacks_start or (item.type != "message" and item.type not in CALL_TYPES):
            return
        if any(holder[key] for holder, key, _ in statements_in(fields)):
            return
        said = {place: text.kept.get() for place, text in sorted(item.texts.items(), key=lambda pair: pair[0][1])}
        if not any(said.values()):
            return
        if item.type == "message":
            content = [_part(stem, text) for (stem, _), text in said.items() if text and stem in MESSAGE_PARTS]
            self._put_right(edit, fields, "content", content)
        elif text := said.get((CALL_TYPES[item.type], 0)):
            self._put_right(edit, fields, TEXTS[CALL_TYPES[item.type]].key, text)

    # The response.

    def _close_response(self, edit: Edit, response: Json) -> None:
        """Make the items that were streamed and the final `output` agree."""
        if self._joined or self._budget.is_spent:
            return
        output = objects(response.get("output"))
        if output == [item.is_closed and item.fields for item in self._items.by_index.values()]:  # as is usual
            return
        stated, unstreamed = self._match(output)
        streamed = list(self._items.by_index.values())
        for item in streamed:
            self._close_at_end(edit, item, stated.get(item.index))
        for fields in self._lost_among(unstreamed, streamed, stated):
            item = self._register(edit, None, fields | {"content": []})
            if item.type in CALL_TYPES:
                self._announce_late(edit, item, fields)
            self._close_item(edit, item, fields)
            self._insert_step(edit, "output_item.done", {"output_index": item.index, "item": fields})

        # The SDK fills an `output` that is null by itself. One that is a list, it takes as it is.
        left_out = [item for item in streamed if item.index not in stated and item.is_closed and item.fields]
        if output:
            other_types = {string(fields.get("type")) for fields in unstreamed}
            left_out = [item for item in left_out if _is_reply(item) and item.type not in other_types]
        if left_out and isinstance(response.get("output"), list):
            for item in sorted(left_out, key=lambda item: item.index):
                output.insert(item.index, obj(item.fields))
            self._put_right(edit, response, "output", output)

    def _match(self, output: list[Json]) -> tuple[dict[int, Json], list[Json]]:
        """The final items that were streamed, by their index, and those that were not."""
        stated: dict[int, Json] = {}
        others: list[Json] = []
        for position, fields in enumerate(output):
            item = self._items.find(position, ids := ids_in(fields))
            if not _is_same(item, fields):
                item = self._items.find_by_id(ids) or item
            if item and item.type == fields.get("type") and item.index not in stated:
                stated[item.index] = fields
            else:
                others.append(fields)
        return stated, others

    def _close_at_end(self, edit: Edit, item: Item, stated: Json | None) -> None:
        if item.is_closed:
            if stated and (self._ids_change or (item.call_id and stated.get("call_id") in (item.call_id, None, ""))):
                self._keep_item_ids(edit, item, stated)
            if stated:
                self._fill_texts(edit, item, stated)
            return
        if not item.is_announced and item.type in CALL_TYPES and not stated:
            raise MalformedError("arguments came for a tool call that never began, so its name is lost")
        if not (item.is_announced or item.type in CALL_TYPES):
            return
        # OpenAI itself leaves some items of its own tools open. The SDK accepts that, if the final event has them.
        if stated and not _is_reply(item) and stated.get("id") == item.id:
            return
        fields = stated or (obj(item.fields) | {"status": "completed"})
        self._close_item(edit, item, fields)
        self._insert_step(edit, "output_item.done", {"output_index": item.index, "item": fields})

    def _lost_among(self, unstreamed: list[Json], streamed: list[Item], stated: dict[int, Json]) -> list[Json]:
        """The messages and calls that only the final event has, and that no streamed item can stand for."""
        if not unstreamed:
            return []
        unmatched = {item.type for item in streamed if item.index not in stated}
        # vLLM streams a reply as reasoning, and then calls it a message.
        said = {text.kept.get() for item in streamed for text in item.texts.values()}
        lost = []
        for fields in unstreamed:
            kind = string(fields.get("type"))
            text = "".join(holder[key] for holder, key, _ in statements_in(fields))
            if kind not in unmatched and (kind in CALL_TYPES or (kind == "message" and text and text not in said)):
                lost.append(fields)
        return unstreamed if lost and not streamed else lost  # the whole reply came in the final event

    def _check_calls(self, edit: Edit) -> None:
        for item in self._items.by_index.values():
            if item.type == "function_call" and item.fields and item.is_closed:
                fields = item.fields
                is_named = fields.get("call_id") and fields.get("name")
                if not is_named or has_broken_arguments(string(fields.get("arguments"))):
                    edit.note("broken_call", channel_name(item.index, "function_call_arguments", 0))


def _is_reply(item: Item) -> bool:
    """Whether the app needs the item: it is the answer, or a call."""
    return item.type == "message" or item.type in CALL_TYPES


def _is_same(item: Item | None, fields: Json) -> bool:
    return item is not None and bool({item.id, item.call_id} & set(ids_in(fields)))


def _part(stem: str, text: str) -> Json:
    return {"type": stem, TEXTS[stem].key: text} | ({"annotations": []} if stem == "output_text" else {})
