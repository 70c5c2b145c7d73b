"""The legacy completions API."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from wholestream._apis.base import objects, string
from wholestream._apis.choices import ChoicesApi, read_usage
from wholestream._channels import Json, Slot
from wholestream._model.deltas import Delta, TextDelta
from wholestream._text.carry import REPLACEMENT


class _Choice(msgspec.Struct, gc=False):
    text: str
    index: int = 0
    finish_reason: Literal[""] | None = None
    error: None = None


class _Chunk(msgspec.Struct, gc=False):
    choices: tuple[_Choice]
    usage: dict[str, Any] | None = None
    error: None = None


_decode = msgspec.json.Decoder(_Chunk).decode


class Completions(ChoicesApi):
    name = "completions"

    @staticmethod
    def recognises(event: Json) -> bool:
        choices = objects(event.get("choices"))
        return any("text" in choice and ("index" in choice or "finish_reason" in choice) for choice in choices)

    def quick(self, data: bytes, name: bytes) -> bool:
        chunk = _decode(data)
        (choice,) = chunk.choices
        if not choice.text or REPLACEMENT in choice.text or choice.index not in self.flowing:
            return False
        if self.deltas is not None:
            self.deltas.append(TextDelta(choice.text, choice.index))
            if chunk.usage:
                self.deltas.append(read_usage(chunk.usage))
        return True

    def slots(self, choice: Json, index: int) -> Iterator[Slot]:
        if isinstance(choice.get("text"), str):
            yield Slot(choice, "text", "text", index, f"choices[{index}].text", lambda text: {"text": text})

    def chunk(self, index: int, content: Json) -> Json:
        return {**self.envelope, "choices": [{"index": index, **content, "finish_reason": None}]}

    def read_choice(self, choice: Json, index: int) -> Iterator[Delta]:
        if text := string(choice.get("text")):
            yield TextDelta(text, index)

    def unroll(self, reply: Json) -> list[Json]:
        return [reply] if objects(reply.get("choices")) else []
