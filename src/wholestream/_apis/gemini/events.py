"""The shape of Gemini's events. An event and a whole reply look the same."""

from wholestream._apis.api import OTHER_OUTPUT, REASONING
from wholestream._apis.choices.events import index_of
from wholestream._apis.edit import Slot
from wholestream._model.json import Json, obj, objects, string
from wholestream._model.request import Request


def recognises(event: Json) -> bool:
    has_candidate = any("content" in one or "finishReason" in one for one in objects(event.get("candidates")))
    return has_candidate or bool(block_reason(event))


def is_event(event: Json) -> bool:
    return "candidates" in event or "promptFeedback" in event or "usageMetadata" in event


def is_idle(event: Json) -> bool:
    return not any(finish_reason(one) or any(map(says_something, parts_of(one))) for _, one in candidates_of(event))


def answer_in(event: Json) -> str:
    parts = [part for _, one in candidates_of(event) for part in parts_of(one)]
    spoken = [part for part in parts if not part.get("thought")]
    if any(value for part in spoken for key, value in part.items() if key not in ("text", "thoughtSignature")):
        return OTHER_OUTPUT
    return "".join(string(part.get("text")) for part in spoken) or (REASONING if len(spoken) < len(parts) else "")


def settings_of(request: Request) -> Json:
    return obj(request.get("generationConfig") or request.get("generation_config"))


def candidates_of(event: Json) -> list[tuple[int, Json]]:
    return [(index_of(one, position), one) for position, one in enumerate(objects(event.get("candidates")))]


def parts_of(candidate: Json) -> list[Json]:
    return objects(obj(candidate.get("content")).get("parts"))


def says_something(part: Json) -> bool:
    return any(value for key, value in part.items() if key != "thought")


def finish_reason(candidate: Json) -> str:
    reason = string(candidate.get("finishReason"))
    return "" if reason == "FINISH_REASON_UNSPECIFIED" else reason


def block_reason(event: Json) -> str:
    """Why the prompt was refused, if it was. No candidate comes then."""
    return string(obj(event.get("promptFeedback")).get("blockReason"))


def slots_of(candidate: Json, index: int) -> list[Slot]:
    return [_slot(part, index) for part in parts_of(candidate) if string(part.get("text"))]


def _slot(part: Json, index: int) -> Slot:
    mark = {"thought": True} if part.get("thought") else {}

    def wrap(text: str) -> Json:
        return {"candidates": [{"content": {"role": "model", "parts": [{"text": text, **mark}]}, "index": index}]}

    name = f"candidates[{index}].{'thought' if mark else 'text'}"
    return Slot(part, "text", "reasoning" if mark else "text", index, name, wrap)
