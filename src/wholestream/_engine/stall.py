"""Measure how long a stream has sent nothing but heartbeats.

Only time spent waiting for the server counts, so a slow reader cannot cause a stall.
"""

from time import monotonic

from wholestream._model.errors import StalledError


class Stall:
    """Is told when each read starts, and what it brought."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._read_started = monotonic()
        self._since_progress = 0.0  # seconds
        self._progress = False  # the read in hand has brought an event that says something
        self._heartbeat = False  # it has brought a heartbeat

    def start_read(self) -> None:
        self._read_started = monotonic()

    def note_progress(self) -> None:
        self._progress = True

    def note_heartbeat(self) -> None:
        self._heartbeat = True

    def end_read(self) -> StalledError | None:
        self._since_progress = 0.0 if self._progress else self._since_progress + monotonic() - self._read_started
        stalled = self._heartbeat and self._since_progress > self._timeout
        self._progress = self._heartbeat = False
        if not stalled:
            return None
        return StalledError(
            f"the stream stalled: the server sent only heartbeats for more than {self._timeout:g} s (stall_timeout)"
        )
