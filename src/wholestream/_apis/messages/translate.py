"""Turn Messages events into deltas."""

from wholestream._apis.api import Identity
from wholestream._model.deltas import CallNote, Counts, Finish, ReasoningDelta, TextDelta, ToolCallDelta, Translation
from wholestream._model.finish_reasons import in_common_words
from wholestream._model.json import Json, obj, objects, string, write


class MessagesTranslator:
    """Gives the text of each block, and the calls that the app must run. The server runs its own tools itself."""

    def __init__(self) -> None:
        self.identity = Identity()
        self._counts = Counts("input_tokens", "output_tokens")
        self._call_of_block: dict[int, int] = {}
        self._call_count = 0
        self._first_arguments: dict[int, str] = {}  # by block, those in its start, unless deltas follow
        self._stopped_call: int | None = None  # the call that was stopped last, until the next block says why
        self._reason_hash: int | None = None  # the stop reason may be repeated
        self._usage: Json = {}

    def translate(self, event: Json) -> Translation:
        match event.get("type"):
            case "content_block_delta":
                return self._continue_block(event)
            case "content_block_start":
                return self._start_block(event["index"], obj(event.get("content_block")))
            case "content_block_stop":
                return self._stop_block(event["index"], incomplete=bool(event.get("incomplete")))
            case "message_start":
                return self._start_message(obj(event.get("message")))
            case "message_delta":
                return self._update(obj(event.get("delta")), obj(event.get("usage")))
            case "message_stop" if "usage" in event:
                return self._update({}, obj(event.get("usage")))
        return []

    def _start_message(self, message: Json) -> Translation:
        if self.identity.id is not None:  # it is a copy
            return []
        self.identity.learn(message)
        deltas: Translation = []
        for index, block in enumerate(objects(message.get("content"))):  # a call made from code comes whole, in here
            deltas += self._start_block(index, block)
            deltas += self._stop_block(index, incomplete=False)
        return deltas + self._update(message, obj(message.get("usage")))

    def _update(self, message: Json, usage: Json) -> Translation:
        deltas: Translation = []
        reason = string(message.get("stop_reason"))
        if reason and hash(reason) != self._reason_hash:
            self._reason_hash = hash(reason)
            for index in list(self._first_arguments):
                deltas += self._stop_block(index, incomplete=False)
            reason = in_common_words(reason)
            if reason == "stop" and self._call_count:
                reason = "tool_calls"
            deltas.append(Finish(reason))
        if usage:
            if None in usage.values():
                usage = {key: value for key, value in usage.items() if value is not None}
            self._usage = self._usage | usage
            deltas.append(self._counts.usage_of(self._usage))
        return deltas

    def _start_block(self, index: int, block: Json) -> Translation:
        kind = block.get("type")
        deltas: Translation = []
        if self._stopped_call is not None:
            # A limit also stops a block, so only the next block shows that a call was finished.
            deltas.append(CallNote("finished", self._stopped_call))
            self._stopped_call = None
        self._call_of_block.pop(index, None)  # an incomplete block gives up its index
        if kind == "fallback":
            self.identity.learn(obj(block.get("to")))
            deltas += self._withdraw_calls()
        elif kind == "tool_use":
            deltas += self._begin_call(index, block)
        return deltas + _texts_in(block)

    def _begin_call(self, index: int, block: Json) -> Translation:
        call = self._call_count
        self._call_count += 1
        self._call_of_block[index] = call
        if arguments := block.get("input"):
            self._first_arguments[index] = string(arguments) or write(arguments)
        deltas: Translation = [CallNote("fields", call, value=block)]
        if toolset := string(block.get("toolset_name")):
            deltas.append(CallNote("namespace", call, value=toolset))
        call_id = string(block.get("id")) or None
        name = string(block.get("name")) or None
        deltas.append(ToolCallDelta(call, call_id, name))
        return deltas

    def _withdraw_calls(self) -> Translation:
        """The model has declined, and another takes over. The API wants no result for the first one's calls."""
        withdrawn: Translation = [CallNote("withdrawn", call) for call in range(self._call_count)]
        self._call_of_block.clear()
        self._first_arguments.clear()
        self._call_count = 0
        return withdrawn

    def _continue_block(self, event: Json) -> Translation:
        delta = obj(event.get("delta"))
        if self._call_of_block:
            arguments = string(delta.get("partial_json"))
            if arguments and event["index"] in self._call_of_block:
                # Arguments are given even if they are replayed, since the call's deltas must join to all of them.
                self._first_arguments.pop(event["index"], None)
                return [ToolCallDelta(self._call_of_block[event["index"]], arguments=arguments)]
        if event.get("replayed"):
            return []
        return _texts_in(delta)

    def _stop_block(self, index: int, *, incomplete: bool) -> Translation:
        if index not in self._call_of_block:
            return []
        call = self._call_of_block[index]
        self._stopped_call = call
        deltas: Translation = []
        if index in self._first_arguments:
            deltas.append(ToolCallDelta(call, arguments=self._first_arguments.pop(index)))
        deltas.append(CallNote("cut" if incomplete else "stopped", call))
        return deltas


def _texts_in(holder: Json) -> Translation:
    if text := string(holder.get("text")):
        return [TextDelta(text)]
    if thinking := string(holder.get("thinking")):
        return [ReasoningDelta(thinking)]
    return []
