"""Turn Gemini's events into deltas."""

from collections import Counter

from wholestream._apis.api import Identity
from wholestream._apis.gemini.events import block_reason, candidates_of, finish_reason, parts_of
from wholestream._model.deltas import CallNote, Counts, Finish, ReasoningDelta, TextDelta, ToolCallDelta, Translation
from wholestream._model.json import Json, obj, string, write

_FILTERS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY", "MODEL_ARMOR")
_REASONS = {"STOP": "stop", "MAX_TOKENS": "length"} | dict.fromkeys(_FILTERS, "content_filter")


class GeminiTranslator:
    """Gives each candidate's thoughts, text and function calls. A call comes whole, in one part."""

    def __init__(self) -> None:
        self.identity = Identity()
        self._counts = Counts("promptTokenCount", "candidatesTokenCount")
        self._calls: Counter[int] = Counter()  # by candidate
        self._reasons: dict[int, int] = {}  # the hash of each candidate's last reason, which may be repeated

    def translate(self, event: Json) -> Translation:
        self.identity.learn({"id": event.get("responseId"), "model": event.get("modelVersion")})
        deltas: Translation = [Finish("content_filter")] if block_reason(event) else []
        for index, candidate in candidates_of(event):
            for part in parts_of(candidate):
                if text := string(part.get("text")):
                    deltas.append((ReasoningDelta if part.get("thought") else TextDelta)(text, index))
                if (call := obj(part.get("functionCall"))).get("name"):
                    deltas += [CallNote("fields", self._calls[index], index, part), *self._translate_call(call, index)]
            reason = _REASONS.get(finish_reason(candidate), finish_reason(candidate))
            reason = "tool_calls" if reason == "stop" and self._calls[index] else reason
            if reason and self._reasons.get(index) != hash(reason):
                self._reasons[index] = hash(reason)
                deltas.append(Finish(reason, index))
        if usage := obj(event.get("usageMetadata")):
            deltas.append(self._counts.usage_of(usage))
        return deltas

    def _translate_call(self, call: Json, candidate: int) -> Translation:
        """Vertex can be asked to send arguments as `partialArgs`. They are not joined, so that call is not complete."""
        index = self._calls[candidate]
        self._calls[candidate] += 1
        is_whole = not (call.get("willContinue") or call.get("partialArgs"))
        arguments = write(call["args"]) if call.get("args") is not None else ""
        delta = ToolCallDelta(index, string(call.get("id")) or None, string(call["name"]) or None, arguments, candidate)
        return [delta, CallNote("finished" if is_whole else "cut", index, candidate)]
