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
    ids_of,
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
    """Close an item, which the server has stated whole as `fields`."""
    if item.type and type(fields.get("type")) is not str:
        edit.supply(fields, "type", item.type)  # or the SDK's helper raises "identity changed"
    if item.is_nameless_call and item.texts:
        _announce_call(state, edit, item, fields)
    stated = [(holder, key, stem) for holder, key, stem in statements_in(fields) if holder[key]]
    if stated:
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
    said = _said_in_deltas(item)
    has_other_parts = any(part.get("type") not in MESSAGE_PARTS for part in objects(fields.get("content")))
    if item.type == "message" and said and not has_other_parts:
        content = [new_part(stem, text) for stem, text in said if stem in MESSAGE_PARTS]
        edit.put_right(fields, "content", content)
    for stem, text in said:
        if stem == CALL_TYPES.get(item.type):
            edit.put_right(fields, TEXTS[stem].key, text)


def _said_in_deltas(item: Item) -> list[tuple[str, str]]:
    """The stem and the words of each of an item's texts that has any, in the order of their parts."""
    said = []
    for stem, part in sorted(item.texts, key=lambda stem_and_part: stem_and_part[1]):
        if text := item.texts[stem, part].kept.get():
            said.append((stem, text))
    return said


def _supply_arguments(state: State, edit: Edit, item: Item, fields: Json) -> None:
    """With the fix `tool_calls`, give `{}` to a call without arguments. An app's `json.loads` would fail on it."""
    if not state.fixes_calls or item.type != "function_call" or fields.get("arguments"):
        return
    if fields.get("status") == "incomplete" or item.lacks_start or state.channels.budget.is_spent:
        return  # the call may have had arguments that we have not seen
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
    output = objects(response.get("output"))
    streamed = list(state.items.by_index.values())
    as_closed = [item.fields if item.is_closed else None for item in streamed]
    if output == as_closed:  # as in every healthy stream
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


def comes_too_late(state: State, event: Json) -> bool:
    """Whether the final event has overtaken this one, and we have already sent what it says.

    An agent runs a call for each `output_item.done`, so the server's must not follow ours.
    """
    item = state.items.find_by_id(ids_of(event))
    return item is not None and item.is_overtaken


def _match(state: State, output: list[Json]) -> tuple[dict[int, Json], list[Json]]:
    """The final items that were streamed, by their index, and those that were not."""
    stated: dict[int, Json] = {}
    unstreamed: list[Json] = []
    for position, fields in enumerate(output):
        ids = ids_in(fields)
        item = state.items.find(position, ids)
        shares_an_id = item is not None and (item.id in ids or item.call_id in ids)
        if not shares_an_id:  # an id is better evidence than a position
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
    if not stated:
        stated = obj(item.fields) | {"status": "completed"}
    _supply_done(state, edit, item, stated)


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
        kind = string(fields.get("type"))
        text = stated_text(fields)
        is_new_answer = kind == "message" and text and text not in said
        if kind not in unmatched_types and (kind in CALL_TYPES or is_new_answer):
            missed.append(fields)
    if missed and not streamed:
        return unstreamed  # the reasoning goes out too
    return missed


def _stream_item(state: State, edit: Edit, fields: Json) -> None:
    item = register(state, edit, None, fields | {"content": []}, ids_in(fields))
    if item.is_nameless_call:
        _announce_call(state, edit, item, fields)
    _supply_done(state, edit, item, fields)


def _supply_done(state: State, edit: Edit, item: Item, fields: Json) -> None:
    item.is_overtaken = bool(stated_text(fields))
    close_item(state, edit, item, fields)
    if item.type == "function_call" and are_half(string(fields.get("arguments"))):
        edit.put_right(fields, "status", "incomplete")  # an agent runs a call as soon as it is `completed`
    edit.insert(state.own_event("output_item.done", {"output_index": item.index, "item": fields}))


def _restore_output(edit: Edit, response: Json, unstated: list[Item], unstreamed: list[Json]) -> None:
    """Put back the items that the final `output` lacks (case `protocol/responses-final-output-empty`).

    The helper gives nothing if that `output` is empty. A null one it fills by itself.
    """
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
        arguments = _arguments_to_judge(item, fields, stated.get(item.index, {}))
        _add_call(calls, ids, fields, item.index, arguments)
    if state.reason != "stop":  # after a normal end, each of these has been streamed or has a streamed twin
        for index, fields in enumerate(unstreamed, len(items)):
            _add_call(calls, ids, fields, index, stated_text(fields))
    return calls


def _arguments_to_judge(item: Item, fields: Json, final_fields: Json) -> str:
    """The version of a call's arguments that is half, if any is, and otherwise the first.

    An agent reads the closed item, a loop the deltas, and the helper the final item.
    """
    said = ""
    text = item.texts.get((CALL_TYPES.get(item.type, ""), 0))
    if text and not item.lacks_start:
        said = text.kept.get() or ""
    versions = [version for version in (stated_text(fields), said, stated_text(final_fields)) if version]
    if item.type == "function_call":
        for version in versions:
            if are_half(version):
                return version
    return versions[0] if versions else ""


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
