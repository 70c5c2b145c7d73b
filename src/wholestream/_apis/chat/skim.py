"""Prove that a chunk only adds sound text, without building its JSON.

With logprobs, token ids, usage in every chunk or several choices, no chunk is the last one again with another text, so
the fast path has no template. But the types below admit only what the rules would pass as it is. Saying no is safe.
"""

from collections.abc import Container

import msgspec

from wholestream._apis.choices.repair import Choices
from wholestream._model.payload import is_utf8
from wholestream._text.carry import REPLACEMENT


class _Delta(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    role: str | None = None
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    refusal: None = None
    tool_calls: None = None
    function_call: None = None


class _Token(msgspec.Struct, gc=False):
    bytes: list[int]


class _Logprobs(msgspec.Struct, gc=False):
    content: list[_Token] | None = None
    refusal: None = None


class _Choice(msgspec.Struct, gc=False):
    index: int
    delta: _Delta
    logprobs: _Logprobs | None = None
    finish_reason: None = None
    error: None = None


class _Chunk(msgspec.Struct, gc=False):
    choices: tuple[_Choice]
    error: None = None
    x_groq: None = None


_decode = msgspec.json.Decoder(_Chunk).decode


def skim(choices: Choices, streaming: Container[int], data: bytes, may_answer: bool) -> bool:
    """`streaming` are the choices that have sent text before."""
    try:
        [choice] = _decode(data).choices
        tokens = [bytes(token.bytes) for token in choice.logprobs.content or ()] if choice.logprobs else []
    except (msgspec.DecodeError, ValueError, RecursionError):
        return False
    delta = choice.delta
    text = delta.reasoning_content or delta.reasoning or delta.content or ""
    if choice.index not in streaming or (delta.content and not may_answer):
        return False
    is_sound = REPLACEMENT not in f"{text}{delta.reasoning}{delta.content}" and is_utf8(data)
    return is_sound and choices.let_by(choice.index, text, tokens)
