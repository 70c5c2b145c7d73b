"""`subscribe`: the functions that hear the report of every response in the process."""

from collections.abc import Callable, Sequence
from typing import Self

from wholestream._model.options import is_plain_function
from wholestream._model.report import Report

Subscriber = Callable[[Report], object]

# There is no lock, which a response that the garbage collector ends could not take. Copying a dict is one step.
_subscriptions: dict["Subscription", Subscriber] = {}


class Subscription:
    """What `subscribe` returns. Leaving it as a context manager calls `undo`."""

    def undo(self) -> None:
        """Stop calling the function."""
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
    subscription = Subscription()
    _subscriptions[subscription] = function
    return subscription


def subscribers(more: Sequence[Subscriber]) -> list[Subscriber]:
    """The subscribers of the process, and then those in `more`, each once."""
    if not _subscriptions and not more:
        return []
    unique: list[Subscriber] = []  # not a set, since a callable need not be hashable
    for subscriber in [*_subscriptions.copy().values(), *more]:
        if subscriber not in unique:
            unique.append(subscriber)
    return unique
