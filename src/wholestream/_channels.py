"""Keep each run of text apart, so that what one holds back never reaches another."""

from collections.abc import Callable, Collection, Iterable, Sized
from typing import Any, Literal, NamedTuple, Protocol

from wholestream._model.errors import MalformedError
from wholestream._model.options import Options
from wholestream._model.report import Reporter
from wholestream._text.byte_tokens import ByteTokens
from wholestream._text.carry import REPLACEMENT, Carry, Note
from wholestream._text.mojibake import Mojibake
from wholestream._text.special_tokens import SpecialTokens

MAX_CHANNELS = 16_384

Json = dict[str, Any]
Kind = Literal["text", "reasoning", "refusal", "arguments"]


class Slot(NamedTuple):
    """Where an event holds a piece of a channel's text: `holder[key]`."""

    holder: Json
    key: str
    kind: Kind
    group: int  # the choice, item or block; its channels end together
    name: str
    wrap: Callable[[str], Json]  # builds the JSON that would carry another piece


class Fix(Protocol):
    held: str

    def push(self, text: str, *, last: bool) -> str: ...


class Channel:
    def __init__(self, kind: Kind, fix: Collection[str], note: Note) -> None:
        self._carry = Carry(note)
        self._fixes: list[Fix] = []
        if "byte_tokens" in fix:
            self._fixes.append(ByteTokens(note, in_json=kind == "arguments"))
        if "mojibake" in fix:
            self._fixes.append(Mojibake(note))
        if "special_tokens" in fix and kind == "text":
            self._fixes.append(SpecialTokens(note))

    @property
    def held(self) -> bool:
        return self._carry.held or any(fix.held for fix in self._fixes)

    def push(self, text: str, *, last: bool, may_pair: bool = True) -> str:
        text = self._carry.push(text, last=last, may_pair=may_pair)
        for fix in self._fixes:
            text = fix.push(text, last=last)
        return text


class Piece(NamedTuple):
    slot: Slot
    text: str


class Channels:
    def __init__(self, settings: Options, reporter: Reporter) -> None:
        self._settings = settings
        self._reporter = reporter
        self._all: dict[str, Channel] = {}
        self.holding: dict[int, dict[str, Slot]] = {}  # by group and name, those that hold something back
        # The rest is about the event in hand.
        self.changed = False
        self.may_pair = True
        self._written: list[Piece] = []  # into the event
        self._released: list[Piece] = []  # to go out before it

    def mend(self, slot: Slot) -> None:
        text = self._push(slot, slot.holder[slot.key])
        self.rewrite(slot.holder, slot.key, text)
        self._written.append(Piece(slot, text))

    def release(self, slot: Slot, text: str) -> None:
        """Add text to a channel, in an event of its own."""
        self._released.append(Piece(slot, self._push(slot, text)))

    def restate(self, holder: Json, key: str, kind: Kind) -> None:
        """Mend a text that repeats a channel whole, by the same rules, without reporting its faults twice."""

        def note(fault: str) -> None:
            if fault not in self._reporter.report.counts:
                self._reporter.note(fault)

        if isinstance(text := holder.get(key), str):
            self.rewrite(holder, key, Channel(kind, self._settings["fix"], note).push(text, last=True))

    def rewrite(self, holder: Json, key: str, value: Any) -> None:
        self.changed |= key not in holder or holder[key] != value
        holder[key] = value

    def close(self, group: int, names: Iterable[str] | None = None, ending: Iterable[Slot] = ()) -> None:
        """Give up what a group holds: after its text in the `ending` slots, or else before the event."""
        if not (holding := self.holding.get(group)):
            return
        last = {slot.name: slot for slot in ending}
        for name in list(holding) if names is None else names:
            if not (slot := holding.get(name)):
                continue
            text = self._push(slot, "", last=True)
            if name in last:
                self.rewrite(last[name].holder, last[name].key, last[name].holder[last[name].key] + text)
            (self._written if name in last else self._released).append(Piece(slot, text))

    def close_all(self) -> None:
        for group in list(self.holding):
            self.close(group)

    def end_event(self) -> list[Piece]:
        """The pieces that must go out before the event in hand."""
        released = [piece for piece in self._released if piece.text]
        self._written, self._released, self.changed = [], [], False
        return released

    def abandon_event(self) -> list[Piece]:
        """The good text of an event that will not go out, and all that is held."""
        self._released += self._written
        self.close_all()
        by_name: dict[str, list[Piece]] = {}
        for piece in self.end_event():
            by_name.setdefault(piece.slot.name, []).append(piece)
        pieces = [Piece(same[0].slot, "".join(piece.text for piece in same)) for same in by_name.values()]
        if self._settings["strict"]:
            pieces = [Piece(slot, text.partition(REPLACEMENT)[0]) for slot, text in pieces]
        return [piece for piece in pieces if piece.text]

    def _push(self, slot: Slot, text: str, *, last: bool = False) -> str:
        name = slot.name
        if not (channel := self._all.get(name)):
            check_room(self._all, "channels")
            note = self._reporter.note
            channel = self._all[name] = Channel(slot.kind, self._settings["fix"], lambda kind: note(kind, name))
        text = channel.push(text, last=last, may_pair=self.may_pair)
        if channel.held:
            self.holding.setdefault(slot.group, {})[name] = slot._replace(holder={})
        elif (holding := self.holding.get(slot.group)) and holding.pop(name, None) and not holding:
            del self.holding[slot.group]
        return text


def check_room(collection: Sized, what: str) -> None:
    if len(collection) >= MAX_CHANNELS:
        raise MalformedError(f"the stream has more than {MAX_CHANNELS} {what}, which is wholestream's limit")
