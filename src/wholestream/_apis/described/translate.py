"""Turn a described API's events into deltas."""

from wholestream._apis.api import Identity
from wholestream._apis.described.contents import CallStart, Description
from wholestream._model.deltas import TEXT_DELTAS, CallNote, Counts, Finish, ToolCallDelta, Translation, Usage
from wholestream._model.json import Json


class DescribedTranslator:
    """Gives the texts, and the calls that the app must run."""

    def __init__(self, description: Description) -> None:
        self.identity = Identity()
        self._description = description
        self._counts = Counts(*description.token_keys)
        self._count = 0  # of the calls
        self._calls: dict[int, int] = {}  # block to call; arguments may still follow the block's stop
        self._open: set[int] = set()  # the blocks of the calls that have not been stopped
        self._without_start: set[int] = set()  # the blocks that have had arguments before any call began in them
        self._given: dict[int, str] = {}  # by block, the arguments that its call began with, unless pieces follow
        self._reason = ""

    def translate(self, event: Json) -> Translation:
        contents, deltas = self._description.of(event), Translation()
        # The last id counts: after `resume`, only that interaction is whole on the server, to go on from.
        self.identity.id = contents.id or self.identity.id
        self.identity.model = contents.model or self.identity.model
        deltas += [TEXT_DELTAS[slot.kind](slot.holder[slot.key]) for slot in contents.texts if slot.kind != "arguments"]
        for call in contents.calls:
            deltas += self._begin_call(call)
        for slot in contents.texts:
            if slot.kind == "arguments":
                deltas += self._continue_call(slot.group, slot.holder[slot.key])
        if contents.stops is not None:
            deltas += self._stop_call(contents.stops)
        if contents.reason:
            deltas += self._finish(contents.reason)
        if contents.usage:
            usage = self._counts.usage_of(contents.counts or contents.usage)
            deltas.append(Usage(usage.input_tokens, usage.output_tokens, contents.usage))
        return deltas

    def _begin_call(self, call: CallStart) -> Translation:
        deltas = self._stop_call(call.block) if call.block is not None else []
        if not call.is_apps:
            if call.block is not None:
                self._calls.pop(call.block, None)
            return deltas
        index, self._count = self._count, self._count + 1
        deltas.append(CallNote("fields", index, value=call.fields))
        if call.block is None:
            whole = ToolCallDelta(index, call.id or None, call.name or None, call.arguments)
            return [*deltas, whole, CallNote("finished", index)]
        self._calls[call.block] = index
        self._given[call.block] = call.arguments
        self._open.add(call.block)
        deltas.append(ToolCallDelta(index, call.id or None, call.name or None))
        if call.block in self._without_start:
            self._without_start.remove(call.block)
            deltas.append(CallNote("cut", index))
        return deltas

    def _continue_call(self, block: int, arguments: str) -> Translation:
        if block not in self._calls:
            self._without_start.add(block)
            return []
        self._given.pop(block, None)
        return [ToolCallDelta(self._calls[block], arguments=arguments)]

    def _stop_call(self, block: int) -> Translation:
        if block not in self._open:
            return []
        self._open.remove(block)
        index = self._calls[block]
        given = self._given.pop(block, "")
        deltas: Translation = [ToolCallDelta(index, arguments=given)] if given else []
        return [*deltas, CallNote("stopped", index)]

    def _finish(self, reason: str) -> Translation:
        deltas = [delta for block in sorted(self._open) for delta in self._stop_call(block)]
        reason = "tool_calls" if reason == "stop" and self._count else reason
        is_repeat, self._reason = reason == self._reason, reason
        return deltas if is_repeat else [*deltas, Finish(reason)]
