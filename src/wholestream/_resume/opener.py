"""Get a reply's response, over as many attempts as it takes. This comes before the `Resumer`, and shares its schedule.

With `fallback` or `resume_within`, every failure before the headers is ours. With `resume_after` alone, only silence
is, and the SDK's own retries deal with the rest.
"""

from collections.abc import Generator
from typing import Any, NamedTuple

from wholestream._apis.chat.parse_error import saved_reply
from wholestream._delivery.commands import Command, Overdue, Send
from wholestream._engine.drops import outcome_of
from wholestream._model.options import Options
from wholestream._model.reporter import Reporter
from wholestream._resume import clock
from wholestream._resume.planner import COULD_ACT_TWICE
from wholestream._resume.refusals import GiveUp, Refused, ask
from wholestream._resume.schedule import Schedule

_ANY_STATUS = range(1000)
_NO_FAILURE = range(400)  # the app's client follows its own target's redirects, and we follow no other's


class NoReply(NamedTuple):
    """What the app gets in place of a reply."""

    refused: Refused
    is_final: bool  # we have given up, so the SDK must not ask again


class _Refusal(NamedTuple):
    """An attempt that has got no reply."""

    refused: Refused
    place: int  # in the report's log
    is_passed_over: bool  # a fallback has refused the request, which is not what the app needs to hear


def takes_failures(options: Options) -> bool:
    return bool(options["fallback"] or options["resume_within"])


def is_needed(options: Options, *, is_streamed: bool) -> bool:
    if not options["resume"] or options["observe"]:
        return False
    return takes_failures(options) or (is_streamed and bool(options["resume_after"]))


class Opener:
    """Runs the attempts that get no response."""

    def __init__(self, options: Options, reporter: Reporter, schedule: Schedule, *, is_streamed: bool) -> None:
        self.request = schedule.request
        self._options = options
        self._reporter = reporter
        self._schedule = schedule
        self._is_streamed = is_streamed
        self._failures: list[_Refusal] = []

    def run(self) -> Generator[Command, Any, NoReply | None]:
        """If it returns `None`, the open response is the app's."""
        self._schedule.begin()
        if self._schedule.target:
            self._reporter.sent_to(self._schedule.target)
        try:
            while refused := (yield from self._try()):
                if self._is_the_sdks(refused):
                    return NoReply(refused, is_final=False)
                yield from self._wait_after(refused)
        except GiveUp as why:
            if not self._failures:
                raise RuntimeError("the client was closed before its request got a response") from None
            return self._give_up(str(why))
        except BaseException:
            self._schedule.close(is_whole=False)
            raise
        return None

    def _try(self) -> Generator[Command, Any, Refused | None]:
        schedule = self._schedule
        accepted = range(200, 201) if schedule.target else _NO_FAILURE
        if not takes_failures(self._options):
            accepted = _ANY_STATUS
        send = Send(target=schedule.target, patience=self._patience())
        started = clock.now()
        try:
            yield from ask(send, self.request.timeouts, accepted)
        except Refused as refused:
            return refused
        schedule.wait_for_head = clock.now() - started
        return None

    def _patience(self) -> float | None:
        """An unstreamed reply is silent for as long as it takes to write."""
        if not self._is_streamed:
            return None
        if self.request.could_act_twice:
            return self._schedule.last_resort
        return self._schedule.patience(may_move=True) or self._schedule.last_resort

    def _is_the_sdks(self, refused: Refused) -> bool:
        if not (takes_failures(self._options) or self._failures or isinstance(refused.answer, Overdue)):
            return True
        is_rescued = refused.status == 500 and "parse_error" in self._options["fix"]
        return is_rescued and bool(saved_reply(refused.body, ""))

    def _wait_after(self, refused: Refused) -> Generator[Command, Any, None]:
        schedule = self._schedule
        setback = refused.setback
        is_passed_over = schedule.target is not None and setback.lasts
        self._failures.append(_Refusal(refused, refused.add_to(self._reporter), is_passed_over))
        schedule.note_refusal(setback)
        if self.request.could_act_twice and not setback.was_surely_not_run:
            raise GiveUp(COULD_ACT_TWICE)
        yield from schedule.wait_after(setback, may_move=True)
        self._reporter.resumed("retry", 0, schedule.target)

    def _give_up(self, why: str) -> NoReply:
        """The app gets the first error. But it is not a fallback's refusal, and a 401 of its own target wins."""
        told = [failure for failure in self._failures if not failure.is_passed_over] or self._failures
        refused, place, _ = told[-1] if told[-1].refused.status == 401 else told[0]
        self._schedule.close(is_whole=False)
        self._reporter.why_not_resumed = why
        self._reporter.credit(place)
        self._reporter.fail(refused.error, outcome_of(refused.error), events=0)
        self._reporter.end(is_whole=False)
        return NoReply(refused, is_final=True)
