"""The protocol state of a Responses stream: its items, their parts, and what each has said."""

from typing import Any

from wholestream._apis.responses.events import ids_of
from wholestream._model.json import Json, is_index, string
from wholestream._model.limits import KeptText, check_room
from wholestream._text.carry import well_formed


class Text:
    """What the deltas of one channel have said."""

    def __init__(self, kept: KeptText) -> None:
        self.kept = kept
        self.checked = 0  # how many of its characters a closing event has already covered
        self.is_closed = False  # no delta has come since a closing event


class Item:
    """One output item so far."""

    def __init__(self, index: int, fields: Json, breaks: int) -> None:
        self.index = index  # its `output_index`
        self.type = string(fields.get("type"))[:100]
        self.identity = identity_of(fields)
        self.fields: Json | None = fields  # the item as it was added or closed; `None` once it is too much to keep
        self.id, self.call_id = (_short(fields.get(key)) for key in ("id", "call_id"))
        self.breaks_before = breaks  # how often the sequence numbers had broken when it began
        self.is_announced = False  # its `output_item.added` has gone out
        self.is_closed = False  # and its `output_item.done`
        self.is_repeating = False  # it has been added again after that, so what follows for it is a copy
        self.lacks_start = False  # it began before the stream was joined, so its texts cannot be checked
        self.differs = False  # a mismatch has been reported
        self.parts: list[str] = []  # the type of each part of its `content`
        self.part_by_sent: dict[int, int] = {}  # the server's `content_index` to ours
        self.texts: dict[tuple[str, int], Text] = {}  # by stem and part


class Items:
    """Gives each item an `output_index` of its own, and finds the item that an event means."""

    def __init__(self) -> None:
        self.by_index: dict[int, Item] = {}
        self.latest_of_type: dict[str, Item] = {}
        self._by_sent: dict[int, Item] = {}  # by the server's index, the latest item that used it
        self._by_id: dict[tuple[int | None, int], Item] = {}  # by the server's index (None for any) and an id's hash
        self.latest: Item | None = None
        self._next = 0

    def add(self, sent: Any, fields: Json, ids: list[str], breaks: int) -> Item:
        check_room(self.by_index, "output items")
        index = sent if is_index(sent) and sent not in self.by_index else self._next
        item = self.by_index[index] = self.latest = Item(index, fields, breaks)
        self.latest_of_type[item.type] = item
        self._next = max(self._next, index + 1)
        for item_id in ids:
            self._by_id[None, hash(item_id)] = item
            if is_index(sent):
                self._by_id[sent, hash(item_id)] = item
        if is_index(sent):
            self._by_sent[sent] = item
        return item

    def find(self, sent: Any, ids: list[str]) -> Item | None:
        """Some gateways change an item's id with every event, so the server's index counts where ids say nothing."""
        if not is_index(sent):
            return self.find_by_id(ids) if ids else self.latest
        for item_id in ids:
            if item := self._by_id.get((sent, hash(item_id))):
                return item
        return self._by_sent.get(sent) or self.find_by_id(ids) or self.by_index.get(sent)

    def find_by_id(self, ids: list[str]) -> Item | None:
        for item_id in ids:
            if item := self._by_id.get((None, hash(item_id))):
                return item
        return None


class StrayNumbers:
    """Numbers the events' items: by `output_index`, or below 0 for an item that has none."""

    def __init__(self) -> None:
        self._by_id: dict[int, int] = {}

    def of(self, event: Json) -> int:
        if is_index(index := event.get("output_index")):
            return index
        key = hash(next(iter(ids_of(event)), ""))
        if key not in self._by_id:
            check_room(self._by_id, "output items")
        return self._by_id.setdefault(key, -1 - len(self._by_id))


def identity_of(fields: Json) -> int:
    get = fields.get
    return hash((string(get("type")), string(get("id")), string(get("call_id")), string(get("name"))))


def _short(value: Any) -> str | None:
    """Some gateways pack a kilobyte of state into an id. One that is far longer still is not kept."""
    if type(value) is not str or not 0 < len(value) < 4096:
        return None
    return value if value.isascii() else well_formed(value)
