"""How a chat reply is resumed."""

from typing import Any

from wholestream._apis.chat import slots
from wholestream._apis.choices.resume import ChoicesPrefillRules, ChoicesResumeRules
from wholestream._apis.resume_rules import Part, whole_part
from wholestream._model.json import Json, obj, objects, string
from wholestream._model.request import Request

_CALLS = ("tool_calls", "function_call")


class ChatResumeRules(ChoicesResumeRules):
    """A delta's parts are its texts, its calls, and any other list or object, such as annotations."""

    def _parts_of_choice(self, choice: Json, index: int) -> list[Part]:
        delta = obj(choice.get("delta"))
        parts = []
        for holder, key, kind, _, name, _ in slots.of(delta, index):
            if holder[key] and kind not in ("arguments", "input"):
                is_answer = holder is delta and key == "content"
                parts.append(Part("answer" if is_answer else "text", index, name, holder[key], holder, key))
        for detail in objects(delta.get("reasoning_details")):
            parts += [whole_part("other", index, detail, key) for key in ("signature", "data") if detail.get(key)]
        for key, value in delta.items():
            has_slots = key == "reasoning_details" or (key == "content" and isinstance(value, list))
            if value and not has_slots and isinstance(value, list | dict):
                parts.append(whole_part("call" if key in _CALLS else "other", index, delta, key))
        return parts

    def drop_repeats(self, event: Json) -> None:
        for choice in objects(event.get("choices")):
            obj(choice.get("delta")).pop("role", None)


class ChatPrefillRules(ChoicesPrefillRules):
    """The text goes in a last message from the assistant. vLLM and SGLang must also be told to continue it."""

    forms = ({}, {"continue_final_message": True, "add_generation_prompt": False})

    def allows(self, request: Request) -> bool:
        messages = objects(request.get("messages"))
        is_free = request.get("tool_choice") in (None, "auto", "none")
        return super().allows(request) and is_free and bool(messages) and messages[-1].get("role") != "assistant"

    def probe(self) -> Json:
        return {"messages": [{"role": "user", "content": "Hi"}]}

    def continuing(self, request: Json, text: str) -> Json:
        return request | {"messages": [*request["messages"], {"role": "assistant", "content": text}]}

    def read_probe(self, reply: Json) -> tuple[Any, str]:
        message = next((obj(choice.get("message")) for choice in objects(reply.get("choices"))), {})
        return obj(reply.get("usage")).get("prompt_tokens"), string(message.get("content"))
