"""Turn Responses events into deltas."""

from math import inf
from typing import Literal

from wholestream._apis.api import Identity
from wholestream._apis.responses.calls import arguments_of, is_for_the_app
from wholestream._apis.responses.events import (
    CALL_TYPES,
    FINAL_STEPS,
    KINDS,
    MESSAGE_PARTS,
    is_from_root,
    part_of,
    reason_of,
    stated_text,
    statements,
    status_of,
    stem_and_step,
)
from wholestream._apis.responses.items import StrayNumbers
from wholestream._model.deltas import TEXT_DELTAS, CallNote, Counts, Finish, ToolCallDelta, Translation
from wholestream._model.finish_reasons import in_common_words
from wholestream._model.json import Json, obj, objects, string
from wholestream._model.limits import check_room

_CALL_ENDINGS: dict[str, Literal["finished", "cut"]] = {"completed": "finished", "incomplete": "cut"}  # by status
_WHOLE_ITEM = -1  # in place of a part's number


class ResponsesTranslator:
    """Gives each text once. A call or reasoning may have no deltas, and then comes from the event that closes it."""

    def __init__(self) -> None:
        self.identity = Identity()
        self._counts = Counts("input_tokens", "output_tokens")
        self._numbers = StrayNumbers()
        self._is_joined = True  # until `response.created` comes
        self._added: set[int] = set()
        self._of_subagents: set[int] = set()  # messages
        # By item and kind of text, the last part that has been given, or `inf` once all of them have.
        self._given: dict[tuple[int, str], float] = {}
        self._calls: dict[int, int] = {}  # item to call index
        self._call_ids: dict[int, int] = {}  # item to the hash of its call id
        self._open_calls: set[int] = set()  # by item
        self._last_call: tuple[int, str] | None = None  # its item and its id

    def translate(self, event: Json) -> Translation:
        stem, step = stem_and_step(event)
        if not stem:
            if step == "created":
                self._is_joined = False
            response = obj(event.get("response"))
            self.identity.learn(response)
            if step in FINAL_STEPS:
                return self._finish(response, step)
            return []
        number = self._numbers.of(event)
        if step == "delta":
            if stem in MESSAGE_PARTS and (number in self._of_subagents or not is_from_root(event)):
                return []
            return self._give(stem, number, string(event.get("delta")))
        if stem == "output_item":
            return self._translate_item(number, obj(event.get("item")), is_done=step == "done")
        if step != "done" or stem in MESSAGE_PARTS or (number, "text") in self._given:
            return []
        return self._give_statements(event, stem, number, part_of(event))

    def _translate_item(self, number: int, item: Json, *, is_done: bool) -> Translation:
        if item.get("type") == "message":  # all of its text comes in deltas
            self._added.add(number)
            if not is_from_root(item):
                self._of_subagents.add(number)
            return []
        deltas = self._withdraw_answered(item)
        has_its_id = is_done or item.get("type") != "tool_search_call"  # until then, that one's is provisional
        if number not in self._calls and is_for_the_app(item) and has_its_id:
            deltas += self._begin_call(number, item)
        if not is_done:
            self._added.add(number)
            return deltas
        deltas += self._give_item(number, item)
        if number in self._open_calls:
            deltas += self._close_call(number, item)
        return deltas

    def _begin_call(self, number: int, item: Json) -> Translation:
        kind = string(item["type"])
        call_id = string(item.get("call_id")) or string(item.get("id"))
        check_room(self._calls, "tool calls")
        call = len(self._calls)
        self._calls[number] = call
        self._open_calls.add(number)
        self._call_ids[number] = hash(call_id)
        self._last_call = (number, call_id)

        name = string(item.get("name"))
        if not name and kind not in CALL_TYPES:  # a built-in tool goes by its type
            name = kind
        deltas = _notes_on(call, item)
        if kind != "function_call":
            deltas.append(CallNote("type", call, value=kind))
        deltas.append(ToolCallDelta(call, call_id or None, name or None))
        return deltas

    def _close_call(self, number: int, item: Json) -> Translation:
        self._open_calls.remove(number)
        call = self._calls[number]
        deltas = _notes_on(call, item)
        if string(item.get("type")) not in CALL_TYPES:
            deltas.append(ToolCallDelta(call, arguments=arguments_of(item)))
        elif stated := stated_text(item):
            deltas.append(CallNote("stated", call, value=stated))
        status = string(item.get("status"))
        deltas.append(CallNote(_CALL_ENDINGS.get(status, "stopped"), call))
        return deltas

    def _restate_call(self, number: int, item: Json) -> Translation:
        """The final event may be the first to have a call's arguments."""
        stated = stated_text(item)
        if number not in self._calls or not stated:
            return []
        call = self._calls[number]
        late = self._give_item(number, item)
        deltas = [*late, CallNote("stated", call, value=stated)]
        if late:
            deltas.append(CallNote("finished", call))
        return deltas

    def _withdraw_answered(self, item: Json) -> Translation:
        """If the server itself sends a call's output, the call was not for the app after all."""
        if not self._last_call or not string(item.get("type")).endswith("_call_output"):
            return []
        call_number, call_id = self._last_call
        if not call_id or item.get("call_id") != call_id:
            return []
        self._last_call = None
        self._open_calls.discard(call_number)
        return [CallNote("withdrawn", self._calls.pop(call_number))]

    def _give_item(self, number: int, item: Json) -> Translation:
        return self._give_statements({"item": item}, "output_item", number, _WHOLE_ITEM)

    def _give_statements(self, event: Json, stem: str, number: int, part: int) -> Translation:
        """Give the texts in a closing event that no delta has given."""
        new = [(holder[key], name) for holder, key, name in statements(event, stem) if self._is_new(number, name, part)]
        last_part = inf if part == _WHOLE_ITEM else part
        deltas: Translation = []
        for text, name in new:
            deltas += self._give(name, number, text, last_part)
        return deltas

    def _is_new(self, number: int, stem: str, part: int) -> bool:
        """Whether a text that a closing event states has still to be given."""
        if stem in MESSAGE_PARTS:  # the rules have put all of the answer into deltas
            return False
        if self._is_joined and number not in self._added and number not in self._calls:
            return False  # the item began before the stream was joined
        given = self._given.get((number, KINDS[stem]))
        return given is None or given < part

    def _give(self, stem: str, number: int, text: str, part: float = inf) -> Translation:
        kind = KINDS.get(stem)
        is_call = kind in ("arguments", "input")
        if not text or kind is None or (is_call and number not in self._calls):
            return []
        if (number, kind) not in self._given:
            check_room(self._given, "channels")
        self._given[number, kind] = part
        if is_call:
            return [ToolCallDelta(self._calls[number], arguments=text)]
        return [TEXT_DELTAS[kind](text)]

    def _finish(self, response: Json, step: str) -> Translation:
        deltas: Translation = []
        status = status_of(response, step)
        is_whole = status in ("completed", "done")
        nothing_came = not (self._added or self._given or self._calls)
        for number, item in enumerate(objects(response.get("output"))):
            if nothing_came or (is_whole and number in self._open_calls):
                deltas += self._translate_item(number, item, is_done=True)
            elif is_whole and self._call_ids.get(number) == hash(string(item.get("call_id"))):
                deltas += self._restate_call(number, item)
        if is_whole:
            deltas.append(Finish("tool_calls" if self._calls else "stop"))
        else:
            deltas += [CallNote("cut", self._calls[number]) for number in sorted(self._open_calls)]
        if status in ("incomplete", "cancelled"):
            deltas.append(Finish(in_common_words(reason_of(response, status))))
        if usage := obj(response.get("usage")):
            deltas.append(self._counts.usage_of(usage))
        return deltas


def _notes_on(call: int, item: Json) -> Translation:
    notes: Translation = [CallNote("fields", call, value=item)]
    if namespace := string(item.get("namespace")):
        notes.append(CallNote("namespace", call, value=namespace))
    return notes
