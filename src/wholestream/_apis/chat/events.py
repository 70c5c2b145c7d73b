"""The shape of chat's chunks and replies."""

from itertools import compress

from wholestream._apis.api import OTHER_OUTPUT, REASONING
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


def answer_in(event: Json) -> str:
    answer = reasoning = ""
    for choice in event.get("choices", ()):
        for key, value in choice["delta"].items():
            if not value:
                continue
            if key == "content":
                answer += value if type(value) is str else "".join(map(_answer_in_part, value))
                reasoning = REASONING  # if its parts have no answer
            elif key in _ANY_REASONING:
                reasoning = REASONING
            elif key in _OTHER_OUTPUT or type(value) is list:
                return OTHER_OUTPUT
    return answer or reasoning


def _answer_in_part(part: Json) -> str:
    if part.get("type") in ("thinking", "reasoning") or "thinking" in part:
        return ""
    return string(part["text"]) if "text" in part else OTHER_OUTPUT


def has_only_text_fields(delta: Json) -> bool:
    """Many servers send every other field too, as null."""
    return TEXT_FIELDS.issuperset(compress(delta, delta.values()))


def is_reply(value: Json) -> bool:
    choices = objects(value.get("choices"))
    return bool(choices) and all("delta" not in choice and type(choice.get("message")) is dict for choice in choices)


def reply_to_events(reply: Json) -> list[Json]:
    for choice in objects(reply["choices"]):
        delta = choice["delta"] = choice.pop("message")
        for index, call in enumerate(objects(delta.get("tool_calls"))):
            call["index"] = index
    return [reply | {"object": CHUNK}]


def function_of(call: Json) -> Json:
    """The part of a tool call that has its name and its arguments, or a custom tool's input."""
    return obj(call.get("function") or call.get("custom"))


def reasoning_in(delta: Json) -> dict[str, str]:
    """A delta's reasoning, by each field that holds it. Servers often repeat it under several."""
    texts = {key: delta[key] for key in REASONING_FIELDS if key in delta and delta[key] and type(delta[key]) is str}
    if details := delta.get("reasoning_details"):
        pieces = [string(detail.get(key)) for detail in objects(details) for key in TEXTS_OF_A_DETAIL]
        texts |= {"reasoning_details": "".join(pieces)} if any(pieces) else {}
    return texts
