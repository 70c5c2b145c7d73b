"""What the resumer asks its shell to do. It yields one command at a time, and is sent the result."""

from collections.abc import Generator, Mapping
from typing import Any, NamedTuple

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


READ, CLOSE = Read(), Close()
Command = Read | Close | Wait | Send | Events  # events go to the app
Steps = Generator[Command, Any, None]
