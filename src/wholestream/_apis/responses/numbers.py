"""Follow a stream's `sequence_number`s."""

from typing import Any

from wholestream._apis.edit import Piece
from wholestream._model.events import Run
from wholestream._model.json import Json


class Numbers:
    """Counts the breaks in the numbering.

    A break alone proves nothing, since a gateway may filter events out (case `protocol/responses-numbers-skip`).
    """

    def __init__(self) -> None:
        self.last: int | None = None
        self.breaks = 0
        self.is_counting = False  # the number has gone up at least once; a server may give every event the same
        self._last_delta: Any = None

    def as_field(self) -> dict[str, int]:
        """Our events repeat the latest number, so that the server's own keep theirs."""
        return {} if self.last is None else {"sequence_number": self.last}

    def events_for(self, pieces: list[Piece]) -> list[Json]:
        """Deltas for text that was held back. The number of the event that it came in would be a break by now."""
        return [slot.wrap(text) | self.as_field() for slot, text in pieces]

    def see(self, number: Any, delta: Any) -> None:
        if type(number) is not int:
            return
        if self.last is not None:
            if number == self.last + 1:
                self.is_counting = True
            elif number != self.last or self._is_repeat(delta):
                self.breaks += 1
        self.last = number
        self._last_delta = delta

    def _is_repeat(self, delta: Any) -> bool:
        """Our own events share a number with the server's, so the same number is a repeat only with the same text."""
        return self.is_counting and bool(delta) and delta == self._last_delta

    def hear(self, number: Any) -> None:
        """OpenAI's `keepalive` takes a number."""
        if self.last is not None and number == self.last + 1:
            self._advance()

    def numbered(self, run: Run, number: Any) -> Run | None:
        """A run that keeps the count going. There is none until the server has been seen to count."""
        if type(number) is not int:
            return run
        if not self.is_counting:
            return None
        return Run(run.text, keep=(self._advance, *run.keep), number=number)

    def _advance(self, delta: str | None = None) -> None:
        """An event with the next number has gone by without the repairer."""
        if self.last is not None:
            self.last += 1
            self._last_delta = delta
