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
        self._since_content = 0.0  # seconds in which every read was filler
        self._progress = False  # the read in hand has brought an event that says something
        self._heartbeat = False  # it has brought a heartbeat

    def start_read(self) -> None:
        self._read_started = monotonic()

    def note_progress(self) -> None:
        self._progress = True

    def note_heartbeat(self) -> None:
        self._heartbeat = True

    def end_read(self, *, filler: bool) -> StalledError | None:
        """A read of `filler`, such as spaces, may never complete a heartbeat. It may also be part of a slow event."""
        waited = monotonic() - self._read_started
        self._since_progress = 0.0 if self._progress else self._since_progress + waited
        self._since_content = self._since_content + waited if filler and not self._progress else 0.0
        idle = self._since_progress if self._heartbeat else self._since_content
        self._progress = self._heartbeat = False
        if idle <= self._timeout:
            return None
        return StalledError(
            f"the stream stalled: the server sent only heartbeats for more than {self._timeout:g} s (stall_timeout)"
        )
