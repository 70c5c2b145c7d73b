"""Measure how long a stream has sent nothing but heartbeats.

Only time spent waiting for the server counts, so a slow reader cannot cause a stall.
"""

from time import monotonic

from wholestream._model.errors import StalledError


class Stall:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._waited = 0.0
        self._asked = monotonic()
        self._progress = 0  # the number of real events at the last read

    def listen(self, progress: int) -> None:
        if progress != self._progress:
            self._progress, self._waited = progress, 0.0
        self._asked = monotonic()

    def heard(self, progress: int, *, heartbeat: bool) -> None:
        self._waited += monotonic() - self._asked
        if heartbeat and progress == self._progress and self._waited > self._timeout:
            raise StalledError(
                f"the stream stalled: the server sent only heartbeats for more than {self._timeout:g} s (stall_timeout)"
            )
