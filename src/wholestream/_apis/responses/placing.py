"""The rules that find the item and the part that an event belongs to.

After them, the event's `output_index` and `content_index` name something that the SDK has been told of. Its helper
uses both as indexes, and crashes on any other.
"""

from wholestream._apis.edit import Edit
from wholestream._apis.responses.events import MESSAGE_PARTS, blank, ids_of, item_type_of, new_part
from wholestream._apis.responses.items import Item
from wholestream._apis.responses.opening import announce, register
from wholestream._apis.responses.state import State
from wholestream._model.json import Json, is_index, obj, string


def place_in_item(state: State, edit: Edit, stem: str) -> Item | None:
    """Find an event's item, and correct the event's index and id. An item that was never added begins here."""
    event = edit.event
    sent = event.get("output_index")
    ids = ids_of(event)
    wanted = item_type_of(event, stem)

    # As a rule, the event names the latest item by both its index and its id.
    latest = state.items.latest
    if latest and ids and ids[0] == latest.id:
        has_its_index = type(sent) is int and sent == latest.index
        if has_its_index and wanted in (latest.type, ""):
            return latest

    item = None
    if wanted or ids or is_index(sent):
        item = state.items.find(sent, ids)
    is_named_only_now = latest and latest.id_is_ours and not latest.is_closed and stem == "output_item"
    if ids and is_named_only_now and not (item or wanted or is_index(sent)):
        item = latest
    if wanted and not (item and _can_take(item, wanted, stem)):
        has_new_index = is_index(sent) and not item
        item = _open_item_of_type(state, wanted, ids, has_new_index)
        if item is None:
            item = _begin_unadded(state, edit, stem, wanted, ids)
    if item and (item.is_announced or is_index(sent)):
        edit.supply(event, "output_index", item.index)
    if item and item.id and state.ids_change and "item_id" in event:
        edit.put_right(event, "item_id", item.id)
    return item


def _can_take(item: Item, wanted: str, stem: str) -> bool:
    """Whether an item can take an event that belongs in one of the `wanted` type.

    vLLM streams a reply as reasoning inside a message. That passes, since the SDK's helper checks an item's type
    only for the answer's text, for arguments and when the item is closed.
    """
    if item.type == wanted:
        return True
    return not item.is_unknown_to_sdk and stem not in ("output_text", "function_call_arguments", "output_item")


def _open_item_of_type(state: State, wanted: str, ids: list[str], has_new_index: bool) -> Item | None:
    """Where the index does not help, an event continues the item with its id, or else the latest of its type."""
    item = state.items.find_by_id(ids)
    if item and item.type == wanted and not item.is_closed:
        return item
    item = state.items.latest_of_type.get(wanted)
    if not item or item.is_closed or has_new_index:
        return None
    # Arguments in the wrong call could do damage, so there an unknown id is believed, unless ids are known to change.
    names_other_call = ids and wanted not in ("message", "reasoning") and not state.ids_change
    return None if names_other_call else item


def _begin_unadded(state: State, edit: Edit, stem: str, wanted: str, ids: list[str]) -> Item:
    """Begin an item that has had no `output_item.added` (case `protocol/responses-bare-deltas`).

    A message or reasoning is announced at once. A call cannot be, since its name comes only when it is closed. An
    item that is only ever closed needs no announcement.
    """
    event = edit.event
    is_closing = stem == "output_item"
    fields: Json = {"type": wanted, "id": ids[0] if ids else None}
    if is_closing:
        fields = blank(event["item"])
    item = register(state, edit, event.get("output_index"), fields | {"content": []}, ids)
    item.lacks_start = state.is_joined
    item.breaks_before = 0  # any break so far may have taken its first deltas, along with its `added`
    if wanted in ("message", "reasoning") and not (state.is_joined or is_closing):
        if wanted == "reasoning":
            fields["summary"] = []
        announce(state, edit, item, fields)
    return item


def place_in_part(state: State, edit: Edit, item: Item, stem: str, step: str) -> int:
    """Make an event's `content_index` the position of its part, and return that.

    vLLM 0.16 counts `content_index` up with every delta, and another server counts it across items (case
    `protocol/responses-content-index-wrong`).
    """
    event = edit.event
    sent = event.get("content_index")
    if not item.is_announced:
        return sent if is_index(sent) else 0
    kind = stem.partition(".")[0]  # `output_text.annotation` belongs in an `output_text` part
    if stem == "content_part":
        kind = string(obj(event.get("part")).get("type"))
    part = item.part_by_sent.get(sent) if is_index(sent) else None
    if (stem, step) == ("content_part", "added"):
        if not _is_unused(item, part, kind):
            part = state.items.add_part(item, sent, kind)
    elif part is None or (item.type == "message" and item.parts[part] != kind):
        part = _part_for_stray(state, edit, item, kind, step)

    if part is None:
        return 0
    if is_index(sent):
        edit.put_right(event, "content_index", part)
    elif stem != "reasoning_text":  # the helper does not look at this one's
        edit.supply(event, "content_index", part)
    return part


def _is_unused(item: Item, part: int | None, kind: str) -> bool:
    """A part may be announced twice, in `output_item.added` and then on its own."""
    return part is not None and item.parts[part] == kind and (kind, part) not in item.texts


def _part_for_stray(state: State, edit: Edit, item: Item, kind: str, step: str) -> int | None:
    """An event names no part of its kind. It continues the last part, or if that is over, begins another."""
    last = len(item.parts) - 1 if item.parts else None
    if item.type != "message" or kind not in MESSAGE_PARTS:
        return last
    if last is not None and item.parts[last] == kind:
        text = item.texts.get((kind, last))
        is_over = step == "delta" and text is not None and text.is_closed
        if not is_over:
            return last
    return open_part(state, edit, item, kind, edit.event.get("content_index"))


def open_part(state: State, edit: Edit, item: Item, kind: str, sent: object = None) -> int:
    """Supply a missing `content_part.added` (case `protocol/responses-no-part-added`). Returns the part's position."""
    part = state.items.add_part(item, sent, kind)
    edit.insert(state.own_event("content_part.added", {**item.address(part), "part": new_part(kind, "")}))
    return part
