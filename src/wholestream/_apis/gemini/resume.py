"""How a Gemini reply is resumed: by retry and replay."""

from collections.abc import Mapping
from typing import Any

from wholestream._apis.gemini.events import block_reason, candidates_of, finish_reason, parts_of, settings_of, slots_of
from wholestream._apis.resume_rules import Part, ResumeRules, whole_part
from wholestream._model.json import Json, copy_fields, objects
from wholestream._model.request import Request

_RUN_BY_THE_APP = {"functionDeclarations", "function_declarations", "computerUse", "computer_use"}
_RUN_BY_THE_SERVER = {"executableCode", "codeExecutionResult", "toolCall", "toolResponse"}  # in a part


class GeminiResumeRules(ResumeRules):
    """Every field of a part but its text is matched whole, and so a signature is too."""

    def parts(self, event: Json) -> list[Part]:
        parts = [whole_part("finish", 0, event, "promptFeedback")] if block_reason(event) else []
        for index, candidate in candidates_of(event):
            for holder, key, kind, _, name, _ in slots_of(candidate, index):
                parts.append(Part("answer" if kind == "text" else "text", index, name, holder[key], holder, key))
            for part in parts_of(candidate):
                keys = [key for key, value in part.items() if value and key not in ("text", "thought")]
                parts += [whole_part("call" if key == "functionCall" else "other", index, part, key) for key in keys]
            if finish_reason(candidate):
                parts.append(whole_part("finish", index, candidate, "finishReason"))
        return parts

    def runs_tools(self, request: Request) -> bool:
        return any(tool.keys() - _RUN_BY_THE_APP for tool in objects(request.get("tools")))

    def shows_tool(self, event: Json) -> bool:
        candidates = [candidate for _, candidate in candidates_of(event)]
        has_searched = any(one.get("groundingMetadata") or one.get("urlContextMetadata") for one in candidates)
        return has_searched or any(part.keys() & _RUN_BY_THE_SERVER for one in candidates for part in parts_of(one))

    def identity(self, event: Json) -> Json:
        return copy_fields(event, "responseId")

    def settings(self, request: Request) -> Mapping[str, Any]:
        return settings_of(request)
