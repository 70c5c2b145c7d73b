"""What a fake sends for one request, and its reads in this process, sync or async."""

import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import anyio

PAUSE = 0.05  # seconds between the heartbeats of a stall
LONGEST_STALL = 60  # seconds, so that a test which waits for its end does end
_DROP_MESSAGE = "the fake has dropped the connection"

_SILENCE_MESSAGE = "the fake has gone silent"


class Errors(NamedTuple):
    """The classes by which a reader learns of a dropped connection, and of silence."""

    drop: type[Exception] = ConnectionResetError
    timeout: type[Exception] = TimeoutError


_BUILT_IN = Errors()


class FakeResponse(NamedTuple):
    """A response, and what happens after its reads."""

    status: int | None  # `None` if not even a head is sent
    media_type: str
    reads: list[bytes]
    drops: bool = False
    heartbeat: bytes = b""  # with one, it stalls
    goes_silent: bool = False  # in this process there is no socket to wait on, so the read times out at once

    def steps(self) -> Iterator[bytes | None]:
        """Each read in turn, with `None` wherever the sender should pause."""
        yield from self.reads
        if not self.heartbeat:
            return
        for _ in range(round(LONGEST_STALL / PAUSE)):
            yield None
            yield self.heartbeat

    def raise_at_end(self, errors: Errors) -> None:
        if self.drops:
            raise errors.drop(_DROP_MESSAGE)
        if self.goes_silent:
            raise errors.timeout(_SILENCE_MESSAGE)


def reads_of(response: FakeResponse, errors: Errors = _BUILT_IN) -> Iterator[bytes]:
    for step in response.steps():
        if step is None:
            time.sleep(PAUSE)
        else:
            yield step
    response.raise_at_end(errors)


class AsyncFakeReads:
    """A response's reads, async. This is no generator, since trio would warn when a test leaves one early."""

    def __init__(self, response: FakeResponse, errors: Errors = _BUILT_IN) -> None:
        self._steps = response.steps()
        self._response = response
        self._errors = errors

    def __aiter__(self) -> "AsyncFakeReads":
        return self

    async def __anext__(self) -> bytes:
        for step in self._steps:
            if step is not None:
                return step
            await anyio.sleep(PAUSE)
        self._response.raise_at_end(self._errors)
        raise StopAsyncIteration


def as_httpx_response(request: Any, response: FakeResponse) -> Any:
    """A response of the request's own library, httpx or httpx2, that a sync or an async client can read."""
    library = sys.modules[type(request).__module__.partition(".")[0]]
    errors = Errors(library.RemoteProtocolError, library.ReadTimeout)
    if response.status is None:
        response.raise_at_end(errors)
    methods = {
        "__iter__": lambda _: reads_of(response, errors),
        "__aiter__": lambda _: AsyncFakeReads(response, errors),
    }
    # The base classes are known only now, since they are the library's.
    body_class = type("FakeBody", (library.SyncByteStream, library.AsyncByteStream), methods)
    return library.Response(response.status, headers={"content-type": response.media_type}, stream=body_class())
