"""Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Any

import msgspec

from wholestream._apis.base import Api, Cut, in_one_piece, is_index, obj, objects, string, usage_of
from wholestream._channels import Json, Kind, Slot, check_room
from wholestream._model.deltas import TEXT_DELTAS, Delta, Finish, ReasoningDelta, TextDelta, ToolCallDelta
from wholestream._sse.frame import Frame
from wholestream._sse.payload import write
from wholestream._text.carry import REPLACEMENT

_EVENTS = ("message_start", "message_delta", "message_stop")
_BLOCK_EVENTS = ("content_block_start", "content_block_delta", "content_block_stop")
_TEXTS: dict[str, tuple[Kind, str]] = {  # by field: its kind, and the type of the delta that has it
    "text": ("text", "text_delta"),
    "thinking": ("reasoning", "thinking_delta"),
    "partial_json": ("arguments", "input_json_delta"),
}
_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_calls",
    "refusal": "content_filter",
}
_COUNTS = ("input_tokens", "output_tokens")


class _Delta(msgspec.Struct, gc=False):
    text: str = ""
    thinking: str = ""
    partial_json: str = ""


class _Event(msgspec.Struct, gc=False):
    type: str
    index: int
    delta: _Delta
    error: None = None


_decode = msgspec.json.Decoder(_Event).decode


class Messages(Api):
    name = "messages"
    ending = "message_stop or a stop reason"
    needs_names = True

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._calls: dict[int, int] = {}  # block index to call index; the server runs its own tools itself
        self._inputs: dict[int, str] = {}  # arguments given at a block's start, unless deltas follow
        self._usage: Json = {}

    @staticmethod
    def recognises(event: Json) -> bool:
        kind = event.get("type")
        if kind == "message":
            return event.get("role") == "assistant" and isinstance(event.get("content"), list)
        return kind in _BLOCK_EVENTS or (kind == "message_start" and isinstance(event.get("message"), dict))

    def owns(self, event: Json) -> bool:
        return event.get("type") in (*_EVENTS, *_BLOCK_EVENTS)

    def quick(self, data: bytes, name: bytes) -> bool:
        event = _decode(data)
        delta = event.delta
        text = delta.text + delta.thinking + delta.partial_json
        if name != b"content_block_delta" or event.type != "content_block_delta" or not text or REPLACEMENT in text:
            return False
        if self.deltas is None:
            return True
        if text == delta.text:
            self.deltas.append(TextDelta(text))
        elif text == delta.thinking:
            self.deltas.append(ReasoningDelta(text))
        elif text == delta.partial_json and event.index in self._calls and event.index not in self._inputs:
            self.deltas.append(ToolCallDelta(self._calls[event.index], None, None, text))
        else:
            return False
        return True

    def mend(self, event: Json) -> None:
        kind = event.get("type")
        for slot in _slots(event):
            self.channels.mend(slot)
        if kind == "content_block_stop":
            self.channels.close(_index(event))
        elif kind == "message_stop" or (kind == "message_delta" and obj(event.get("delta")).get("stop_reason")):
            self.channels.close_all()
            self.ended = True

    def mend_reply(self, reply: Json) -> None:
        for block in objects(reply.get("content")):
            self.channels.restate(block, "text", "text")
            self.channels.restate(block, "thinking", "reasoning")

    def read(self, event: Json) -> Iterator[Delta]:
        kind, index, block = event.get("type"), _index(event), obj(event.get("content_block"))
        if kind == "content_block_start" and block.get("type") == "tool_use":
            check_room(self._calls, "tool calls")
            call = self._calls.setdefault(index, len(self._calls))
            if block.get("input"):
                self._inputs[index] = write(block["input"])
            yield ToolCallDelta(call, string(block.get("id")) or None, string(block.get("name")) or None)
        elif kind == "content_block_stop" and index in self._inputs:
            yield ToolCallDelta(self._calls[index], arguments=self._inputs.pop(index))
        for slot in _slots(event):
            if (text := slot.holder[slot.key]) and slot.kind != "arguments":
                yield TEXT_DELTAS[slot.kind](text)
            elif text and index in self._calls:
                self._inputs.pop(index, None)
                yield ToolCallDelta(self._calls[index], arguments=text)
        if kind == "message_delta" and (reason := string(obj(event.get("delta")).get("stop_reason"))):
            yield Finish(_REASONS.get(reason, reason))
        if kind in _EVENTS and (usage := obj(obj(event.get("message", event)).get("usage"))):
            self._usage |= {key: usage[key] for key in _COUNTS if usage.get(key) is not None}
            yield msgspec.structs.replace(usage_of(self._usage, *_COUNTS), raw=usage)

    def unroll(self, reply: Json) -> list[Json]:
        return list(events_of(reply)) if reply.get("type") == "message" and self.recognises(reply) else []

    def name_of(self, event: Json) -> bytes:
        return string(event["type"]).encode() if self.owns(event) else b""

    def sdk_raises(self, value: Any, name: bytes) -> bool:
        return name == b"error"

    def sdk_survives(self, heartbeat: Frame, value: Any, *, after_id: bool) -> bool:
        return not heartbeat.flawed and (not heartbeat.data or heartbeat.name in (b"", b"ping"))


def events_of(reply: Json, cut: Cut = in_one_piece) -> Iterator[Json]:
    stop = {key: reply.get(key) for key in ("stop_reason", "stop_sequence")}
    yield {"type": "message_start", "message": reply | dict.fromkeys(stop) | {"content": []}}
    for index, block in enumerate(objects(reply.get("content"))):
        texts = {key: block[key] for key in ("text", "thinking") if isinstance(block.get(key), str)}
        start = block | dict.fromkeys(texts, "")
        if block.get("type") == "tool_use":
            start["input"], texts["partial_json"] = {}, string(block.get("input")) or write(block.get("input") or {})
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for key, text in texts.items():
            yield from (_delta(index, key, piece) for piece in cut(text))
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": stop, "usage": reply.get("usage") or {"output_tokens": 0}}
    yield {"type": "message_stop"}


def _slots(event: Json) -> Iterator[Slot]:
    if event.get("type") in _BLOCK_EVENTS:
        holder = obj(event.get("delta") or event.get("content_block"))
        yield from (_slot(holder, key, _index(event)) for key in _TEXTS if isinstance(holder.get(key), str))


def _slot(holder: Json, key: str, index: int) -> Slot:
    return Slot(holder, key, _TEXTS[key][0], index, f"content[{index}].{key}", lambda text: _delta(index, key, text))


def _delta(index: int, key: str, text: str) -> Json:
    return {"type": "content_block_delta", "index": index, "delta": {"type": _TEXTS[key][1], key: text}}


def _index(event: Json) -> int:
    return event["index"] if is_index(event.get("index")) else 0
