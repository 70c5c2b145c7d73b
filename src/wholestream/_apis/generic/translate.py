"""Turn a generic API's events into deltas."""

from wholestream._apis.api import Identity
from wholestream._apis.generic.contents import ApiFormat, CallStart
from wholestream._model.deltas import TEXT_DELTAS, CallNote, Counts, Finish, ToolCallDelta, Translation, Usage
from wholestream._model.json import Json


class GenericTranslator:
    """Gives the texts, and the calls that the app must run."""

    def __init__(self, api_format: ApiFormat) -> None:
        self.identity = Identity()
        self._format = api_format
        self._counts = Counts(*api_format.token_keys)
        self._call_count = 0
        self._call_of_block: dict[int, int] = {}  # arguments may still follow the block's stop
        self._open_blocks: set[int] = set()  # the blocks of the calls that have not been stopped
        self._without_start: set[int] = set()  # the blocks that have had arguments before any call began in them
        self._first_arguments: dict[int, str] = {}  # by block, those that its call began with, unless pieces follow
        self._reason = ""

    def translate(self, event: Json) -> Translation:
        contents = self._format.read(event)
        # The last id counts: after `resume`, only that interaction is whole on the server, to go on from.
        self.identity.id = contents.id or self.identity.id
        self.identity.model = contents.model or self.identity.model

        deltas: Translation = []
        for slot in contents.texts:
            if slot.kind != "arguments":
                deltas.append(TEXT_DELTAS[slot.kind](slot.holder[slot.key]))
        for call in contents.calls:
            if call.block is None:
                deltas += self._give_whole_call(call)
            else:
                deltas += self._begin_call(call, call.block)
        for slot in contents.texts:
            if slot.kind == "arguments":
                deltas += self._continue_call(slot.group, slot.holder[slot.key])
        if contents.stopped_block is not None:
            deltas += self._stop_call(contents.stopped_block)
        if contents.reason:
            deltas += self._finish(contents.reason)
        if contents.usage:
            usage = self._counts.usage_of(contents.counts or contents.usage)
            deltas.append(Usage(usage.input_tokens, usage.output_tokens, contents.usage))
        return deltas

    def _give_whole_call(self, call: CallStart) -> Translation:
        if not call.is_for_app:
            return []
        index = self._next_call_index()
        return [
            CallNote("fields", index, value=call.fields),
            ToolCallDelta(index, call.id or None, call.name or None, call.arguments),
            CallNote("finished", index),
        ]

    def _begin_call(self, call: CallStart, block: int) -> Translation:
        deltas = self._stop_call(block)  # an earlier call may still be open under the same number
        if not call.is_for_app:
            self._call_of_block.pop(block, None)
            return deltas
        index = self._next_call_index()
        self._call_of_block[block] = index
        self._first_arguments[block] = call.arguments
        self._open_blocks.add(block)
        deltas.append(CallNote("fields", index, value=call.fields))
        deltas.append(ToolCallDelta(index, call.id or None, call.name or None))
        if block in self._without_start:
            self._without_start.remove(block)
            deltas.append(CallNote("cut", index))
        return deltas

    def _next_call_index(self) -> int:
        index = self._call_count
        self._call_count += 1
        return index

    def _continue_call(self, block: int, arguments: str) -> Translation:
        if block not in self._call_of_block:
            self._without_start.add(block)
            return []
        self._first_arguments.pop(block, None)
        return [ToolCallDelta(self._call_of_block[block], arguments=arguments)]

    def _stop_call(self, block: int) -> Translation:
        if block not in self._open_blocks:
            return []
        self._open_blocks.remove(block)
        index = self._call_of_block[block]
        deltas: Translation = []
        if arguments := self._first_arguments.pop(block, ""):
            deltas.append(ToolCallDelta(index, arguments=arguments))
        deltas.append(CallNote("stopped", index))
        return deltas

    def _finish(self, reason: str) -> Translation:
        deltas: Translation = []
        for block in sorted(self._open_blocks):
            deltas += self._stop_call(block)
        if reason == "stop" and self._call_count:
            reason = "tool_calls"
        if reason != self._reason:  # Interactions may give it twice: in a status update, and in its last event
            self._reason = reason
            deltas.append(Finish(reason))
        return deltas
