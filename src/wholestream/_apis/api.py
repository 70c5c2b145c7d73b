"""What the engine needs from an API: a record of facts, a repairer and a translator."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec

from wholestream._apis.repairer import Rules
from wholestream._apis.resuming import Prefilling, Resuming
from wholestream._model.deltas import Translation
from wholestream._model.errors import StreamError, as_event
from wholestream._model.frame import Frame
from wholestream._model.json import Json, string
from wholestream._model.options import Options
from wholestream._model.request import Request
from wholestream._model.transcript import NativeForm

Cut = Callable[[str], Iterable[str]]  # divides a text into deltas


def in_one_piece(text: str) -> list[str]:
    return [text] if text else []


class Identity(msgspec.Struct):
    """The response's id and its model, as far as its events have named them."""

    id: str | None = None
    model: str | None = None

    def learn(self, fields: Json) -> None:
        """The first id counts, but the last model, since Anthropic may fall back to another."""
        self.id = self.id or string(fields.get("id")) or None
        self.model = string(fields.get("model")) or self.model


class Translator(Protocol):
    """Turns one stream's repaired events into deltas."""

    identity: Identity

    def translate(self, event: Json) -> Translation: ...


class Sdk(Protocol):
    """How the API's own SDK treats what is not an event of the API."""

    needs_names: bool  # it silently skips an event without an `event:` line
    reads_only_json: bool  # it fails even on a comment or on `[DONE]`

    def reads_name(self, name: bytes) -> bool:
        """Whether it reads an event of the API that comes under this name, which is empty if there is none."""

    def raises_on(self, value: Any, name: bytes) -> bool:
        """Whether it turns this event into an error that names the cause."""

    def passes_on(self, event: Json, name: bytes) -> bool:
        """Whether it lets an event with an `error` field go by."""

    def survives(self, heartbeat: Frame, value: Any, *, started: bool) -> bool:
        """Whether it can read a heartbeat, after an `id:` line or not, and once the reply has started or not."""


def _usual_error_event(error: StreamError) -> tuple[Json, bytes]:
    return as_event(error), b"error"


@dataclass(frozen=True)
class Api:
    """The facts about one API. It holds no state."""

    name: str
    paths: tuple[str, ...]  # how the path of a request for it ends
    request_fields: tuple[str, ...]  # a request that names no model must have these to be taken for the API's
    ending: str  # what ends a stream, in words for an error message
    ends_with_done: bool
    sdk: Sdk
    recognises: Callable[[Json], bool]  # whether an event or a whole reply can only be this API's
    is_event: Callable[[Json], bool]  # whether an event has this API's shape
    is_idle: Callable[[Json], bool]  # whether an event says nothing, so that it does not end a stall
    is_reply: Callable[[Json], bool]  # whether this is a whole, unstreamed reply
    reply_to_events: Callable[[Json], Iterable[Json]]
    event_name: Callable[[Json], bytes]  # what belongs on an event's `event:` line
    rules: Callable[[Options, Request], Rules]
    translator: Callable[[], Translator]
    native: NativeForm
    resuming: Resuming
    prefilling: Prefilling | None = None
    streaming_paths: tuple[str, ...] = ()  # where the path asks for a stream, and not the body
    error_event: Callable[[StreamError], tuple[Json, bytes]] = _usual_error_event  # with its name
