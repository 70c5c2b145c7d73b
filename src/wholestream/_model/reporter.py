"""Keep one response's report, and tell those who want to know."""

import logging
from collections.abc import Callable, Mapping
from time import monotonic
from urllib.parse import urlsplit

from wholestream._model import tally
from wholestream._model.attempt_log import OpenAttempt, UsageReader
from wholestream._model.capture import Capture
from wholestream._model.log import is_logged, log, warn_once
from wholestream._model.options import Options
from wholestream._model.repairs import UNUSABLE_CALLS, Repair
from wholestream._model.reply import StreamError
from wholestream._model.report import KEPT_REPAIRS, AttemptReport, Outcome, Report, without_secrets
from wholestream._model.subscribers import subscribers
from wholestream._model.targets import Target
from wholestream._text.printable import quote


class Reporter:
    """Keeps the report, calls the app's hooks and writes the log. No log line holds any of the reply."""

    def __init__(
        self, options: Options, new_report: Callable[[], Report] = Report, started: float | None = None
    ) -> None:
        """`new_report` is called when the report is first needed, which for a healthy stream may be never.

        `started` is when the request was sent, by the monotonic clock.
        """
        self.error: StreamError | None = None
        self.why_not_resumed = ""  # for the log, if the stream fails
        self.is_echo = False  # another reporter has the same response, and tells the log and the subscribers
        self.is_off = False  # nothing looks at the response, as under `WHOLESTREAM=off`
        self.is_for_iterator = False  # one of our iterators reads the response
        self.is_foreign = False  # the stream is no API's that we know, and has passed unprotected
        self._options = options
        self._only_observes = options["observe"]  # then no hook may harm the app, even if an iterator takes over
        self._new_report = new_report
        self._report: Report | None = None
        self._capture = Capture(options["capture"]) if options["capture"] else None
        self._captured: AttemptReport | None = None  # the attempt whose body that is
        self._unannounced: list[Repair] = []  # those that `on_repair` has not had
        self._started = started or monotonic()
        self._attempt = OpenAttempt(self._started)
        self._credited = -1  # the place in the log of the attempt that the app gets
        self._outcome: Outcome | None = None
        self._seconds: float | None = None
        self._seconds_to_output: float | None = None
        self._not_ended = [True]  # a list, since only one thread can pop its item

    @property
    def report(self) -> Report:
        if self._report is None:
            report = self._new_report()
            report.attempt_log.append(AttemptReport("first", report.url, report.model))
            self._report = self._report or report  # another thread may have asked meanwhile
            self._update_report()
        return self._report

    @property
    def has_ended(self) -> bool:
        return not self._not_ended

    @property
    def is_whole(self) -> bool:
        return self._outcome == "whole"

    def use(self, options: Options) -> None:
        """An iterator takes over the unread response, with these options. It reads even where wholestream is off."""
        self._options = options
        self._capture = Capture(options["capture"]) if options["capture"] else None
        self.is_off = False
        self._update_report()

    def add(self, repair: Repair) -> None:
        if repair.kind not in self.report.counts:
            level = logging.WARNING if repair.lost or repair.kind in UNUSABLE_CALLS else logging.INFO
            channel = repair.channel or "no channel"
            self._log(level, f"{repair.kind} in event {repair.event} ({channel}); more are only counted")
        self._add(repair)

    def keep_read(self, chunk: bytes) -> None:
        if self._capture:
            self._capture.add(chunk)
            self._captured = self._captured or self.report.attempt_log[-1]

    def note_output(self) -> None:
        if self._seconds_to_output is not None:  # an earlier attempt has had some
            return
        self._seconds_to_output = monotonic() - self._started
        self._update_report()
        if tally.current and not (self.is_echo or self.is_off):
            tally.current.note_protected(self.report)

    def note_head(self, status: int, headers: Mapping[str, str]) -> None:
        """The latest request has got a response."""
        self._attempt.status = status
        self._attempt.headers = headers
        self._update_report()

    def watch_usage(self, read_usage: UsageReader) -> None:
        """`read_usage` is called once the latest attempt has ended, if anyone looks at the report."""
        self._attempt.read_usage = read_usage

    def attempt_failed(self, error: StreamError) -> int:
        """End the latest attempt, and return its place in the log."""
        self._attempt.end(error)
        place = len(self.report.attempt_log) - 1
        self._update_report()
        return place

    def credit(self, place: int) -> None:
        """The app gets this attempt, and not the latest."""
        self._credited = place
        self._update_report()

    def sent_to(self, target: Target) -> None:
        """The latest request goes to a fallback."""
        entry = self.report.attempt_log[-1]
        entry.url = without_secrets(target.url)
        entry.model = target.model
        self._update_report()

    def resumed(self, step: str, event: int, target: Target | None) -> None:
        """Another request for the reply is about to be sent, to the app's own target unless one is given."""
        own = self._new_report()
        self.report.attempt_log.append(AttemptReport(step, own.url, own.model))
        self.report.attempts += 1
        self._attempt = OpenAttempt(monotonic())
        if target:
            self.sent_to(target)
        self._update_report()
        message = f"resuming the reply after {event} events: {step} (attempt {self.report.attempts})"
        self._log(logging.INFO, message, must_show=tally.current is not None)
        self._add(Repair("resumed", max(event, 1), None, lost=False))
        self.announce()

    def fail(self, error: StreamError, outcome: Outcome, events: int) -> None:
        self.error = self.report.error = error
        self._conclude(outcome)
        cause = f" from {type(error.__cause__).__name__}" if error.__cause__ else ""
        why = f"; resume gave up, since {self.why_not_resumed}" if self.why_not_resumed else ""
        self._log(logging.WARNING, f"the stream failed after {events} events: {type(error).__name__}{cause}{why}")

    def announce(self, *, may_raise: bool = True) -> None:
        """Call `on_repair` with each repair that it has not had. An exception that must not be raised is logged."""
        on_repair = self._options["on_repair"]
        if not (on_repair and self._unannounced):
            return
        repairs = self._unannounced
        self._unannounced = []
        for repair in repairs:
            try:
                on_repair(repair)
            except Exception:
                if may_raise and not self._only_observes:
                    raise
                self.log_exception("on_repair raised; the reply is delivered all the same")

    def end(self, *, is_whole: bool) -> None:
        """The response is closed. Only the first call does anything, and it never raises."""
        try:
            self._not_ended.pop()
        except IndexError:
            return
        if self.is_off:
            return
        self._conclude("whole" if is_whole else "abandoned")
        if self._outcome == "abandoned":
            self._log(logging.INFO, "the response was closed before its reply had ended")
        if self._capture and (self.report.counts or self.report.error):
            self._save(self._capture)
        self._capture = None
        if tally.current and not (self.is_echo or self.is_foreign):
            tally.current.note_end(self.report)
        if on_end := self._options["on_end"]:
            self._tell(on_end, "on_end")
        if not self.is_echo:
            for subscriber in subscribers(self._options["subscribe"]):
                self._tell(subscriber, "a subscriber")

    def warn_of_unread(self) -> None:
        """A model has streamed in a way that we cannot read. That is logged once for each host."""
        if not self.is_off:
            host = quote(urlsplit(self.report.url or "").netloc)
            warn_once(
                f"wholestream cannot read a model's stream from {host}, so it passes unprotected, "
                "and a cut in it may go unnoticed; the manual's page on SDKs lists what is covered"
            )

    def warn_of_crash(self) -> None:
        """An observer cannot see the app's exception, only that it has stopped reading."""
        self._log(logging.WARNING, "the app stopped reading at bytes that need a repair, and may have crashed on them")

    def log_exception(self, message: str) -> None:
        self._log(logging.ERROR, message, exc_info=True)

    def _add(self, repair: Repair) -> None:
        if len(self.report.repairs) < KEPT_REPAIRS:
            self.report.repairs.append(repair)
        self.report.counts[repair.kind] += 1
        if self._options["on_repair"]:
            self._unannounced.append(repair)

    def _conclude(self, outcome: Outcome) -> None:
        if not self._outcome:
            self._outcome = outcome
            self._seconds = monotonic() - self._started
            self._attempt.end(self.error)
            self._update_report()

    def _update_report(self) -> None:
        if report := self._report:
            self._attempt.write_to(report.attempt_log[-1])
            credited = report.attempt_log[self._credited]
            report.url = credited.url
            report.model = credited.model
            report.request_id = credited.request_id
            report.outcome = self._outcome
            report.observed = self._options["observe"] and not self.is_off
            report.seconds = self._seconds
            report.seconds_to_output = self._seconds_to_output

    def _tell(self, listener: Callable[[Report], object], who: str) -> None:
        try:
            listener(self.report)
        except Exception:
            self.log_exception(f"{who} raised")

    def _save(self, capture: Capture) -> None:
        try:
            path = capture.save()
        except (OSError, ValueError) as error:
            self._log(logging.ERROR, f"the response had a fault, but its body could not be saved: {quote(str(error))}")
        else:
            self._log(
                logging.WARNING, f"the response had a fault, and its body is saved as {path}", about=self._captured
            )

    def _log(
        self,
        level: int,
        message: str,
        *,
        about: AttemptReport | None = None,
        exc_info: bool = False,
        must_show: bool = False,
    ) -> None:
        """The line names the attempt that it is `about`, or else the one that the app gets."""
        if self.is_echo or not (must_show or is_logged(level)):
            return
        report = self.report
        named = about or report
        origin = {"url": named.url, "model": named.model, "request_id": named.request_id}
        fields: dict[str, object] = {"outcome": report.outcome, "observed": report.observed}
        fields |= {name: text and quote(text) for name, text in origin.items()}
        place = " ".join(f"{name}={value}" for name, value in fields.items() if value)
        log(level, f"{message} [{place}]" if place else message, fields, exc_info=exc_info, must_show=must_show)
