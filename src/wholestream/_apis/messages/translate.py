"""Turn Messages events into deltas."""

from wholestream._apis.messages.events import BLOCK_EVENTS, MESSAGE_EVENTS, TEXTS, index_of
from wholestream._model.deltas import TEXT_DELTAS, Finish, ToolCallDelta, Translation, Usage, usage_of
from wholestream._model.json import Json, obj, string
from wholestream._model.limits import check_room
from wholestream._sse.payload import write

_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_calls",
    "refusal": "content_filter",
}
_COUNTS = ("input_tokens", "output_tokens")


class MessagesTranslator:
    """Gives the text of each block, and the calls that the app must run. The server runs its own tools itself."""

    def __init__(self) -> None:
        self._calls: dict[int, int] = {}  # block index to call index
        self._inputs: dict[int, str] = {}  # arguments given at a block's start, unless deltas follow
        self._counts: Json = {}

    def translate(self, event: Json) -> Translation:
        kind = event.get("type")
        if kind in BLOCK_EVENTS:
            return self._translate_block(event)
        deltas: Translation = []
        if kind == "message_delta" and (reason := string(obj(event.get("delta")).get("stop_reason"))):
            deltas.append(Finish(_REASONS.get(reason, reason)))
        if kind in MESSAGE_EVENTS and (usage := obj(obj(event.get("message", event)).get("usage"))):
            self._counts |= {key: usage[key] for key in _COUNTS if usage.get(key) is not None}
            total = usage_of(self._counts, *_COUNTS)
            deltas.append(Usage(total.input_tokens, total.output_tokens, usage))
        return deltas

    def _translate_block(self, event: Json) -> Translation:
        index, block = index_of(event), obj(event.get("content_block"))
        deltas: Translation = []
        if event["type"] == "content_block_start" and block.get("type") == "tool_use":
            check_room(self._calls, "tool calls")
            call = self._calls.setdefault(index, len(self._calls))
            if block.get("input"):
                self._inputs[index] = write(block["input"])
            deltas.append(ToolCallDelta(call, string(block.get("id")) or None, string(block.get("name")) or None))
        elif event["type"] == "content_block_stop" and index in self._inputs:
            deltas.append(ToolCallDelta(self._calls[index], arguments=self._inputs.pop(index)))

        holder = obj(event.get("delta") or block)
        for key, (kind, _) in TEXTS.items():
            text = string(holder.get(key))
            if text and kind != "arguments":
                deltas.append(TEXT_DELTAS[kind](text))
            elif text and index in self._calls:
                self._inputs.pop(index, None)
                deltas.append(ToolCallDelta(self._calls[index], arguments=text))
        return deltas
