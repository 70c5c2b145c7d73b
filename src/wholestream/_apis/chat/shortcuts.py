"""Two proofs that a chat chunk only adds text, each of which lets chunks go by without the rules.

`run_of` looks at a repaired chunk. If that holds one piece of text and nothing else that matters, the fast path can
make a template of it.

`skim` is for the streams that have no template. With logprobs, token ids, usage in every chunk or several choices, no
chunk is the last one again with another text. It decodes a chunk into types that admit only what the rules would pass
as it is, and so builds no JSON.

For both, saying no is safe.
"""

from collections.abc import Container
from itertools import compress

import msgspec

from wholestream._apis.chat.chunks import TEXT_FIELDS, reasoning_in
from wholestream._apis.chat.tool_calls import CallRules
from wholestream._apis.choices.repair import Choices
from wholestream._model.events import Run
from wholestream._model.json import Json, obj, objects, string
from wholestream._model.payload import is_utf8
from wholestream._text.carry import REPLACEMENT

_USUAL_FIELDS = TEXT_FIELDS | {"tool_calls"}
_ANSWER_FIELDS = frozenset({"role", "content", "tool_calls"})
_ADDRESS_AND_ARGUMENTS = frozenset({"index", "type", "function"})
_NOT_PLAIN = ("refusal", "function_call", "audio", "extra_content", "tool_call_id")
_PLAIN_LISTS = ("tool_calls", "reasoning_details")


def run_of(choice: Json, calls: CallRules) -> Run | None:
    """The one piece of text that a repaired choice holds, if it holds nothing else that matters."""
    delta = choice["delta"]
    filled = list(compress(delta, delta.values()))
    if filled == ["refusal"] and type(delta["refusal"]) is str:
        return Run(delta["refusal"])
    if not (_USUAL_FIELDS.issuperset(filled) or _says_only_text(delta)):
        return None

    content = delta.get("content")
    pieces = delta.get("tool_calls")
    reasoning: dict[str, str] = {}
    if not _ANSWER_FIELDS.issuperset(filled):
        reasoning = reasoning_in(delta)
    has_reasoning = reasoning or delta.get("reasoning_details")

    if pieces and not (content or has_reasoning):
        return _run_of_arguments(objects(pieces), choice["index"], calls)
    if string(content) and not (pieces or has_reasoning):
        if choice.get("text") == content:  # Together also fills the legacy field
            return Run(content, copies=2)
        return Run(content)
    if reasoning and not (pieces or content):
        return _run_of_reasoning(delta, reasoning)
    return None


def _run_of_arguments(pieces: list[Json], choice: int, calls: CallRules) -> Run | None:
    if len(pieces) != 1:
        return None
    [piece] = pieces
    if not _ADDRESS_AND_ARGUMENTS.issuperset(compress(piece, piece.values())):
        return None
    function = obj(piece.get("function"))
    call = calls.call_of(piece, choice)
    text = string(function.get("arguments"))
    only_continues = call.pieces > 1 and not function.get("name")
    if not (text and only_continues):
        return None
    return Run(text, keep=(call.record.arguments.add,))


def _run_of_reasoning(delta: Json, reasoning: dict[str, str]) -> Run | None:
    """A run of reasoning, if every field that holds it has the same text.

    The case `readers/reasoning-both-names` sends it under two names, and OpenRouter repeats it in its details.
    """
    text, *others = reasoning.values()
    if any(other != text for other in others):
        return None
    details_with_text = 1 if "reasoning_details" in reasoning else 0
    if len(objects(delta.get("reasoning_details"))) != details_with_text:
        return None
    return Run(text, copies=len(reasoning))


def _says_only_text(delta: Json) -> bool:
    """Whether a delta's other fields are empty, or only describe its text."""
    for key, value in delta.items():
        if type(value) is list and value and key not in _PLAIN_LISTS:
            return False
    return not any(map(delta.get, _NOT_PLAIN))


# In the types that `skim` decodes, a field of the type `None` must be null or absent.


class _SkimmedDelta(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    role: str | None = None
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    refusal: None = None
    tool_calls: None = None
    function_call: None = None


class _SkimmedToken(msgspec.Struct, gc=False):
    bytes: list[int]


class _SkimmedLogprobs(msgspec.Struct, gc=False):
    content: list[_SkimmedToken] | None = None
    refusal: None = None


class _SkimmedChoice(msgspec.Struct, gc=False):
    index: int
    delta: _SkimmedDelta
    logprobs: _SkimmedLogprobs | None = None
    finish_reason: None = None
    error: None = None


class _SkimmedChunk(msgspec.Struct, gc=False):
    choices: tuple[_SkimmedChoice]
    error: None = None
    x_groq: None = None


_decode = msgspec.json.Decoder(_SkimmedChunk).decode


def skim(choices: Choices, streaming: Container[int], data: bytes, may_answer: bool) -> bool:
    """Whether a chunk only adds sound text to one of the `streaming` choices, which have sent text before.

    Without `may_answer`, that text must be reasoning.
    """
    tokens = []
    try:
        [choice] = _decode(data).choices
        if choice.logprobs and choice.logprobs.content:
            tokens = [bytes(token.bytes) for token in choice.logprobs.content]
    except (msgspec.DecodeError, ValueError, RecursionError):
        return False
    delta = choice.delta
    if choice.index not in streaming:
        return False
    if delta.content and not may_answer:
        return False
    text = delta.reasoning_content or delta.reasoning or delta.content or ""
    all_texts = f"{text}{delta.reasoning}{delta.content}"
    if REPLACEMENT in all_texts or not is_utf8(data):
        return False
    return choices.let_by(choice.index, text, tokens)
