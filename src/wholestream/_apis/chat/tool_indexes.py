"""Give each chat tool call an index of its own, where the server leaves it out or uses one twice."""

from collections import defaultdict
from typing import Any

from wholestream._model.json import is_index
from wholestream._model.limits import check_room


class _Calls:
    """One choice's calls. Ids are kept as hashes, since a server can make them any length."""

    def __init__(self) -> None:
        self.by_sent: dict[int, int] = {}  # the server's index to ours, for the latest call that used it
        self.by_id: dict[tuple[int | None, int], int] = {}  # by the server's index (None for any) and id
        self.identified: set[int] = set()
        self.last: int | None = None
        self.next = 0


class ToolIndexes:
    """Decides which call each piece belongs to."""

    def __init__(self) -> None:
        self._choices: defaultdict[int, _Calls] = defaultdict(_Calls)
        self._taken: set[tuple[int, int]] = set()

    def place(self, choice: int, sent: Any, call_id: str, name: str) -> int:
        calls, sent = self._choices[choice], sent if is_index(sent) else None
        index = calls.by_id.get((sent, hash(call_id))) if call_id else None
        if index is None:
            index = calls.last if sent is None else calls.by_sent.get(sent)
            # A new id alone is no new call: some servers make one up for every piece.
            if index is None or (name and (sent is None or (call_id and index in calls.identified))):
                index = self._begin(choice, sent)
            if call_id and index not in calls.identified:
                calls.identified.add(index)
                calls.by_id[sent, hash(call_id)] = calls.by_id[None, hash(call_id)] = index
        if sent is not None:
            calls.by_sent[sent] = index
        calls.last = index
        return index

    def _begin(self, choice: int, sent: int | None) -> int:
        check_room(self._taken, "tool calls")
        calls = self._choices[choice]
        index = calls.next if sent is None or (choice, sent) in self._taken else sent
        calls.next = max(calls.next, index + 1)
        self._taken.add((choice, index))
        return index
