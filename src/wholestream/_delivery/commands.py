"""What a delivery asks its pump to do. It yields one command at a time, and is sent the result.

A list of events is a command too: it goes to the app. A delivery yields one after each read, even if it is empty.
"""

from collections.abc import Generator, Mapping
from typing import Any, NamedTuple, Protocol

from wholestream._model.events import Events
from wholestream._model.json import Json


class Read:
    """Read from the open response. The result is bytes, `None` at the end, or the exception that was raised."""


class Close:
    """Close the open response."""


class Wait(NamedTuple):
    """Sleep, unless the app closes the response or its client meanwhile."""

    seconds: float


class Send(NamedTuple):
    """Send the app's request again, or a variant. The result is a `Head`, or the exception that was raised."""

    body: Json | None = None  # in place of the app's
    rejoin: tuple[str, int] | None = None  # get the rest of this response, after this event


class Head(NamedTuple):
    """The head of a response, which is now the open one."""

    status: int
    headers: Mapping[str, str]


class End(NamedTuple):
    """What a delivery returns. The pump closes the response, gives the app these last events, and raises the error."""

    events: Events
    error: Exception | None = None


READ = Read()
CLOSE = Close()
Command = Read | Close | Wait | Send | Events
Steps = Generator[Command, Any, End]


class Delivery(Protocol):
    """Brings one reply to the app."""

    def run(self) -> Steps: ...

    def write(self, events: Events) -> bytes:
        """The events as the app's SDK must get them."""

    def close(self) -> None:
        """The response is closed, whether or not it was read to its end."""
