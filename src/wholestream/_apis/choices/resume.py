"""What `resume` does alike for chat and completions."""

from abc import abstractmethod

from wholestream._apis.choices.events import index_of
from wholestream._apis.resume_rules import Part, PrefillRules, ResumeRules, whole_part
from wholestream._model.json import Json, copy_fields, obj, objects
from wholestream._model.request import Request

# With one of these, the output is more than one run of plain text, or follows a grammar from its first token.
_GRAMMARS = ("grammar", "json_schema", "structured_outputs", "regex", "ebnf", "structural_tag")
_NO_PREFILL = ("logprobs", "echo", "suffix", "audio", "prediction", *_GRAMMARS)
# OpenAI's, Groq's two and xAI's ways to ask for a tool of the server's outside `tools`.
_SWITCH_TOOLS_ON = ("web_search_options", "compound_custom", "search_settings", "search_parameters")


def _is_for_the_app(tool_or_call: Json) -> bool:
    return tool_or_call.get("type") in ("function", "custom", "", None)


class ChoicesResumeRules(ResumeRules):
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
        tools = [
            tool for holder in (request, *objects(request.get("messages"))) for tool in objects(holder.get("tools"))
        ]
        return any(request.get(key) is not None for key in _SWITCH_TOOLS_ON) or not all(map(_is_for_the_app, tools))

    def shows_tool(self, event: Json) -> bool:
        deltas = [obj(choice.get("delta")) for choice in objects(event.get("choices"))]
        calls = [call for delta in deltas for call in objects(delta.get("tool_calls"))]
        has_result = any(delta.get("executed_tools") or delta.get("tool_call_id") for delta in deltas)  # Groq, Mistral
        return has_result or not all(map(_is_for_the_app, calls))

    def identity(self, event: Json) -> Json:
        return (
            copy_fields(event, "id", "object", "created", "model") if event.get("choices") or event.get("usage") else {}
        )


class ChoicesPrefillRules(PrefillRules):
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
