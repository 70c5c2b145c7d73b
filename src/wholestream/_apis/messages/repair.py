"""Repair a Messages stream.

The legal order is `message_start`, the blocks, `message_delta` and `message_stop`. A block is a start, its deltas
and a stop, and its index is its position. The SDK needs no stop, so none is supplied.
"""

from wholestream._apis.api import Repairer
from wholestream._apis.calls import made_up_id
from wholestream._apis.edit import Edit, Run
from wholestream._apis.failures import FAILED_REASONS, gave_up
from wholestream._apis.messages.blocks import TOOL, Block, Blocks
from wholestream._apis.messages.events import TEXTS, channel_name, is_event, slot_of
from wholestream._model.errors import MalformedError
from wholestream._model.json import Json, objects, string
from wholestream._model.options import Options
from wholestream._text.printable import quote

# By a delta's type: the family of block that takes it, and the field with its text, if it has one.
_DELTAS = {
    "text_delta": ("text", "text"),
    "citations_delta": ("text", ""),
    "thinking_delta": ("thinking", "thinking"),
    "signature_delta": ("thinking", ""),
    "input_json_delta": (TOOL, "partial_json"),
}
_NORMAL_REASONS = ("end_turn", "tool_use", "stop_sequence", None)  # after any other, a call may well be incomplete


class MessagesRepairer(Repairer):
    """Follows the message and its blocks, and supplies what the SDK's helper would miss."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.opened = False
        self._id: str | None = None
        self._blocks = Blocks()
        self._stop_reason: str | None = None
        self._output_tokens = 0

    def _repair(self, edit: Edit) -> None:
        kind = edit.event.get("type")
        if kind == "message_start":
            self._start_message(edit)
            return
        if not self.opened:
            if not is_event(edit.event):
                edit.too_early = True
                return
            self._supply_start(edit)
        if kind == "content_block_delta":
            self._continue_block(edit)
        elif kind == "content_block_start":
            self._start_block(edit)
        elif kind == "content_block_stop":
            self._stop_block(edit)
        elif kind == "message_delta":
            self._update_message(edit)
        elif kind == "message_stop":
            self._end_message(edit)

    def _repair_reply(self, edit: Edit, reply: Json) -> None:
        for block in objects(reply.get("content")):
            self._channels.repair_whole(edit, block, "text", "text")
            self._channels.repair_whole(edit, block, "thinking", "reasoning")

    # The message.

    def _start_message(self, edit: Edit) -> None:
        message = self._require_object(edit, edit.event, "message")
        message_id = string(message.get("id"))
        if self.opened:
            if self._id and message_id and message_id[:1000] != self._id:
                raise MalformedError(
                    f"a second reply ({quote(message_id)}) starts inside the first ({quote(self._id)}); "
                    "a gateway has spliced two replies"
                )
            return
        self.opened, self._id = True, message_id[:1000]
        self._stop_reason = string(message.get("stop_reason")) or None
        self._count_tokens(self._require(edit, message, "usage", {"input_tokens": 0, "output_tokens": 0}))
        for index, content in enumerate(objects(self._require(edit, message, "content", []))):
            self._add_block(edit, index, content)

    def _supply_start(self, edit: Edit) -> None:
        usage = {"input_tokens": 0, "output_tokens": 0}
        message = {"id": "", "type": "message", "role": "assistant", "model": "", "content": [], "usage": usage}
        self._insert(edit, {"type": "message_start", "message": message})
        self.opened = True

    def _update_message(self, edit: Edit) -> None:
        self._count_tokens(self._require(edit, edit.event, "usage", {"output_tokens": self._output_tokens}))
        if reason := string(self._require_object(edit, edit.event, "delta").get("stop_reason")):
            self._stop_reason = reason[:100]
            if reason in FAILED_REASONS:
                edit.failure = gave_up("stop reason", reason)
            self._end_message(edit)

    def _count_tokens(self, usage: Json) -> None:
        if type(usage.get("output_tokens")) is int:
            self._output_tokens = usage["output_tokens"]

    def _end_message(self, edit: Edit) -> None:
        if self._channels.busy:
            self._channels.close_all(edit)
            self._deliver_released(edit)
        if not self.ended and self._stop_reason in _NORMAL_REASONS:
            self._check_calls(edit)
        self.ended = True

    def _check_calls(self, edit: Edit) -> None:
        # After a call of the server's own tools, `tool_use` can also mean that the app must answer that.
        if self._stop_reason == "tool_use" and not any(block.family == TOOL for block in self._blocks.all):
            edit.note("broken_call")
        for block in self._blocks.all:
            if block.is_call and not block.removed and block.is_broken:
                edit.note("broken_call", channel_name(block.index, "partial_json"))

    # Its blocks.

    def _start_block(self, edit: Edit) -> None:
        event = edit.event
        content, sent = self._require_object(edit, event, "content_block"), event.get("index")
        start = hash(tuple([value for value in content.values() if type(value) is str]))
        if (latest := self._blocks.find(sent)) and latest.start == start:
            self._drop(edit, "repeated start")
            return
        block = self._add_block(edit, sent, content, start)
        self._put_right(edit, event, "index", block.index)
        if edit.suspect or self._channels.busy:
            self._repair_text(edit, content, block)

    def _add_block(self, edit: Edit, sent: object, content: Json, start: int = 0) -> Block:
        kind = content.get("type")
        block = self._blocks.add(sent, kind if kind in ("text", "thinking") else TOOL, start)
        if block.family != TOOL:
            self._require(edit, content, block.family, "")
        elif kind == "tool_use":
            if "tool_calls" in self._options["fix"] and not content.get("id"):
                edit.supply(content, "id", made_up_id(self._id, block.index, content.get("name")), "tool_calls")
            block.is_call, block.lacks_id_or_name = True, not (content.get("id") and content.get("name"))
            self._kept.pop(channel_name(block.index, "partial_json"), None)  # that of a block which was removed
            block.arguments = self._keep(channel_name(block.index, "partial_json"))
        return block

    def _continue_block(self, edit: Edit) -> None:
        event = edit.event
        delta = self._require_object(edit, event, "delta")
        if "type" not in delta and (field := next((field for field in TEXTS if field in delta), None)):
            self._put_right(edit, delta, "type", TEXTS[field][1])
        family, key = _DELTAS.get(string(delta.get("type")), (None, ""))
        if key and delta.get(key) is None:
            self._put_right(edit, delta, key, "")
        block = self._blocks.find(event.get("index"), family)
        block = block or self._block_for_stray(edit, family, is_empty=bool(key) and delta[key] == "")
        if block is None:
            return
        block.start = None
        self._put_right(edit, event, "index", block.index)

        is_plain = not (edit.suspect or self._channels.busy)
        if not is_plain:
            self._repair_text(edit, delta, block)
        text = string(delta.get(key))
        arguments = block.arguments if family == TOOL else None
        if arguments:
            arguments.add(text)
        if is_plain and text and len(delta) == 2:
            edit.run = Run(text, 1, (arguments.add,) if arguments else ())

    def _block_for_stray(self, edit: Edit, family: str | None, *, is_empty: bool) -> Block | None:
        """A delta has no block of its own family. If it says nothing to the SDK, any block will do."""
        sent = edit.event.get("index")
        if family is None or is_empty:
            block = self._blocks.find(sent)
            if is_empty and not block:
                self._drop(edit, "delta without a block")
            return block
        if family == TOOL:
            raise MalformedError("arguments came for a tool call that never began, so its name is lost")
        block = self._blocks.add(sent, family)
        content = {"type": family, family: ""} | ({"signature": ""} if family == "thinking" else {})
        self._insert(edit, {"type": "content_block_start", "index": block.index, "content_block": content})
        return block

    def _stop_block(self, edit: Edit) -> None:
        if not (block := self._blocks.find(edit.event.get("index"))):
            self._drop(edit, "stop without a block")
            return
        block.start = None
        self._put_right(edit, edit.event, "index", block.index)
        self._channels.close(edit, block.index)
        if edit.event.get("incomplete"):
            self._blocks.remove(block)

    def _repair_text(self, edit: Edit, holder: Json, block: Block) -> None:
        """Only a block's own kind of text is a channel, since held text must go out in a delta that it takes."""
        key = "partial_json" if block.family == TOOL else block.family
        if isinstance(holder.get(key), str):
            self._channels.repair(edit, slot_of(holder, key, block.index))
