"""Read chat's chunks: which fields hold the answer, the reasoning and the calls."""

from itertools import compress

from wholestream._apis.api import OTHER_OUTPUT, NoAnswer
from wholestream._model.json import Json, obj, objects, string

CHUNK = "chat.completion.chunk"
USUAL_REASONING_FIELDS = ("reasoning_content", "reasoning")
REASONING_FIELDS = (*USUAL_REASONING_FIELDS, "thinking", "reasoning_text")  # Ollama's gateways, and Copilot
TEXTS_OF_A_DETAIL = ("text", "summary")  # in an entry of `reasoning_details`
STREAMED_IN_CALLS = ("name", "arguments", "input")
TEXT_FIELDS = frozenset({"role", "content", "reasoning_content", "reasoning"})  # all that most deltas fill
_OTHER_OUTPUT = ("refusal", "function_call", "audio", "image")  # and any list, such as `tool_calls` or `images`
_ANY_REASONING = frozenset({*REASONING_FIELDS, "reasoning_details", "thinking_blocks", "reasoning_items"})


def recognises(event: Json) -> bool:
    return any("delta" in choice or "message" in choice for choice in objects(event.get("choices")))


def answer_in(event: Json) -> str | NoAnswer:
    answer = ""
    has_reasoning = False
    for choice in event.get("choices", ()):
        for key, value in choice["delta"].items():
            if not value:
                continue
            if key == "content" and type(value) is str:
                answer += value
            elif key == "content":
                answer += "".join(map(_answer_in_part, value))
                has_reasoning = True  # this counts only if the parts have no answer
            elif key in _ANY_REASONING:
                has_reasoning = True
            elif key in _OTHER_OUTPUT or type(value) is list:
                return OTHER_OUTPUT
    if has_reasoning and not answer:
        return NoAnswer.REASONING
    return answer


def _answer_in_part(part: Json) -> str:
    if part.get("type") in ("thinking", "reasoning") or "thinking" in part:
        return ""
    if "text" in part:
        return string(part["text"])
    return OTHER_OUTPUT


def has_only_text_fields(delta: Json) -> bool:
    """Whether a delta fills none but the usual fields. The others may be there, as null."""
    return TEXT_FIELDS.issuperset(compress(delta, delta.values()))


def is_reply(value: Json) -> bool:
    choices = objects(value.get("choices"))
    if not choices:
        return False
    return all("delta" not in choice and type(choice.get("message")) is dict for choice in choices)


def reply_to_events(reply: Json) -> list[Json]:
    for choice in objects(reply["choices"]):
        delta = choice.pop("message")
        choice["delta"] = delta
        for index, call in enumerate(objects(delta.get("tool_calls"))):
            call["index"] = index
    return [reply | {"object": CHUNK}]


def function_of(call: Json) -> Json:
    """The part of a tool call that has its name and its arguments, or a custom tool's input."""
    return obj(call.get("function") or call.get("custom"))


def reasoning_in(delta: Json) -> dict[str, str]:
    """A delta's reasoning, by each field that holds it. The case `readers/reasoning-both-names` fills two."""
    texts = {}
    for key in REASONING_FIELDS:
        if key in delta and delta[key] and type(delta[key]) is str:
            texts[key] = delta[key]
    if details := delta.get("reasoning_details"):
        pieces = []
        for detail in objects(details):
            for key in TEXTS_OF_A_DETAIL:
                pieces.append(string(detail.get(key)))
        if any(pieces):
            texts["reasoning_details"] = "".join(pieces)
    return texts
