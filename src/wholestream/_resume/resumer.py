"""Read a reply over as many attempts as it takes.

The `Planner` chooses each attempt's step, the `Pace` says whether and when it may start, and the `Attempt` decides
which of its events can go out. If every attempt fails, the app gets the good text of the best, and the first error.
"""

from typing import NamedTuple

from wholestream._engine.drops import is_drop, outcome_of
from wholestream._engine.failure import Failure
from wholestream._engine.streamed import Streamed
from wholestream._model.errors import ServerError
from wholestream._model.events import Event, Events
from wholestream._resume.attempt import Attempt
from wholestream._resume.commands import CLOSE, READ, Steps, Wait
from wholestream._resume.delivered import Mismatch
from wholestream._resume.pace import Pace
from wholestream._resume.planner import COULD_ACT_TWICE, Plan, Planner
from wholestream._resume.refusals import GiveUp, Refused, ask
from wholestream._resume.request import Resendable


class _Setback(NamedTuple):
    """The first failure of the reply that the app has, and what its source raised."""

    failure: Failure
    raised: Exception | None


class Resumer:
    """Runs one response's attempts. `run` yields what a shell must do, and the events for the app."""

    def __init__(self, first: Streamed, request: Resendable) -> None:
        """`first` has the engine for the open response."""
        self.write = first.write
        self.error_to_raise: Exception | None = None  # once `run` has ended
        self._streamed = first
        self.reporter = first.reporter
        self._request = request
        self._planner = Planner(first.engine, request)
        self._best = self._planner.first  # the app gets its unreleased events, if no later attempt gets further
        self._setback: _Setback | None = None
        self._unmended: Failure | None = None  # that setback's, while nothing has gone out since
        self._is_closed = False
        self.may_retry_at_once = True

    @property
    def is_closed(self) -> bool:
        """Whether the app has closed the response, or its whole client. Then nothing more may be sent."""
        return self._is_closed or self._request.client.is_closed

    def allow_restarts(self) -> None:
        self._planner.allows_restarts = True

    def tap(self) -> Streamed:
        return self._streamed.tap()

    def run(self) -> Steps:
        first = self._planner.first
        yield from self._read(first, is_first_response=True)
        if not first.failure:
            self.error_to_raise = first.raised if first.raised and not is_drop(first.raised) else None
            return
        try:
            yield from self._try_again(first)
        except GiveUp as why:
            if self._best.failure and self._streamed.spares(self._best.failure):
                self._unmended = None
                yield self._streamed.deliver(self._best.good_text() + self._best.failure.withheld)
                return
            assert self._setback
            failure, raised = self._setback
            self._fail(failure, str(why))
            yield self._streamed.deliver(self._best.good_text() + failure.notice)
            self.error_to_raise = raised or (failure.error if failure.must_raise else None)

    def stop(self) -> None:
        """Call this before the open response is closed, and `close` after that."""
        self._is_closed = True

    def close(self) -> None:
        if self._unmended:
            self._fail(self._unmended, "the stream was closed")
        self.reporter.end(is_whole=self._best.engine.has_read_all)
        self._streamed.close()

    def _fail(self, failure: Failure, why: str) -> None:
        self._unmended = None
        if not self.reporter.error:
            self.reporter.why_not_resumed = why
            self.reporter.fail(failure.error, outcome_of(failure.error), failure.number)

    def _read(self, attempt: Attempt, *, is_first_response: bool = False) -> Steps:
        """Read the open response to its end, and close it."""
        engine = attempt.engine
        is_timed, is_kept = engine.options["stall_timeout"], is_first_response and engine.options["capture"]
        while True:
            if is_timed:
                engine.start_read()
            chunk = yield READ
            if type(chunk) is bytes:
                if is_kept:
                    self.reporter.keep_read(chunk)
                if (events := attempt.take_more(chunk)) is not None:
                    if self._unmended:
                        events = self._note_progress(attempt, events)
                    yield self._streamed.deliver(events) if engine.output.has_faults else events
                    continue
            events = self._note_progress(attempt, attempt.take(chunk))
            # Only the first response is read past its `[DONE]`, where a reader can bound the wait for its end.
            reads_on = is_first_response and type(chunk) is bytes and not (attempt.failure or engine.ending.is_stopped)
            if attempt.has_ended and not reads_on:
                yield CLOSE
                yield self._streamed.deliver(events)
                return
            yield self._streamed.deliver(events) if engine.output.has_faults else events

    def _note_progress(self, attempt: Attempt, events: Events) -> Events:
        """Returns the events for the app, with a restart before them if they begin another reply."""
        is_another_reply = attempt.delivered is not self._best.delivered
        if events and is_another_reply and self._setback:
            events = [Event("restart", b"", value=self._setback.failure.error), *events]
            self._setback = None
        if events:
            self._best, self._unmended = attempt, None
        elif attempt is not self._best and attempt.has_caught_up and not (is_another_reply or self._best.holds_output):
            self._best = attempt
        if attempt.failure:
            self._setback = self._setback or _Setback(attempt.failure, attempt.raised)
            self._unmended = self._setback.failure
        return events

    def _try_again(self, failed: Attempt) -> Steps:
        """Returns once the reply is whole. Otherwise it raises `GiveUp`."""
        pace = Pace(
            self._streamed.options, self._request, at_once=self.may_retry_at_once and not _server_has_failed(failed)
        )
        _check_is_curable(failed)
        while True:
            self._check_is_open()
            self._planner.step_for(self._best.delivered)  # without one, there is no need to wait
            if (seconds := pace.next_wait()) is not None:
                yield Wait(seconds)
                self._check_is_open()
                pace.check()
            plan = None
            try:
                plan = yield from self._planner.plan(self._best.delivered)
                yield from self._make(plan)
            except Refused as refused:
                pace.note_refusal(refused)
                self._take_refusal(refused, plan)
            except Mismatch:
                yield CLOSE
                pace.note_attempt(was_served=True)
                if plan and plan.step == "replay":
                    self._planner.rule_out("replay")
            else:
                pace.note_attempt(was_served=not _server_has_failed(plan.attempt))
                if not plan.attempt.failure:
                    self._unmended = None
                    return
                _check_is_curable(plan.attempt)

    def _make(self, plan: Plan) -> Steps:
        self.reporter.resumed(plan.step, self._best.engine.output.number)
        yield from ask(plan.send)
        if plan.step == "rejoin" and plan.attempt.rejoin:
            plan.attempt.engine.rejoin(plan.attempt.rejoin.test_for_repeats())
            plan.attempt.raised = None
        yield from self._read(plan.attempt)

    def _take_refusal(self, refused: Refused, plan: Plan | None) -> None:
        self._check_is_open()
        if refused.is_about_the_request and plan and plan.step in ("prefill", "rejoin"):
            self._planner.rule_out(plan.step)  # the app's own request may still do
        elif not refused.may_pass:
            raise GiveUp(refused.why)

    def _check_is_open(self) -> None:
        if self.is_closed:
            raise GiveUp("the stream or its client was closed")


def resumer_for(first: Streamed, request: Resendable | None) -> Resumer | None:
    """There is none if no attempt could ever be made. Nothing then needs to be held back."""
    if request and (request.can_be_rejoined or not request.could_act_twice):
        return Resumer(first, request)
    first.reporter.why_not_resumed = COULD_ACT_TWICE if request else "the request cannot be sent again"
    return None


def _server_has_failed(attempt: Attempt) -> bool:
    return attempt.failure is not None and isinstance(attempt.failure.error, ServerError)


def _check_is_curable(attempt: Attempt) -> None:
    assert attempt.failure
    if not attempt.failure.error.retryable or (attempt.raised and not is_drop(attempt.raised)):
        raise GiveUp(f"asking again does not cure this {type(attempt.raised or attempt.failure.error).__name__}")
