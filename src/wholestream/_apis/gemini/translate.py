"""Turn Gemini's events into deltas."""

from collections import Counter

from msgspec.structs import replace

from wholestream._apis.api import Identity
from wholestream._apis.gemini.candidates import block_reason, candidates_of, finish_reason, parts_of
from wholestream._apis.gemini.streamed_calls import StreamedCall, begins_call, continues_call
from wholestream._model.deltas import CallNote, Counts, Finish, ReasoningDelta, TextDelta, ToolCallDelta, Translation
from wholestream._model.finish_reasons import in_common_words
from wholestream._model.json import Json, obj, string, write


class GeminiTranslator:
    """Gives each candidate's thoughts, text and function calls."""

    def __init__(self) -> None:
        self.identity = Identity()
        self._counts = Counts("promptTokenCount", "candidatesTokenCount")
        # These are by candidate.
        self._call_counts: Counter[int] = Counter()
        self._open_calls: dict[int, StreamedCall] = {}
        self._reasons: dict[int, int] = {}  # the hash of the last reason, which may be repeated

    def translate(self, event: Json) -> Translation:
        self.identity.learn({"id": event.get("responseId"), "model": event.get("modelVersion")})
        deltas: Translation = []
        if block_reason(event):
            deltas.append(Finish("content_filter"))
        for index, candidate in candidates_of(event):
            for part in parts_of(candidate):
                text = string(part.get("text"))
                if text and part.get("thought"):
                    deltas.append(ReasoningDelta(text, index))
                elif text:
                    deltas.append(TextDelta(text, index))
                if begins_call(part) or continues_call(part):
                    deltas += self._translate_call(part, index)
            if reason := finish_reason(candidate):
                deltas += self._finish(reason, index)
        if usage := obj(event.get("usageMetadata")):
            deltas.append(self._counts.usage_of(usage))
        return deltas

    def _finish(self, reason: str, candidate: int) -> Translation:
        reason = in_common_words(reason)
        if reason == "stop" and self._call_counts[candidate]:
            reason = "tool_calls"
        if not reason or self._reasons.get(candidate) == hash(reason):
            return []
        self._reasons[candidate] = hash(reason)
        return [*self._cut_open_call(candidate), Finish(reason, candidate)]

    def _translate_call(self, part: Json, candidate: int) -> Translation:
        """The deltas for a piece of a call. The arguments wait for the last piece, since pieces are not JSON text."""
        deltas: Translation = []
        if begins_call(part):
            deltas += self._cut_open_call(candidate)
            deltas.append(self._begin_call(part["functionCall"], candidate))
        call = self._open_calls.get(candidate)
        if call is None:
            return deltas
        is_last = call.add(part)
        if not is_last:
            return deltas
        whole = call.joined()
        if whole is None:
            return deltas + self._cut_open_call(candidate)

        del self._open_calls[candidate]
        index = self._call_counts[candidate] - 1
        if begins_call(part):  # the call came whole, so one delta has both its name and its arguments
            last = deltas.pop()
            assert type(last) is ToolCallDelta
        else:
            last = ToolCallDelta(index, choice=candidate)
        arguments = whole["functionCall"].get("args")
        if arguments is not None:
            last = replace(last, arguments=write(arguments))
        return [*deltas, CallNote("fields", index, candidate, whole), last, CallNote("finished", index, candidate)]

    def _begin_call(self, piece: Json, candidate: int) -> ToolCallDelta:
        index = self._call_counts[candidate]
        self._call_counts[candidate] += 1
        self._open_calls[candidate] = StreamedCall()
        return ToolCallDelta(index, string(piece.get("id")) or None, string(piece["name"]), "", candidate)

    def _cut_open_call(self, candidate: int) -> Translation:
        if candidate not in self._open_calls:
            return []
        del self._open_calls[candidate]
        return [CallNote("cut", self._call_counts[candidate] - 1, candidate)]
