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
        self._calls: dict[int, int] = {}  # block index to call index
        self._count = 0  # of the calls
        self._inputs: dict[int, str] = {}  # arguments given at a block's start, unless deltas follow
        self._stopped: int | None = None  # the call that was stopped last, until the next block says why
        self._reason: int | None = None  # the hash of the stop reason, which may be repeated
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
            deltas += self._start_block(index, block) + self._stop_block(index, incomplete=False)
        return deltas + self._update(message, obj(message.get("usage")))

    def _update(self, message: Json, usage: Json) -> Translation:
        deltas: Translation = []
        reason = string(message.get("stop_reason"))
        if reason and hash(reason) != self._reason:
            self._reason = hash(reason)
            for index in list(self._inputs):
                deltas += self._stop_block(index, incomplete=False)
            reason = in_common_words(reason)
            deltas.append(Finish("tool_calls" if reason == "stop" and self._count else reason))
        if usage:
            if None in usage.values():
                usage = {key: value for key, value in usage.items() if value is not None}
            self._usage = self._usage | usage
            deltas.append(self._counts.usage_of(self._usage))
        return deltas

    def _start_block(self, index: int, block: Json) -> Translation:
        kind = block.get("type")
        # A limit also stops a block, so only the next block shows that a call was finished.
        deltas: Translation = [] if self._stopped is None else [CallNote("finished", self._stopped)]
        self._stopped = None
        self._calls.pop(index, None)  # an incomplete block gives up its index
        if kind == "fallback":
            self.identity.learn(obj(block.get("to")))
            deltas += self._withdraw_calls()
        elif kind == "tool_use":
            call = self._calls[index] = self._count
            self._count += 1
            if block.get("input"):
                self._inputs[index] = string(block["input"]) or write(block["input"])
            deltas.append(CallNote("fields", call, value=block))
            if toolset := string(block.get("toolset_name")):
                deltas.append(CallNote("namespace", call, value=toolset))
            deltas.append(ToolCallDelta(call, string(block.get("id")) or None, string(block.get("name")) or None))
        return deltas + _texts_in(block)

    def _withdraw_calls(self) -> Translation:
        """The model has declined, and another takes over. The API wants no result for the first one's calls."""
        withdrawn: Translation = [CallNote("withdrawn", call) for call in range(self._count)]
        self._calls, self._inputs, self._count = {}, {}, 0
        return withdrawn

    def _continue_block(self, event: Json) -> Translation:
        delta = obj(event.get("delta"))
        if self._calls and (arguments := string(delta.get("partial_json"))) and event["index"] in self._calls:
            self._inputs.pop(event["index"], None)
            # Even if they are replayed: the call's deltas must join to its arguments.
            return [ToolCallDelta(self._calls[event["index"]], arguments=arguments)]
        return [] if event.get("replayed") else _texts_in(delta)

    def _stop_block(self, index: int, *, incomplete: bool) -> Translation:
        if index not in self._calls:
            return []
        call = self._stopped = self._calls[index]
        deltas: Translation = [ToolCallDelta(call, arguments=self._inputs.pop(index))] if index in self._inputs else []
        return [*deltas, CallNote("cut" if incomplete else "stopped", call)]


def _texts_in(holder: Json) -> Translation:
    if text := string(holder.get("text")):
        return [TextDelta(text)]
    thinking = string(holder.get("thinking"))
    return [ReasoningDelta(thinking)] if thinking else []
