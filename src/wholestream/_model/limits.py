"""Bound what a server can make one stream remember."""

import sys
from collections.abc import Sized

import msgspec

from wholestream._model.errors import MalformedError

MOST_OF_A_KIND = 16_384


def check_room(collection: Sized, what: str) -> None:
    """Raise if a collection that grows with the stream is full. Call this before adding to it."""
    if len(collection) >= MOST_OF_A_KIND:
        raise too_many(what)


def too_many(what: str) -> MalformedError:
    return MalformedError(f"the stream has more than {MOST_OF_A_KIND} {what}, which is wholestream's limit")


class Budget(msgspec.Struct, gc=False):
    """The bytes that one stream's checks may still keep. Once they are spent, the checks stop."""

    left: int

    @property
    def is_spent(self) -> bool:
        return self.left < 0

    def spend(self, size: int) -> bool:
        """Take so many bytes off the budget, and return whether it had them."""
        self.left -= size
        return self.left >= 0


class KeptText(msgspec.Struct, eq=False, gc=False):
    """A text that a check will need, kept for as long as the budget lasts."""

    _budget: Budget
    _bytes: bytearray | None = bytearray()  # `None` once the text has outgrown the budget

    @classmethod
    def unlimited(cls) -> "KeptText":
        """An empty text without a limit, for what is in memory anyway."""
        return cls(Budget(sys.maxsize))

    def add(self, text: str) -> None:
        if not text or self._bytes is None:
            return
        data = text.encode("utf-8", "replace")
        self._budget.left -= len(data)  # not `spend`, since this runs for every token
        if self._budget.left >= 0:
            self._bytes.extend(data)
        else:
            self._bytes = None

    def another(self) -> "KeptText":
        """An empty text on the same budget."""
        return KeptText(self._budget)

    def get(self) -> str | None:
        """The text, or `None` if it outgrew the budget."""
        return None if self._bytes is None else self._bytes.decode()
