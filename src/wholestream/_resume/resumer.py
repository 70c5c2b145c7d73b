"""Read a reply over as many attempts as it takes.

Theory of operation
-------------------

The resumer is a delivery: a generator that yields commands, such as "read" and "send the request again", to a pump. It
does no I/O itself, so one version serves sync and async clients, and a test can drive it by hand.

Each response is read by an `Attempt`, with an engine of its own. An attempt does not hand over all that its engine
gives. It holds back what would be hard to take back, such as ids and tool calls, or with `hold` the whole reply. What
does go out is recorded in `Delivered`.

When an attempt fails, its `Failure` is not delivered. Three questions are asked first:

1. Can asking again help with this kind of failure? `setbacks.py` sorts it.
2. Is there a step that ends in one whole reply? The `Planner` chooses it, from what has been delivered.
3. May another attempt start, at which target, and when? The `Schedule` says.

If any answer is no, `GiveUp` is raised. The app then gets the first error. Before it comes the good text of the best
attempt, unless the app has asked for all or nothing. An exception of the app's own is no failure: it is raised at once.

An attempt also fails if its `Timer` fires, which it does only while another attempt could take its place. What fails
before the first response is the `Opener`'s business, and that uses the same schedule.

One rule keeps the reply whole. A new attempt *owes* all that was delivered, except for what it was given as prefill.
Nothing of it goes out until it has repeated that `Debt` exactly. If it says anything else, it is discarded, unless the
app has said that the reply may restart.
"""

from collections.abc import Generator
from typing import Any

from msgspec.structs import replace

from wholestream._delivery.commands import CLOSE, Command, Commands, End, Give, Listen, Overdue
from wholestream._delivery.stream import end_report, is_spared, report, report_error_alone, report_failure
from wholestream._engine import errors
from wholestream._engine.detect import Brief
from wholestream._engine.drops import is_drop, is_the_apps, outcome_of
from wholestream._engine.engine import Engine
from wholestream._model.events import Events
from wholestream._model.reporter import Reporter
from wholestream._resume import clock
from wholestream._resume.attempt import Attempt
from wholestream._resume.attempts import Attempts
from wholestream._resume.delivered import Mismatch
from wholestream._resume.keep_alive import KeepAlive
from wholestream._resume.planner import COULD_ACT_TWICE, Plan, Planner
from wholestream._resume.refusals import GiveUp, Refused, ask
from wholestream._resume.request import Resendable
from wholestream._resume.schedule import Schedule
from wholestream._resume.setbacks import Prospect, Setback, setback_in_stream
from wholestream._resume.splicer import Seam
from wholestream._resume.timer import Timer


class Resumer:
    """Runs one reply's attempts."""

    def __init__(self, brief: Brief, reporter: Reporter, schedule: Schedule, *, allows_restarts: bool) -> None:
        request = schedule.request
        self._reporter = reporter
        self._request = request
        self._allows_restarts = allows_restarts
        self._planner = Planner(brief.options, request, allows_restarts=allows_restarts)
        self._schedule = schedule
        first = self._new_attempt(replace(brief, needs_text=True), self._planner.first_seam())
        self._attempts = Attempts(first)
        self._timer = self._new_timer()
        self._keep_alive = KeepAlive(self._timer.read_started)
        self._key_was_refused = False
        self.engine: Engine = first.engine  # the later ones read the same API, on the same wire

    def run(self) -> Commands:
        try:
            last_events = yield from self._read(is_first_response=True)
            if self._attempts.latest.failure:
                last_events = yield from self._try_again()
        except GiveUp as why:
            return self._give_up(str(why))
        raised = self._attempts.latest.raised
        return End(last_events, None if raised is None or is_drop(raised) else raised)

    def start_read(self) -> float | None:
        self._attempts.latest.engine.start_read()
        return self._timer.start_read()

    def write(self, events: Events) -> bytes:
        return self.engine.wire.write(events)

    def close(self) -> None:
        failure = self._attempts.failure
        if failure and self._attempts.is_unmended and not self._reporter.error:
            self._reporter.why_not_resumed = "the stream was closed"
            self._reporter.fail(failure.error, outcome_of(failure.error), failure.number)
        end_report(self._reporter, self._attempts.best.engine)

    # Reading one response.

    def _read(self, *, is_first_response: bool = False) -> Generator[Command, Any, Events]:
        """Read the open response to its end, and close it. If it has not failed, its last events are returned."""
        attempt = self._attempts.latest
        events: Events = []
        while True:
            read = yield events  # the pump gives these to the app, and then reads
            if isinstance(read, Exception) and self._is_the_apps(read):
                yield from self._stop_for(read)
            events = self._take(read)
            if not (events or attempt.has_ended) and attempt.holds_whole_reply:
                events = yield from self._let_go_if_quiet()
            if attempt.has_ended:
                # Only the first response is read past its `[DONE]`, where the SDK can bound the wait for its end.
                body_goes_on = type(read) is bytes and not (attempt.failure or attempt.engine.is_stopped)
                if not (is_first_response and body_goes_on):
                    return (yield from self._close_response(events))

    def _take(self, read: bytes | Exception | None) -> Events:
        """Give the result of a read to the attempt and its timer. Returns the events for the app."""
        attempt = self._attempts.latest
        engine = attempt.engine
        timer = self._timer
        idle_reads = engine.idle_reads
        if isinstance(read, Overdue):
            events = attempt.time_out(errors.silence(timer.limit))
        else:
            events = attempt.take(read)

        has_progressed = engine.idle_reads == idle_reads
        if has_progressed:
            timer.note_progress()
        elif timer.note_heartbeat() and not attempt.has_ended:
            events += attempt.time_out(errors.silence(timer.limit))

        if events or attempt.failure or self._attempts.failure:
            events = self._hand_over(events)
        if has_progressed and not attempt.has_ended:
            events = self._keep_alive.after_progress(events, engine, clock.now())
        return events

    def _let_go_if_quiet(self) -> Generator[Command, Any, Events]:
        """A held reply has its finish reason. If the server says no more, it goes out without the end of its stream."""
        seconds = self._timer.grace_left()
        is_quiet = seconds <= 0 or (yield Listen(seconds))
        if not is_quiet:
            return []
        return self._hand_over(self._attempts.latest.conclude())

    def _close_response(self, events: Events) -> Generator[Command, Any, Events]:
        """The attempt has ended with these events. If it has failed, they go out now, since another may follow."""
        attempt = self._attempts.latest
        if not attempt.failure:
            yield CLOSE
            self._attempts.is_unmended = False
            return events
        attempt.place = self._reporter.attempt_failed(attempt.failure.error)
        yield CLOSE
        yield Give(events)
        return []

    def _hand_over(self, events: Events) -> Events:
        """Take what the latest attempt gives the app."""
        attempts = self._attempts
        if attempts.failure or attempts.latest.failure:
            events = attempts.note_step(events)
        if self._timer.patience:
            self._timer.is_armed = self._planner.can_replace(attempts)
        if attempts.latest.engine.has_faults:
            report(self._reporter, events)
        if self._keep_alive.has_opened_itself:
            return self._keep_alive.fitted(events)
        return events

    def _is_the_apps(self, raised: Exception) -> bool:
        if isinstance(raised, Overdue):
            return False
        if self._request.is_closed:  # the library may then raise anything
            return False
        return is_the_apps(raised, clock.now() - self._timer.read_started, self._request.timeouts)

    def _stop_for(self, raised: Exception) -> Generator[Command, Any, None]:
        """A read has raised an exception of the app's own. It is raised again, after any good text that was waiting."""
        attempt = self._attempts.latest
        events = []
        if attempt is self._attempts.best and not attempt.holds_reply:
            events = self._hand_over(attempt.give_up())
        self._reporter.why_not_resumed = f"the app has raised {type(raised).__name__}"
        self._reporter.fail(errors.connection_lost(raised), "failed", attempt.engine.event_count)
        yield Give(events)
        raise raised

    # Asking again.

    def _try_again(self) -> Generator[Command, Any, Events]:
        """Returns the last events once the reply is whole. Otherwise it raises `GiveUp`."""
        setback = self._setback_of_latest()
        while True:
            self._request.check_is_open()
            if not setback.lasts:
                self._planner.step_for(self._attempts, self._schedule.target)  # without one, there is no need to wait
            yield from self._schedule.wait_after(setback, may_move=self._planner.can_begin_again(self._attempts))

            plan = None
            try:
                plan = yield from self._planner.plan(self._attempts, self._schedule.target)
                last_events = yield from self._carry_out(plan)
            except Refused as refused:
                setback = self._take_refusal(refused, plan)
            except Mismatch:
                yield CLOSE
                setback = self._take_mismatch(plan)
            else:
                if not self._attempts.latest.failure:
                    return last_events
                setback = self._setback_of_latest()

    def _carry_out(self, plan: Plan) -> Generator[Command, Any, Events]:
        attempts = self._attempts
        schedule = self._schedule
        self._reporter.resumed(plan.step, attempts.best.engine.event_count, schedule.target)
        # No reply of this attempt can have been delivered yet, so whatever let it be made allows another.
        patience = schedule.patience(may_move=self._planner.can_begin_again(attempts)) or schedule.last_resort
        started = clock.now()
        head = yield from ask(plan.send._replace(patience=patience), self._request.timeouts)
        schedule.wait_for_head = clock.now() - started
        self._reporter.note_head(head.status, head.headers)
        schedule.note_served()
        if plan.seam:
            attempts.begin(self._new_attempt(attempts.latest.engine.brief_for_another_attempt(), plan.seam))
        else:
            attempts.latest.join_again()
            self._reporter.watch_usage(attempts.latest.engine.meter.usage)
        self._timer = self._new_timer()
        return (yield from self._read())

    def _new_timer(self) -> Timer:
        schedule = self._schedule
        may_move = self._planner.can_begin_again(self._attempts)
        patience = schedule.patience(may_move=may_move)
        timer = Timer(patience, schedule.last_resort, schedule.wait_for_head, schedule.last_start(may_move=may_move))
        timer.is_armed = bool(patience) and self._planner.can_replace(self._attempts)
        return timer

    def _new_attempt(self, brief: Brief, seam: Seam) -> Attempt:
        on_output = self._reporter.note_output
        attempt = Attempt(brief, self._request, seam, on_output, allows_restarts=self._allows_restarts)
        attempt.is_at_own_target = self._schedule.target is None
        self._reporter.watch_usage(attempt.engine.meter.usage)
        return attempt

    def _setback_of_latest(self) -> Setback:
        attempt = self._attempts.latest
        assert attempt.failure
        return setback_in_stream(attempt.failure.error, ended_at_limit=attempt.engine.has_ended_at_limit)

    def _take_refusal(self, refused: Refused, plan: Plan | None) -> Setback:
        """`plan` is `None` if it was a prefill's probe that was refused."""
        self._schedule.note_refusal(refused.setback)
        self._key_was_refused = refused.status == 401
        if plan is None:
            return refused.setback
        refused.add_to(self._reporter)
        if refused.is_about_the_request and plan.step in ("prefill", "rejoin"):
            self._planner.rule_out(plan.step)  # the app's own request may still do
            return Setback(Prospect.MAY_PASS, refused.setback.why)
        return refused.setback

    def _take_mismatch(self, plan: Plan | None) -> Setback:
        error = errors.not_repeated()
        self._reporter.attempt_failed(error)
        if plan and plan.step == "replay":
            self._planner.rule_out("replay")
        return Setback(Prospect.MAY_PASS, str(error))

    # Giving up.

    def _give_up(self, why: str) -> End:
        attempt, failure = self._attempts.last_word(self._reporter)
        self._reporter.why_not_resumed = why
        self._reporter.credit(attempt.place)
        if self._key_was_refused:
            failure = attempt.engine.reworded(failure, errors.with_expired_key(failure.error))

        is_nothing = attempt.holds_reply and not attempt.engine.has_ended_at_limit
        if is_nothing and not is_spared(self._reporter, failure):
            end = report_error_alone(self._reporter, failure)
        else:
            end = report_failure(self._reporter, attempt.give_up(), failure)
        if self._keep_alive.has_opened_itself:
            return End(self._keep_alive.fitted(end.events), end.error)
        return end


def why_never_resumed(request: Resendable | None) -> str:
    """Why no attempt could ever be made, if that is so. Then nothing needs to be held back."""
    if request is None:
        return "the request cannot be sent again"
    if request.could_act_twice and not request.can_be_rejoined:
        return COULD_ACT_TWICE
    return ""
