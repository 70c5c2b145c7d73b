"""Close whatever a user hands us: a generator, a response, or an iterable with a `close` of its own.

A generator in which another thread or task is waiting cannot be closed. It ends when its source does.
"""

import inspect
from typing import Any

import anyio


def close_all(first: Any, *others: Any) -> None:
    """Close each thing that can be closed, once, even if an earlier one raises."""
    try:
        if hasattr(first, "close") and not getattr(first, "gi_running", False):
            first.close()
    finally:
        if rest := [other for other in others if other is not first]:
            close_all(*rest)


async def aclose_all(*things: Any) -> None:
    """As `close_all`. It finishes even if the task is cancelled."""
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
