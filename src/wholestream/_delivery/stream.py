"""Deliver a stream with no second attempt: each step of the engine is reported and goes to the app at once."""

from wholestream._delivery.commands import Commands, End
from wholestream._engine.detect import Brief
from wholestream._engine.drops import is_drop, outcome_of
from wholestream._engine.engine import Engine
from wholestream._engine.failure import Cause, Failure
from wholestream._model.events import Event, Events
from wholestream._model.reporter import Reporter
from wholestream._wires.amazon import CHUNKS


class StreamDelivery:
    """Feeds one engine from one response."""

    def __init__(self, brief: Brief, reporter: Reporter) -> None:
        self.engine = Engine(brief, reporter.note_output)
        self._reporter = reporter
        reporter.watch_usage(self.engine.meter.usage)
        self._restart: Event | None = None
        self._error: Exception | None = None  # to raise after the last events

    def run(self, first_read: bytes | None = None) -> Commands:
        """`first_read` is the start of the body, if someone else has already read that."""
        read = first_read
        if read is None:
            read = yield []
        while type(read) is bytes:
            engine = self.engine
            events, failure = engine.feed(read)
            if failure or engine.has_faults or self._restart:
                events = self._hand_over(events, failure)
            if engine.is_stopped:
                return End(events, self._error)
            read = yield events

        if not isinstance(read, Exception):
            return End(self._hand_over(*self.engine.finish()), self._error)
        events = self._hand_over(*self.engine.abort(read))
        is_harmless = is_drop(read) and not self._reporter.error  # the reply was whole before the connection was lost
        return End(events, None if is_harmless else read)

    def start_read(self) -> None:
        self.engine.start_read()

    def start_over(self, restart: Event) -> None:
        """The source begins the reply again. What the engine holds is discarded, and `restart` goes out first."""
        self.engine = Engine(self.engine.brief_for_another_attempt(), self._reporter.note_output)
        self._reporter.watch_usage(self.engine.meter.usage)
        self._restart = restart

    def write(self, events: Events) -> bytes:
        return self.engine.wire.write(events)

    def close(self) -> None:
        end_report(self._reporter, self.engine)

    def _hand_over(self, events: Events, failure: Failure | None) -> Events:
        if self._restart:
            events = [self._restart, *events]
            self._restart = None
        if not failure:
            return report(self._reporter, events)
        end = report_failure(self._reporter, events + self.engine.give_up(failure), failure)
        self._error = end.error
        return end.events


def report(reporter: Reporter, events: Events) -> Events:
    """Report the repairs of some events that go to the app now, and return the events."""
    _add_repairs(reporter, events)
    reporter.announce()
    return events


def report_failure(reporter: Reporter, good_events: Events, failure: Failure) -> End:
    """Report the last events of a stream, and its failure. `on_repair` is called only once the report is complete."""
    if is_spared(reporter, failure):
        return End(report(reporter, good_events + failure.withheld))
    return _report_error(reporter, good_events, failure)


def report_error_alone(reporter: Reporter, failure: Failure) -> End:
    """Report a failure to an app that wants all or nothing. Of the last events, only their repairs say more of it."""
    is_told = failure.exception or any(event.raw != b"" for event in failure.notice)
    if not is_told:  # Cohere's own last event is what tells of its failure
        return _report_error(reporter, failure.last_events, failure)
    repairs = [repair for event in failure.last_events for repair in event.repairs]
    return _report_error(reporter, [Event("filler", b"", repairs=repairs)], failure)


def _report_error(reporter: Reporter, good_events: Events, failure: Failure) -> End:
    events = good_events + failure.notice
    _add_repairs(reporter, events)
    reporter.fail(failure.error, outcome_of(failure.error), failure.number)
    reporter.announce()
    return End(events, failure.exception)


def is_spared(reporter: Reporter, failure: Failure) -> bool:
    """An iterator marks half a call as not complete, and refuses to parse it. So its reply need not fail."""
    return failure.cause is Cause.HALF_CALL and reporter.is_for_iterator


def end_report(reporter: Reporter, engine: Engine) -> None:
    """The response is closed. If a model's stream has passed unread, the app may think that it was protected."""
    if engine.is_foreign and engine.wire is not CHUNKS:  # behind Bedrock's `invoke`, a cut is noticed all the same
        reporter.is_foreign = True
        if _is_unread_model(reporter, engine):
            reporter.warn_of_unread()
    reporter.end(is_whole=engine.has_read_all)


def _is_unread_model(reporter: Reporter, engine: Engine) -> bool:
    brief = engine.brief
    is_meant = brief.options["api"] == "other"
    if engine.api_name != "other" or is_meant or brief.refuses_foreign:  # an iterator has raised instead
        return False
    return isinstance(brief.request.get("model"), str) or bool(reporter.report.model)


def _add_repairs(reporter: Reporter, events: Events) -> None:
    for event in events:
        for repair in event.repairs:
            reporter.add(repair)
