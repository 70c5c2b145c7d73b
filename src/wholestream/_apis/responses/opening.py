"""The rules that open the response and its items, and that keep their ids the same.

After them, `response.created` has come first, and every item that the SDK's helper will look up has been added once.
"""

from wholestream._apis.calls import made_up_id
from wholestream._apis.edit import Edit
from wholestream._apis.responses.events import blank, ids_in
from wholestream._apis.responses.items import Item, identity_of
from wholestream._apis.responses.state import State
from wholestream._model.errors import MalformedError
from wholestream._model.json import Json, copy_fields, is_index, obj, objects, string

_CHECKED_BY_HELPER = ("response.queued", "response.in_progress")  # for their id, beside the first and the final event


def open_response(state: State, edit: Edit) -> None:
    """Take `response.created`, or supply it if the stream begins with another event.

    A gateway that translates from chat may send only deltas and the end (case `protocol/responses-bare-deltas`). The
    SDK's helper raises unless `created` is first.
    """
    event = edit.event
    number = event.get("sequence_number")
    response = obj(event.get("response"))
    is_created = event["type"] == "response.created"
    if not is_created and type(number) is int and number > 0:
        if state.may_be_joined:
            state.is_joined = True
            return
        state.numbers.breaks += 1  # the events before it were lost
    state.is_open = True
    state.response_id = copy_fields(response, "id").get("id")
    if not is_created:
        if not state.response_id:
            state.response_id = ""
        fields = {"id": state.response_id, **copy_fields(response, "created_at", "model")}
        opening = {**fields, "object": "response", "status": "in_progress", "output": []}
        edit.insert(state.own_event("created", {"response": opening}))
        return
    if response and state.response_id is None and state.is_for_helper:
        state.response_id = ""
    if response.get("object") == "response" and "output" not in response:
        edit.supply(response, "output", [])  # before version 3, the SDK's helper appends to it
    for index, fields in enumerate(objects(response.get("output"))):  # the helper takes these as added
        item = register(state, edit, index, fields, ids_in(fields))
        item.is_announced = True


def refuse_second_response(state: State) -> None:
    """A gateway that retries may start another response, and an app would join the two.

    See the case `replies/second-response`.
    """
    if state.items.latest:
        raise MalformedError("a second response starts after output of the first; a gateway has spliced two replies")


def keep_response_id(state: State, edit: Edit, response: Json) -> None:
    """Keep the response's first id, though each event may have another (case `protocol/responses-ids-rotate`).

    The SDK's helper raises "identity changed", even if the first id was only our empty stand-in. Every other reader
    gets the server's id in place of that one.
    """
    if state.response_id == "" and not state.is_for_helper:
        state.response_id = copy_fields(response, "id").get("id", "")
    if not response and edit.event["type"] in _CHECKED_BY_HELPER and state.is_for_helper:
        edit.put_right(edit.event, "response", {"id": state.response_id})
    if state.response_id is not None and response and response.get("id") != state.response_id:
        if state.response_id and response.get("id"):
            state.ids_change = True
        edit.put_right(response, "id", state.response_id)


def keep_item_ids(state: State, edit: Edit, item: Item, fields: Json) -> None:
    """Keep an item's first ids. The helper raises if an item is closed under other ids than it was added with."""
    if not item.is_announced:
        return
    if item.id_is_ours and not state.is_for_helper:
        item.id = copy_fields(fields, "id").get("id", item.id)
    if item.type == "tool_search_call":
        _take_real_call_id(state, item, fields)
    for key, first in (("id", item.id), ("call_id", item.call_id)):
        if first and fields.get(key) != first:
            if fields.get(key):
                state.ids_change = True
            edit.put_right(fields, key, first)


def _take_real_call_id(state: State, item: Item, fields: Json) -> None:
    """OpenAI adds a tool search under a provisional call id, and closes it under the one that the app must answer.

    The helper raises on such a change. So where it may be reading, the `added` event has waited, and gets the real id.
    """
    item.call_id = string(fields.get("call_id")) or item.call_id
    added = state.provisional.pop(item.index, None)
    if added and item.call_id:
        added.put_right(added.event["item"], "call_id", item.call_id)


def add_item(state: State, edit: Edit, fields: Json) -> None:
    """Take `output_item.added`, and give the item an index of its own.

    The index may be missing, or 0 for every item (`test_indexes_are_restored`). The SDK's helper raises on a duplicate.
    """
    sent = edit.event.get("output_index")
    ids = ids_in(fields)
    known = state.items.find(sent, ids)
    if known and _is_added_again(state, known, fields, sent):
        known.is_repeating = known.is_closed
        edit.drop("item added twice")
        return
    item = register(state, edit, sent, fields, ids)
    item.is_announced = True
    edit.supply(edit.event, "output_index", item.index)

    if item.type == "tool_search_call" and state.may_reach_helper:
        call_id_may_change = item.call_id or fields.get("execution") == "client"
        if call_id_may_change:
            state.provisional[item.index] = edit

    # The helper appends to these two fields.
    if item.type == "message":
        edit.require(fields, "content", [])
    elif item.type == "function_call":
        edit.require(fields, "arguments", "")
        if state.fixes_calls and not state.call_ids.claim(item.call_id):
            item.call_id = made_up_id(state.response_id, item.index, fields.get("name"))
            edit.supply(fields, "call_id", item.call_id, "tool_calls")


def _is_added_again(state: State, known: Item, fields: Json, sent: object) -> bool:
    """Whether this is a copy of an item, on which an app would run a call twice.

    See the case `protocol/responses-item-added-twice`. Items that differ may still share an id or an index, so a copy
    must match in all that tells items apart.
    """
    has_other_index = is_index(sent) and state.items.find(sent, []) is not known
    if not known.is_announced or has_other_index or known.identity != identity_of(fields):
        return False
    if known.is_closed:  # a second message may look just like the first, but a call id and an index are proof
        return bool(known.call_id) and is_index(sent)
    has_an_id = bool(known.id or known.call_id)
    return has_an_id or not known.texts  # without an id, an item that has spoken is followed by a new one


def register(state: State, edit: Edit, sent: object, fields: Json, ids: list[str]) -> Item:
    """Begin to follow an item. `sent` is the server's index for it."""
    item = state.items.add(sent, fields, ids, state.numbers.breaks)
    state.keep_fields(edit, item, fields)
    for position, part in enumerate(objects(fields.get("content"))):
        state.items.add_part(item, position, string(part.get("type")))
    return item


def announce(state: State, edit: Edit, item: Item, fields: Json) -> None:
    """Supply an item's `output_item.added`, without its text. The SDK's helper raises on a delta before it."""
    opening = blank(fields) | {"status": "in_progress"}
    if item.type == "message":
        if not item.id:
            item.id = f"msg_{item.index}"
            item.id_is_ours = True
        opening = {"role": "assistant", **opening, "id": item.id, "content": []}
    elif item.type == "function_call":
        opening["arguments"] = ""
    item.is_announced = True
    item.fields = opening
    item.identity = identity_of(opening)
    edit.insert(state.own_event("output_item.added", {"output_index": item.index, "item": opening}))
