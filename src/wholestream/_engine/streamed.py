"""One engine for one response, with no second attempt: each step is reported and delivered at once."""

from typing import Self

from wholestream._engine.drops import is_drop, outcome_of
from wholestream._engine.engine import Engine
from wholestream._engine.failure import Failure
from wholestream._model.events import Event, Events
from wholestream._model.reporter import Reporter
from wholestream._wires.amazon import CHUNKS


class Streamed:
    """Has the steps that a pump calls. Each returns the events for the app, a failure's notice included."""

    def __init__(self, engine: Engine, reporter: Reporter) -> None:
        self.engine = engine
        self.reporter = reporter
        self.options = engine.options
        self.write = engine.write
        self.take_more = engine.take_more  # such an event has nothing to report
        engine.wants_only_bytes = True
        self.is_stopped = False  # the source should be closed
        self.error_to_raise: Exception | None = None  # the source's, or a failure that no event can tell the reader of
        engine.answer.on_output = reporter.note_output

    def tap(self) -> Self:
        """An iterator will read the events, so the stream must be an API's."""
        self.engine.detection.insist()
        self.engine.wants_only_bytes = False
        return self

    def start_read(self) -> None:
        self.engine.start_read()

    def feed(self, chunk: bytes) -> Events:
        engine = self.engine
        events, failure = engine.feed(chunk)
        self.is_stopped = engine.ending.is_stopped
        return self.deliver(events, failure) if failure or engine.output.has_faults else events

    def finish(self) -> Events:
        return self.deliver(*self.engine.finish())

    def abort(self, cause: Exception) -> Events:
        events = self.deliver(*self.engine.abort(cause))
        if self.reporter.error or not is_drop(cause):
            self.error_to_raise = cause
        return events

    def close(self) -> None:
        """The source is closed, whether or not it was read."""
        self.reporter.is_foreign = self.engine.detection.is_foreign and self.engine.wire is not CHUNKS
        if self.engine.detection.name == "other" and self._is_unprotected_model():
            self.reporter.warn_of_unread()
        self.reporter.end(is_whole=self.engine.has_read_all)

    def start_over(self, restart: Event) -> None:
        """The source begins the reply again. What the engine holds is discarded, and `restart` goes out first."""
        self.engine = self.engine.for_another_attempt()
        self.engine.output.add(restart)
        self.take_more = self.engine.take_more
        self.tap()

    def deliver(self, events: Events, failure: Failure | None = None) -> Events:
        """These go to the app now, so they are reported. `on_repair` is called last, when the report is complete."""
        if failure:
            events += self.engine.good_text(failure)
        if failure and self.spares(failure):
            events += failure.withheld
            failure = None
        elif failure:
            events += failure.notice
        for event in events:
            for repair in event.repairs:
                self.reporter.add(repair)
        if failure:
            self.reporter.fail(failure.error, outcome_of(failure.error), failure.number)
            self.error_to_raise = failure.error if failure.must_raise else None
        if self.reporter.unannounced:
            self.reporter.announce()
        return events

    def spares(self, failure: Failure) -> bool:
        """An iterator marks half a call as not complete, and refuses to parse it. So its reply need not fail."""
        return failure.is_half_call and self.reporter.is_for_iterator

    def _is_unprotected_model(self) -> bool:
        """Of a foreign stream: whether the app may think that it is protected. An iterator has raised instead."""
        if self.engine.wire is CHUNKS:  # there, a cut is noticed all the same
            return False
        names_model = isinstance(self.engine.sender.request.get("model"), str) or bool(self.reporter.report.model)
        return names_model and self.options["api"] != "other" and not self.engine.detection.refuses_foreign
