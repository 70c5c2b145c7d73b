"""OpenAI's legacy completions API.

A choice has one channel, its `text`, and a chunk looks the same as a whole reply. The rest is in `choices`, which this
API shares with chat.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from wholestream._apis.api import Api, Route
from wholestream._apis.choices import chunks
from wholestream._apis.choices.native import join_chunks
from wholestream._apis.choices.repair import Choices
from wholestream._apis.choices.resume_rules import (
    ChoicesResumeRules,
    asks_for_plain_text,
    move_to_output,
    tokens_and_choice,
)
from wholestream._apis.choices.translate import ChoicesTranslator
from wholestream._apis.edit import Edit, Slot
from wholestream._apis.field_types import text_in
from wholestream._apis.quirks import OPENAI
from wholestream._apis.resume_rules import Part, PrefillRules
from wholestream._apis.rules import Rules
from wholestream._model.deltas import TextDelta, Translation
from wholestream._model.events import Run
from wholestream._model.json import Json, objects, string
from wholestream._model.options import Options
from wholestream._model.request import Request


class CompletionsRules(Rules):
    """Takes each choice's text through the rules of `Choices`, and adds none of its own."""

    def __init__(self, options: Options, request: Request) -> None:
        self._choices = Choices(options, request, chunks.Envelope(content_key=None), _slots_of)
        self.channels = self._choices.channels

    def repair(self, edit: Edit) -> None:
        for position, choice in enumerate(self._choices.of(edit)):
            index = self._choices.index_of(edit, choice, position)
            text = text_in(edit, choice, "text")
            is_plain = self._choices.advance(edit, choice, index, speaks=bool(text))
            if is_plain:
                edit.run = Run(text)
        self._choices.note_usage(edit.event)

    def repair_reply(self, edit: Edit) -> None:
        self._choices.repair_reply(edit)

    def has_ended(self) -> bool:
        return self._choices.have_ended()

    def owes_answer(self) -> bool:
        return self._choices.owes_answer()

    def awaits_usage(self) -> bool:
        return self._choices.awaits_usage()

    def holds_text(self) -> bool:
        return self._choices.hold_text()

    def release_all(self, edit: Edit) -> None:
        self._choices.release_all(edit)

    def lack_at_done(self) -> str | None:
        return self._choices.lack_at_done()


class CompletionsPrefillRules(PrefillRules):
    """Continues a text by appending it to the prompt."""

    probe_word = " The"
    most_bare_tokens = 3  # the word, and perhaps a token that begins every prompt

    def allows(self, request: Request) -> bool:
        return asks_for_plain_text(request) and isinstance(request.get("prompt"), str)

    def probe(self) -> Json:
        return {"prompt": "Hi"}

    def continuing(self, request: Json, text: str) -> Json:
        return request | {"prompt": request["prompt"] + text}

    def read_probe(self, reply: Json) -> tuple[Any, str]:
        tokens, choice = tokens_and_choice(reply)
        return tokens, string(choice.get("text"))

    def count_as_output(self, event: Json, tokens: int) -> None:
        move_to_output(event, tokens)


def _recognises(event: Json) -> bool:
    for choice in objects(event.get("choices")):
        if "text" in choice and ("index" in choice or "finish_reason" in choice):
            return True
    return False


def _is_reply(value: Json) -> bool:
    return bool(objects(value.get("choices")))


def _answer_in(event: Json) -> str:
    return _text_of(event.get("choices", ()))


def _text_of(choices: Iterable[Json]) -> str:
    return "".join(string(choice.get("text")) for choice in choices)


def _slots_of(choice: Json, index: int) -> Iterator[Slot]:
    if isinstance(choice.get("text"), str):
        yield Slot(choice, "text", "text", index, f"choices[{index}].text", lambda text: {"text": text})


def _deltas_of(choice: Json, index: int) -> Translation:
    text = string(choice.get("text"))
    if not text:
        return []
    return [TextDelta(text, index)]


def _parts_of(choice: Json, index: int) -> list[Part]:
    text = string(choice.get("text"))
    if not text:
        return []
    return [Part("answer", index, f"choices[{index}].text", text, choice, "text")]


def _reply_of(events: Iterable[Json]) -> Json:
    return join_chunks(events, "text_completion", lambda pieces: {"text": _text_of(pieces)})


COMPLETIONS = Api(
    name="completions",
    # llama.cpp has a form of its own at this path.
    routes=(Route("(?<!/chat)(?<!/agents)(?<!/fim)/completions", fields=("model", "prompt"), is_shared=True),),
    ending=chunks.ENDING,
    recognises=_recognises,
    is_event=chunks.is_event,
    is_idle=chunks.is_idle,
    answer_in=_answer_in,
    is_reply=_is_reply,
    reply_to_events=lambda reply: [reply],
    ends_with_done=True,
    quirks=OPENAI,
    rules=CompletionsRules,
    translator=lambda: ChoicesTranslator(_deltas_of),
    reply_of=_reply_of,
    resume_rules=ChoicesResumeRules(_parts_of, {"text": ""}),
    prefill_rules=CompletionsPrefillRules(),
)
