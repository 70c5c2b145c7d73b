"""Follow a stream's `sequence_number`s."""

from typing import Any


class Numbers:
    """Counts the breaks in the numbering. A break alone proves nothing, since gateways filter events out."""

    def __init__(self) -> None:
        self.last: int | None = None
        self.breaks = 0
        self.is_counting = False  # some servers give every event the same number
        self._last_delta: Any = None

    def as_field(self) -> dict[str, int]:
        """Our events repeat the latest number, so that the server's own keep theirs."""
        return {} if self.last is None else {"sequence_number": self.last}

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
