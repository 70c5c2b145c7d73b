"""Read a reply over as many attempts as it takes.

Theory of operation
-------------------

The resumer is a delivery: a generator that yields commands, such as "read" and "send the request again", to a pump. It
does no I/O itself, so one version serves sync and async clients, and a test can drive it by hand.

Each response is read by an `Attempt`, with an engine of its own. An attempt does not hand over all that its engine
gives. It holds back what would be hard to take back, such as ids and tool calls, or with `hold` the whole reply. What
does go out is recorded in `Delivered`.

When an attempt fails, its `Failure` is not delivered. Three questions are asked first:

1. Can asking again help with this kind of failure?
2. Is there a step that ends in one whole reply? The `Planner` chooses it, from what has been delivered.
3. May another attempt start, and when? The `Pace` says.

If any answer is no, `GiveUp` is raised. The app then gets the good text of the best attempt, and the first error.

One rule keeps the reply whole. A new attempt *owes* all that was delivered, except for what it was given as prefill.
Nothing of it goes out until it has repeated that `Debt` exactly. If it says anything else, it is discarded, unless the
app has said that the reply may restart.
"""

from collections.abc import Generator
from typing import Any

from msgspec.structs import replace

from wholestream._delivery.commands import CLOSE, Command, Commands, End, Give, Wait
from wholestream._delivery.stream import end_report, is_spared, report, report_failure
from wholestream._engine.detect import Brief
from wholestream._engine.drops import is_drop, outcome_of
from wholestream._engine.engine import Engine
from wholestream._engine.failure import Failure
from wholestream._model.errors import ServerError
from wholestream._model.events import Events
from wholestream._model.reporter import Reporter
from wholestream._resume.attempt import Attempt
from wholestream._resume.attempts import Attempts
from wholestream._resume.delivered import Mismatch
from wholestream._resume.pace import Pace
from wholestream._resume.planner import COULD_ACT_TWICE, Plan, Planner
from wholestream._resume.refusals import GiveUp, Refused, ask
from wholestream._resume.request import Resendable


class Resumer:
    """Runs one reply's attempts."""

    def __init__(self, brief: Brief, reporter: Reporter, request: Resendable, *, allows_restarts: bool) -> None:
        self._options = brief.options
        self._reporter = reporter
        self._request = request
        self._planner = Planner(brief.options, request, allows_restarts=allows_restarts)
        first = Attempt(replace(brief, needs_text=True), request, self._planner.first_seam(), reporter.note_output)
        self._attempts = Attempts(first)
        reporter.watch_usage(first.engine.meter.usage)
        self.engine: Engine = first.engine  # the later ones read the same API, on the same wire

    def run(self) -> Commands:
        last_events = yield from self._read(is_first_response=True)
        first = self._attempts.latest
        if not first.failure:
            is_harmless = first.raised is None or is_drop(first.raised)
            return End(last_events, None if is_harmless else first.raised)
        try:
            return End((yield from self._try_again()))
        except GiveUp as why:
            return self._give_up(str(why))

    def start_read(self) -> None:
        self._attempts.latest.engine.start_read()

    def write(self, events: Events) -> bytes:
        return self.engine.wire.write(events)

    def close(self) -> None:
        failure = self._attempts.failure
        if failure and self._attempts.is_unmended and not self._reporter.error:
            self._reporter.why_not_resumed = "the stream was closed"
            self._reporter.fail(failure.error, outcome_of(failure.error), failure.number)
        end_report(self._reporter, self._attempts.best.engine)

    def _read(self, *, is_first_response: bool = False) -> Generator[Command, Any, Events]:
        """Read the open response to its end, and close it. If it has not failed, its last events are returned."""
        attempts = self._attempts
        attempt = attempts.latest
        engine = attempt.engine
        events: Events = []
        while True:
            read = yield events
            events = attempt.take(read)
            if attempts.failure or attempt.failure:
                events = attempts.note_step(events)
            if engine.has_faults:
                report(self._reporter, events)
            if not attempt.has_ended:
                continue

            # Only the first response is read past its `[DONE]`, where the SDK can bound the wait for its end.
            if is_first_response and type(read) is bytes and not (attempt.failure or engine.is_stopped):
                continue
            yield CLOSE
            if not attempt.failure:
                attempts.is_unmended = False
                return events
            yield Give(events)
            return []

    def _try_again(self) -> Generator[Command, Any, Events]:
        """Returns the last events once the reply is whole. Otherwise it raises `GiveUp`."""
        failure = self._attempts.latest.failure
        assert failure
        _check_is_curable(failure)
        at_once = not (isinstance(failure.error, ServerError) or self._request.may_be_abandoned)
        pace = Pace(self._options, self._request, at_once=at_once)
        while True:
            self._check_is_open()
            self._planner.step_for(self._attempts)  # without one, there is no need to wait
            seconds = pace.next_wait()
            if seconds is not None:
                yield Wait(seconds)
                self._check_is_open()
                pace.check()

            plan = None
            try:
                plan = yield from self._planner.plan(self._attempts)
                last_events = yield from self._carry_out(plan)
            except Refused as refused:
                pace.note_refusal(refused)
                self._take_refusal(refused, plan)
                continue
            except Mismatch:
                yield CLOSE
                pace.note_attempt(was_served=True)
                if plan and plan.step == "replay":
                    self._planner.rule_out("replay")
                continue

            failure = self._attempts.latest.failure
            if not failure:
                pace.note_attempt(was_served=True)
                return last_events
            pace.note_attempt(was_served=not isinstance(failure.error, ServerError))
            _check_is_curable(failure)

    def _carry_out(self, plan: Plan) -> Generator[Command, Any, Events]:
        attempts = self._attempts
        self._reporter.resumed(plan.step, attempts.best.engine.event_count)
        if plan.seam:
            brief = attempts.latest.engine.brief_for_another_attempt()
            on_output = self._reporter.note_output
            attempts.begin(Attempt(brief, self._request, plan.seam, on_output, may_start_over=plan.may_start_over))
        yield from ask(plan.send)
        if not plan.seam:
            attempts.latest.join_again()
        return (yield from self._read())

    def _take_refusal(self, refused: Refused, plan: Plan | None) -> None:
        self._check_is_open()
        if refused.is_about_the_request and plan and plan.step in ("prefill", "rejoin"):
            self._planner.rule_out(plan.step)  # the app's own request may still do
        elif not refused.may_pass:
            raise GiveUp(refused.why)

    def _check_is_open(self) -> None:
        if self._request.is_closed:
            raise GiveUp("the stream or its client was closed")

    def _give_up(self, why: str) -> End:
        best = self._attempts.best
        failure = self._attempts.failure
        assert failure
        if best.failure and is_spared(self._reporter, best.failure):
            failure = best.failure
        elif is_spared(self._reporter, failure):  # the app has more of the reply by now, and that is not whole
            failure = best.failure or self._attempts.latest.failure or failure
        self._attempts.is_unmended = False
        self._reporter.why_not_resumed = why
        return report_failure(self._reporter, best.give_up(), failure)


def why_never_resumed(request: Resendable | None) -> str:
    """Why no attempt could ever be made, if that is so. Then nothing needs to be held back."""
    if request is None:
        return "the request cannot be sent again"
    if request.could_act_twice and not request.can_be_rejoined:
        return COULD_ACT_TWICE
    return ""


def _check_is_curable(failure: Failure) -> None:
    is_the_apps = failure.raised is not None and not is_drop(failure.raised)
    if is_the_apps or not failure.error.retryable:
        raise GiveUp(f"asking again does not cure this {type(failure.raised or failure.error).__name__}")
