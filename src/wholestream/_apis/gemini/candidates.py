"""Read the candidates in Gemini's events, and their parts. An event and a whole reply look the same."""

from wholestream._apis.api import OTHER_OUTPUT, NoAnswer
from wholestream._apis.choices.chunks import index_of
from wholestream._apis.edit import Slot
from wholestream._model.json import Json, obj, objects, string
from wholestream._model.request import Request


def recognises(event: Json) -> bool:
    for candidate in objects(event.get("candidates")):
        if "content" in candidate or "finishReason" in candidate:
            return True
    return bool(block_reason(event))


def is_event(event: Json) -> bool:
    return "candidates" in event or "promptFeedback" in event or "usageMetadata" in event


def is_idle(event: Json) -> bool:
    for _, candidate in candidates_of(event):
        if finish_reason(candidate) or any(map(says_something, parts_of(candidate))):
            return False
    return True


def answer_in(event: Json) -> str | NoAnswer:
    answer = ""
    has_thought = False
    for _, candidate in candidates_of(event):
        for part in parts_of(candidate):
            if part.get("thought"):
                has_thought = True
            elif _has_other_output(part):
                return OTHER_OUTPUT
            else:
                answer += string(part.get("text"))
    if has_thought and not answer:
        return NoAnswer.REASONING
    return answer


def _has_other_output(part: Json) -> bool:
    return any(value for key, value in part.items() if key not in ("text", "thoughtSignature"))


def settings_of(request: Request) -> Json:
    return obj(request.get("generationConfig") or request.get("generation_config"))


def candidates_of(event: Json) -> list[tuple[int, Json]]:
    """Each candidate of an event, after its index."""
    candidates = objects(event.get("candidates"))
    return [(index_of(candidate, position), candidate) for position, candidate in enumerate(candidates)]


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
    is_thought = part.get("thought")
    mark = {"thought": True} if is_thought else {}

    def wrap(text: str) -> Json:
        return {"candidates": [{"content": {"role": "model", "parts": [{"text": text, **mark}]}, "index": index}]}

    if is_thought:
        return Slot(part, "text", "reasoning", index, f"candidates[{index}].thought", wrap)
    return Slot(part, "text", "text", index, f"candidates[{index}].text", wrap)
