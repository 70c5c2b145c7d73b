"""What `resume` does alike for chat and completions."""

from abc import abstractmethod

from wholestream._apis.choices.events import index_of
from wholestream._apis.resuming import Part, Prefilling, Resuming, whole_part
from wholestream._model.json import Json, copy_fields, obj, objects
from wholestream._model.request import Request

# With one of these, the output is more than one run of plain text, or follows a grammar from its first token.
_NO_PREFILL = ("logprobs", "echo", "suffix", "audio", "prediction", "grammar", "json_schema", "structured_outputs")


class ChoicesResuming(Resuming):
    """Reads each choice's finish reason. A subclass reads what is inside a choice."""

    @abstractmethod
    def _parts_of_choice(self, choice: Json, index: int) -> list[Part]: ...

    def parts(self, event: Json) -> list[Part]:
        parts = []
        for position, choice in enumerate(objects(event.get("choices"))):
            index = index_of(choice, position)
            parts += self._parts_of_choice(choice, index)
            if choice.get("finish_reason"):
                parts.append(whole_part("finish", index, choice, "finish_reason"))
        return parts

    def runs_tools(self, request: Request) -> bool:
        kinds = [tool.get("type") for tool in objects(request.get("tools"))]
        return "web_search_options" in request or any(kind not in ("function", "custom", None) for kind in kinds)

    def identity(self, event: Json) -> Json:
        return (
            copy_fields(event, "id", "object", "created", "model") if event.get("choices") or event.get("usage") else {}
        )


class ChoicesPrefilling(Prefilling):
    """Knows the options that rule prefill out, and the form of usage."""

    def allows(self, request: Request) -> bool:
        is_plain = obj(request.get("response_format")).get("type", "text") == "text"
        is_guided = any(key.startswith("guided_") for key in request)
        is_single = all(request.get(key) in (None, 1) for key in ("n", "best_of"))
        asks_more = any(request.get(key) is not None and request[key] is not False for key in _NO_PREFILL)
        return is_plain and is_single and not is_guided and not asks_more

    def count_as_output(self, event: Json, tokens: int) -> None:
        usage = obj(event.get("usage"))
        if type(usage.get("prompt_tokens")) is int and type(usage.get("completion_tokens")) is int:
            usage["prompt_tokens"] = max(usage["prompt_tokens"] - tokens, 0)
            usage["completion_tokens"] += tokens
