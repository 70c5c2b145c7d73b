"""Give each item of a Responses stream an `output_index` of its own, and find it again."""

from typing import Any

from wholestream._apis.responses.events import ids_of
from wholestream._model.json import Json, is_index
from wholestream._model.limits import check_room


class OutputIndexes:
    """Decides which item each event belongs to."""

    def __init__(self) -> None:
        self.parts: dict[int, int] = {}  # for each item that was added, its number of parts so far
        self._by_sent: dict[int, int] = {}  # the server's index to ours, for the latest item that used it
        self._by_id: dict[tuple[int | None, int], int] = {}  # by the server's index (None for any) and an id's hash
        self._last: int | None = None
        self._next = 0

    def add(self, sent: Any, ids: list[str]) -> int:
        check_room(self.parts, "output items")
        index = sent if is_index(sent) and sent not in self.parts else self._next
        self._last, self._next = index, max(self._next, index + 1)
        self.parts[index] = 0
        for item_id in ids:
            self._by_id[None, hash(item_id)] = index
            if is_index(sent):
                self._by_id[sent, hash(item_id)] = index
        if is_index(sent):
            self._by_sent[sent] = index
        return index

    def find(self, sent: Any, ids: list[str]) -> int | None:
        """Some gateways change an item's id with every event, so the server's index counts where ids say nothing."""
        sent = sent if is_index(sent) else None
        for item_id in ids:
            if (index := self._by_id.get((sent, hash(item_id)))) is not None:
                return index
        if sent is not None and sent in self._by_sent:
            return self._by_sent[sent]
        for item_id in ids:
            if (index := self._by_id.get((None, hash(item_id)))) is not None:
                return index
        return sent if sent is not None or ids else self._last


class ItemNumbers:
    """Numbers the items of a repaired stream: by `output_index`, or below 0 for an item that was never added."""

    def __init__(self) -> None:
        self._by_id: dict[int, int] = {}

    def of(self, event: Json) -> int:
        if is_index(index := event.get("output_index")):
            return index
        key = hash(next(iter(ids_of(event)), ""))
        if key not in self._by_id:
            check_room(self._by_id, "output items")
        return self._by_id.setdefault(key, -1 - len(self._by_id))
