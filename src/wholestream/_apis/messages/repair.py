"""Repair a Messages stream.

The legal order is `message_start`, the blocks, `message_delta` and `message_stop`. A block is a start, its deltas
and a stop, and its index is its position. The SDK needs no stop, so none is supplied.

The *helper* is the SDK's `.stream()`, which builds a message from the events and is strict about them. A case that a
comment names is a file in `tests/cases`.
"""

from wholestream._apis.calls import CallIds, CallRecord, Calls, HalfCall, Progress, made_up_id
from wholestream._apis.channels import Channels
from wholestream._apis.edit import Edit
from wholestream._apis.failures import EMPTY, gave_up
from wholestream._apis.field_types import arguments_in, object_in, objects_in, text_in, wrong_type
from wholestream._apis.messages.blocks import TOOL, BlockTable, ContentBlock
from wholestream._apis.messages.events import DELTA_TYPES, PROMPT_TOKENS, channel_name, is_event, slot_of
from wholestream._apis.messages.stand_in import StandInStart
from wholestream._apis.rules import Rules
from wholestream._model import finish_reasons
from wholestream._model.errors import MalformedError, TruncatedError
from wholestream._model.events import Run
from wholestream._model.json import Json, copy_fields, obj, objects, string, write
from wholestream._model.options import Options
from wholestream._model.request import Request
from wholestream._text.printable import quote

# By a delta's type: the family of block that takes it, and the field with its text, if it has one.
_DELTAS = {
    "text_delta": ("text", "text"),
    "citations_delta": ("text", ""),
    "thinking_delta": ("thinking", "thinking"),
    "signature_delta": ("thinking", ""),
    "input_json_delta": (TOOL, "partial_json"),
}


class MessagesRules(Rules):
    """Follows the message and its blocks, and supplies what the SDK's helper would miss."""

    def __init__(self, options: Options, request: Request) -> None:
        self.channels = Channels(options)
        self._is_open = False
        self._stand_in: StandInStart | None = None  # until the real `message_start` comes
        self._has_ended = False
        self._is_stopped = False  # by `message_stop`
        self._is_started_again = False  # under the same id, so only what follows shows whether the reply restarts
        self._requires_end = options["require_end"]
        self._makes_ids = "tool_calls" in options["fix"]
        self._id: str | None = None
        self._blocks = BlockTable()
        self._calls = Calls()
        self._call_ids = CallIds()
        self._stop_reason = ""
        self._stop_fields: Json = {}  # the fields of the delta that gave that reason
        self._output_tokens = 0
        self._late_usage: Json = {}  # the prompt's tokens, from a `message_start` that came after ours

    def repair(self, edit: Edit) -> None:
        kind = edit.event.get("type")
        if kind == "message_start":
            self._start_message(edit)
            return
        if not self._is_open:
            if not is_event(edit.event):
                edit.too_early = True
                return
            if kind == "message_stop" and self._requires_end:  # with a start of ours, it would pass for a whole reply
                edit.refusal = TruncatedError(f"the stream was cut off: message_stop came {EMPTY}")
                return
            self._go_on_without_start(edit)
        if kind == "content_block_delta":
            self._continue_block(edit)
        elif kind == "content_block_start":
            self._start_block(edit)
        elif kind == "content_block_stop":
            self._stop_block(edit)
        elif kind == "message_delta":
            self._update_message(edit)
        elif kind == "message_stop":
            self._is_stopped = True
            self._end_message(edit)

    def repair_reply(self, edit: Edit) -> None:
        for block in objects(edit.event.get("content")):
            self.channels.repair_whole(edit, block, "text", "text")
            self.channels.repair_whole(edit, block, "thinking", "reasoning")

    def has_opened(self) -> bool:
        return self._is_open

    def has_ended(self) -> bool:
        return self._has_ended

    def owes_answer(self) -> bool:
        return self._has_ended and not finish_reasons.excuses_empty_reply(self._stop_reason)

    def half_call(self) -> HalfCall | None:
        return self._calls.half_call(self._stop_reason)

    def had_final_event(self) -> bool:
        return self._is_stopped

    # The message.

    def _start_message(self, edit: Edit) -> None:
        message = _required_object(edit, "message")
        if self._stand_in and self._stand_in.is_held:
            self._stand_in.withdraw()
            self._stand_in = None
        if self._is_open or self._stand_in:
            self._take_second_start(message)
        else:
            self._take_first_start(edit, message)

    def _take_first_start(self, edit: Edit, message: Json) -> None:
        self._is_open = True
        self._id = _id_of(message)
        self._stop_reason = string(message.get("stop_reason"))[:100]
        self._count_tokens(edit.require(message, "usage", {"input_tokens": 0, "output_tokens": 0}))
        edit.require(message, "content", [])
        for index, content in enumerate(objects_in(edit, message, "content")):
            self._add_block(edit, index, content)
        self._calls.move_on()  # these blocks have come whole

    def _take_second_start(self, message: Json) -> None:
        """Take a `message_start` after one has gone out, be that the server's or our stand-in.

        A gateway that retries may start another reply in the same stream, and the SDK would join the two (case
        `protocol/messages-spliced-retry`).
        """
        self._is_open = True
        message_id = string(message.get("id"))
        if self._id and message_id and _id_of(message) != self._id:
            raise MalformedError(
                f"a second reply ({quote(message_id)}) starts inside the first ({quote(self._id)}); "
                "a gateway has spliced two replies"
            )
        if self._stand_in:
            # The helper ignores a second start, but it will take the token counts from `message_delta`.
            self._stand_in = None
            self._id = _id_of(message)
            self._late_usage = copy_fields(obj(message.get("usage")), *PROMPT_TOKENS)
        self._is_started_again = bool(self._blocks.all)

    def _go_on_without_start(self, edit: Edit) -> None:
        """An event of the reply has come before any `message_start`. `stand_in.py` explains what then happens."""
        if self._stand_in:
            self._stand_in.hold_behind(edit)
        else:
            self._stand_in = StandInStart(edit)
        is_held = edit.waits or edit.too_early
        self._is_open = not is_held

    def _update_message(self, edit: Edit) -> None:
        """The helper reads a count from `usage`, and crashes if there is none (case `protocol/messages-no-usage`)."""
        usage = edit.require(edit.event, "usage", {"output_tokens": self._output_tokens})
        self._count_tokens(usage)
        for key, count in self._late_usage.items():
            if usage.get(key) is None:
                edit.put_right(usage, key, count)
        delta = _required_object(edit, "delta")
        if reason := string(delta.get("stop_reason")):
            self._stop_reason = reason[:100]
            self._stop_fields = copy_fields(delta, "stop_reason", "stop_sequence")
            if reason in finish_reasons.FAILURES:
                edit.failure = gave_up("stop reason", reason)
            self._end_message(edit)
        else:
            # If a later delta brings only the usage, the helper would take that one's null for the reason.
            for key, value in self._stop_fields.items():
                edit.put_right(delta, key, value)

    def _count_tokens(self, usage: Json) -> None:
        if type(usage.get("output_tokens")) is int:
            self._output_tokens = usage["output_tokens"]

    def _end_message(self, edit: Edit) -> None:
        if self.channels.must_see(edit):
            self.channels.close_all(edit)
            self.channels.deliver(edit)
        if not self._has_ended:
            edit.faults += self._calls.faults(self._stop_reason)
        self._has_ended = True

    # Its blocks.

    def _start_block(self, edit: Edit) -> None:
        """The helper drops text or crashes if an index is skipped or used twice, or if a start is repeated.

        See the case `protocol/messages-wrong-block`.
        """
        event = edit.event
        content = _required_object(edit, "content_block")
        sent = event.get("index")
        strings = [value for value in content.values() if type(value) is str]
        start_hash = hash(tuple(strings))
        latest = self._blocks.find(sent)
        if latest and latest.start_hash == start_hash:
            edit.drop("repeated start")
            return
        if self._is_started_again and latest and sent == 0:
            raise MalformedError("a second reply starts after output of the first; a gateway has spliced two replies")
        block = self._add_block(edit, sent, content, start_hash)
        edit.put_right(event, "index", block.index)
        if self.channels.must_see(edit):
            self._repair_text(edit, content, block)

    def _add_block(self, edit: Edit, sent: object, content: Json, start_hash: int = 0) -> ContentBlock:
        kind = content.get("type")
        if type(kind) is not str:  # without it, no reader would take the block for text or a call
            raise wrong_type("content_block", content)
        family = kind if kind in ("text", "thinking") else TOOL
        block = self._begin_block(sent, family, start_hash)
        if family != TOOL:
            if not text_in(edit, content, family):  # the helper appends to it (case `protocol/messages-null-fields`)
                edit.put_right(content, family, "")
        elif kind == "tool_use":
            self._begin_call(edit, block, content)
        elif kind == "fallback":  # the calls so far are not the app's to run
            self._calls = Calls()
            self._call_ids = CallIds()
        if family == TOOL and not block.call:
            self._calls.has_servers_call = True
        return block

    def _begin_block(self, sent: object, family: str, start_hash: int = 0) -> ContentBlock:
        previous = self._blocks.all[-1] if self._blocks.all else None
        if previous and previous.is_removed and previous.call:  # the server has dropped it, and goes on without it
            self._calls.withdraw(previous.call)
        self._calls.move_on()
        return self._blocks.add(sent, family, start_hash)

    def _begin_call(self, edit: Edit, block: ContentBlock, content: Json) -> None:
        name = text_in(edit, content, "name")
        has_own_id = self._call_ids.claim(content.get("id"))
        if self._makes_ids and not has_own_id:
            edit.supply(content, "id", made_up_id(self._id, block.index, name), "tool_calls")
        channel = channel_name(block.index, "partial_json")
        has_id = has_own_id or self._makes_ids
        block.call = CallRecord(self.channels.keep(channel), channel, can_be_answered=has_id)
        block.call.name_it(name)
        if given := content.get("input"):
            block.call.give(string(given) or write(given))
        self._calls.begin(block.call)

    def _continue_block(self, edit: Edit) -> None:
        """The SDK's helper goes by a delta's `type`, and appends its text, so it needs both."""
        event = edit.event
        delta = _required_object(edit, "delta")
        if type(delta.get("type")) is not str:
            _supply_delta_type(edit, delta)
        family, key = _DELTAS.get(string(delta.get("type")), (None, ""))
        if key and type(delta.get(key)) is not str:
            read = arguments_in if family == TOOL else text_in
            edit.put_right(delta, key, read(edit, delta, key))

        block = self._blocks.find(event.get("index"), family)
        if block is None:
            is_empty = key != "" and delta[key] == ""
            block = self._block_for_stray(edit, family, is_empty=is_empty)
        if block is None:
            return
        block.start_hash = None
        edit.put_right(event, "index", block.index)

        is_plain = not self.channels.must_see(edit)
        if not is_plain:
            self._repair_text(edit, delta, block)
        text = string(delta.get(key))
        call = block.call if family == TOOL else None
        if call:
            self._calls.add(call, text)
        has_only_type_and_text = len(delta) == 2
        if is_plain and text and has_only_type_and_text:
            # The next events will likely differ only in their text, so the fast path may take them.
            keep = (call.arguments.add,) if call else ()
            edit.run = Run(text, keep=keep)

    def _block_for_stray(self, edit: Edit, family: str | None, *, is_empty: bool) -> ContentBlock | None:
        """Find or begin a block for a delta that has none of its family. If the delta says nothing, any will do."""
        sent = edit.event.get("index")
        if family is None or is_empty:
            block = self._blocks.find(sent)
            if is_empty and not block:
                edit.drop("delta without a block")
            return block
        if family == TOOL:
            raise MalformedError("arguments came for a tool call that never began, so its name is lost")
        block = self._begin_block(sent, family)
        content = {"type": family, family: ""}
        if family == "thinking":
            content["signature"] = ""
        edit.insert({"type": "content_block_start", "index": block.index, "content_block": content})
        return block

    def _stop_block(self, edit: Edit) -> None:
        """The SDK's helper looks up the block that is stopped, and crashes if there is none."""
        block = self._blocks.find(edit.event.get("index"))
        if block is None:
            edit.drop("stop without a block")
            return
        block.start_hash = None
        edit.put_right(edit.event, "index", block.index)
        self.channels.close(edit, block.index)
        if edit.event.get("incomplete"):
            self._blocks.remove(block)
            if block.call:
                block.call.stop(Progress.CUT)

    def _repair_text(self, edit: Edit, holder: Json, block: ContentBlock) -> None:
        """Only a block's own kind of text is a channel, since held text must go out in a delta that it takes."""
        key = "partial_json" if block.family == TOOL else block.family
        if isinstance(holder.get(key), str):
            self.channels.repair(edit, slot_of(holder, key, block.index))


def _id_of(message: Json) -> str:
    return string(message.get("id"))[:1000]  # it is kept for the whole stream, and a server can make it any length


def _supply_delta_type(edit: Edit, delta: Json) -> None:
    for key, delta_type in DELTA_TYPES.items():
        if key in delta:
            edit.put_right(delta, "type", delta_type)
            return


def _required_object(edit: Edit, key: str) -> Json:
    """An object of the event's that the SDK needs. If it is null or absent, an empty one is supplied."""
    value = edit.event.get(key)
    if type(value) is dict:
        return value
    if unwrapped := object_in(edit, edit.event, key):
        return unwrapped
    return edit.require(edit.event, key, Json())
