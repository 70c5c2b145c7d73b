"""Tell which tool call of a chat choice each piece belongs to."""

from typing import Any

import msgspec

from wholestream._apis.calls import CallRecord
from wholestream._model.json import is_index


class NumberedCall(msgspec.Struct, eq=False):
    """One call so far. Ids and names are kept as hashes, since a server can make them any length."""

    index: int
    record: CallRecord
    pieces: int = 0
    name: int | None = None
    has_id: bool = False
    id_is_ours: bool = False


class CallNumbers:
    """One choice's calls, numbered from 0 in the order in which they began, whatever the server's indexes are."""

    def __init__(self) -> None:
        self.all: list[NumberedCall] = []
        self._by_sent: dict[int, NumberedCall] = {}  # by the server's index, the latest call that used it
        self._in_message: dict[tuple[int | None, int], NumberedCall] = {}  # by that index (None for any) and an id
        self._by_id: dict[int, NumberedCall] = {}
        self._shared: set[int] = set()
        self._latest: NumberedCall | None = None

    def find(self, sent: Any, call_id: str, name: str) -> NumberedCall | None:
        """The call that a piece continues, or `None` if it begins one."""
        sent = sent if is_index(sent) else None
        if call_id and (call := self._in_message.get((sent, hash(call_id)))):
            return call
        if sent is None:
            return None if name else self._latest
        call = self._by_sent.get(sent)
        # A new id alone is no new call: some servers make one up for every piece.
        if call and name and call_id and call.has_id:
            return None
        return call

    def begin_message(self) -> None:
        """The next call is number 0 again. The earlier ones can still be found by their ids."""
        self.all = []
        self._by_sent = {}
        self._in_message = {}
        self._shared = set()
        self._latest = None

    def find_by_id(self, call_id: str) -> NumberedCall | None:
        return self._by_id.get(hash(call_id))

    def is_shared(self, sent: int) -> bool:
        """Whether the server has used this index for more than one call."""
        return sent in self._shared

    def add_piece(self, call: NumberedCall, sent: Any, call_id: str) -> None:
        sent = sent if is_index(sent) else None
        if not call.pieces:
            self.all.append(call)
        call.pieces += 1
        if call_id and not call.has_id:
            call.has_id = True
            if not self.find_by_id(call_id):
                call.record.can_be_answered = True
            self._in_message[sent, hash(call_id)] = call
            self._in_message[None, hash(call_id)] = call
            self._by_id[hash(call_id)] = call
        if sent is not None:
            if self._by_sent.get(sent, call) is not call:
                self._shared.add(sent)
            self._by_sent[sent] = call
        self._latest = call
