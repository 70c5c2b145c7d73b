"""Choose the step that the next attempt takes.

- A *rejoin* gets the rest of the same response.
- A *retry* sends the request again, when nothing has been delivered.
- A *prefill* asks the server to continue the delivered text.
- A *replay* sends the request again, and must repeat what was delivered.
- A *restart* sends it again, and the app is told to discard what it has.
"""

from collections.abc import Generator
from typing import Any, Literal, NamedTuple

from wholestream._delivery.commands import Command, Send
from wholestream._engine.failure import Cause
from wholestream._model.errors import MalformedError, RejectedError
from wholestream._model.options import Options
from wholestream._model.targets import Target
from wholestream._resume.attempt import Attempt
from wholestream._resume.attempts import Attempts
from wholestream._resume.delivered import Debt, Delivered
from wholestream._resume.prefill import Prefill, text_to_prefill
from wholestream._resume.refusals import GiveUp, Refused
from wholestream._resume.request import Resendable
from wholestream._resume.splicer import Seam

Step = Literal["rejoin", "retry", "prefill", "replay", "restart"]

COULD_ACT_TWICE = "the request has tools or state on the server, so a second one could act twice"
_SEEDS = ("seed", "random_seed")  # the second is Mistral's
_FEW_EVENTS = 3  # so short a start may well come again, even when it is sampled


class Plan(NamedTuple):
    """What to send, and how its response meets the reply that the app has."""

    step: Step
    send: Send
    seam: Seam | None  # `None` for a rejoin, in which the same attempt reads on


class Planner:
    """Knows which steps the request allows, and which have already failed."""

    def __init__(self, options: Options, request: Resendable, *, allows_restarts: bool) -> None:
        self._request = request
        self._limit = options["max_event_bytes"]
        self._allows_restarts = allows_restarts
        self._ruled_out: set[Step] = set()
        if not request.api.resume_rules.can_replay:
            self.rule_out("replay")
        self._prefill: Prefill | None = None
        rules = request.api.prefill_rules
        if options["prefill"] and rules and not request.is_fixed and rules.allows(request.body):
            self._prefill = Prefill(request, rules)

    def first_seam(self) -> Seam:
        """The seam of an attempt that begins the reply."""
        return Seam(Delivered(self._limit), Debt({}), holds_words=self._prefill is not None)

    def rule_out(self, step: Step) -> None:
        self._ruled_out.add(step)

    def can_begin_again(self, attempts: Attempts) -> bool:
        """Whether a new reply could take the place of this one, so that any target could give it."""
        if attempts.why_not_resent or self._request.could_act_twice:
            return False
        return self._allows_restarts or attempts.delivered.is_empty

    def can_replace(self, attempts: Attempts) -> bool:
        """Whether another attempt could surely take the latest one's place. A replay or a prefill only might."""
        return self.can_begin_again(attempts) or self._can_rejoin(attempts.latest)

    def step_for(self, attempts: Attempts, target: Target | None) -> Step:
        """The best step that applies. A fallback gets only a retry or a restart. It raises `GiveUp`."""
        if target is None and self._can_rejoin(attempts.latest):
            return "rejoin"
        if self._request.can_be_rejoined and self._request.could_act_twice:
            raise GiveUp(COULD_ACT_TWICE)
        if attempts.why_not_resent:
            raise GiveUp(attempts.why_not_resent)
        if attempts.delivered.is_empty:
            return "retry"
        if target is None and attempts.best.is_at_own_target:
            for step in self._seamless_steps(attempts.latest, attempts.delivered):
                if step not in self._ruled_out:
                    return step
        if self._allows_restarts:
            return "restart"
        raise GiveUp("what was delivered can be neither repeated nor continued; see the options hold and restarts")

    def plan(self, attempts: Attempts, target: Target | None) -> Generator[Command, Any, Plan]:
        """It raises `GiveUp`, or `Refused` if a prefill cannot be prepared just now."""
        step = self.step_for(attempts, target)
        delivered = attempts.delivered
        if step == "rejoin":
            return Plan(step, Send(rejoin=attempts.latest.rejoin_point), None)
        if step == "restart":
            return Plan(step, Send(target=target), self.first_seam())
        if step == "prefill":
            if prefill := (yield from self._prepare_prefill(delivered)):
                return Plan(step, *prefill)
            self.rule_out(step)
            return (yield from self.plan(attempts, target))
        seam = Seam(delivered, Debt(delivered.texts()), holds_words=self._prefill is not None)
        return Plan(step, Send(target=target), seam)

    def _prepare_prefill(self, delivered: Delivered) -> Generator[Command, Any, tuple[Send, Seam] | None]:
        assert self._prefill
        try:
            return (yield from self._prefill.plan(delivered))
        except Refused as refused:
            if not refused.is_about_the_request:
                raise
        return None

    def _can_rejoin(self, latest: Attempt) -> bool:
        if latest.rejoin_point is None or "rejoin" in self._ruled_out or not latest.is_at_own_target:
            return False
        # Otherwise, joining again would only repeat the event that says so, or the reply that was rejected.
        failure = latest.failure
        return failure is None or (failure.cause is Cause.BODY and not isinstance(failure.error, MalformedError))

    def _seamless_steps(self, latest: Attempt, delivered: Delivered) -> list[Step]:
        """The steps that go on from what was delivered, the best first."""
        error = latest.failure.error if latest.failure else None
        is_loop = isinstance(error, RejectedError) and error.kind == "loop"  # either step would keep it in the reply
        if is_loop or isinstance(error, MalformedError) or not delivered.is_known:  # nothing is spliced onto damage
            return []
        prefill: list[Step] = ["prefill"] if self._prefill and text_to_prefill(delivered) else []
        settings = latest.engine.api.resume_rules.settings(self._request.body)
        if any(settings.get(name) is not None for name in _SEEDS):
            return ["replay", *prefill]  # a seed asks for one certain reply, and a prefill would draw other numbers
        if settings.get("temperature") == 0 or delivered.text_events <= _FEW_EVENTS:
            return [*prefill, "replay"]
        return prefill
