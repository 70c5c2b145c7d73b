"""What was repaired, and who is told."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Protocol
from urllib.parse import urlsplit

from wholestream._model.errors import StreamError
from wholestream._text.printable import quote

KEPT_REPAIRS = 100
LOSSES = frozenset({"invalid_bytes", "lone_surrogate", "server_replacement"})  # of a character, which `strict` refuses
UNUSABLE_CALLS = frozenset({"broken_call", "leaked_call"})  # these can only be reported

Fault = tuple[str, str | None]  # a `Repair.kind`, and the channel if there is one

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


def repair_of(fault: Fault, event: int) -> Repair:
    kind, channel = fault
    return Repair(kind, max(event, 1), channel, lost=kind in LOSSES or kind == "text_mismatch")


@dataclass
class Report:
    """What has happened to one response so far.

    Attributes:
        repairs: The first 100 repairs.
        counts: The number of repairs of each kind.
        error: Why the stream failed, if it did.
        url: Where the request went, without its query or credentials. It is `None` for a stream of bare bytes.
        model: The model that the request asked for, or `None`.
        request_id: The server's id for the request, from the response's headers, or `None`.
        attempts: How many requests were sent for the reply. It is more than 1 only with `resume`.
    """

    repairs: list[Repair] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    error: StreamError | None = None
    url: str | None = field(default=None, compare=False)
    model: str | None = field(default=None, compare=False)
    request_id: str | None = field(default=None, compare=False)
    attempts: int = field(default=1, compare=False)


@lru_cache(maxsize=1024)
def warn_once(message: str) -> None:
    logger.warning("%s", message)


class Body(Protocol):
    """Keeps a response's body, in case it has a fault."""

    def add(self, chunk: bytes) -> None: ...

    def save(self) -> str: ...


class Reporter:
    """Keeps the report, calls the app's hooks and writes the log. No log line holds any of the reply."""

    def __init__(
        self,
        options: Mapping[str, Any],
        new_report: Callable[[], Report] = Report,
        body: Body | None = None,
        *,
        logs: bool = True,
    ) -> None:
        """`new_report` is called when the report is first needed, which for a healthy stream may be never."""
        self.error: StreamError | None = None
        self.why_not_resumed = ""  # for the log, if the stream fails
        self._new_report = new_report
        self._report: Report | None = None
        self._on_repair, self._on_end = options["on_repair"], options["on_end"]
        self._observes = options["observe"]
        self._body = body
        self.logs = logs
        self.unannounced: list[Repair] = []  # those that `on_repair` has not had
        self._not_ended = [True]  # a list, since only one thread can pop its item

    @property
    def report(self) -> Report:
        if self._report is None:
            report = self._new_report()
            self._report = self._report or report  # another thread may have asked meanwhile
        return self._report

    def add(self, repair: Repair) -> None:
        if repair.kind not in self.report.counts:
            level = logging.WARNING if repair.lost or repair.kind in UNUSABLE_CALLS else logging.INFO
            channel = repair.channel or "no channel"
            self._log(level, "%s in event %d (%s); more are only counted", repair.kind, repair.event, channel)
        self._add(repair)

    def keep_read(self, chunk: bytes) -> None:
        if self._body:
            self._body.add(chunk)

    def resumed(self, step: str, event: int) -> None:
        self.report.attempts += 1
        self._log(
            logging.INFO, "resuming the reply after %d events: %s (attempt %d)", event, step, self.report.attempts
        )
        self._add(Repair("resumed", max(event, 1), None, lost=False))
        self.announce()

    def fail(self, error: StreamError, events: int) -> None:
        self.error = self.report.error = error
        why = f"; resume gave up, since {self.why_not_resumed}" if self.why_not_resumed else ""
        self._log(logging.WARNING, "the stream failed after %d events: %s%s", events, type(error).__name__, why)

    def announce(self, *, may_raise: bool = True) -> None:
        """Call `on_repair` with each repair that it has not had. An exception that must not be raised is logged."""
        repairs, self.unannounced = self.unannounced, []
        for repair in repairs:
            try:
                self._on_repair(repair)
            except Exception:
                if may_raise and not self._observes:
                    raise
                self.log_exception("on_repair raised; the reply is delivered all the same")

    def end(self) -> None:
        """The response is closed. Only the first call does anything, and it never raises."""
        try:
            self._not_ended.pop()
        except IndexError:
            return
        if self._body and (self.report.counts or self.report.error):
            self._save(self._body)
        self._body = None
        if self._on_end:
            try:
                self._on_end(self.report)
            except Exception:
                self.log_exception("on_end raised")

    def warn_of_unread(self) -> None:
        """A model has streamed in a way that we cannot read. That is logged once for each host."""
        warn_once(
            f"wholestream cannot read a model's stream from {quote(urlsplit(self.report.url or '').netloc)}, so it "
            "passes unprotected, and a cut in it may go unnoticed; the manual's page on SDKs lists what is covered"
        )

    def log_exception(self, message: str) -> None:
        self._log(logging.ERROR, message, exc_info=True)

    def _add(self, repair: Repair) -> None:
        if len(self.report.repairs) < KEPT_REPAIRS:
            self.report.repairs.append(repair)
        self.report.counts[repair.kind] += 1
        if self._on_repair:
            self.unannounced.append(repair)

    def _save(self, body: Body) -> None:
        try:
            self._log(logging.WARNING, "the response had a fault, and its body is saved as %s", body.save())
        except (OSError, ValueError) as error:
            self._log(logging.ERROR, "the response had a fault, but its body could not be saved: %s", quote(str(error)))

    def _log(self, level: int, message: str, *args: object, exc_info: bool = False) -> None:
        if self.logs and logger.isEnabledFor(level):
            origin = {"url": self.report.url, "model": self.report.model, "request_id": self.report.request_id}
            fields = {name: value and quote(value) for name, value in origin.items()}
            place = " ".join(f"{name}={value}" for name, value in fields.items() if value)
            logger.log(level, message + "%s", *args, place and f" [{place}]", extra=fields, exc_info=exc_info)
