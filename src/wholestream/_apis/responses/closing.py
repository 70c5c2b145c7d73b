"""The rules that close the items and the response.

After them, every message and call has been closed, and the final `output` holds the same reply as the events did. The
SDK's helper and most frameworks read only that `output`, while a loop reads only the events.
"""

from wholestream._apis.calls import CallIds, CallRecord, Calls, Progress, are_half
from wholestream._apis.edit import Edit
from wholestream._apis.responses import proof
from wholestream._apis.responses.calls import is_for_the_app
from wholestream._apis.responses.events import (
    CALL_TYPES,
    MESSAGE_PARTS,
    TEXTS,
    channel_name,
    ids_in,
    new_part,
    stated_text,
    statements_in,
)
from wholestream._apis.responses.items import Item
from wholestream._apis.responses.opening import announce, keep_item_ids, register
from wholestream._apis.responses.state import State
from wholestream._model.errors import MalformedError
from wholestream._model.json import Json, obj, objects, string
from wholestream._model.limits import KeptText


def close_item(state: State, edit: Edit, item: Item, fields: Json) -> None:
    """`fields` is the item as the server states it whole."""
    if item.type and type(fields.get("type")) is not str:
        edit.supply(fields, "type", item.type)  # or the SDK's helper raises "identity changed"
    if item.is_nameless_call and item.texts:
        _announce_call(state, edit, item, fields)
    if stated := [(holder, key, stem) for holder, key, stem in statements_in(fields) if holder[key]]:
        proof.check_item(state, edit, item, stated)
    else:
        _fill_in_text(edit, item, fields)
        _supply_arguments(state, edit, item, fields)
    keep_item_ids(state, edit, item, fields)
    item.is_closed = True
    state.keep_fields(edit, item, fields)


def _announce_call(state: State, edit: Edit, item: Item, fields: Json) -> None:
    """A call that was never added goes out whole, now that its name is known."""
    item.identify(fields)
    announce(state, edit, item, fields)
    for holder, key, stem in statements_in(fields):
        if holder[key]:
            proof.deliver_text(state, edit, item, stem, 0, holder[key])


def _fill_in_text(edit: Edit, item: Item, fields: Json) -> None:
    """Give an item that is closed without its text what its deltas said, or the helper's reply would be empty."""
    if item.lacks_start:
        return
    in_order = sorted(item.texts.items(), key=lambda pair: pair[0][1])
    said = [(stem, kept) for (stem, _), text in in_order if (kept := text.kept.get())]
    has_other_parts = any(part.get("type") not in MESSAGE_PARTS for part in objects(fields.get("content")))
    if item.type == "message" and said and not has_other_parts:
        edit.put_right(fields, "content", [new_part(stem, text) for stem, text in said if stem in MESSAGE_PARTS])
    for stem, text in said:
        if stem == CALL_TYPES.get(item.type):
            edit.put_right(fields, TEXTS[stem].key, text)


def _supply_arguments(state: State, edit: Edit, item: Item, fields: Json) -> None:
    """With the fix `tool_calls`. A call without arguments is legal, but an app's `json.loads` fails on it."""
    is_whole = fields.get("status") != "incomplete" and not item.lacks_start and not state.channels.budget.is_spent
    if state.fixes_calls and item.type == "function_call" and is_whole and not fields.get("arguments"):
        edit.supply(fields, "arguments", "{}", "tool_calls")
        if item.is_announced:
            proof.deliver_text(state, edit, item, "function_call_arguments", 0, "{}")
        else:
            state.text_of(item, "function_call_arguments", 0).add("{}")


def close_response(state: State, edit: Edit, response: Json) -> None:
    """Make the items that were streamed and the final `output` agree.

    An item is *stated* if that `output` has it. One that is only there is *unstreamed*.
    """
    if state.is_joined or state.channels.budget.is_spent:
        return
    output, streamed = objects(response.get("output")), list(state.items.by_index.values())
    if output == [item.fields if item.is_closed else None for item in streamed]:  # as it should be
        return
    stated, unstreamed = _match(state, output)
    for item in streamed:
        if not item.is_closed:
            _close_open_item(state, edit, item, stated.get(item.index))
        elif item.index in stated:
            _agree_with_closed(state, edit, item, stated[item.index])
    unstated = [item for item in streamed if item.index not in stated]
    for fields in _missed_by_a_loop(unstreamed, streamed, unstated):
        _stream_item(state, edit, fields)
    _restore_output(edit, response, unstated, unstreamed)


def _match(state: State, output: list[Json]) -> tuple[dict[int, Json], list[Json]]:
    """The final items that were streamed, by their index, and those that were not."""
    stated: dict[int, Json] = {}
    unstreamed: list[Json] = []
    for position, fields in enumerate(output):
        ids = ids_in(fields)
        item = state.items.find(position, ids)
        if not (item and {item.id, item.call_id}.intersection(ids)):  # an id is better evidence than a position
            item = state.items.find_by_id(ids) or item
        if item and item.type == fields.get("type") and item.index not in stated:
            stated[item.index] = fields
        else:
            unstreamed.append(fields)
    return stated, unstreamed


def _close_open_item(state: State, edit: Edit, item: Item, stated: Json | None) -> None:
    """Ollama 0.24 leaves a message open when a call follows. The SDK's helper raises "unfinished output items"."""
    if item.is_nameless_call and not stated:
        raise MalformedError("arguments came for a tool call that never began, so its name is lost")
    if not (item.is_announced or item.is_nameless_call):
        return
    # OpenAI itself leaves some items of its own tools open. The SDK accepts that, if the final event has them.
    if stated and not item.is_for_the_reply and stated.get("id") == item.id:
        return
    _supply_done(state, edit, item, stated or obj(item.fields) | {"status": "completed"})


def _agree_with_closed(state: State, edit: Edit, item: Item, stated: Json) -> None:
    """vLLM gives the final items new ids. The SDK's helper accepts that, unless their call ids are the same."""
    has_same_call_id = item.call_id and stated.get("call_id") in (item.call_id, None, "")
    if state.ids_change or has_same_call_id:
        keep_item_ids(state, edit, item, stated)
    if not stated_text(stated):
        _fill_in_text(edit, item, stated)
    elif item.is_for_the_reply:
        proof.check_closed_item(edit, item, stated)


def _missed_by_a_loop(unstreamed: list[Json], streamed: list[Item], unstated: list[Item]) -> list[Json]:
    """The messages and calls that only the final event has, and that no streamed item can stand for."""
    if not unstreamed:
        return []
    unmatched_types = {item.type for item in unstated}
    # vLLM streams a reply as reasoning, and then calls it a message.
    said = {text.kept.get() for item in streamed for text in item.texts.values()}
    missed = []
    for fields in unstreamed:
        kind, text = string(fields.get("type")), stated_text(fields)
        is_new_answer = kind == "message" and text and text not in said
        if kind not in unmatched_types and (kind in CALL_TYPES or is_new_answer):
            missed.append(fields)
    return unstreamed if missed and not streamed else missed  # if nothing was streamed, the reasoning goes out too


def _stream_item(state: State, edit: Edit, fields: Json) -> None:
    item = register(state, edit, None, fields | {"content": []}, ids_in(fields))
    if item.is_nameless_call:
        _announce_call(state, edit, item, fields)
    _supply_done(state, edit, item, fields)


def _supply_done(state: State, edit: Edit, item: Item, fields: Json) -> None:
    close_item(state, edit, item, fields)
    if item.type == "function_call" and are_half(string(fields.get("arguments"))):
        edit.put_right(fields, "status", "incomplete")  # an agent runs a call as soon as it is `completed`
    edit.insert(state.own_event("output_item.done", {"output_index": item.index, "item": fields}))


def _restore_output(edit: Edit, response: Json, unstated: list[Item], unstreamed: list[Json]) -> None:
    """Some servers send an empty final `output`, and the helper then gives nothing. A null one it fills by itself."""
    if not isinstance(response.get("output"), list):
        return
    output = objects(response["output"])
    left_out = [item for item in unstated if item.is_closed and item.fields]
    if output:  # the server has chosen what to state, so only what the app needs is put back
        other_types = {string(fields.get("type")) for fields in unstreamed}
        left_out = [item for item in left_out if item.is_for_the_reply and item.type not in other_types]
    for item in sorted(left_out, key=lambda item: item.index):
        output.insert(item.index, obj(item.fields))
    if left_out:
        edit.put_right(response, "output", output)


def calls_in(state: State, response: Json) -> Calls:
    """The calls that the app must run: those that were streamed, and those that only the final `output` has."""
    calls = Calls()
    output = objects(response.get("output"))
    items = state.items.by_index.values()
    if all(item.type in ("message", "reasoning") for item in items) and not any(map(is_for_the_app, output)):
        return calls
    ids = CallIds()
    stated, unstreamed = _match(state, output)
    for item in items:
        fields = item.fields if item.is_closed else stated.get(item.index, item.fields)
        if fields is None:  # it was too much to keep
            calls.move_on()
            continue
        text = item.texts.get((CALL_TYPES.get(item.type, ""), 0))
        said = text.kept.get() if text and not item.lacks_start else None
        # A loop reads the deltas, an agent the closed item and the helper the final one. Any of them may be half.
        versions = [stated_text(fields), said or "", stated_text(stated.get(item.index, {}))]
        given = [version for version in versions if version]
        half = [version for version in given if item.type == "function_call" and are_half(version)]
        _add_call(calls, ids, fields, item.index, next(iter(half + given), ""))
    if state.reason != "stop":  # after a normal end, each of these has been streamed or has a streamed twin
        for index, fields in enumerate(unstreamed, len(items)):
            _add_call(calls, ids, fields, index, stated_text(fields))
    return calls


def _add_call(calls: Calls, ids: CallIds, fields: Json, index: int, arguments: str) -> None:
    if not is_for_the_app(fields):
        calls.move_on()
        return
    kind = string(fields.get("type"))
    call = CallRecord(KeptText.unlimited(), channel_name(index, "function_call_arguments", 0))
    call.add(arguments)
    if kind == "function_call":
        call.name_it(string(fields.get("name")))
        call.can_be_answered = ids.claim(fields.get("call_id"))
    else:
        call.name_it(string(fields.get("name")) or kind)
        call.takes_json = False
    if fields.get("status") == "incomplete":
        call.stop(Progress.CUT)
    elif fields.get("status") == "completed" and (arguments or not call.takes_json):
        call.stop(Progress.FINISHED)  # not without arguments, since a gateway may say this at a token limit too
    calls.begin(call)
