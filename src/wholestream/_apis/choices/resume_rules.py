"""What `resume` does alike for chat and completions."""

from collections.abc import Callable

from wholestream._apis.choices.chunks import ENVELOPE_FIELDS, index_of
from wholestream._apis.resume_rules import Part, ResumeRules, whole_part
from wholestream._model.json import Json, copy_fields, obj, objects
from wholestream._model.request import Request

# With one of these, the output is more than one run of plain text, or follows a grammar from its first token.
_GRAMMARS = ("grammar", "json_schema", "structured_outputs", "regex", "ebnf", "structural_tag")
_NO_PREFILL = ("logprobs", "echo", "suffix", "audio", "prediction", *_GRAMMARS)
# OpenAI's, Groq's two and xAI's ways to ask for a tool of the server's outside `tools`.
_SWITCH_TOOLS_ON = ("web_search_options", "compound_custom", "search_settings", "search_parameters")


class ChoicesResumeRules(ResumeRules):
    """Reads all of a chunk but the inside of its choices."""

    def __init__(
        self,
        parts_of_choice: Callable[[Json, int], list[Part]],
        empty_choice: Json,
        opening_fields: tuple[str, ...] = (),
    ) -> None:
        """`parts_of_choice` takes a choice and its index. `opening_fields` belong only in a reply's first delta."""
        self._parts_of_choice = parts_of_choice
        self._empty_choice = empty_choice
        self._opening_fields = opening_fields

    def parts(self, event: Json) -> list[Part]:
        parts = []
        for position, choice in enumerate(objects(event.get("choices"))):
            index = index_of(choice, position)
            parts += self._parts_of_choice(choice, index)
            if choice.get("finish_reason"):
                parts.append(whole_part("finish", index, choice, "finish_reason"))
        return parts

    def runs_tools(self, request: Request) -> bool:
        tools = objects(request.get("tools"))
        for message in objects(request.get("messages")):
            tools += objects(message.get("tools"))
        is_switched_on = any(request.get(key) is not None for key in _SWITCH_TOOLS_ON)
        return is_switched_on or any(map(_is_the_servers, tools))

    def shows_tool(self, event: Json) -> bool:
        for choice in objects(event.get("choices")):
            delta = obj(choice.get("delta"))
            if delta.get("executed_tools") or delta.get("tool_call_id"):  # a result, from Groq and from Mistral
                return True
            if any(map(_is_the_servers, objects(delta.get("tool_calls")))):
                return True
        return False

    def identity(self, event: Json) -> Json:
        if event.get("choices") or event.get("usage"):
            return copy_fields(event, *ENVELOPE_FIELDS)
        return {}

    def signs_of_life(self, first: Json, opening: Json | None) -> list[Json]:
        choice = {"index": 0, **self._empty_choice, "finish_reason": None}
        return [copy_fields(opening or first, *ENVELOPE_FIELDS) | {"choices": [choice]}]

    def drop_repeats(self, event: Json) -> None:
        for choice in objects(event.get("choices")):
            for key in self._opening_fields:
                obj(choice.get("delta")).pop(key, None)


def _is_the_servers(tool_or_call: Json) -> bool:
    return tool_or_call.get("type") not in ("function", "custom", "", None)


def asks_for_plain_text(request: Request) -> bool:
    """Whether a request asks for one free text and nothing else, as prefill needs."""
    if obj(request.get("response_format")).get("type", "text") != "text":
        return False
    if any(key.startswith("guided_") for key in request):
        return False
    if any(request.get(key) not in (None, 1) for key in ("n", "best_of")):
        return False
    return not any(_is_set(request.get(key)) for key in _NO_PREFILL)


def _is_set(option: object) -> bool:
    """Whether an option is on. Even `logprobs=0` is: it asks for those of the chosen tokens."""
    return option is not None and option is not False


def move_to_output(event: Json, tokens: int) -> None:
    """Move some tokens from the prompt to the output, if the event has usage."""
    usage = obj(event.get("usage"))
    if type(usage.get("prompt_tokens")) is int and type(usage.get("completion_tokens")) is int:
        usage["prompt_tokens"] = max(usage["prompt_tokens"] - tokens, 0)
        usage["completion_tokens"] += tokens


def tokens_and_choice(reply: Json) -> tuple[object, Json]:
    """The prompt's tokens and the first choice, in an unstreamed reply."""
    tokens = obj(reply.get("usage")).get("prompt_tokens")
    choices = objects(reply.get("choices"))
    if not choices:
        return tokens, {}
    return tokens, choices[0]
