"""What a fake sends for one request, and its reads in this process, sync or async."""

import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import anyio

PAUSE = 0.05  # seconds between the heartbeats of a stall
_LONGEST_STALL = 60  # seconds, so that a test which waits for its end does end
_DROP_MESSAGE = "the fake has dropped the connection"

MakeDrop = Callable[[str], Exception]  # makes the error by which a reader learns of a dropped connection


class FakeResponse(NamedTuple):
    """A response, and what happens after its reads."""

    status: int
    media_type: str
    reads: list[bytes]
    drops: bool = False
    heartbeat: bytes = b""  # with one, it stalls

    def steps(self) -> Iterator[bytes | None]:
        """Each read in turn, with `None` wherever the sender should pause."""
        yield from self.reads
        if not self.heartbeat:
            return
        for _ in range(round(_LONGEST_STALL / PAUSE)):
            yield None
            yield self.heartbeat


def reads_of(response: FakeResponse, make_drop: MakeDrop = ConnectionResetError) -> Iterator[bytes]:
    for step in response.steps():
        if step is None:
            time.sleep(PAUSE)
        else:
            yield step
    if response.drops:
        raise make_drop(_DROP_MESSAGE)


class AsyncFakeReads:
    """A response's reads, async. This is no generator, since trio would warn when a test leaves one early."""

    def __init__(self, response: FakeResponse, make_drop: MakeDrop = ConnectionResetError) -> None:
        self._steps = response.steps()
        self._drops = response.drops
        self._make_drop = make_drop

    def __aiter__(self) -> "AsyncFakeReads":
        return self

    async def __anext__(self) -> bytes:
        for step in self._steps:
            if step is not None:
                return step
            await anyio.sleep(PAUSE)
        if self._drops:
            raise self._make_drop(_DROP_MESSAGE)
        raise StopAsyncIteration


def as_httpx_response(request: Any, response: FakeResponse) -> Any:
    """A response of the request's own library, httpx or httpx2, that a sync or an async client can read."""
    library = sys.modules[type(request).__module__.partition(".")[0]]
    methods = {
        "__iter__": lambda _: reads_of(response, library.RemoteProtocolError),
        "__aiter__": lambda _: AsyncFakeReads(response, library.RemoteProtocolError),
    }
    # The base classes are known only now, since they are the library's.
    body_class = type("FakeBody", (library.SyncByteStream, library.AsyncByteStream), methods)
    return library.Response(response.status, headers={"content-type": response.media_type}, stream=body_class())
