"""What the engine needs from an API: a record of facts, a repairer and a translator."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from wholestream._apis.channels import Channels
from wholestream._apis.edit import Edit, Piece
from wholestream._apis.resuming import Prefilling, Resuming
from wholestream._model.deltas import Translation
from wholestream._model.errors import MalformedError, StreamError, as_event
from wholestream._model.frame import Frame
from wholestream._model.json import Json, string
from wholestream._model.limits import Budget, KeptText, check_room
from wholestream._model.options import Options
from wholestream._model.payload import Payload
from wholestream._model.report import Fault
from wholestream._model.transcript import NativeForm
from wholestream._text.carry import REPLACEMENT

Cut = Callable[[str], Iterable[str]]  # divides a text into deltas
_Value = TypeVar("_Value")


def in_one_piece(text: str) -> list[str]:
    return [text] if text else []


class Repairer(ABC):
    """Keeps one stream's protocol state, and repairs its events. What a call did is returned as an `Edit`."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._channels = Channels(options["fix"], options["max_event_bytes"])
        self._budget = Budget(options["max_event_bytes"])
        self._kept: dict[str, KeptText] = {}  # what the channels that a check needs have said, by name
        self._noted: set[str] = set()  # the rules about structure that have been reported
        self.opened = True  # the API's opening event has gone out, if it has one
        self.ended = False  # the reply is whole, so the stream may stop here

    @property
    def holds_text(self) -> bool:
        return self._channels.hold_text

    def repair(self, event: Json, read: Payload) -> Edit:
        """Repair an event in place. `read` is the payload that it came from."""
        edit = Edit(event, read.suspect, read.leading_half, read.size)
        try:
            self._repair(edit)
            if edit.failure:
                self._release_all(edit)
        except MalformedError as error:
            edit.refusal = error.with_traceback(None)
        if edit.released:
            self._deliver_released(edit)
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
        if edit.released:
            self._deliver_released(edit)
        return edit

    def lack_at_done(self) -> str | None:
        """Why `[DONE]` cannot end the reply here, if it cannot. Call `flush` first."""
        return None

    def faults_of_reply(self) -> list[Fault]:
        """What only the whole reply shows, once it has ended normally. An API with a final event checks there."""
        return []

    def hear(self, heartbeat: Json) -> None:  # noqa: B027 - most APIs have no use for it
        """A heartbeat has come as JSON. It is not repaired, but it may take a sequence number."""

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

    # What every repairer does with its state and with an edit.

    def _keep(self, channel: str, what: str = "channels") -> KeptText:
        if channel not in self._kept:
            check_room(self._kept, what)
            self._kept[channel] = KeptText(self._budget)
        return self._kept[channel]

    def _deliver_released(self, edit: Edit) -> None:
        """Put the text that has been released into events, after the events of ours so far."""
        if len(edit.released) == edit.delivered:
            return
        pieces = [piece for piece in edit.released[edit.delivered :] if piece.text]
        edit.delivered = len(edit.released)
        for slot, text in pieces:
            if slot.name in self._kept:
                self._kept[slot.name].add(text)
        edit.before += self._events_for(pieces)

    def _note_change(self, edit: Edit, rule: str, kind: str = "structure") -> None:
        """A server that breaks a rule often breaks it in every event, so each rule is reported once."""
        edit.changed = True
        if rule not in self._noted:
            self._noted.add(rule)
            edit.note(kind)

    def _put_right(self, edit: Edit, holder: Json, key: str, value: Any) -> None:
        sent = holder.get(key)
        if sent != value or type(sent) is not type(value):
            holder[key] = value
            self._note_change(edit, key)

    def _require(self, edit: Edit, holder: Json, key: str, default: _Value) -> _Value:
        """The value of a field that the SDK needs. If it is null or absent, it becomes the default."""
        value = holder.get(key)
        if type(value) is type(default):
            return value
        if not value:
            self._put_right(edit, holder, key, default)
        return default

    def _require_object(self, edit: Edit, holder: Json, key: str) -> Json:
        value = holder.get(key)
        return value if type(value) is dict else self._require(edit, holder, key, Json())

    def _insert(self, edit: Edit, event: Json) -> None:
        """Send an event that the server left out, ahead of the one in hand."""
        edit.before.append(event)
        edit.note("structure")

    def _drop(self, edit: Edit, rule: str) -> None:
        edit.dropped = True
        self._note_change(edit, rule)


class Translator(ABC):
    """Turns one stream's repaired events into deltas."""

    id: str | None = None  # of the response
    model: str | None = None

    @abstractmethod
    def translate(self, event: Json) -> Translation: ...

    def _identify(self, fields: Json) -> None:
        self.id = self.id or string(fields.get("id")) or None
        self.model = string(fields.get("model")) or self.model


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
    repairer: Callable[[Options], Repairer]
    translator: Callable[[], Translator]
    native: NativeForm
    resuming: Resuming
    prefilling: Prefilling | None = None
    streaming_paths: tuple[str, ...] = ()  # where the path asks for a stream, and not the body
    error_event: Callable[[StreamError], tuple[Json, bytes]] = _usual_error_event  # with its name
