"""What was repaired, and who is told."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from wholestream._model.errors import StreamError

KEPT_REPAIRS = 100
LOSSES = frozenset({"invalid_bytes", "lone_surrogate", "server_replacement"})

logger = logging.getLogger("wholestream")
logger.addHandler(logging.NullHandler())


@dataclass(frozen=True, slots=True)
class Repair:
    """One kind of fault, in one channel of one event.

    Attributes:
        kind: The name of the repair, such as `split_character`.
        event: The event's number, from 1. Every event that has data counts.
        channel: Such as `choices[0].content`, or `None` for a fault outside the text.
        lost: Whether a character was lost.
    """

    kind: str
    event: int
    channel: str | None
    lost: bool


@dataclass
class Report:
    """What has happened to one response so far.

    Attributes:
        repairs: The first 100 repairs.
        counts: The number of repairs of each kind.
        error: Why the stream failed, if it did.
    """

    repairs: list[Repair] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    error: StreamError | None = None


class Reporter:
    """Keeps the report, calls `on_repair`, and logs the first repair of each kind. No log line holds server text."""

    def __init__(self, on_repair: Callable[[Repair], object] | None) -> None:
        self.report = Report()
        self.on_repair = on_repair
        self.event = 0
        self.first_loss: Repair | None = None
        self._noted: set[tuple[str, str | None]] = set()  # in the event `_noted_in`
        self._noted_in = 0

    def note(self, kind: str, channel: str | None = None) -> None:
        if self._noted_in != self.event:
            self._noted_in, self._noted = self.event, set()
        if (kind, channel) in self._noted:
            return
        self._noted.add((kind, channel))

        repair = Repair(kind, max(self.event, 1), channel, kind in LOSSES)
        if repair.lost and not self.first_loss:
            self.first_loss = repair
        if len(self.report.repairs) < KEPT_REPAIRS:
            self.report.repairs.append(repair)
        self.report.counts[kind] += 1
        if self.report.counts[kind] == 1:
            level = logging.WARNING if repair.lost else logging.INFO
            logger.log(level, "%s in event %d (%s); more are only counted", kind, repair.event, channel or "no channel")
        if self.on_repair:
            self.on_repair(repair)

    def fail(self, error: StreamError) -> None:
        self.report.error = error
        logger.warning("the stream failed after %d events: %s", self.event, type(error).__name__)
