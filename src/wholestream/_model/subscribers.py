"""`subscribe`: the functions that hear the report of every response in the process."""

from collections.abc import Callable, Sequence
from typing import Self

from wholestream._model.options import is_plain_function
from wholestream._model.report import Report

Subscriber = Callable[[Report], object]

# It needs no lock, which a response that the garbage collector ends could not take. Copying it is one step.
_subscriptions: dict["Subscription", Subscriber] = {}


class Subscription:
    """What `subscribe` returns. Leaving it as a context manager calls `undo`."""

    def undo(self) -> None:
        """The function hears no more."""
        _subscriptions.pop(self, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.undo()


def subscribe(function: Callable[[Report], object]) -> Subscription:
    """Call a function with the `Report` of every response in the process when it ends, whoever wrapped its client.

    Unlike `on_end`, no other setting replaces it. An exception from it is logged.
    """
    if not is_plain_function(function):
        raise TypeError(f"subscribe() needs a plain (not async) callable that takes a Report, not {function!r}")
    _subscriptions[subscription := Subscription()] = function
    return subscription


def subscribers(more: Sequence[Subscriber]) -> list[Subscriber]:
    """Those of the process and `more`, each once."""
    if not (_subscriptions or more):
        return []
    subscribers = [*_subscriptions.copy().values(), *more]
    return [subscriber for position, subscriber in enumerate(subscribers) if subscriber not in subscribers[:position]]
