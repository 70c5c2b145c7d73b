"""What was repaired, and who is told."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from wholestream._model.edit import Fault
from wholestream._model.errors import StreamError

KEPT_REPAIRS = 100
LOSSES = frozenset({"invalid_bytes", "lone_surrogate", "server_replacement"})  # of a character, which `strict` refuses

logger = logging.getLogger("wholestream")
logger.addHandler(logging.NullHandler())


@dataclass(frozen=True, slots=True)
class Repair:
    """One kind of fault, in one channel of one event.

    Attributes:
        kind: The name of the repair, such as `split_character`.
        event: The event's number, from 1. Every event that has data counts.
        channel: Such as `choices[0].content`, or `None` for a fault outside the text.
        lost: Whether text was lost.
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
        attempts: How many requests were sent for the reply. It is more than 1 only with `resume`.
    """

    repairs: list[Repair] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    error: StreamError | None = None
    attempts: int = field(default=1, compare=False)


class Reporter:
    """Keeps the report, calls `on_repair`, and logs the first repair of each kind. No log line holds server text."""

    def __init__(self, on_repair: Callable[[Repair], object] | None, *, logs: bool = True) -> None:
        self.report = Report()
        self._logs = logs
        self._on_repair = on_repair
        self._unannounced: list[Repair] = []
        self._event = 0  # the event that was last recorded
        self._in_event: set[Fault] = set()  # its faults, each of which counts once

    def record(self, faults: list[Fault], event: int) -> Repair | None:
        """Add an event's faults to the report. Returns the first that lost a character."""
        if event != self._event:
            self._event, self._in_event = event, set()
        loss = None
        for kind, channel in faults:
            repair = Repair(kind, max(event, 1), channel, kind in LOSSES or kind == "text_mismatch")
            loss = loss or (repair if kind in LOSSES else None)
            if (kind, channel) not in self._in_event:
                self._in_event.add((kind, channel))
                self._add(repair)
        return loss

    def resumed(self, step: str, event: int, requests: int = 1) -> None:
        self.report.attempts += requests
        logger.info("resuming the reply after %d events: %s (attempt %d)", event, step, self.report.attempts)
        self._add(Repair("resumed", max(event, 1), None, lost=False), logs=False)
        self.announce()

    def fail(self, error: StreamError, events: int) -> None:
        self.report.error = error
        if self._logs:
            logger.warning("the stream failed after %d events: %s", events, type(error).__name__)

    def announce(self) -> None:
        """Call `on_repair` with each repair that it has not had. That is the app's code, so this may raise."""
        if self._unannounced and self._on_repair:
            repairs, self._unannounced = self._unannounced, []
            for repair in repairs:
                self._on_repair(repair)

    def announce_without_raising(self) -> None:
        """For an unstreamed reply, where an exception would make the SDK send the request again."""
        repairs, self._unannounced = self._unannounced, []
        for repair in repairs:
            try:
                if self._on_repair:
                    self._on_repair(repair)
            except Exception:
                logger.exception("on_repair raised on an unstreamed reply, which is delivered all the same")

    def _add(self, repair: Repair, *, logs: bool = True) -> None:
        report = self.report
        if len(report.repairs) < KEPT_REPAIRS:
            report.repairs.append(repair)
        report.counts[repair.kind] += 1
        if report.counts[repair.kind] == 1 and logs and self._logs:
            level = logging.WARNING if repair.lost or repair.kind == "broken_call" else logging.INFO
            place = repair.channel or "no channel"
            logger.log(level, "%s in event %d (%s); more are only counted", repair.kind, repair.event, place)
        if self._on_repair:
            self._unannounced.append(repair)
