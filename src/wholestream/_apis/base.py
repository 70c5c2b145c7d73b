"""What the engine asks of an API, and helpers for reading JSON of any shape."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, TypeGuard

from wholestream._channels import Channels, Json, Piece
from wholestream._model.deltas import Delta, Pending, Usage, VendorField
from wholestream._model.options import Options
from wholestream._model.report import Reporter
from wholestream._sse.frame import Frame
from wholestream._text.carry import well_formed

Cut = Callable[[str], Iterable[str]]  # divides a text into deltas


class Api(ABC):
    """One stream's state. The defaults describe the OpenAI SDK."""

    name: ClassVar[str]
    ending: ClassVar[str]  # in words, for an error message
    ends_with_done: ClassVar[bool] = False
    needs_names: ClassVar[bool] = False  # whether the SDK silently skips an event without an `event:` line

    def __init__(self, settings: Options, channels: Channels, reporter: Reporter, deltas: Pending | None) -> None:
        self.settings = settings
        self.channels = channels
        self.reporter = reporter
        self.deltas = deltas  # where `quick` puts its deltas, if anyone reads them
        self.ended = False

    @staticmethod
    @abstractmethod
    def recognises(event: Json) -> bool:
        """Whether an event or a whole reply can only be this API's."""

    @abstractmethod
    def owns(self, event: Json) -> bool:
        """Whether an event has this API's shape, so that the app can take it."""

    @abstractmethod
    def quick(self, data: bytes, name: bytes) -> bool:
        """The fast path: whether this is a plain, healthy delta. It may raise `msgspec.DecodeError` for no."""

    @abstractmethod
    def mend(self, event: Json) -> None:
        """Repair an event in place, through `channels`, and follow the stream's state."""

    @abstractmethod
    def mend_reply(self, reply: Json) -> None:
        """Repair the texts of an unstreamed reply in place."""

    @abstractmethod
    def read(self, event: Json) -> Iterator[Delta | VendorField]:
        """Translate a mended event."""

    @abstractmethod
    def unroll(self, reply: Json) -> list[Json]:
        """The events that would have streamed a whole reply, or none if this is not one."""

    def failure(self, event: Json) -> Any:
        """The cause, if an event of the API's own shape says that the reply failed."""
        return None

    def is_idle(self, event: Json) -> bool:
        """Whether a legal event says nothing, so that it does not end a stall."""
        return not self.owns(event)

    def carriers(self, pieces: list[Piece]) -> Iterator[Json]:
        """Events that deliver text which was held back."""
        return (slot.wrap(text) for slot, text in pieces)

    def give_up(self) -> None:
        """No more text will come."""
        self.channels.close_all()

    def rescue(self, message: str) -> list[Json]:
        """The events that complete the reply, if a server's error holds the rest of it."""
        return []

    def name_of(self, event: Json) -> bytes:
        """What belongs on the event's `event:` line."""
        return b""

    def sdk_raises(self, value: Any, name: bytes) -> bool:
        """Whether the SDK turns this event into an error that names the cause."""
        message = obj(obj(value).get("error")).get("message")
        return bool(message) and isinstance(message, str)

    def sdk_survives(self, heartbeat: Frame, value: Any, *, after_id: bool) -> bool:
        return heartbeat.data is None and not (
            heartbeat.flawed or heartbeat.name or heartbeat.has_id or heartbeat.has_retry or after_id
        )

    def supply_type(self, event: Json, name: bytes) -> None:
        """An API whose events are named repeats the name in them."""
        kind = name.decode("latin-1")
        if name != b"error" and self.name_of({"type": kind}):
            self.supply(event, "type", kind)

    def supply(self, holder: Json, key: str, value: Any) -> None:
        if key not in holder or type(holder[key]) is not type(value) or holder[key] != value:
            self.reporter.note("missing_field")
            holder[key] = value
            self.channels.changed = True


def obj(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def is_index(value: Any) -> TypeGuard[int]:
    return type(value) is int and 0 <= value < 2**31


def envelope(event: Json, *keys: str) -> Json:
    """The fields that an event of ours copies from the server's. They are kept a while, so only short ones."""
    short = [key for key in keys if type(event.get(key)) is int or 0 < len(string(event.get(key))) < 4096]
    return {key: well_formed(event[key]) if isinstance(event[key], str) else event[key] for key in short}


def usage_of(raw: Json, input_key: str, output_key: str) -> Usage:
    input_tokens, output_tokens = (raw[key] if type(raw.get(key)) is int else 0 for key in (input_key, output_key))
    return Usage(input_tokens, output_tokens, raw)


def in_one_piece(text: str) -> list[str]:
    return [text] if text else []
