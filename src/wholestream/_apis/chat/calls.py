"""The tool calls of a chat stream: which call each piece belongs to, and what each call has said."""

from typing import Any

import msgspec

from wholestream._apis.calls import has_broken_arguments
from wholestream._model.json import is_index
from wholestream._model.limits import KeptText
from wholestream._text.arguments import is_unfinished


class Call(msgspec.Struct, eq=False):
    """One call so far. Ids and names are kept as hashes, since a server can make them any length."""

    index: int
    arguments: KeptText
    takes_json: bool = True  # a custom tool's input is free text
    pieces: int = 0
    name: int | None = None
    has_id: bool = False
    shares_id: bool = False  # with an earlier call
    id_is_ours: bool = False

    @property
    def can_be_answered(self) -> bool:
        return self.id_is_ours or (self.has_id and not self.shares_id)

    @property
    def lacks_arguments(self) -> bool:
        text = self.arguments.get()
        return self.takes_json and text is not None and not text.strip()

    @property
    def is_broken(self) -> bool:
        is_named = self.can_be_answered and self.name is not None
        return not is_named or (self.takes_json and has_broken_arguments(self.arguments))

    @property
    def is_unfinished(self) -> bool:
        return self.takes_json and is_unfinished(self.arguments.get() or "")


class Calls:
    """One choice's calls, numbered from 0 in the order in which they began, whatever the server's indexes are."""

    def __init__(self) -> None:
        self.all: list[Call] = []
        self._by_sent: dict[int, Call] = {}  # by the server's index, the latest call that used it
        self._by_id: dict[tuple[int | None, int], Call] = {}  # by the server's index (None for any) and an id
        self._shared: set[int] = set()
        self._latest: Call | None = None

    def find(self, sent: Any, call_id: str, name: str) -> Call | None:
        """The call that a piece continues, or `None` if it begins one."""
        sent = sent if is_index(sent) else None
        if call_id and (call := self._by_id.get((sent, hash(call_id)))):
            return call
        call = self._latest if sent is None else self._by_sent.get(sent)
        # A new id alone is no new call: some servers make one up for every piece.
        return None if call and name and (sent is None or (call_id and call.has_id)) else call

    def is_shared(self, sent: int) -> bool:
        """Whether the server has used this index for more than one call."""
        return sent in self._shared

    def add_piece(self, call: Call, sent: Any, call_id: str) -> None:
        sent = sent if is_index(sent) else None
        if not call.pieces:
            self.all.append(call)
        call.pieces += 1
        if call_id and not call.has_id:
            call.has_id, call.shares_id = True, (None, hash(call_id)) in self._by_id
            self._by_id[sent, hash(call_id)] = self._by_id[None, hash(call_id)] = call
        if sent is not None:
            if self._by_sent.get(sent, call) is not call:
                self._shared.add(sent)
            self._by_sent[sent] = call
        self._latest = call
