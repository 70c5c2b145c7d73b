"""Decide whether another attempt is made, at which target, and when.

| The failure              | The same target                          | The next target                        |
|--------------------------|------------------------------------------|----------------------------------------|
| It may pass              | Again, but only once if a target is left | Then, or at once for a long asked wait |
| The target is silent     | Only if no target is left                | At once                                |
| It lasts, on this target | No                                       | At once                                |
| It lasts                 | No                                       | No, unless a fallback has said so      |

The last target gets `resume` further attempts. A fallback that refuses the request is passed over, so an earlier target
may become the last again. Within `resume_within`, refusals are not counted, and the targets take turns.

A target that `resume_after` made us leave may only have been slow. So if all the others fail, it gets one last attempt,
with no timer.
"""

from collections.abc import Generator
from math import inf
from typing import Any, cast

import msgspec

from wholestream._delivery.commands import Command, Wait
from wholestream._model.log import warn
from wholestream._model.options import Options
from wholestream._model.report import host_of
from wholestream._model.targets import Fallback, Target
from wholestream._resume import clock
from wholestream._resume.health import Health, wait_after
from wholestream._resume.refusals import GiveUp
from wholestream._resume.request import Resendable
from wholestream._resume.setbacks import Prospect, Setback
from wholestream._resume.targets import targets_for, warn_of_unusable
from wholestream._text.printable import quote

# All of these are seconds.
_LONGEST_ASKED = 60.0  # without `resume_within`, we wait no longer than this at a server's word
_LONGEST_BEFORE_NEXT = 2.0  # nor than this, if another target is left
_GLANCE = 0.1  # between two looks at the target's health
_LAST_TRIAL = 1.0  # past `resume_within`, we still wait so long for the result of another stream's trial
_LONGEST_SILENCE = 600.0  # for an attempt that nothing can replace, if the client has no read timeout


class _Record(msgspec.Struct, eq=False):
    """How one target has done for this reply."""

    target: Target | None  # `None` for the app's own
    health: Health
    failures: int = 0  # those that count against `resume`
    in_a_row: int = 0  # all since we came to it
    is_tried: bool = False
    is_ruled_out: bool = False
    was_cut_short: bool = False  # its latest attempt, by a timer of ours


class Schedule:
    """It is told how each attempt at one reply went, and waits for the next. It raises `GiveUp`."""

    def __init__(self, options: Options, request: Resendable) -> None:
        self.request = request
        self.wait_for_head = 0.0  # how long the latest response took to begin
        self._options = options
        self._fallbacks = cast(list[Fallback], options["fallback"])
        self._current = _Record(None, request.client.memory.health_of(request.host, request.model, request.account))
        self._records: list[_Record] = []  # in the order of their turns; a healthy request never needs them
        self._waits = 0
        self._deadline: float | None = None  # of `resume_within`, from the first failure on
        self._asked_until = 0.0  # the server has asked this stream to wait until then
        self._has_trial = False  # at a target that is down
        self._is_visiting = False  # a target that was left
        if request.signature and self._fallbacks:
            warn_of_unusable(request, self._fallbacks)

    @property
    def target(self) -> Target | None:
        """Where the latest attempt has gone, or after `wait_after`, where the next one goes."""
        return self._current.target

    def begin(self) -> None:
        """Choose the target of a new request. Those that were left get the last turns."""
        if not (self._fallbacks and self._current.health.is_left):
            return
        records = self._all_records()
        for place, record in enumerate(records):
            self._is_visiting = record.health.is_left and record.health.take_visit()
            if self._is_visiting or not record.health.is_left:
                self._current = record
                self._records = records[place:] + records[:place]
                return

    # The timers.

    def patience(self, *, may_move: bool) -> float | None:
        """How long the attempt in hand may bring nothing. It is `None` unless another one could then be made."""
        after = self._options["resume_after"]
        if not after:
            return None
        seconds: float = after * 2 ** min(self._current.failures, 30)
        is_in_time = self._deadline is None or clock.now() + seconds < self._deadline
        if is_in_time and self._current.failures < self._options["resume"]:
            return seconds
        return seconds if may_move and self._untried() else None

    def last_start(self, *, may_move: bool) -> float:
        """The time after which no further attempt can start, so that the timer must not fire."""
        if self._deadline is None or (may_move and self._untried()):
            return inf
        return self._deadline

    @property
    def last_resort(self) -> float | None:
        """The read timeout of an attempt that has no `patience`. Ollama's and Google's clients would wait for ever."""
        if self._options["resume_after"] and self.request.timeouts.get("read") is None:
            return _LONGEST_SILENCE
        return None

    # How an attempt went.

    def note_served(self) -> None:
        """A reply has begun."""
        self._has_trial = False
        self._current.health.note_served()

    def note_refusal(self, setback: Setback) -> None:
        """Only a failure that may pass is shared. After any other, each stream must find out for itself.

        Silence may be a slow reply, and a stream that took another's for its own last attempt would lose that reply.
        """
        if setback.prospect is not Prospect.MAY_PASS:
            self.note_served()
        else:
            self._current.health.note_refusal(setback, was_trial=self._has_trial)
            self._has_trial = False

    def close(self, *, is_whole: bool) -> None:
        health = self._current.health
        if is_whole and health.is_left and health.note_whole():
            warn(f"{self._name_of(self._current)} is back")
        self._drop_claims()

    # The next attempt.

    def wait_after(self, setback: Setback, *, may_move: bool) -> Generator[Command, Any, None]:
        """It returns when the next attempt may start. `may_move` says that another target could give the reply."""
        if self._deadline is None and (within := self._options["resume_within"]):
            self._deadline = clock.now() + within
        shared: Setback | None = setback
        try:
            while shared:
                seconds = self._choose_after(shared, may_move=may_move)
                has_next = may_move and bool(self._untried())
                shared = yield from self._wait_for_turn(clock.now() + seconds, has_next=has_next)
        except GiveUp:
            slow = self._perhaps_only_slow() if may_move and not setback.lasts else None
            if not slow:
                raise
            self.request.check_is_open()
            self._check_time()
            self._leave_for(slow, setback)
            slow.failures = self._options["resume"]  # so this attempt is its last

    def _choose_after(self, setback: Setback, *, may_move: bool) -> float:
        """Choose the next attempt's target, and return how long this stream waits even if that target serves others."""
        record = self._current
        is_free = bool(self._deadline) and setback.is_refusal and setback.prospect is Prospect.MAY_PASS
        record.is_tried = True
        record.in_a_row += 1
        record.is_ruled_out = setback.lasts
        record.was_cut_short = setback.is_cut_short and bool(self._options["resume_after"])
        if not is_free:
            record.failures += 1

        if may_move and self._should_leave(setback):
            following = self._untried()
            if following:
                self._leave_for(following, setback)
                return 0
            following = self._worth_another_turn() if is_free or record.is_ruled_out else None
            if following:
                self._check_time()
                self._leave_for(following, setback)
                return self._next_wait()

        if setback.lasts:
            raise GiveUp(f"{setback.why}, which asking again does not cure")
        self._check_time()
        if record.failures > self._options["resume"]:
            raise GiveUp(f"all of resume={self._options['resume']} is used up")
        return self._wait_at_same_target(setback)

    def _should_leave(self, setback: Setback) -> bool:
        if setback.prospect is Prospect.LASTS:
            is_the_servers_word = setback.is_refusal or setback.is_the_servers_error
            return self._current.target is not None and is_the_servers_word
        if setback.prospect is not Prospect.MAY_PASS or self._is_visiting:
            return True
        return self._current.in_a_row > 1 or (setback.asked_wait or 0) > _LONGEST_BEFORE_NEXT

    def _untried(self) -> _Record | None:
        for record in self._all_records() if self._fallbacks else []:
            if not (record.is_tried or record is self._current):
                return record
        return None

    def _worth_another_turn(self) -> _Record | None:
        records = self._all_records()
        place = records.index(self._current)
        for record in records[place + 1 :] + records[:place]:
            if not record.is_ruled_out and record.failures <= self._options["resume"]:
                return record
        return None

    def _perhaps_only_slow(self) -> _Record | None:
        for record in self._records:
            if record.was_cut_short and record is not self._current and record.failures <= self._options["resume"]:
                return record
        return None

    def _leave_for(self, following: _Record, setback: Setback) -> None:
        record = self._current
        message = f"leaving {self._name_of(record)} for {self._name_of(following)}, since {setback.why}"
        if setback.lasts or setback.is_the_models:  # that says nothing of other requests
            warn(f"for one reply, {message}")
        else:
            if record.health.note_left(setback.asked_wait, was_visit=self._is_visiting):
                warn(message)
            self._is_visiting = False
        self._drop_claims()
        record.in_a_row = 0
        self._asked_until = 0.0
        self._current = following

    def _all_records(self) -> list[_Record]:
        if not self._records:
            self._records.append(self._current)
            for target in targets_for(self.request, self._fallbacks) if self._fallbacks else []:
                account = hash(target.api_key) if target.api_key or target.is_other_host else self.request.account
                health = self.request.client.memory.health_of(host_of(target.url), target.model, account)
                self._records.append(_Record(target, health))
        return self._records

    def _name_of(self, record: _Record) -> str:
        place = record.target or self.request
        return quote(f"{place.model or 'the model'} at {host_of(place.url)}")

    def _drop_claims(self) -> None:
        if self._has_trial:
            self._current.health.drop_trial()
        if self._is_visiting:
            self._current.health.drop_visit()
        self._has_trial = False
        self._is_visiting = False

    # Waiting.

    def _wait_at_same_target(self, setback: Setback) -> float:
        if setback.asked_wait is not None:
            self._check_asked_wait(setback.asked_wait)
            self._asked_until = clock.now() + setback.asked_wait
            is_first_wait = self._waits == 0
            own_wait = self._next_wait()
            # A server that keeps asking for no wait at all must not be flooded.
            return setback.asked_wait if is_first_wait else max(setback.asked_wait, own_wait)
        is_first_cut = self._current.failures == 1 and not (setback.is_refusal or setback.is_the_servers_error)
        if is_first_cut and not self.request.may_be_abandoned:
            return 0
        return self._next_wait()

    def _next_wait(self) -> float:
        self._waits += 1
        return min(wait_after(self._waits), self._seconds_left())

    def _wait_for_turn(self, own_time: float, *, has_next: bool) -> Generator[Command, Any, Setback | None]:
        """Wait until `own_time`, or while the target is down, for its next trial.

        If that trial is another stream's and fails, it counts as this one's, and its setback is returned.
        """
        health = self._current.health
        failed_trials = health.failed_trials
        too_late = clock.now() + _LONGEST_BEFORE_NEXT
        while True:
            refusal = health.refusal
            if refusal is None:
                if clock.now() >= own_time:
                    return None
            elif health.failed_trials != failed_trials:
                return refusal
            elif self._take_trial():
                return None
            elif has_next and max(clock.now(), health.next_trial) > too_late:
                return refusal._replace(prospect=Prospect.SILENT)  # to this stream it is, and the next target is free
            else:
                self._check_next_trial()
            yield Wait(self._until_next_look(own_time))
            self.request.check_is_open()

    def _take_trial(self) -> bool:
        """Whether this stream tries the target now. Once its time is up, it need not wait until a trial is due."""
        if clock.now() < self._asked_until:
            return False
        self._has_trial = self._current.health.take_trial(may_be_early=self._seconds_left() <= 0)
        return self._has_trial

    def _check_next_trial(self) -> None:
        """Give up if the result of the target's next trial would come too late."""
        if self._seconds_left() < -_LAST_TRIAL:
            raise GiveUp("resume_within has passed")
        asked_wait = self._current.health.asked_until - clock.now()
        if asked_wait > 0:
            self._check_asked_wait(asked_wait)

    def _until_next_look(self, own_time: float) -> float:
        """A glance, or less if something is due sooner."""
        now = clock.now()
        due_in = (own_time - now, self._current.health.next_trial - now, self._seconds_left())
        return min([_GLANCE, *(seconds for seconds in due_in if seconds > 0)])

    def _check_time(self) -> None:
        if self._deadline and clock.now() >= self._deadline:
            raise GiveUp("resume_within has passed")

    def _check_asked_wait(self, seconds: float) -> None:
        most = max(self._seconds_left(), 0)
        if seconds > most:
            raise GiveUp(f"the server asks for a wait of more than {most:.0f} s")

    def _seconds_left(self) -> float:
        return _LONGEST_ASKED if self._deadline is None else self._deadline - clock.now()
