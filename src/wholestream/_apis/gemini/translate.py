"""Turn Gemini's events into deltas."""

from collections import Counter

from msgspec.structs import replace

from wholestream._apis.api import Identity
from wholestream._apis.gemini.calls import StreamedCall, begins_call, continues_call
from wholestream._apis.gemini.events import block_reason, candidates_of, finish_reason, parts_of
from wholestream._model.deltas import CallNote, Counts, Finish, ReasoningDelta, TextDelta, ToolCallDelta, Translation
from wholestream._model.finish_reasons import in_common_words
from wholestream._model.json import Json, obj, string, write


class GeminiTranslator:
    """Gives each candidate's thoughts, text and function calls."""

    def __init__(self) -> None:
        self.identity = Identity()
        self._counts = Counts("promptTokenCount", "candidatesTokenCount")
        self._calls: Counter[int] = Counter()  # by candidate
        self._open: dict[int, StreamedCall] = {}
        self._reasons: dict[int, int] = {}  # the hash of each candidate's last reason, which may be repeated

    def translate(self, event: Json) -> Translation:
        self.identity.learn({"id": event.get("responseId"), "model": event.get("modelVersion")})
        deltas: Translation = [Finish("content_filter")] if block_reason(event) else []
        for index, candidate in candidates_of(event):
            for part in parts_of(candidate):
                if text := string(part.get("text")):
                    deltas.append((ReasoningDelta if part.get("thought") else TextDelta)(text, index))
                if begins_call(part) or continues_call(part):
                    deltas += self._translate_call(part, index)
            reason = in_common_words(finish_reason(candidate))
            reason = "tool_calls" if reason == "stop" and self._calls[index] else reason
            if reason and self._reasons.get(index) != hash(reason):
                self._reasons[index] = hash(reason)
                deltas += [*self._cut_open_call(index), Finish(reason, index)]
        if usage := obj(event.get("usageMetadata")):
            deltas.append(self._counts.usage_of(usage))
        return deltas

    def _translate_call(self, part: Json, candidate: int) -> Translation:
        """The arguments are given when the last piece has come, since their pieces are not JSON text."""
        deltas: Translation = []
        if begins_call(part):
            deltas += self._cut_open_call(candidate)
            call, index = part["functionCall"], self._calls[candidate]
            self._calls[candidate] += 1
            self._open[candidate] = StreamedCall()
            deltas.append(ToolCallDelta(index, string(call.get("id")) or None, string(call["name"]), "", candidate))
        if candidate not in self._open or not self._open[candidate].add(part):
            return deltas
        if not (whole := self._open[candidate].joined()):
            return deltas + self._cut_open_call(candidate)
        del self._open[candidate]
        index, given = self._calls[candidate] - 1, whole["functionCall"].get("args")
        last = deltas.pop() if deltas else ToolCallDelta(index, choice=candidate)
        assert type(last) is ToolCallDelta
        last = replace(last, arguments="" if given is None else write(given))
        return [*deltas, CallNote("fields", index, candidate, whole), last, CallNote("finished", index, candidate)]

    def _cut_open_call(self, candidate: int) -> Translation:
        return [CallNote("cut", self._calls[candidate] - 1, candidate)] if self._open.pop(candidate, None) else []
