"""Close whatever a user hands us: a generator, a response, or an iterable with a `close` of its own.

A generator in which another thread or task is waiting cannot be closed. It ends when its source does.
"""

import inspect
from typing import Any

import anyio


def close_all(*things: Any) -> None:
    """Close each thing that can be, even if an earlier one raises. The same thing twice in a row is closed once."""
    previous = None
    waiting = iter(things)
    try:
        for thing in waiting:
            if thing is not previous and hasattr(thing, "close") and not getattr(thing, "gi_running", False):
                thing.close()
            previous = thing
    except BaseException:
        close_all(*waiting)
        raise


async def aclose_all(*things: Any) -> None:
    """Close each thing that can be, sync or async. It finishes even if the task is cancelled."""
    with anyio.CancelScope(shield=True):
        await _aclose_all(*things)


async def _aclose_all(first: Any, *others: Any) -> None:
    try:
        close = getattr(first, "aclose", None) or getattr(first, "close", None)
        if close and not getattr(first, "ag_running", False) and inspect.isawaitable(closing := close()):
            await closing
    finally:
        if rest := [other for other in others if other is not first]:
            await _aclose_all(*rest)
