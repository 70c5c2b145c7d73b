"""What the engine needs from an API: a record of facts, a repairer and a translator."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from wholestream._channels import Channels
from wholestream._model.deltas import Translation
from wholestream._model.edit import Edit, Piece
from wholestream._model.errors import MalformedError
from wholestream._model.json import Json
from wholestream._model.options import Options
from wholestream._sse.frame import Frame
from wholestream._text.carry import REPLACEMENT

Cut = Callable[[str], Iterable[str]]  # divides a text into deltas


def in_one_piece(text: str) -> list[str]:
    return [text] if text else []


class Repairer(ABC):
    """Follows one stream's state, and repairs its events. Each public method returns what it did as an `Edit`."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._channels = Channels(options["fix"])
        self.ended = False  # the reply is whole, so the stream may stop here

    @property
    def holds_text(self) -> bool:
        return self._channels.hold_text

    def repair(self, event: Json, suspect: bool, may_pair: bool) -> Edit:
        """Repair an event in place."""
        edit = Edit(event, suspect, may_pair)
        try:
            self._repair(edit)
            if edit.failure:
                self._release_all(edit)
        except MalformedError as error:
            edit.refusal = error.with_traceback(None)
        if edit.released:
            edit.before[:0] = self._events_for([piece for piece in edit.released if piece.text])
        return edit

    def repair_reply(self, reply: Json) -> Edit:
        """Repair the texts of an unstreamed reply in place."""
        edit = Edit(reply, suspect=True)
        try:
            self._repair_reply(edit, reply)
        except MalformedError as error:
            edit.refusal = error
        return edit

    def flush(self) -> Edit:
        """No more text will come. The edit has no event; its `before` carries all that was held."""
        edit = Edit({})
        self._release_all(edit)
        edit.before = self._events_for([piece for piece in edit.released if piece.text])
        return edit

    def flush_before_error(self, unsent: Edit | None) -> Edit:
        """As `flush`, but it also saves the good text of an edit that could not go out."""
        edit = Edit({}, released=[*unsent.released, *unsent.written] if unsent else [])
        try:
            self._release_all(edit)
        except MalformedError:  # a limit was passed, which is what the error will say
            return edit
        texts: dict[str, list[Piece]] = {}
        for piece in edit.released:
            texts.setdefault(piece.slot.name, []).append(piece)
        pieces = [Piece(same[0].slot, "".join(piece.text for piece in same)) for same in texts.values()]
        if self._options["strict"]:
            pieces = [Piece(slot, text.partition(REPLACEMENT)[0]) for slot, text in pieces]
        edit.before = self._events_for([piece for piece in pieces if piece.text])
        return edit

    def rest_of_reply(self, message: str) -> list[Json]:
        """The events that complete the reply, if the message of a server's error holds them."""
        return []

    @abstractmethod
    def _repair(self, edit: Edit) -> None: ...

    @abstractmethod
    def _repair_reply(self, edit: Edit, reply: Json) -> None: ...

    def _release_all(self, edit: Edit) -> None:
        self._channels.close_all(edit)

    def _events_for(self, pieces: list[Piece]) -> list[Json]:
        """Events that deliver text which was held back."""
        return [slot.wrap(text) for slot, text in pieces]


class Translator(Protocol):
    """Turns one stream's repaired events into deltas."""

    def translate(self, event: Json) -> Translation: ...


class Sdk(Protocol):
    """How the API's own SDK treats what is not an event of the API."""

    needs_names: bool  # it silently skips an event without an `event:` line

    def raises_on(self, value: Any, name: bytes) -> bool:
        """Whether it turns this event into an error that names the cause."""

    def survives(self, heartbeat: Frame, value: Any, *, after_id: bool, started: bool) -> bool:
        """Whether it can read a heartbeat, after an `id:` line or not, and once the reply has started or not."""


@dataclass(frozen=True)
class Api:
    """The facts about one API. It holds no state."""

    name: str
    paths: tuple[str, ...]  # how the path of a request for it ends
    ending: str  # what ends a stream, in words for an error message
    ends_with_done: bool
    sdk: Sdk
    recognises: Callable[[Json], bool]  # whether an event or a whole reply can only be this API's
    is_event: Callable[[Json], bool]  # whether an event has this API's shape
    is_idle: Callable[[Json], bool]  # whether an event says nothing, so that it does not end a stall
    is_reply: Callable[[Json], bool]  # whether this is a whole, unstreamed reply
    reply_to_events: Callable[[Json], Iterable[Json]]
    event_name: Callable[[Json], bytes]  # what belongs on an event's `event:` line
    repairer: Callable[[Options], Repairer]
    translator: Callable[[], Translator]
