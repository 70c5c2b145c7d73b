"""OpenAI's Responses API."""

import re
from collections.abc import Iterator
from math import inf
from typing import Any

import msgspec

from wholestream._apis import responses_events
from wholestream._apis.base import Api, envelope, is_index, obj, objects, string, usage_of
from wholestream._apis.output_indexes import OutputIndexes
from wholestream._apis.responses_events import KINDS, statements
from wholestream._channels import Json, Slot, check_room
from wholestream._model.deltas import TEXT_DELTAS, Delta, Finish, ToolCallDelta
from wholestream._sse.frame import Frame
from wholestream._text.carry import REPLACEMENT

_TYPE = re.compile(r"response\.([\w.]{1,80})", re.ASCII)  # safe on an `event:` line, and in a channel's name
_FINAL = ("completed", "incomplete", "failed", "cancelled", "done")
_NEEDS_CONTENT_INDEX = ("content_part", "output_text", "refusal")
_REASONS = {"max_output_tokens": "length", "max_tokens": "length"}
_ADDRESS = ("type", "sequence_number", "item_id", "output_index", "content_index", "summary_index")


class _Event(msgspec.Struct, gc=False):
    type: str
    delta: str
    item_id: str | None = None
    output_index: int | None = None
    content_index: int | None = None
    summary_index: int | None = None
    error: None = None


_decode = msgspec.json.Decoder(_Event).decode


class Responses(Api):
    name = "responses"
    ending = "response.completed or response.incomplete"

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._items = OutputIndexes()
        self._strays: dict[int, int] = {}  # an index for each item id that was never added
        self._started = False
        self._healthy: tuple[Any, ...] = ()  # the address of the last event, if that was a delta with the right one
        self._group = 0  # and its item
        self._told: dict[tuple[int, str], float] = {}  # by item and kind of text, the last part that was read
        self._calls: dict[int, int] = {}  # output index to call index

    @staticmethod
    def recognises(event: Json) -> bool:
        return string(event.get("type")).startswith("response.") or (
            event.get("object") == "response" and isinstance(event.get("output"), list)
        )

    def owns(self, event: Json) -> bool:
        return event.get("type") == "error" or string(event.get("type")).startswith("response.")

    def quick(self, data: bytes, name: bytes) -> bool:
        event = _decode(data)
        address = (event.type, event.item_id, event.output_index, event.content_index, event.summary_index)
        if address != self._healthy or not event.delta or REPLACEMENT in event.delta:
            return False
        if self.deltas is not None and (delta := self._delta(event.type[9:-6], self._group, event.delta)):
            self.deltas.append(delta)
        return True

    def mend(self, event: Json) -> None:
        stem, step = _stem_and_step(event)
        self._started, self._healthy = True, ()
        if stem:
            self._supply_indexes(event, stem, step)
            self._mend_item_event(event, stem, step)
        elif step == "created" and obj(event.get("response")).get("object") == "response":
            if "output" not in event["response"]:  # before version 3, the SDK's helper appends to it
                self.supply(event["response"], "output", [])
        elif step in _FINAL:
            self.channels.close_all()
            self.mend_reply(obj(event.get("response")))
            self.ended = True

    def _supply_indexes(self, event: Json, stem: str, step: str) -> None:
        sent, ids = event.get("output_index"), _ids(event)
        if (stem, step) == ("output_item", "added") and isinstance(event.get("item"), dict):
            self.supply(event, "output_index", self._items.add(sent, ids))
            self._items.parts[event["output_index"]] = len(objects(event["item"].get("content")))
            return
        needs_part = stem.startswith(_NEEDS_CONTENT_INDEX)
        index = self._items.find(sent, ids) if ids or needs_part or stem in KINDS or is_index(sent) else None
        if index is None or index not in self._items.parts:
            return
        self.supply(event, "output_index", index)
        self._items.parts[index] += (stem, step) == ("content_part", "added")
        if needs_part and not is_index(event.get("content_index")):
            self.supply(event, "content_index", max(self._items.parts[index] - 1, 0))

    def _mend_item_event(self, event: Json, stem: str, step: str) -> None:
        group, part = self._group_of(event), _part_of(event)
        if step == "delta" and isinstance(event.get("delta"), str):
            if event["delta"] and not self.channels.changed:
                self._healthy, self._group = tuple(map(event.get, ("type", *_ADDRESS[2:]))), group
            address: Json = envelope(event, *_ADDRESS) | ({"logprobs": []} if "logprobs" in event else {})
            kind, name = KINDS.get(stem, "arguments"), _channel(group, stem, part)
            self.channels.mend(Slot(event, "delta", kind, group, name, lambda text: address | {"delta": text}))
        elif step == "done":
            ended = [_channel(group, name, part) for name in (stem, *KINDS) if name == stem or "part" in event]
            self.channels.close(group, None if stem == "output_item" else ended)
            self._restate(event, stem)

    def mend_reply(self, reply: Json) -> None:
        for item in objects(reply.get("output")):
            self._restate({"item": item}, "output_item")

    def _restate(self, event: Json, stem: str) -> None:
        for said in statements(event, stem):
            self.channels.restate(said.holder, said.key, KINDS[said.stem])

    def _group_of(self, event: Json) -> int:
        if is_index(index := event.get("output_index")):
            return index
        key = hash(next(iter(_ids(event)), ""))
        if key not in self._strays:
            check_room(self._strays, "output items")
        return self._strays.setdefault(key, -1 - len(self._strays))

    def failure(self, event: Json) -> Any:
        response = obj(event.get("response"))
        if event.get("type") == "error":
            return event
        if event.get("type") == "response.failed" or (self.ended and response.get("status") == "failed"):
            return response.get("error") or "the response failed"
        return None

    def read(self, event: Json) -> Iterator[Delta]:
        stem, step = _stem_and_step(event)
        if not stem:
            yield from self._read_final(obj(event.get("response")), step) if step in _FINAL else ()
            return
        group, item = self._group_of(event), obj(event.get("item"))
        if stem == "output_item" and item.get("type") in ("function_call", "custom_tool_call"):
            yield from self._begin_call(group, item)
        if step == "delta" and (text := string(event.get("delta"))) and (delta := self._delta(stem, group, text)):
            yield delta
        elif step == "done":
            yield from self._read_untold(event, stem, group)

    def _read_untold(self, event: Json, stem: str, group: int) -> Iterator[Delta]:
        """Some servers send a text only in the event that closes it."""
        part = -1 if stem == "output_item" else _part_of(event)
        untold = [said for said in statements(event, stem) if self._told.get((group, KINDS[said.stem]), -2) < part]
        for holder, key, name in untold:
            if holder[key] and (delta := self._delta(name, group, holder[key], part if part >= 0 else inf)):
                yield delta

    def _begin_call(self, group: int, item: Json) -> Iterator[Delta]:
        if group not in self._calls:
            check_room(self._calls, "tool calls")
            self._calls[group] = len(self._calls)
            call_id = string(item.get("call_id")) or string(item.get("id"))
            yield ToolCallDelta(self._calls[group], call_id or None, string(item.get("name")) or None)

    def _delta(self, stem: str, group: int, text: str, part: float = inf) -> Delta | None:
        kind = KINDS.get(stem)
        if kind is None or (kind == "arguments" and group not in self._calls):
            return None
        if (group, kind) not in self._told:
            check_room(self._told, "channels")
        self._told[group, kind] = part
        return ToolCallDelta(self._calls[group], arguments=text) if kind == "arguments" else TEXT_DELTAS[kind](text)

    def _read_final(self, response: Json, step: str) -> Iterator[Delta]:
        if not self._told and not self._calls:  # the whole reply came in this event
            for index, item in enumerate(objects(response.get("output"))):
                yield from self.read({"type": "response.output_item.done", "output_index": index, "item": item})
        status = response["status"] if response.get("status") in _FINAL else step
        if status == "incomplete":
            reason = string(obj(response.get("incomplete_details")).get("reason")) or "length"
            yield Finish(_REASONS.get(reason, reason))
        elif status in ("completed", "done"):
            yield Finish("tool_calls" if self._calls else "stop")
        elif status == "cancelled":
            yield Finish(status)
        if usage := obj(response.get("usage")):
            yield usage_of(usage, "input_tokens", "output_tokens")

    def unroll(self, reply: Json) -> list[Json]:
        is_reply = reply.get("object") == "response" and "type" not in reply
        return list(responses_events.events_of(reply)) if is_reply else []

    def name_of(self, event: Json) -> bytes:
        return string(event["type"]).encode() if _TYPE.fullmatch(string(event.get("type"))) else b""

    def sdk_survives(self, heartbeat: Frame, value: Any, *, after_id: bool) -> bool:
        """A typed heartbeat is just another event, except that the SDK's helper wants `response.created` first."""
        if isinstance(obj(value).get("type"), str):
            return self._started and not heartbeat.flawed
        return super().sdk_survives(heartbeat, value, after_id=after_id)


def _stem_and_step(event: Json) -> tuple[str, str]:
    """`response.output_text.delta` is the step `delta` of `output_text`. The response's own steps have no stem."""
    found = _TYPE.fullmatch(string(event.get("type")))
    stem, _, step = (found[1] if found else "").rpartition(".")
    return stem, step


def _ids(event: Json) -> list[str]:
    item = obj(event.get("item"))
    ids = (event.get("item_id"), item.get("id"), item.get("call_id"), event.get("call_id"))
    return [value for value in map(string, ids) if value]


def _part_of(event: Json) -> int:
    part = event.get("content_index", event.get("summary_index"))
    return part if is_index(part) else 0


def _channel(group: int, stem: str, part: int) -> str:
    return f"output[{group}].{stem}[{part}]"
