"""Read the end of the body after `[DONE]`, so that the connection can go back to the pool.

A server may leave the body open instead, so the wait is short. Whatever goes wrong, the reply is whole.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from threading import get_ident
from time import monotonic
from typing import Any

import anyio
import anyio.lowlevel

PATIENCE = 0.25  # seconds


def drain(chunks: Iterator[object], network: Any) -> None:
    """`network` is httpcore's stream for the connection, if there is one."""
    deadline = monotonic() + PATIENCE
    if network is None:
        _discard(chunks, deadline)
        return
    with _reading_until(deadline, network):
        _discard(chunks, deadline)


async def adrain(chunks: AsyncIterator[object]) -> None:
    with suppress(Exception), anyio.move_on_after(PATIENCE):
        async for _ in chunks:
            await anyio.lowlevel.checkpoint()


def _discard(chunks: Iterator[object], deadline: float) -> None:
    with suppress(Exception):
        for _ in chunks:
            if monotonic() > deadline:
                break


@contextmanager
def _reading_until(deadline: float, network: Any) -> Iterator[None]:
    """Shorten this thread's reads. httpcore fixes their timeout when a body starts, and has no way to change it."""
    thread = get_ident()

    def read(max_bytes: int, timeout: float | None = None) -> Any:
        if get_ident() == thread:  # once the body has ended, another thread may get the connection
            timeout = deadline - monotonic()
            if timeout <= 0:
                raise TimeoutError
        return type(network).read(network, max_bytes, timeout)

    attributes = getattr(network, "__dict__", {})
    attributes["read"] = read
    try:
        yield
    finally:
        if attributes.get("read") is read:
            del attributes["read"]
