"""`resume_after`: measure how long one attempt has brought nothing of the reply.

Only the time that is spent waiting for the server counts, so a slow reader cannot make it fire.
"""

from wholestream._resume import clock

_GRACE = 1.0  # seconds after a finish reason, in which a held reply waits for the end of its stream


class Timer:
    """Is told when each read starts, and whether it brought anything."""

    def __init__(
        self, patience: float | None, last_resort: float | None, wait_for_head: float, last_start: float
    ) -> None:
        """`patience` applies while the timer is armed, if it runs out before the time `last_start`.

        Otherwise `last_resort` is a limit for each single read.
        """
        self.patience = patience
        self.is_armed = False  # another attempt could take this one's place
        self.read_started = clock.now()
        self._last_resort = last_resort
        self._last_start = last_start
        self._quiet = wait_for_head  # seconds
        self._grace_ends: float | None = None

    @property
    def limit(self) -> float:
        """The seconds that have run out, once a read is overdue."""
        return (self.patience if self.is_armed else self._last_resort) or 0

    def start_read(self) -> float | None:
        """Returns how long the read may take."""
        self.read_started = clock.now()
        if self.is_armed and self.patience:
            left = self.patience - self._quiet
            if self.read_started + left < self._last_start:
                return left
            self.patience = None
            self.is_armed = False
        return self._last_resort

    def note_progress(self) -> None:
        self._quiet = 0.0
        self._grace_ends = None

    def grace_left(self) -> float:
        """How much longer a whole reply waits for more. The first call since any progress starts that wait."""
        if self._grace_ends is None:
            self._grace_ends = clock.now() + _GRACE
        return self._grace_ends - clock.now()

    def note_heartbeat(self) -> bool:
        """Returns whether the time has run out."""
        self._quiet += clock.now() - self.read_started
        return self.is_armed and self._quiet >= self.limit
