"""What the streams of one client know of one target, so that a crowd does not flood a server that is down.

A target is *down* from a refusal until it serves a request. Meanwhile one attempt at a time tries it. That is the
*trial*, and the streams that wait for their own attempt share its result.

A target is *left* from the time that a reply has had to go on to another, until it gives a whole reply again. Meanwhile
new requests go straight to the next target. One of them tries it after 1 s, and then after twice as long each time.
"""

import random
from threading import Lock

from wholestream._resume import clock
from wholestream._resume.setbacks import Setback

_FIRST_WAIT = 0.5  # seconds
_LONGEST_WAIT = 8.0
_LONGEST_TRIAL = 30.0  # after this, another stream stops waiting for its result
_FIRST_ABSENCE = 1.0
_LONGEST_ABSENCE = 30.0


def wait_after(failures: int) -> float:
    """A doubling time. The jitter keeps many clients from returning at once."""
    doubled = _FIRST_WAIT * 2.0 ** min(failures - 1, 16)
    return min(doubled, _LONGEST_WAIT) * random.uniform(0.75, 1)


class Health:
    """Its streams may be in different threads."""

    def __init__(self) -> None:
        self.refusal: Setback | None = None  # that of the latest trial, while the target is down
        self.failed_trials = 0
        self.next_trial = 0.0  # by the clock, as the other times are
        self.asked_until = 0.0  # the server itself has asked us to wait until then
        self._in_a_row = 0
        self._trial_until = 0.0
        self.is_left = False
        self._absence = 0.0  # seconds
        self._left_until = 0.0
        self._lock = Lock()

    def note_served(self) -> None:
        self.refusal = None

    def note_refusal(self, refusal: Setback, *, was_trial: bool) -> None:
        """Only the first refusal and those of trials put the next trial off.

        The others are of requests that were already on their way, or of new ones, which never wait. But a new one that
        is refused when a trial is due has done that trial's work.
        """
        with self._lock:
            now = clock.now()
            overdue = now - max(self.next_trial, self._trial_until)
            is_first = not was_trial and (not self.refusal or overdue > _LONGEST_WAIT)
            if is_first:
                self._in_a_row = 0
            if is_first or was_trial or overdue >= 0:
                self._in_a_row += 1
                self.failed_trials += 1
                self.refusal = refusal
                may_be_sooner = is_first and refusal.asked_wait is not None
                self.next_trial = now if may_be_sooner else now + wait_after(self._in_a_row)
                self.asked_until = 0.0
                self._trial_until = 0.0
            if refusal.asked_wait is not None:
                self.asked_until = max(self.asked_until, now + refusal.asked_wait)
                self.next_trial = max(self.next_trial, self.asked_until)

    def take_trial(self, *, may_be_early: bool) -> bool:
        """Whether the caller makes the next trial, now."""
        with self._lock:
            now = clock.now()
            due = self.asked_until if may_be_early else self.next_trial
            if now < max(due, self._trial_until):
                return False
            self._trial_until = now + _LONGEST_TRIAL
            return True

    def drop_trial(self) -> None:
        """The trial has ended with no result."""
        self._trial_until = 0.0

    def note_left(self, asked_wait: float | None, *, was_visit: bool) -> bool:
        """A reply goes on to another target. Returns whether this one has only now been left."""
        with self._lock:
            is_news = not self.is_left
            if is_news or was_visit:
                self._absence = _FIRST_ABSENCE if is_news else min(self._absence * 2, _LONGEST_ABSENCE)
                self._left_until = clock.now() + min(max(self._absence, asked_wait or 0), _LONGEST_ABSENCE)
            self.is_left = True
            return is_news

    def take_visit(self) -> bool:
        """Of a target that was left: whether the caller's new request is the one that tries it."""
        with self._lock:
            if clock.now() < self._left_until:
                return False
            self._left_until = clock.now() + _LONGEST_TRIAL
            return True

    def drop_visit(self) -> None:
        """The visit has ended with no result."""
        self._left_until = 0.0

    def note_whole(self) -> bool:
        """Returns whether the target is back."""
        with self._lock:
            was_left = self.is_left
            self.is_left = False
            return was_left
