"""What a repairer returns for one event, and the ways in which a rule changes an event.

Only rules write to an `Edit`. The engine reads it, and turns it into the events that go out.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec

from wholestream._model.events import Run
from wholestream._model.json import Json
from wholestream._model.repairs import Fault
from wholestream._model.reply import StreamError

TextKind = Literal["text", "reasoning", "refusal", "arguments", "input"]  # arguments are JSON, and input is free text


_Value = TypeVar("_Value")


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


class Edit(msgspec.Struct):
    """The event in hand, and everything that repairing it has found and done."""

    event: Json
    suspect: bool = False  # some string in the event may be ill formed, or hold U+FFFD
    may_pair: bool = True  # a string may start with the second half of a UTF-16 pair
    size: int = 0  # of its data, in bytes
    reported_rules: set[str] = set()  # those that the stream has broken so far; all its edits share this
    changed: bool = False  # the bytes that came in no longer say what `event` says
    faults: list[Fault] = []
    written: list[Piece] = []  # the repaired text that is in the event
    released: list[Piece] = []  # text that was held back, and must go out ahead of the event
    before: list[Json] = []  # events of our own that go out first; they carry the released text
    delivered: int = 0  # how many of the released pieces are in those events so far
    dropped: bool = False  # the event does not go out
    too_early: bool = False  # it is not the API's, and the SDK cannot take it before the API's opening event
    waits: bool = False  # a later event may still correct this one or one before it, so it has not gone out yet
    run: Run | None = None
    failure: StreamError | None = None  # the event goes out, and then the stream fails
    refusal: StreamError | None = None  # the event cannot go out, and the stream fails

    def is_empty(self) -> bool:
        """Whether the rules had nothing to do or to say."""
        return not (
            self.changed or self.faults or self.before or self.failure or self.refusal or self.too_early or self.waits
        )

    def note(self, kind: str, channel: str | None = None) -> None:
        """Record a fault for the report."""
        self.faults.append((kind, channel))

    def set(self, holder: Json, key: str, value: Any) -> None:
        """Change a field of the event."""
        if key not in holder or holder[key] != value:
            self.changed = True
        holder[key] = value

    def supply(self, holder: Json, key: str, value: Any, kind: str = "missing_field") -> None:
        """Make sure that a field has a value. If it had another, that is a fault."""
        sent = holder.get(key)
        if sent != value or type(sent) is not type(value):
            holder[key] = value
            self.changed = True
            self.note(kind)

    def note_change(self, rule: str, kind: str = "structure") -> None:
        """Mark the event as changed by a rule, and report that once a stream: a server may break it in every event."""
        self.changed = True
        if rule not in self.reported_rules:
            self.reported_rules.add(rule)
            self.note(kind)

    def put_right(self, holder: Json, key: str, value: Any) -> None:
        """Make sure that a field has a value. If it had another, that is a fault in the stream's structure."""
        sent = holder.get(key)
        if sent != value or type(sent) is not type(value):
            holder[key] = value
            self.note_change(key)

    def require(self, holder: Json, key: str, default: _Value) -> _Value:
        """The value of a field that the SDK needs. If it is null or absent, it becomes the default."""
        value = holder.get(key)
        if type(value) is type(default):
            return value
        if not value:
            self.put_right(holder, key, default)
        return default

    def insert(self, event: Json) -> None:
        """Send an event that the server left out, ahead of the one in hand."""
        self.before.append(event)
        self.note("structure")

    def drop(self, rule: str) -> None:
        """Keep the event in hand from going out, since it breaks a rule."""
        self.dropped = True
        self.note_change(rule)
