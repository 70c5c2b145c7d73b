"""Choose the step that the next attempt takes.

- A *rejoin* gets the rest of the same response.
- A *retry* sends the request again, when nothing has been delivered.
- A *prefill* asks the server to continue the delivered text.
- A *replay* sends the request again, and must repeat what was delivered.
- A *restart* sends it again, and the app is told to discard what it has.
"""

from collections.abc import Generator
from typing import Any, Literal, NamedTuple

from wholestream._engine.engine import Engine
from wholestream._model.errors import RejectedError
from wholestream._resume.attempt import Attempt
from wholestream._resume.commands import Command, Send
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
    """What to send, and the attempt that will read the response."""

    step: Step
    send: Send
    attempt: Attempt


class Planner:
    """Knows which steps the request allows, and which have already failed."""

    def __init__(self, engine: Engine, request: Resendable) -> None:
        self.allows_restarts = False
        self._why_not_resent = COULD_ACT_TWICE if request.can_be_rejoined and request.could_act_twice else ""
        self._request = request
        self._ruled_out: set[Step] = set() if request.api.resume_rules.can_replay else {"replay"}
        prefill_rules = request.api.prefill_rules if engine.options["prefill"] and not request.is_fixed else None
        self._prefill = (
            Prefill(request, prefill_rules) if prefill_rules and prefill_rules.allows(request.body) else None
        )
        seam = Seam(Delivered(engine.options["max_event_bytes"]), Debt({}), holds_words=self._prefill is not None)
        self.first = self._latest = Attempt(engine, request, seam)

    def rule_out(self, step: Step) -> None:
        self._ruled_out.add(step)

    def step_for(self, delivered: Delivered) -> Step:
        """The best step that applies. If there is none, it raises `GiveUp`."""
        self._why_not_resent = self._why_not_resent or self._latest.why_not_resent
        if self._can_rejoin():
            return "rejoin"
        if self._why_not_resent:
            raise GiveUp(self._why_not_resent)
        if delivered.is_empty:
            return "retry"
        if delivered.is_known and (step := self._seamless_step(delivered)):
            return step
        if self.allows_restarts:
            return "restart"
        raise GiveUp("what was delivered can be neither repeated nor continued; see the options hold and restarts")

    def plan(self, delivered: Delivered) -> Generator[Command, Any, Plan]:
        """It raises `GiveUp`, or `Refused` if a prefill cannot be prepared just now."""
        step, latest = self.step_for(delivered), self._latest
        if step == "rejoin" and latest.rejoin:
            return Plan(step, Send(rejoin=latest.rejoin.point), latest)
        send, seam = Send(), Seam(delivered, Debt(delivered.texts()), holds_words=self._prefill is not None)
        if step == "restart":
            seam = seam.anew()
        elif step == "prefill":
            if not (prefill := (yield from self._prepare_prefill(delivered))):
                self.rule_out(step)
                return (yield from self.plan(delivered))
            send, seam = prefill
        may_start_over = step == "replay" and self.allows_restarts
        self._latest = Attempt(latest.engine.for_another_attempt(), self._request, seam, may_start_over=may_start_over)
        return Plan(step, send, self._latest)

    def _prepare_prefill(self, delivered: Delivered) -> Generator[Command, Any, tuple[Send, Seam] | None]:
        assert self._prefill
        try:
            return (yield from self._prefill.plan(delivered))
        except Refused as refused:
            if not refused.is_about_the_request:
                raise
        return None

    def _can_rejoin(self) -> bool:
        rejoin, failure = self._latest.rejoin, self._latest.failure
        # Joining again would only repeat the event that says so, or the reply that was rejected.
        has_failed_for_good = failure and (failure.is_declared or failure.is_from_stage)
        return bool(rejoin and rejoin.point and not has_failed_for_good and "rejoin" not in self._ruled_out)

    def _seamless_step(self, delivered: Delivered) -> Step | None:
        error = self._latest.failure and self._latest.failure.error
        if isinstance(error, RejectedError) and error.kind == "loop":  # either step would keep the loop in the reply
            return None
        settings = self._latest.engine.sender.api.resume_rules.settings(self._request.body)
        has_seed = any(settings.get(name) is not None for name in _SEEDS)
        may_repeat = has_seed or settings.get("temperature") == 0 or delivered.text_events <= _FEW_EVENTS
        steps: list[Step] = ["prefill"] if self._prefill and text_to_prefill(delivered) else []
        if may_repeat:  # a seed asks for one certain reply, and a prefill would draw other random numbers
            steps.insert(0 if has_seed else 1, "replay")
        return next((step for step in steps if step not in self._ruled_out), None)
