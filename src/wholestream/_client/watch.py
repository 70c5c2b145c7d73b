"""`observe` and `capture`: look at the reads on their way to an engine."""

from collections.abc import Callable, Iterable
from functools import partial

from wholestream._client.capture import Capture
from wholestream._engine.streamed import Streamed
from wholestream._engine.unstreamed import Unstreamed
from wholestream._model.events import Event, Events, unread
from wholestream._model.options import Options
from wholestream._model.report import Report
from wholestream._model.reporter import Reporter

Decode = Callable[[bytes], Iterable[bytes]]


class Watcher:
    """Has the steps of `Streamed`. When it observes, it returns each read as it came, not the engine's output."""

    def __init__(self, inner: Streamed | Unstreamed, reporter: Reporter, decode: Decode | None) -> None:
        self.options = inner.options
        self.write = inner.write
        self._inner = inner
        self.reporter = reporter
        self._decode = decode  # the reads are still compressed
        self._observes = inner.options["observe"]
        self._has_passed_fault = False  # in the latest read
        self._cause: Exception | None = None  # what the source has raised
        self._is_blind = reporter.is_off  # or the body could not be decoded, which the app will find out by itself

    @property
    def is_stopped(self) -> bool:
        return self._inner.is_stopped and not self._observes

    @property
    def error_to_raise(self) -> Exception | None:
        return self._cause if self._observes else self._inner.error_to_raise

    def tap(self) -> Streamed:
        """The iterators repair, even over a client that only observes or is switched off."""
        self._observes = self._is_blind = False
        self.reporter.stop_observing()
        return self._inner.tap()

    def start_read(self) -> None:
        self._inner.start_read()

    def take_more(self, chunk: bytes) -> None:
        """Every read must be seen here."""

    def feed(self, chunk: bytes) -> Events:
        if not self._observes:
            return self._feed_decoded(chunk)
        events = self._observe(self._feed_decoded, chunk)
        self._has_passed_fault = any(type(event) is Event and _is_repaired(event) for event in events)
        return unread(chunk)

    def finish(self) -> Events:
        return self._end(self._inner.finish)

    def abort(self, cause: Exception) -> Events:
        self._cause = cause
        return self._end(partial(self._inner.abort, cause))

    def close(self) -> None:
        if self._has_passed_fault and not self.reporter.has_ended:
            self.reporter.warn_of_crash()
        self._inner.close()

    @property
    def _is_done(self) -> bool:
        return self._is_blind or self._inner.is_stopped

    def _end(self, step: Callable[[], Events]) -> Events:
        self._has_passed_fault = False
        if self._is_done:
            return []
        if not self._observes:
            return step()
        self._observe(step)
        return []

    def _observe(self, step: Callable[..., Events], *args: object) -> Events:
        """Whatever goes wrong here, the app must get the stream that it would get without us."""
        try:
            return step(*args)
        except Exception:
            self._is_blind = True
            self.reporter.log_exception("the stream cannot be observed any further, and passes on")
            return []

    def _feed_decoded(self, chunk: bytes) -> Events:
        events: Events = []
        for piece in () if self._is_blind else self._decode(chunk) if self._decode else (chunk,):
            self.reporter.keep_read(piece)
            if not self._is_done:
                more = self._inner.take_more(piece)
                events += [more] if more else self._inner.feed(piece)
        return events


def _is_repaired(event: Event) -> bool:
    return event.kind == "muted" or (event.kind == "event" and event.raw is None)


Feeder = Streamed | Unstreamed | Watcher  # what a pump feeds


def new_reporter(options: Options, new_report: Callable[[], Report] = Report, started: float | None = None) -> Reporter:
    return Reporter(options, new_report, Capture(options["capture"]) if options["capture"] else None, started)


def watched(inner: Streamed | Unstreamed, reporter: Reporter, decode: Decode | None = None) -> Feeder:
    """With neither option, the reads go straight to the engine."""
    return Watcher(inner, reporter, decode) if inner.options["observe"] or inner.options["capture"] else inner
