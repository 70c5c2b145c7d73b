"""What one event holds, in the same words for every described API."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec

from wholestream._apis.api import OTHER_OUTPUT, REASONING
from wholestream._apis.edit import Edit, Slot, TextKind
from wholestream._apis.field_types import arguments_in, text_in
from wholestream._model.json import Json
from wholestream._model.reply import StreamError
from wholestream._model.request import Request

Text = tuple[Json, str, TextKind]  # it stands at `holder[key]`


def arguments_name(block: int) -> str:
    """The name of the channel in which a call's arguments come."""
    return f"tool_calls[{block}].arguments"


class CallStart(NamedTuple):
    """The start of a tool call."""

    block: int | None  # where its arguments will come, or `None` if it is whole
    id: str | None  # `None` where the API needs none
    name: str
    fields: Json  # the call as the API gives it
    arguments: str = ""  # those that it starts with; they count only if no pieces follow
    is_apps: bool = True  # the server runs the others itself


class Contents(msgspec.Struct):
    """An event that says nothing of the reply, or is not the API's, leaves every field empty."""

    texts: list[Slot] = []  # a slot's group is its block
    calls: list[CallStart] = []
    starts: int | None = None  # a block that is no call
    stops: int | None = None
    other: Json = {}  # what else belongs to the reply, such as a signature or a citation
    has_media: bool = False  # that is an image or the like, which counts as an answer
    reason: str = ""  # why the reply has ended, in the words of `Finish`
    failure: StreamError | None = None
    is_final: bool = False  # once the reply has ended, no event follows this one
    usage: Json = {}
    counts: Json = {}  # the part of it that has the tokens, if they are not at its top
    id: str = ""
    model: str = ""

    def add_text(self, edit: Edit, text: Text, block: int, name: str, wrap: Callable[[str], Json]) -> None:
        """Check the type of a field that holds a piece of text, and keep its place unless it is empty."""
        holder, key, kind = text
        if (arguments_in if kind == "arguments" else text_in)(edit, holder, key):
            self.texts.append(Slot(holder, key, kind, block, name, wrap))

    @property
    def has_more_than_text(self) -> bool:
        moves_block = self.starts is not None or self.stops is not None
        return moves_block or bool(self.calls or self.other or self.reason or self.usage or self.failure)

    @property
    def is_idle(self) -> bool:
        return not (self.texts or self.has_more_than_text)

    @property
    def answer(self) -> str:
        if self.calls or self.has_media:
            return OTHER_OUTPUT
        answer = "".join(slot.holder[slot.key] for slot in self.texts if slot.kind == "text")
        return answer or (REASONING if self.texts else "")


class Description(NamedTuple):
    """What is particular to one API."""

    contents_of: Callable[[Edit], Contents]  # it also puts right the types of the event's fields, or refuses it
    texts_of_reply: Callable[[Json], Iterable[Text]]  # of an unstreamed one
    token_keys: tuple[str, str]  # in its usage: the input's, and the output's
    settings_key: str | None = None  # where a request has its `temperature` and `seed`, if not at its top
    runs_tools: Callable[[Request], bool] = lambda request: False

    def of(self, event: Json) -> Contents:
        """The contents of an event that has been repaired."""
        return self.contents_of(Edit(event))
