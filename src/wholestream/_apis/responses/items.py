"""The items of a Responses stream, their parts, and what each has said.

Ids are looked up by their hashes, since a server can make them any length.
"""

from typing import Any

import msgspec

from wholestream._apis.responses.events import CALL_TYPES, ids_of
from wholestream._model.json import Json, is_index, string
from wholestream._model.limits import MOST_OF_A_KIND, KeptText, check_room, too_many
from wholestream._text.carry import well_formed


class StreamedText(msgspec.Struct):
    """What the deltas of one channel have said."""

    kept: KeptText
    checked: int = 0  # how many of its characters a closing event has already covered
    is_closed: bool = False  # no delta has come since a closing event

    def add(self, delta: str) -> None:
        if delta:
            self.is_closed = False
            self.kept.add(delta)

    def close(self) -> None:
        self.is_closed = True
        self.checked = len(self.kept.get() or "")


class Item(msgspec.Struct, eq=False):
    """One output item so far."""

    index: int  # its `output_index`
    type: str
    fields: Json | None  # the item as it was added or closed; `None` once it is too much to keep
    breaks_before: int  # how often the sequence numbers had broken when it began
    id: str | None = None
    id_is_ours: bool = False  # the server had named none when the item had to be announced
    call_id: str | None = None
    identity: int = 0  # a hash of its type, ids and name
    is_announced: bool = False  # its `output_item.added` has gone out
    is_closed: bool = False  # and its `output_item.done`
    is_repeating: bool = False  # it has been added again after that, so what follows for it is a copy
    is_overtaken: bool = False  # the final event came before its own `done`, and stated all of its text
    lacks_start: bool = False  # it began before the stream was joined, so its texts cannot be checked
    differs: bool = False  # a mismatch has been reported
    parts: list[str] = []  # the type of each part of its `content`
    part_by_sent: dict[int, int] = {}  # the server's `content_index` to ours
    texts: dict[tuple[str, int], StreamedText] = {}  # by stem and part

    @property
    def is_for_the_reply(self) -> bool:
        """Whether the app needs it: it is the answer, or a call."""
        return self.type == "message" or self.type in CALL_TYPES

    @property
    def is_unknown_to_sdk(self) -> bool:
        return not (self.is_announced or self.lacks_start)

    @property
    def is_nameless_call(self) -> bool:
        """Whether it is a call that has been neither added nor closed, the only events that name a call."""
        return self.type in CALL_TYPES and self.is_unknown_to_sdk and not self.is_closed

    def address(self, part: int) -> Json:
        """The fields by which an event names one of its texts."""
        address: Json = {"item_id": self.id or self.call_id, "output_index": self.index}
        if self.type not in CALL_TYPES:
            address["content_index"] = part
        return address

    def identify(self, fields: Json) -> None:
        self.id = _short(fields.get("id"))
        self.call_id = _short(fields.get("call_id"))
        self.identity = identity_of(fields)


class Items(msgspec.Struct):
    """Gives each item an `output_index` of its own, and finds the item that an event means."""

    by_index: dict[int, Item] = {}
    latest: Item | None = None
    latest_of_type: dict[str, Item] = {}
    parts: int = 0  # how many they have in all
    _by_sent: dict[int, Item] = {}  # by the server's index, the latest item that used it
    _by_id: dict[tuple[int | None, int], Item] = {}  # by the server's index (None for any) and an id's hash
    _next: int = 0

    def add(self, sent: Any, fields: Json, ids: list[str], breaks: int) -> Item:
        check_room(self.by_index, "output items")
        if not is_index(sent):
            sent = None
        is_free = sent is not None and sent not in self.by_index
        index = sent if is_free else self._next
        item = Item(index, string(fields.get("type"))[:100], fields, breaks)
        item.identify(fields)
        self.by_index[index] = item
        self.latest = item
        self.latest_of_type[item.type] = item
        self._next = max(self._next, index + 1)
        for item_id in ids:
            self._by_id[None, hash(item_id)] = item
            self._by_id[sent, hash(item_id)] = item
        if sent is not None:
            self._by_sent[sent] = item
        return item

    def add_part(self, item: Item, sent: object, kind: str) -> int:
        """Begin a part of an item's content, and return its position. `sent` is the server's index for it."""
        if self.parts >= MOST_OF_A_KIND:
            raise too_many("content parts")
        self.parts += 1
        position = len(item.parts)
        item.parts.append(kind[:100])
        if is_index(sent):
            item.part_by_sent[sent] = position
        return position

    def find(self, sent: Any, ids: list[str]) -> Item | None:
        """The item with this index of the server's, or with one of these ids.

        An item's id may change with every event (case `protocol/responses-ids-rotate`), so an unknown id says nothing.
        """
        if not is_index(sent):
            return self.find_by_id(ids) if ids else self.latest
        for item_id in ids:
            if item := self._by_id.get((sent, hash(item_id))):
                return item
        at_index = self._by_sent.get(sent)
        if at_index and not at_index.is_closed:
            return at_index
        return self.find_by_id(ids) or at_index or self.by_index.get(sent)

    def find_by_id(self, ids: list[str]) -> Item | None:
        for item_id in ids:
            if item := self._by_id.get((None, hash(item_id))):
                return item
        return None


class StrayNumbers(msgspec.Struct):
    """Numbers the events' items: by `output_index`, or below 0 for an event that has none even after its repair."""

    _by_id: dict[int, int] = {}

    def of(self, event: Json) -> int:
        index = event.get("output_index")
        if is_index(index):
            return index
        ids = ids_of(event)
        key = hash(ids[0] if ids else "")
        if key not in self._by_id:
            check_room(self._by_id, "output items")
            self._by_id[key] = -1 - len(self._by_id)
        return self._by_id[key]


def identity_of(fields: Json) -> int:
    get = fields.get
    return hash((string(get("type")), string(get("id")), string(get("call_id")), string(get("name"))))


def _short(value: Any) -> str | None:
    """An id that is fit to keep. A gateway may pack a kilobyte of state into one, so the limit is well above that."""
    if type(value) is not str or not 0 < len(value) < 4096:
        return None
    return value if value.isascii() else well_formed(value)
