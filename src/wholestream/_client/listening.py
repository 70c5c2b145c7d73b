"""Let an iterator find the body under an SDK's stream, where that stream hides its response.

A body begins to be read inside the SDK's `next()`. So the iterator listens while it waits for that call.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Protocol

from wholestream._model.events import Event
from wholestream._model.reporter import Reporter


class Body(Protocol):
    """A wrapped client's body, which an SDK reads."""

    @property
    def reporter(self) -> Reporter: ...

    def allow_restarts(self, on_restart: Callable[[Event], object]) -> bool:
        """Returns whether it can restart. The SDK sees nothing of that but the events of the new reply."""


LISTENER: ContextVar[Callable[[Body], None] | None] = ContextVar("wholestream_listener", default=None)


def introduce(body: Body) -> None:
    """A body begins to be read."""
    if listener := LISTENER.get():
        listener(body)
