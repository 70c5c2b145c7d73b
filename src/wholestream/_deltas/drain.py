"""Read the end of the body after `[DONE]`, so that the connection can go back to the pool.

A server may leave the body open instead, so the wait is short. Whatever goes wrong, the reply is whole.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from threading import get_ident
from time import monotonic
from typing import Any

import anyio
import anyio.lowlevel

PATIENCE = 0.25  # seconds


def drain(pieces: Iterator[bytes], response: Any) -> None:
    deadline, thread = monotonic() + PATIENCE, get_ident()
    network = response.extensions.get("network_stream")

    def read_briefly(max_bytes: int, timeout: float | None = None) -> Any:
        # httpcore fixes the read timeout when a body starts. Another thread may get the connection next.
        return type(network).read(network, max_bytes, PATIENCE if get_ident() == thread else timeout)

    attributes = getattr(network, "__dict__", {})
    attributes["read"] = read_briefly
    try:
        with suppress(Exception):
            while next(pieces, None) is not None and monotonic() < deadline:
                pass
    finally:
        attributes.pop("read", None)


async def adrain(pieces: AsyncIterator[bytes]) -> None:
    with suppress(Exception), anyio.move_on_after(PATIENCE):
        async for _ in pieces:
            await anyio.lowlevel.checkpoint()
