"""All the attempts at one reply, and which of them the app gets."""

from wholestream._delivery.stream import is_spared
from wholestream._engine.failure import Failure
from wholestream._model.events import Event, Events
from wholestream._model.reporter import Reporter
from wholestream._resume.attempt import Attempt
from wholestream._resume.delivered import Delivered


class Attempts:
    """Follows which attempt has got furthest, and which failure the app is told of if no later one succeeds."""

    def __init__(self, first: Attempt) -> None:
        self.latest = first  # it is the one that is read
        self.best = first  # the app gets its unreleased events, if no later attempt gets further
        self.failure: Failure | None = None  # the first of the reply that the app has
        self.is_unmended = False  # nothing has gone out since the latest failure
        self._why_not_resent = ""

    @property
    def delivered(self) -> Delivered:
        return self.best.delivered

    @property
    def why_not_resent(self) -> str:
        """What some attempt has shown that forbids another, if anything."""
        return self._why_not_resent or self.latest.why_not_resent

    def begin(self, attempt: Attempt) -> None:
        self._why_not_resent = self.why_not_resent
        self.latest = attempt

    def note_step(self, events: Events) -> Events:
        """Take what the latest attempt gives the app. If that begins another reply, a restart is put before it."""
        latest = self.latest
        is_another_reply = latest.delivered is not self.best.delivered
        if events:
            if is_another_reply and self.failure:
                events = [Event("restart", b"", value=self.failure.error), *events]
                self.failure = None
            self.best = latest
            self.is_unmended = False
        elif not is_another_reply and latest.has_caught_up and not self.best.holds_output:
            self.best = latest
        if latest.failure:
            self.failure = self.failure or latest.failure
            self.is_unmended = True
        return events

    def last_word(self, reporter: Reporter) -> tuple[Attempt, Failure]:
        """No further attempt will be made. Returns the one whose events the app gets, and the failure to tell it of."""
        self.is_unmended = False
        best = self.best
        latest = self.latest
        assert self.failure
        if latest.failure and latest.engine.has_ended_at_limit and self.delivered.is_empty:
            return latest, latest.failure  # the server itself has ended this one, and the app must hear why
        if best.failure and is_spared(reporter, best.failure):
            return best, best.failure
        if is_spared(reporter, self.failure):  # the app has more of the reply by now, and that is not whole
            return best, best.failure or latest.failure or self.failure
        return best, self.failure
