"""How a legacy completion is resumed."""

from typing import Any

from wholestream._apis.choices.resume import ChoicesPrefillRules, ChoicesResumeRules
from wholestream._apis.resume_rules import Part
from wholestream._model.json import Json, obj, objects, string
from wholestream._model.request import Request


class CompletionsResumeRules(ChoicesResumeRules):
    """A choice has one part, its text."""

    def _parts_of_choice(self, choice: Json, index: int) -> list[Part]:
        text = string(choice.get("text"))
        return [Part("answer", index, f"choices[{index}].text", text, choice, "text")] if text else []


class CompletionsPrefillRules(ChoicesPrefillRules):
    """The text is appended to the prompt."""

    probe_word = " The"
    most_bare_tokens = 3  # the word, and perhaps a token that begins every prompt

    def allows(self, request: Request) -> bool:
        return super().allows(request) and isinstance(request.get("prompt"), str)

    def probe(self) -> Json:
        return {"prompt": "Hi"}

    def continuing(self, request: Json, text: str) -> Json:
        return request | {"prompt": request["prompt"] + text}

    def read_probe(self, reply: Json) -> tuple[Any, str]:
        text = next((string(choice.get("text")) for choice in objects(reply.get("choices"))), "")
        return obj(reply.get("usage")).get("prompt_tokens"), text
