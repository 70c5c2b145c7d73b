"""Follow a stream's `sequence_number`s."""

from typing import Any

import msgspec


class Numbers(msgspec.Struct):
    """Counts the breaks in the numbering. A break alone proves nothing, since gateways filter events out."""

    last: int | None = None
    breaks: int = 0
    is_counting: bool = False  # some servers give every event the same number
    _last_delta: Any = None

    def see(self, number: Any, delta: Any) -> None:
        if type(number) is not int:
            return
        if self.last is not None:
            if number == self.last + 1:
                self.is_counting = True
            # Our own events share a number with the server's, so the same number is a repeat only with the same text.
            elif number != self.last or (self.is_counting and delta and delta == self._last_delta):
                self.breaks += 1
        self.last, self._last_delta = number, delta

    def advance(self, delta: str | None = None) -> None:
        """An event with the next number has gone by without the repairer."""
        if self.last is not None:
            self.last, self._last_delta = self.last + 1, delta
