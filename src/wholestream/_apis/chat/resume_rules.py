"""How a chat reply is resumed."""

from typing import Any

from wholestream._apis.chat import slots
from wholestream._apis.choices.resume_rules import (
    ChoicesResumeRules,
    asks_for_plain_text,
    move_to_output,
    tokens_and_choice,
)
from wholestream._apis.resume_rules import Part, PartKind, PrefillRules, whole_part
from wholestream._model.json import Json, obj, objects, string
from wholestream._model.request import Request

_CALLS = ("tool_calls", "function_call")


def _parts_of(choice: Json, index: int) -> list[Part]:
    """A choice's texts, its calls, and any other list or object in its delta, such as annotations."""
    delta = obj(choice.get("delta"))
    parts = []
    for slot in slots.of(delta, index):
        text = slot.holder[slot.key]
        if not text or slot.kind in ("arguments", "input"):  # a call is matched whole, below
            continue
        is_answer = slot.holder is delta and slot.key == "content"
        kind: PartKind = "answer" if is_answer else "text"
        parts.append(Part(kind, index, slot.name, text, slot.holder, slot.key))

    for detail in objects(delta.get("reasoning_details")):
        for key in ("signature", "data"):
            if detail.get(key):
                parts.append(whole_part("other", index, detail, key))

    for key, value in delta.items():
        has_slots = key == "reasoning_details" or (key == "content" and isinstance(value, list))
        if value and not has_slots and isinstance(value, list | dict):
            kind = "call" if key in _CALLS else "other"
            parts.append(whole_part(kind, index, delta, key))
    return parts


RESUME_RULES = ChoicesResumeRules(_parts_of, {"delta": {}}, opening_fields=("role",))


class ChatPrefillRules(PrefillRules):
    """Puts the text in a last message from the assistant. vLLM and SGLang must also be told to continue it."""

    forms = ({}, {"continue_final_message": True, "add_generation_prompt": False})

    def allows(self, request: Request) -> bool:
        if not asks_for_plain_text(request):
            return False
        if request.get("tool_choice") not in (None, "auto", "none"):
            return False
        messages = objects(request.get("messages"))
        return bool(messages) and messages[-1].get("role") != "assistant"

    def probe(self) -> Json:
        return {"messages": [{"role": "user", "content": "Hi"}]}

    def continuing(self, request: Json, text: str) -> Json:
        return request | {"messages": [*request["messages"], {"role": "assistant", "content": text}]}

    def read_probe(self, reply: Json) -> tuple[Any, str]:
        tokens, choice = tokens_and_choice(reply)
        return tokens, string(obj(choice.get("message")).get("content"))

    def count_as_output(self, event: Json, tokens: int) -> None:
        move_to_output(event, tokens)
