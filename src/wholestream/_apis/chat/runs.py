"""Tell whether a chat choice holds one piece of text and nothing else that matters, for the fast path."""

from itertools import compress

from wholestream._apis.chat.call_rules import CallRules
from wholestream._apis.chat.events import TEXT_FIELDS, reasoning_in
from wholestream._model.events import Run
from wholestream._model.json import Json, obj, objects, string

_USUAL_FIELDS = TEXT_FIELDS | {"tool_calls"}
_ANSWER_FIELDS = frozenset({"role", "content", "tool_calls"})
_ADDRESS_AND_ARGUMENTS = frozenset({"index", "type", "function"})
_NOT_PLAIN = ("refusal", "function_call", "audio", "extra_content", "tool_call_id")
_PLAIN_LISTS = ("tool_calls", "reasoning_details")


def run_of(choice: Json, calls: CallRules) -> Run | None:
    delta = choice["delta"]
    filled = list(compress(delta, delta.values()))
    if filled == ["refusal"] and type(delta["refusal"]) is str:
        return Run(delta["refusal"])
    if not (_USUAL_FIELDS.issuperset(filled) or _says_only_text(delta)):
        return None

    content, pieces = delta.get("content"), delta.get("tool_calls")
    reasoning = {} if _ANSWER_FIELDS.issuperset(filled) else reasoning_in(delta)
    reasons = reasoning or delta.get("reasoning_details")
    if pieces and not (content or reasons):
        return _run_of_arguments(objects(pieces), choice["index"], calls)
    if string(content) and not (pieces or reasons):
        return Run(content, copies=2 if choice.get("text") == content else 1)  # Together also fills the legacy field
    if reasoning and not (pieces or content):
        return _run_of_reasoning(delta, reasoning)
    return None


def _run_of_arguments(pieces: list[Json], choice: int, calls: CallRules) -> Run | None:
    if len(pieces) != 1 or not _ADDRESS_AND_ARGUMENTS.issuperset(compress(pieces[0], pieces[0].values())):
        return None
    function, call = obj(pieces[0].get("function")), calls.call_of(pieces[0], choice)
    text = string(function.get("arguments"))
    only_continues = call.pieces > 1 and not function.get("name")
    return Run(text, keep=(call.record.arguments.add,)) if text and only_continues else None


def _run_of_reasoning(delta: Json, reasoning: dict[str, str]) -> Run | None:
    """Some servers send it under two names, and OpenRouter repeats it in its details."""
    text, *others = reasoning.values()
    details = objects(delta.get("reasoning_details"))
    is_only_text = len(details) == ("reasoning_details" in reasoning)
    return Run(text, len(reasoning)) if is_only_text and all(other == text for other in others) else None


def _says_only_text(delta: Json) -> bool:
    """Whether a delta's other fields are empty, or only describe its text."""
    has_list = any(type(value) is list and value and key not in _PLAIN_LISTS for key, value in delta.items())
    return not has_list and not any(map(delta.get, _NOT_PLAIN))
