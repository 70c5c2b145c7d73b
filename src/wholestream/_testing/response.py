"""What a fake sends for one request, and its reads in this process, sync or async."""

import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import anyio

PAUSE = 0.05  # seconds between the heartbeats of a stall
_LONGEST_STALL = 60  # seconds, so that a test which waits for its end does end

MakeDrop = Callable[[str], Exception]


class Answer(NamedTuple):
    """A response, and what happens after its reads."""

    status: int
    media_type: str
    reads: list[bytes]
    drops: bool = False
    heartbeat: bytes = b""  # with one, it stalls

    def steps(self) -> Iterator[bytes | None]:
        """`None` is a pause."""
        yield from self.reads
        for _ in range(round(_LONGEST_STALL / PAUSE) if self.heartbeat else 0):
            yield None
            yield self.heartbeat


def reads_of(answer: Answer, make_drop: MakeDrop = ConnectionResetError) -> Iterator[bytes]:
    for step in answer.steps():
        if step is None:
            time.sleep(PAUSE)
        else:
            yield step
    if answer.drops:
        raise make_drop("the fake has dropped the connection")


class AsyncReads:
    """Not a generator, which trio would warn of when a test leaves the stream early."""

    def __init__(self, answer: Answer, make_drop: MakeDrop = ConnectionResetError) -> None:
        self._steps = answer.steps()
        self._make_drop = make_drop if answer.drops else None

    def __aiter__(self) -> "AsyncReads":
        return self

    async def __anext__(self) -> bytes:
        for step in self._steps:
            if step is not None:
                return step
            await anyio.sleep(PAUSE)
        raise self._make_drop("the fake has dropped the connection") if self._make_drop else StopAsyncIteration


def response_to(request: Any, answer: Answer) -> Any:
    """A response of the request's library, for a sync or an async client."""
    library = sys.modules[type(request).__module__.partition(".")[0]]
    methods = {
        "__iter__": lambda _: reads_of(answer, library.RemoteProtocolError),
        "__aiter__": lambda _: AsyncReads(answer, library.RemoteProtocolError),
    }
    body = type("Body", (library.SyncByteStream, library.AsyncByteStream), methods)
    return library.Response(answer.status, headers={"content-type": answer.media_type}, stream=body())
