"""Decide whether another attempt is made, and when."""

from collections.abc import Generator
from typing import Any

from wholestream._delivery.commands import Command, Wait
from wholestream._model.options import Options
from wholestream._resume import clock
from wholestream._resume.health import wait_after
from wholestream._resume.refusals import GiveUp
from wholestream._resume.request import Resendable
from wholestream._resume.setbacks import Prospect, Setback

_LONGEST_ASKED = 60.0  # seconds; without `resume_within`, we wait no longer than this at a server's word
_GLANCE = 0.1  # seconds between two looks at the target's health
_LAST_TRIAL = 1.0  # seconds past `resume_within`, in which we still wait for the result of another stream's trial

Waits = Generator[Command, Any, None]


class Schedule:
    """It is told how each attempt at one reply went, and waits for the next. It raises `GiveUp`."""

    def __init__(self, options: Options, request: Resendable) -> None:
        self._options = options
        self.request = request
        self._health = request.client.memory.health_of(request.host, request.model)
        self._failures = 0  # those that count against `resume`
        self._waits = 0
        self._deadline: float | None = None  # of `resume_within`, from the first failure on
        self._asked_until = 0.0  # the server has asked this stream to wait until then
        self._has_trial = False

    def note_served(self) -> None:
        """A reply has begun."""
        self._has_trial = False
        self._health.note_served()

    def note_setback(self, setback: Setback) -> None:
        if not setback.is_refusal:
            return
        if setback.prospect in (Prospect.MAY_PASS, Prospect.SILENT):
            self._health.note_refusal(setback, was_trial=self._has_trial)
            self._has_trial = False
        else:  # it is up, and the other streams must find out for themselves
            self.note_served()

    def close(self) -> None:
        if self._has_trial:
            self._has_trial = False
            self._health.drop_trial()

    def wait_after(self, setback: Setback) -> Waits:
        """It returns when the next attempt may start."""
        if self._deadline is None and (within := self._options["resume_within"]):
            self._deadline = clock.now() + within
        next_setback: Setback | None = setback
        while next_setback:
            self._count(next_setback)
            next_setback = yield from self._wait_for_turn(clock.now() + self._own_wait(next_setback))

    def _count(self, setback: Setback) -> None:
        if setback.prospect in (Prospect.LASTS, Prospect.LASTS_HERE):
            raise GiveUp(setback.why)
        if self._deadline and clock.now() >= self._deadline:
            raise GiveUp("resume_within has passed")
        is_free = self._deadline and setback.is_refusal and setback.prospect is Prospect.MAY_PASS
        if not is_free:
            self._failures += 1
        if self._failures > self._options["resume"]:
            raise GiveUp(f"all of resume={self._options['resume']} is used up")

    def _own_wait(self, setback: Setback) -> float:
        """How long this stream waits even if the target serves others."""
        if setback.asked_wait is not None:
            self._check_asked_wait(setback.asked_wait)
            self._asked_until = clock.now() + setback.asked_wait
            return setback.asked_wait
        is_first_cut = self._failures == 1 and not (setback.is_refusal or setback.is_the_servers_error)
        if is_first_cut and not self.request.may_be_abandoned:
            return 0
        self._waits += 1
        return min(wait_after(self._waits), self._seconds_left())

    def _wait_for_turn(self, own_time: float) -> Generator[Command, Any, Setback | None]:
        """Wait until `own_time`, or while the target is down, for its next trial.

        If that trial is another stream's and fails, it counts as this one's, and its setback is returned.
        """
        health = self._health
        failed_trials = health.failed_trials
        while True:
            now = clock.now()
            left = self._seconds_left()
            if not health.refusal:
                if now >= own_time:
                    return None
            elif health.failed_trials != failed_trials:
                return health.refusal
            elif now >= self._asked_until and health.take_trial(may_be_early=left <= 0):
                self._has_trial = True
                return None
            elif left < -_LAST_TRIAL:
                raise GiveUp("resume_within has passed")
            elif health.asked_until > now:
                self._check_asked_wait(health.asked_until - now)
            due = (own_time - now, health.next_trial - now, left)
            yield Wait(min([_GLANCE, *(seconds for seconds in due if seconds > 0)]))
            self.request.check_is_open()

    def _check_asked_wait(self, seconds: float) -> None:
        most = max(self._seconds_left(), 0)
        if seconds > most:
            raise GiveUp(f"the server asks for a wait of more than {most:.0f} s")

    def _seconds_left(self) -> float:
        return _LONGEST_ASKED if self._deadline is None else self._deadline - clock.now()
