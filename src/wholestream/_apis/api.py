"""What the engine needs from an API. Each API that we read is one `Api`, which `APIS` lists."""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from pkgutil import resolve_name
from typing import Literal, NamedTuple, Protocol

import msgspec

from wholestream._apis.call_writer import CallWriter
from wholestream._apis.quirks import Quirks
from wholestream._apis.resume_rules import PrefillRules, ResumeRules
from wholestream._apis.rules import Rules
from wholestream._model.deltas import Translation
from wholestream._model.json import Json, string
from wholestream._model.options import Options
from wholestream._model.request import Request
from wholestream._wires.sse import SSE
from wholestream._wires.wire import Wire

Cut = Callable[[str], Iterable[str]]  # divides a text into deltas

# `Api.answer_in` gives this as the text of a refusal, a call or an image, of which only the presence matters.
OTHER_OUTPUT = "output"


class NoAnswer(Enum):
    """What `Api.answer_in` returns for an event that has some of the reply, but none of its answer."""

    REASONING = auto()


def in_one_piece(text: str) -> list[str]:
    """The `Cut` that leaves a text whole."""
    return [text] if text else []


class Identity(msgspec.Struct):
    """The response's id and its model, as far as its events have named them."""

    id: str | None = None
    model: str | None = None

    def learn(self, fields: Json) -> None:
        """Keep the first id, but the last model, since Anthropic may fall back to another."""
        if not self.id:
            self.id = string(fields.get("id")) or None
        if model := string(fields.get("model")):
            self.model = model


class Translator(Protocol):
    """Turns one stream's repaired events into deltas."""

    identity: Identity

    def translate(self, event: Json) -> Translation: ...


class Route(NamedTuple):
    """One way to ask for an API, and the wire that its stream then comes on."""

    path: str  # a pattern for how the path ends; a group in it is the model's name
    fields: tuple[str, ...]  # the API's own; they tell its requests from those of an app that has the same path
    wire: Wire = SSE
    streams: Literal["if asked", "by default", "always", "never"] = "if asked"
    is_shared: bool = False  # even an SDK may get another format here, which must pass untouched


def as_noted(fields: Json, name: str, arguments: str) -> Json:
    """The `Api.call_of` of an API whose translator notes each call whole, so that nothing needs adding."""
    return fields


class Api(msgspec.Struct, frozen=True, kw_only=True, eq=False):
    """All that is particular to one API. It holds no state."""

    name: str
    routes: tuple[Route, ...]  # the route at the API's own maker comes first
    quirks: Quirks  # of the SDK that the API's maker publishes

    # What its events look like.
    ending: str  # what ends a stream, in words for an error message
    ends_with_done: bool = False
    recognises: Callable[[Json], bool]  # whether an event or a whole reply can only be this API's
    is_event: Callable[[Json], bool]  # whether an event has this API's shape
    is_error: Callable[[Json], bool] = lambda event: False  # whether it is an error in a form of this API's own
    is_idle: Callable[[Json], bool]  # whether an event says nothing, so that it does not end a stall
    only_ends: Callable[[Json], bool] = lambda event: False  # whether a final event has no finish reason and no usage
    answer_in: Callable[[Json], str | NoAnswer]  # a repaired event's piece of the answer
    event_name: Callable[[Json], bytes] = lambda event: b""
    is_reply: Callable[[Json], bool]  # whether this is a whole, unstreamed reply
    reply_to_events: Callable[[Json], Iterable[Json]]

    # What reads one stream. Each stream gets its own.
    rules: Callable[[Options, Request], Rules]
    translator: Callable[[], Translator]

    # How its repaired events are joined, for `Reply.native` and `Reply.to_history`.
    reply_of: Callable[[Iterable[Json]], Json]
    history_of: Callable[[Iterable[Json]], list[Json]] | None = None  # `None` where that is a chat message
    call_of: Callable[[Json, str, str], Json] = as_noted  # takes a call's noted fields, its name and its arguments
    final_answer_of: Callable[[Iterable[Json]], str | None] | None = None  # returns `None` if all the text is final
    as_sent: Callable[[list[Json]], list[Json]] = list  # fits a history to an SDK that takes more than JSON

    # What some options need.
    resume_rules: ResumeRules
    prefill_rules: PrefillRules | None = None  # without them, `prefill` does nothing
    call_writer: CallWriter | None = None  # without it, markup never becomes a call

    @property
    def wire(self) -> Wire:
        """The wire on which the API's own maker streams it."""
        return self.routes[0].wire

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle an API by name. A reply refers to its API, and travels with an error that leaves a worker process."""
        return resolve_name, (f"wholestream._apis:{self.name.upper()}",)

    def comes_on(self, wire: Wire) -> bool:
        return any(route.wire is wire for route in self.routes)
