"""What one event holds, in the same words for every generic API, and the helpers with which an API reads its events."""

import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import msgspec

from wholestream._apis.api import OTHER_OUTPUT, NoAnswer
from wholestream._apis.edit import Edit, Slot, TextKind
from wholestream._apis.field_types import arguments_in, text_in
from wholestream._model.json import Json, is_index, string
from wholestream._model.reply import StreamError
from wholestream._model.request import Request

TextField = tuple[Json, str, TextKind]  # a holder, the key under which it may have a text, and that text's kind


class CallStart(NamedTuple):
    """The start of a tool call."""

    block: int | None  # where its arguments will come, or `None` if it is whole
    id: str | None  # `None` where the API needs none
    name: str
    fields: Json  # the call as the API gives it
    arguments: str = ""  # those that it starts with; they count only if no pieces follow
    is_for_app: bool = True  # the server runs the others itself


class Contents(msgspec.Struct):
    """What one event holds. An event that says nothing of the reply, or is not the API's, leaves every field empty."""

    texts: list[Slot] = []  # a slot's group is its block
    calls: list[CallStart] = []
    started_block: int | None = None  # only for a block that is no call
    stopped_block: int | None = None
    other: Json = {}  # what else belongs to the reply, such as a signature or a citation
    has_media: bool = False  # an image or the like, which counts as an answer
    reason: str = ""  # why the reply has ended, in the words of `Finish`
    failure: StreamError | None = None
    is_final: bool = False  # once the reply has ended, no event follows this one
    usage: Json = {}
    counts: Json = {}  # the part of the usage that has the tokens, if they are not at its top
    id: str = ""
    model: str = ""

    def add_text(self, edit: Edit, slot: Slot) -> None:
        """Check the type of a field that holds a piece of text, and keep its slot unless it is empty."""
        if slot.kind == "arguments":
            text = arguments_in(edit, slot.holder, slot.key)
        else:
            text = text_in(edit, slot.holder, slot.key)
        if text:
            self.texts.append(slot)

    @property
    def has_more_than_text(self) -> bool:
        if self.started_block is not None or self.stopped_block is not None:
            return True
        return bool(self.calls or self.other or self.reason or self.usage or self.failure)


class ApiFormat(NamedTuple):
    """How one API spells its events, its replies and its requests."""

    contents_of: Callable[[Edit], Contents]  # it also puts right the types of the event's fields, or refuses the event
    texts_of_reply: Callable[[Json], Iterable[TextField]]  # of an unstreamed one
    token_keys: tuple[str, str]  # in its usage: the input's, and the output's
    settings_key: str | None = None  # where a request has its `temperature` and `seed`, if not at its top
    runs_tools: Callable[[Request], bool] = lambda request: False  # whether the server may act on a request
    empty_event: Callable[[Json], Json] | None = None  # makes an event that adds nothing, given a stream's first

    def read(self, event: Json) -> Contents:
        """The contents of an event that has been repaired already."""
        return self.contents_of(Edit(event))

    def is_idle(self, event: Json) -> bool:
        contents = self.read(event)
        return not (contents.texts or contents.has_more_than_text)

    def answer_in(self, event: Json) -> str | NoAnswer:
        """A repaired event's piece of the answer."""
        contents = self.read(event)
        if contents.calls or contents.has_media:
            return OTHER_OUTPUT
        answer = "".join(slot.holder[slot.key] for slot in contents.texts if slot.kind == "text")
        if contents.texts and not answer:
            return NoAnswer.REASONING
        return answer


def arguments_name(block: int) -> str:
    """The name of the channel in which a call's arguments come."""
    return f"tool_calls[{block}].arguments"


def index_in(holder: Json, key: str = "index") -> int:
    """The block that an event names, or 0 if it names none."""
    index = holder.get(key)
    return index if is_index(index) else 0


def join_field(pieces: list[Json], key: str) -> str:
    """The text that some pieces have under one key, joined."""
    return "".join(string(piece.get(key)) for piece in pieces)


def parse_arguments(arguments: str) -> Any:
    """Arguments that are not JSON stay text, as far as they came. An object in their place would be invented."""
    try:
        return json.loads(arguments.strip() or "{}", strict=False)
    except (ValueError, RecursionError):
        return arguments
