"""How a Gemini reply is resumed: by retry and replay."""

from collections.abc import Mapping
from typing import Any

from wholestream._apis.gemini.candidates import (
    block_reason,
    candidates_of,
    finish_reason,
    parts_of,
    settings_of,
    slots_of,
)
from wholestream._apis.resume_rules import Part, PartKind, ResumeRules, whole_part
from wholestream._model.json import Json, copy_fields, objects
from wholestream._model.request import Request

_RUN_BY_THE_APP = {"functionDeclarations", "function_declarations", "computerUse", "computer_use"}
_RUN_BY_THE_SERVER = {"executableCode", "codeExecutionResult", "toolCall", "toolResponse"}  # in a part


class GeminiResumeRules(ResumeRules):
    """Matches every field of a Gemini part whole, but for its text. So a replay must repeat a signature too."""

    def parts(self, event: Json) -> list[Part]:
        parts = []
        if block_reason(event):
            parts.append(whole_part("finish", 0, event, "promptFeedback"))
        for index, candidate in candidates_of(event):
            parts += _parts_of_candidate(candidate, index)
        return parts

    def runs_tools(self, request: Request) -> bool:
        return any(tool.keys() - _RUN_BY_THE_APP for tool in objects(request.get("tools")))

    def shows_tool(self, event: Json) -> bool:
        for _, candidate in candidates_of(event):
            if candidate.get("groundingMetadata") or candidate.get("urlContextMetadata"):
                return True
            if any(part.keys() & _RUN_BY_THE_SERVER for part in parts_of(candidate)):
                return True
        return False

    def identity(self, event: Json) -> Json:
        return copy_fields(event, "responseId")

    def signs_of_life(self, first: Json, opening: Json | None) -> list[Json]:
        """The SDK's chats leave a turn out of their history if one of its chunks has no part."""
        return [{"candidates": [{"content": {"role": "model", "parts": [{"text": ""}]}, "index": 0}]}]

    def settings(self, request: Request) -> Mapping[str, Any]:
        return settings_of(request)


def _parts_of_candidate(candidate: Json, index: int) -> list[Part]:
    parts = []
    for slot in slots_of(candidate, index):
        kind: PartKind = "answer" if slot.kind == "text" else "text"
        parts.append(Part(kind, index, slot.name, slot.holder[slot.key], slot.holder, slot.key))
    for holder in parts_of(candidate):
        for key, value in holder.items():
            if value and key not in ("text", "thought"):
                kind = "call" if key == "functionCall" else "other"
                parts.append(whole_part(kind, index, holder, key))
    if finish_reason(candidate):
        parts.append(whole_part("finish", index, candidate, "finishReason"))
    return parts
