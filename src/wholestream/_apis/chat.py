"""The chat completions API."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from wholestream._apis import chat_slots, parse_error
from wholestream._apis.base import obj, objects, string
from wholestream._apis.choices import ChoicesApi, read_usage, refuse_text
from wholestream._apis.tool_indexes import ToolIndexes
from wholestream._channels import Json, Slot
from wholestream._model.deltas import (
    TEXT_DELTAS,
    Delta,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
    VendorField,
)
from wholestream._sse.payload import write
from wholestream._text.carry import REPLACEMENT


# A plain delta. Whatever does not fit these types takes the slow path.
class _Function(msgspec.Struct, gc=False):
    arguments: str
    name: Literal[""] | None = None


class _Call(msgspec.Struct, gc=False):
    index: int
    function: _Function
    id: Literal[""] | None = None
    extra_content: None = None


class _Delta(msgspec.Struct, gc=False):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_Call] | None = None
    reasoning_details: list[dict[str, Any]] | None = None
    refusal: Literal[""] | None = None
    function_call: None = None
    extra_content: None = None
    audio: None = None


class _Choice(msgspec.Struct, gc=False):
    index: int
    delta: _Delta
    finish_reason: Literal[""] | None = None
    error: None = None


class _Chunk(msgspec.Struct, gc=False):
    choices: tuple[_Choice]
    usage: dict[str, Any] | None = None
    error: None = None


_decode = msgspec.json.Decoder(_Chunk).decode


class Chat(ChoicesApi):
    name = "chat"

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._tools = ToolIndexes()
        self._streams_deltas: set[int] = set()  # choices that have sent text in a `delta`
        self._named: dict[tuple[int, int], int | None] = {}  # the calls that were read, with their name's hash
        self._delivered = parse_error.Delivered() if "parse_error" in self.settings["fix"] else None

    @staticmethod
    def recognises(event: Json) -> bool:
        return any("delta" in choice or "message" in choice for choice in objects(event.get("choices")))

    def quick(self, data: bytes, name: bytes) -> bool:
        chunk = _decode(data)
        (choice,) = chunk.choices
        delta, index, deltas = choice.delta, choice.index, self.deltas
        if index not in self.flowing:
            return False
        if not (text := delta.content):
            if not self._quick_other(delta, index):
                return False
        elif (
            REPLACEMENT in text
            or delta.reasoning_content
            or delta.reasoning
            or delta.tool_calls
            or delta.reasoning_details
        ):
            return False
        elif deltas is not None:
            deltas.append(TextDelta(text, index))
        if chunk.usage and deltas is not None:
            deltas.append(read_usage(chunk.usage))
        return True

    def _quick_other(self, delta: _Delta, index: int) -> bool:
        """The fast path for a piece of reasoning, or of one tool call's arguments."""
        reasoning, calls = delta.reasoning_content or delta.reasoning, delta.tool_calls
        if reasoning and not calls and REPLACEMENT not in reasoning:
            if self.deltas is not None:
                self.deltas.append(ReasoningDelta(reasoning, index))
                for detail in delta.reasoning_details or ():
                    self.deltas.append(VendorField("reasoning_details", detail, index))
            return True
        if reasoning or delta.reasoning_details or not calls or len(calls) > 1:
            return False
        call, arguments = calls[0].index, calls[0].function.arguments
        if not arguments or REPLACEMENT in arguments or not self._tools.continues(index, call):
            return False
        if self.deltas is not None:
            self.deltas.append(ToolCallDelta(call, None, None, arguments, index))
        return True

    def prepare(self, choice: Json, index: int) -> None:
        self.supply(choice, "index", index)
        sent = choice.get("delta")
        if not isinstance(sent, dict):
            refuse_text(sent, "delta")
            if isinstance(choice.get("message"), dict) and index not in self._streams_deltas:
                self.reporter.note("body_mode")
                self.channels.rewrite(choice, "delta", choice.pop("message"))
            else:
                self.supply(choice, "delta", {})
        for call in objects(choice["delta"].get("tool_calls")):
            name = string(obj(call.get("function") or call.get("custom")).get("name"))
            self.supply(call, "index", self._tools.place(index, call.get("index"), string(call.get("id")), name))
        first_text = sent and index not in self._streams_deltas
        if first_text and any(slot.holder[slot.key] for slot in self.slots(choice, index)):
            self._streams_deltas.add(index)
        if self._delivered:
            self._delivered.add(choice["delta"])

    def slots(self, choice: Json, index: int) -> Iterator[Slot]:
        return chat_slots.of(obj(choice["delta"] if "delta" in choice else choice.get("message")), index)

    def chunk(self, index: int, content: Json) -> Json:
        return {**self.envelope, "choices": [{"index": index, "delta": content, "finish_reason": None}]}

    def read_choice(self, choice: Json, index: int) -> Iterator[Delta | VendorField]:
        delta = choice["delta"]
        if reasoning := string(delta.get("reasoning_content")) or string(delta.get("reasoning")):
            yield ReasoningDelta(reasoning, index)
        if type(delta.get("content")) in (int, float):  # a gateway that parsed a token such as `42`
            yield TextDelta(str(delta["content"]), index)
        for slot in chat_slots.of_answer(delta, index):
            if text := slot.holder[slot.key]:
                yield TEXT_DELTAS[slot.kind](text, index)
        for call in objects(delta.get("tool_calls")):
            yield from self._read_call(call, index)
        if function := obj(delta.get("function_call")):
            yield from self._read_call({"index": 0, "function": function}, index)
        for detail in objects(delta.get("reasoning_details")):
            yield VendorField("reasoning_details", detail, index)
        if delta.get("extra_content"):
            yield VendorField("extra_content", delta["extra_content"], index)

    def _read_call(self, call: Json, choice: int) -> Iterator[Delta | VendorField]:
        function, index = obj(call.get("function") or call.get("custom")), call["index"]
        arguments = function.get("arguments", function.get("input"))
        arguments = write(arguments) if isinstance(arguments, dict | list) else string(arguments)
        key, name = (choice, index), string(function.get("name")) or None
        first, known_name = key not in self._named, self._named.setdefault(key, None)
        if name and hash(name) == known_name:  # some servers repeat it with every piece
            name = None
        elif name:
            self._named[key] = hash(name)
        call_id = string(call.get("id")) if first or name else ""
        if first or name or arguments:
            yield ToolCallDelta(index, call_id or None, name, arguments, choice)
        if call.get("extra_content"):
            yield VendorField("extra_content", call["extra_content"], choice, index)

    def unroll(self, reply: Json) -> list[Json]:
        choices = objects(reply.get("choices"))
        if not choices or any("delta" in choice or not isinstance(choice.get("message"), dict) for choice in choices):
            return []
        for choice in choices:
            choice["delta"] = choice.pop("message")
            for index, call in enumerate(objects(choice["delta"].get("tool_calls"))):
                call["index"] = index
        return [reply | {"object": "chat.completion.chunk"}]

    def rescue(self, message: str) -> list[Json]:
        rest = self._delivered.rest(message) if self._delivered and self.seen <= {0} else None
        if rest is None:
            return []
        self.envelope.setdefault("object", "chat.completion.chunk")
        last = self.chunk(0, {})
        last["choices"][0]["finish_reason"] = "stop"
        return [self.chunk(0, rest if self.seen else {"role": "assistant", **rest}), last]
