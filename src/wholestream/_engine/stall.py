"""Measure how long a stream has sent nothing but heartbeats.

Each heartbeat resets the HTTP library's read timeout, so without this a dead model can be waited for for ever. Only
time spent waiting for the server counts, so a slow reader cannot cause a stall.

Silence is not a stall: a model may think for minutes, and then begin with a chunk that has only its role. So the wait
for a stream's first read does not count, nor does one wait that is longer than the whole timeout, and the first event
of the API is progress even if it is empty.
"""

from time import monotonic

from wholestream._apis.api import Api
from wholestream._engine.heartbeats import is_heartbeat_data
from wholestream._model.errors import StalledError
from wholestream._model.events import Event, Events, MoreText
from wholestream._wires.wire import Wire


class Stall:
    """Is told when each read starts, and what it brought."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._read_started = monotonic()
        self._since_progress = 0.0  # seconds
        self._since_content = 0.0  # seconds in which every read was filler
        self._has_begun = False
        self._has_opened = False  # an event of the API has come
        self._was_silent = False  # since the latest progress

    def start_read(self) -> None:
        self._read_started = monotonic()

    def start_over(self) -> None:
        self._since_progress = 0.0
        self._since_content = 0.0
        self._has_begun = True
        self._was_silent = False

    def end_read(self, events: Events, api: Api, wire: Wire, *, is_filler: bool) -> StalledError | None:
        """Filler, such as spaces, may never complete a heartbeat. But it may also be part of a slow event."""
        are_idle = [_is_idle(event, api, wire) for event in events if type(event) is MoreText or event.kind != "filler"]
        opens_reply = not self._has_opened and any(type(event) is Event and event.kind == "event" for event in events)
        if opens_reply:
            self._has_opened = True
        if opens_reply or not all(are_idle):
            self.start_over()
            return None
        waited = self._wait_that_counts()
        self._since_progress += waited
        self._since_content = self._since_content + waited if is_filler else 0.0
        idle = self._since_progress if are_idle else self._since_content
        if idle <= self._timeout:
            return None
        return StalledError(
            f"the stream stalled: the server sent only heartbeats for more than {self._timeout:g} s (stall_timeout)"
        )

    def _wait_that_counts(self) -> float:
        waited = monotonic() - self._read_started
        if not self._has_begun:
            self._has_begun = True
            return 0.0
        if waited > self._timeout and not self._was_silent:
            self._was_silent = True
            return 0.0
        return waited


def brought_nothing(events: Events, api: Api, wire: Wire, *, is_filler: bool) -> bool:
    """Whether a read has brought none of the reply. One with no event at all may be part of a slow one."""
    if not events:
        return is_filler
    return all((type(event) is Event and event.kind == "filler") or _is_idle(event, api, wire) for event in events)


def _is_idle(event: Event | MoreText, api: Api, wire: Wire) -> bool:
    if type(event) is MoreText:
        return False
    if event.kind in ("event", "dropped"):
        return api.is_idle(event.value)
    if event.kind == "unread":
        return is_heartbeat_data(event.data, event.name, wire)
    return event.kind in ("heartbeat", "muted")
