"""Keep each text of a reply apart, so that what one holds back never reaches another.

A *channel* is one such text: a choice's answer, its reasoning, or the arguments of one call.

- Text that was held back goes out before the event that ends its channel.
- What is kept for later checks stays within `max_event_bytes`. Past that, the checks stop.
"""

from collections.abc import Callable, Collection, Iterable
from typing import Protocol

from wholestream._apis.edit import Edit, Piece, Slot, TextKind
from wholestream._model.json import Json
from wholestream._model.limits import Budget, KeptText, check_room
from wholestream._model.options import Options
from wholestream._text.arguments import ArgumentsOnce
from wholestream._text.byte_tokens import ByteTokens
from wholestream._text.carry import Carry
from wholestream._text.mojibake import Mojibake
from wholestream._text.special_tokens import SpecialTokens

TEXT_FIXES = frozenset({"byte_tokens", "mojibake", "special_tokens", "tool_calls"})


class TextFix(Protocol):
    """An opt-in rule about text. It may hold back a suffix until it has seen more."""

    @property
    def held(self) -> object: ...

    def push(self, text: str, *, last: bool) -> str: ...


class Channel:
    """Passes one run of text through the rules that apply to it."""

    def __init__(self, kind: TextKind, fix: Collection[str], limit: int) -> None:
        self._faults: list[str] = []
        note = self._faults.append
        self._carry = Carry(note)
        self._fixes: list[TextFix] = []
        if "byte_tokens" in fix:
            self._fixes.append(ByteTokens(note, in_json=kind in ("arguments", "input")))
        if "mojibake" in fix:
            self._fixes.append(Mojibake(note))
        if "special_tokens" in fix and kind == "text":
            self._fixes.append(SpecialTokens(note))
        if "tool_calls" in fix and kind == "arguments":
            self._fixes.append(ArgumentsOnce(note, limit))

    @property
    def holds_text(self) -> bool:
        return self._carry.held or any(fix.held for fix in self._fixes)

    def push(self, text: str, *, last: bool, may_pair: bool = True) -> tuple[str, list[str]]:
        """The text that can go out now, and the kinds of fault that were found."""
        text = self._carry.push(text, last=last, may_pair=may_pair)
        for fix in self._fixes:
            text = fix.push(text, last=last)
        faults = list(dict.fromkeys(self._faults))  # each kind once, in order
        self._faults.clear()
        return text, faults


def an_event_each(pieces: list[Piece]) -> list[Json]:
    """Deliver each piece in an event of its own, for an API whose slots wrap a text in a whole event."""
    return [slot.wrap(text) for slot, text in pieces]


class Channels:
    """The channels of one stream. Each method records what it did in the `Edit` that it is given."""

    def __init__(self, options: Options, events_for: Callable[[list[Piece]], list[Json]] = an_event_each) -> None:
        """`events_for` builds the API's events that deliver text which was held back."""
        self.events_for = events_for
        self.budget = Budget(options["max_event_bytes"])
        self._limit = options["max_event_bytes"]
        self._fix = TEXT_FIXES.intersection(options["fix"])
        self._by_name: dict[str, Channel] = {}
        self._holding: dict[int, dict[str, Slot]] = {}  # the channels that hold text back, by group and name
        self._kept: dict[str, KeptText] = {}
        self._noted: set[str] = set()  # the kinds of fault so far

    @property
    def hold_text(self) -> bool:
        return bool(self._holding)

    def must_see(self, edit: Edit) -> bool:
        """Whether an event's text could come out of its channel changed. If not, the channels can be skipped."""
        return edit.suspect or bool(self._fix or self._holding)

    def keep(self, name: str, what: str = "channels") -> KeptText:
        """Begin to keep a channel's text for a check. The caller adds each event's text, and `deliver` the rest."""
        check_room(self._kept, what)
        self._kept[name] = KeptText(self.budget)
        return self._kept[name]

    def deliver(self, edit: Edit) -> None:
        """Put the text that has been released into events, after the edit's own events so far."""
        if len(edit.released) == edit.delivered:
            return
        pieces = [piece for piece in edit.released[edit.delivered :] if piece.text]
        edit.delivered = len(edit.released)
        for slot, text in pieces:
            if slot.name in self._kept:
                self._kept[slot.name].add(text)
        edit.before += self.events_for(pieces)

    def repair(self, edit: Edit, slot: Slot) -> None:
        """Repair the text in a slot of the event."""
        text = self._push(edit, slot, slot.holder[slot.key])
        edit.set(slot.holder, slot.key, text)
        edit.written.append(Piece(slot, text))

    def release(self, edit: Edit, slot: Slot, text: str) -> None:
        """Add text to a channel ahead of the event."""
        edit.released.append(Piece(slot, self._push(edit, slot, text)))

    def repair_whole(self, edit: Edit, holder: Json, key: str, kind: TextKind) -> None:
        """Repair a text that is complete. It may repeat a channel, so only new kinds of fault are noted."""
        if not isinstance(holder.get(key), str):
            return
        channel = Channel(kind, self._fix, self._limit)
        text, faults = channel.push(holder[key], last=True)
        edit.set(holder, key, text)
        for fault in faults:
            if fault not in self._noted:
                edit.note(fault)
                self._noted.add(fault)

    def close(self, edit: Edit, group: int, prefixes: tuple[str, ...] = ("",), ending: Iterable[Slot] = ()) -> None:
        """Give up what a group's channels hold, or only those whose names start in one of these ways.

        The text is appended to the channel's slot if that is among `ending`. Otherwise it is released.
        """
        holding = self._holding.get(group)
        if not holding:
            return
        in_event = {slot.name: slot for slot in ending}
        for name, slot in list(holding.items()):
            if not name.startswith(prefixes):
                continue
            text = self._push(edit, slot, "", last=True)
            if last := in_event.get(name):
                edit.set(last.holder, last.key, last.holder[last.key] + text)
                edit.written.append(Piece(slot, text))
            else:
                edit.released.append(Piece(slot, text))

    def close_all(self, edit: Edit) -> None:
        for group in list(self._holding):
            self.close(edit, group)

    def _push(self, edit: Edit, slot: Slot, text: str, *, last: bool = False) -> str:
        channel = self._by_name.get(slot.name)
        if channel is None:
            check_room(self._by_name, "channels")
            channel = Channel(slot.kind, self._fix, self._limit)
            self._by_name[slot.name] = channel
        text, faults = channel.push(text, last=last, may_pair=edit.may_pair)
        for fault in faults:
            edit.note(fault, slot.name)
            self._noted.add(fault)

        holding = self._holding.setdefault(slot.group, {})
        if channel.holds_text:
            holding[slot.name] = slot._replace(holder={})  # without the event, which may be large
        else:
            holding.pop(slot.name, None)
        if not holding:
            del self._holding[slot.group]
        return text
