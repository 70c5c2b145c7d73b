"""How many attempts one stream may make, and how long it waits before each."""

import random
from time import monotonic

from wholestream._model.options import Options
from wholestream._resume.refusals import GiveUp, Refused
from wholestream._resume.request import Resendable

FIRST_WAIT, LONGEST_WAIT, LONGEST_ASKED = 0.5, 8.0, 60.0  # seconds
STORM = 50  # refusals in a row


class Pace:
    """It is made at the first failure, and is told how each attempt went. It raises `GiveUp`."""

    def __init__(self, options: Options, request: Resendable, *, at_once: bool) -> None:
        self._most = options["resume"]
        self._deadline = options["resume_within"] and monotonic() + options["resume_within"]
        self._memory, self._host = request.client.memory, request.host
        self._at_once = at_once
        self._made = 0
        self._waits = 0
        self._asked: float | None = None  # how long the latest refusal said to wait

    def check(self) -> None:
        if self._made >= self._most:
            raise GiveUp(f"all of resume={self._most} is used up")
        if self._made and self._memory.refusals_by(self._host) >= STORM:
            raise GiveUp(f"the host has refused {STORM} attempts in a row")

    def next_wait(self) -> float | None:
        """What the server asked for, or else a doubling time. The jitter keeps many clients from returning at once."""
        self.check()
        at_once, asked, self._at_once, self._asked = self._at_once, self._asked, False, None
        if at_once:
            return None
        left = self._deadline - monotonic() if self._deadline else LONGEST_ASKED
        if left <= 0:
            raise GiveUp("resume_within has passed")
        self._waits += 1
        if asked is None or not asked >= 0:
            doubled = FIRST_WAIT * 2.0 ** min(self._waits - 1, 16)
            return min(min(doubled, LONGEST_WAIT) * random.uniform(0.75, 1), left)
        if asked > left:
            raise GiveUp(f"the server asks for a wait of more than {left:.0f} s")
        return asked

    def note_refusal(self, refused: Refused) -> None:
        self._asked = refused.asked_wait
        if not (refused.is_unreachable and self._deadline):
            self.note_attempt(was_served=False)

    def note_attempt(self, *, was_served: bool) -> None:
        self._made += 1
        (self._memory.note_success if was_served else self._memory.note_refusal)(self._host)
