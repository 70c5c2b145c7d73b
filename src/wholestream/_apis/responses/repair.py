"""Repair a Responses stream. Start here: this file says which rules an event meets, and in what order.

The legal order is `response.created`, the items, and a final event. An item is `output_item.added`, its own events
and `output_item.done`. In a message, each part is `content_part.added`, its deltas and its closing events.

A rule is a function of the `State` and an `Edit`. It goes in the file for its job:

- `field_types.py` checks the type of each field that carries the reply.
- `opening.py` opens the response and its items.
- `placing.py` finds the item and the part that an event belongs to.
- `texts.py` repairs characters.
- `proof.py` holds the deltas against the closing texts.
- `closing.py` closes the items and the response.

A rule refuses an event by raising `MalformedError`, which the `Repairer` catches. If the event itself says that the
reply has failed, the rule sets `edit.failure`, and the event goes out first.

The *helper* is the SDK's `.stream()`, which builds a response from the events and is strict about them. A *loop* is an
app that reads only the deltas. A case that a comment names is a file in `tests/cases`.
"""

from wholestream._apis.calls import HalfCall
from wholestream._apis.edit import Edit
from wholestream._apis.failures import as_error
from wholestream._apis.responses import closing, opening, placing, proof, texts
from wholestream._apis.responses.events import (
    CALL_TYPES,
    FINAL_STEPS,
    is_known,
    part_of,
    reason_of,
    status_of,
    stem_and_step,
)
from wholestream._apis.responses.field_types import check_event
from wholestream._apis.responses.state import State
from wholestream._apis.rules import Rules
from wholestream._model import finish_reasons
from wholestream._model.json import Json, obj
from wholestream._model.options import Options
from wholestream._model.request import Request

_IN_CONTENT = ("content_part", "output_text", "output_text.annotation", "refusal", "reasoning_text")  # stems


class ResponsesRules(Rules):
    """Holds the state, and hands each event to its rules."""

    def __init__(self, options: Options, request: Request) -> None:
        self._state = State(options, request)
        self.channels = self._state.channels

    def repair(self, edit: Edit) -> None:
        state = self._state
        event = edit.event
        if event.get("type") == "error":  # the SDK only yields this one, and a loop over the deltas skips it
            edit.failure = as_error(event)
            return
        stem, step = stem_and_step(event)
        check_event(edit, stem, step)
        state.numbers.see(event.get("sequence_number"), event.get("delta"))
        if not (state.is_open or state.is_joined):
            if not is_known(event, stem, step):
                edit.too_early = True
                return
            opening.open_response(state, edit)
        elif step == "created" and not stem:
            opening.refuse_second_response(state)
        if state.has_ended and closing.comes_too_late(state, event):
            edit.drop("event after the final one")
        elif step == "added" and stem == "output_item":
            if fields := obj(event.get("item")):
                opening.add_item(state, edit, fields)
        elif stem:
            _repair_item_event(state, edit, stem, step)
        elif step:
            _repair_response_event(state, edit, step)
        if state.provisional:
            edit.waits = not state.has_ended

    def repair_reply(self, edit: Edit) -> None:
        texts.end_all_texts(self.channels, edit, edit.event)

    def has_opened(self) -> bool:
        return self._state.is_open

    def has_ended(self) -> bool:
        return self._state.has_ended

    def owes_answer(self) -> bool:
        state = self._state
        return state.has_ended and not state.is_joined and not finish_reasons.excuses_empty_reply(state.reason)

    def half_call(self) -> HalfCall | None:
        state = self._state
        calls = state.calls if state.has_ended else closing.calls_in(state, {})
        return calls.half_call(state.reason)

    def had_final_event(self) -> bool:
        return self._state.has_ended

    def hear(self, heartbeat: Json) -> None:
        self._state.numbers.hear(heartbeat.get("sequence_number"))


def _repair_item_event(state: State, edit: Edit, stem: str, step: str) -> None:
    item = placing.place_in_item(state, edit, stem)
    if item and item.is_repeating:
        edit.drop("event of a call that is not open")
        return
    if item and item.is_unknown_to_sdk and stem == CALL_TYPES.get(item.type):
        # The SDK's helper raises on arguments for a call that was not added. They come again when it is closed.
        state.text_of(item, stem, 0)
        edit.drop("event of a call that is not open")
        return

    if item and stem in _IN_CONTENT:
        position = placing.place_in_part(state, edit, item, stem, step)
        part = position if item.type == "message" else 0  # reasoning is one text, however its parts are numbered
    else:
        part = part_of(edit.event)

    if step == "delta":
        texts.take_delta(state, edit, item, stem, part)
    elif step == "done":
        texts.end_texts(state, edit, stem, part)
        if item and stem != "output_item":
            proof.check_text(state, edit, item, stem, part)
        elif item and obj(edit.event.get("item")):
            closing.close_item(state, edit, item, edit.event["item"])
            if item.is_announced:  # perhaps only just now
                edit.supply(edit.event, "output_index", item.index)


def _repair_response_event(state: State, edit: Edit, step: str) -> None:
    response = obj(edit.event.get("response"))
    opening.keep_response_id(state, edit, response)
    if step not in FINAL_STEPS:
        return
    texts.end_all_texts(state.channels, edit, response)
    status = status_of(response, step)
    if status == "failed":  # as with `error`, the SDK raises nothing
        edit.failure = as_error(response.get("error") or "the response failed")
    elif not state.has_ended:
        if status in ("completed", "done"):
            closing.close_response(state, edit, response)
        state.reason = reason_of(response, status)
        state.calls = closing.calls_in(state, response)
        edit.faults += state.calls.faults(state.reason)
    state.has_ended = True
