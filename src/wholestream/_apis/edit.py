"""What a repairer returns for one event."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import msgspec

from wholestream._model.errors import StreamError
from wholestream._model.json import Json
from wholestream._model.report import Fault

TextKind = Literal["text", "reasoning", "refusal", "arguments", "input"]  # arguments are JSON, and input is free text


class Slot(NamedTuple):
    """Where an event holds a piece of a channel's text: `holder[key]`."""

    holder: Json
    key: str
    kind: TextKind
    group: int  # the choice, item or block; its channels end together
    name: str
    wrap: Callable[[str], Json]  # builds the JSON that would carry another piece


class Piece(NamedTuple):
    """Repaired text, and the channel that it belongs to."""

    slot: Slot
    text: str


class Run(msgspec.Struct):
    """Says that an event only adds `text` to a channel, and that the same event with another text would too.

    If this one was changed, the next would be changed in the same way. So the fast path can take them.
    """

    text: str
    copies: int = 1  # how many fields hold the text; some servers send reasoning under several names
    keep: tuple[Callable[[str], None], ...] = ()  # they take each further text, if the repairer needs to know of it
    number: int | None = None  # the event's `sequence_number`, which must go up by one


class Edit(msgspec.Struct):
    """The event in hand, and everything that repairing it has found and done."""

    event: Json
    suspect: bool = False  # some string in the event may be ill formed, or hold U+FFFD
    may_pair: bool = True  # a string may start with the second half of a UTF-16 pair
    size: int = 0  # of its data, in bytes
    changed: bool = False  # the bytes that came in no longer say what `event` says
    faults: list[Fault] = []
    written: list[Piece] = []  # the repaired text that is in the event
    released: list[Piece] = []  # text that was held back, and must go out ahead of the event
    before: list[Json] = []  # events of our own that go out first; they carry the released text
    delivered: int = 0  # how many of the released pieces are in those events so far
    dropped: bool = False  # the event does not go out
    too_early: bool = False  # it is not the API's, and the SDK cannot take it before the API's opening event
    run: Run | None = None
    failure: StreamError | None = None  # the event goes out, and then the stream fails
    refusal: StreamError | None = None  # the event cannot go out, and the stream fails

    def is_empty(self) -> bool:
        """Whether the repairer had nothing to do or to say."""
        return not (self.changed or self.faults or self.before or self.failure or self.refusal or self.too_early)

    def note(self, kind: str, channel: str | None = None) -> None:
        self.faults.append((kind, channel))

    def set(self, holder: Json, key: str, value: Any) -> None:
        """Change a field of the event."""
        self.changed |= key not in holder or holder[key] != value
        holder[key] = value

    def supply(self, holder: Json, key: str, value: Any, kind: str = "missing_field") -> None:
        """Make sure that a field has a value. If it had another, that is a fault."""
        sent = holder.get(key)
        if sent != value or type(sent) is not type(value):
            holder[key] = value
            self.changed = True
            self.note(kind)
