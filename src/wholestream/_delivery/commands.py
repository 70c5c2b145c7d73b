"""What a delivery asks its pump to do. It yields one command at a time, and is sent the result.

The commonest command is a plain list of events, which may be empty. It means: give these to the app, and then read from
the open response. The result is bytes, `None` at the end of the body, or the exception that the read has raised.
"""

from collections.abc import Generator, Mapping
from typing import Any, NamedTuple, Protocol

from wholestream._model.events import Events
from wholestream._model.json import Json
from wholestream._model.targets import Target


class Give(NamedTuple):
    """Give some events to the app, and read nothing."""

    events: Events


class ReadWithin(NamedTuple):
    """Read from the open response. If nothing comes in time, the result is `Overdue`, and the response is lost."""

    seconds: float | None


class Listen(NamedTuple):
    """Wait for more of the open response, and leave it unread. The result is true if surely none has come in time."""

    seconds: float


class Close:
    """Close the open response."""


class Wait(NamedTuple):
    """Sleep, unless the app closes the response or its client meanwhile."""

    seconds: float


class Send(NamedTuple):
    """Send the app's request again, or a variant. The result is a `Head`, or the exception that was raised."""

    body: Json | None = None  # in place of the app's
    rejoin: tuple[str, int] | None = None  # get the rest of this response, after this event
    target: Target | None = None  # in place of the app's own
    patience: float | None = None  # seconds for the head, after which the result is `Overdue`


class Head(NamedTuple):
    """The head of a response, which is now the open one."""

    status: int
    headers: Mapping[str, str]


class Overdue(TimeoutError):
    """The result of a command that was given up after its seconds."""


class Closed(Exception):
    """The result of a `Send`, if the app has closed the response or its client."""

    def __init__(self) -> None:
        super().__init__("the stream or its client was closed")


class End(NamedTuple):
    """What a delivery returns. The pump closes the response, gives the app these last events, and raises the error."""

    events: Events
    error: Exception | None = None


CLOSE = Close()
Command = Events | Give | ReadWithin | Listen | Close | Wait | Send
Commands = Generator[Command, Any, End]


class Delivery(Protocol):
    """Brings one reply to the app."""

    def run(self) -> Commands: ...

    def start_read(self) -> float | None:
        """A read is about to start. Returns the seconds after which it is `Overdue`, if there is a limit.

        This is called only with `stall_timeout` or `resume`, whose timers must not count the app's time.
        """

    def write(self, events: Events) -> bytes:
        """The events as the app's SDK must get them."""

    def close(self) -> None:
        """The response is closed, whether or not it was read to its end."""
