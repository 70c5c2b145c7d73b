"""Carry out a delivery's commands. All of our I/O is here, once for sync code and once for async.

Another thread or task may close the response or its client at any time. A command then fails or ends early, the
delivery gives up, and the reader gets the error that it would have got without `resume`.
"""

import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, Self

import anyio
import msgspec

from wholestream._client.closing import aclose_all, close_all
from wholestream._client.drain import adrain, drain
from wholestream._client.protection import Protection
from wholestream._delivery.commands import Command, Head, Send, Wait
from wholestream._engine import errors

_NAP = 0.1  # seconds; nothing tells us when a client is closed, so a wait looks this often


class Source(msgspec.Struct):
    """One response's body."""

    reads: Any  # an iterable of bytes, sync or async
    owner: Any  # what the reads come from; it is closed along with them
    head: Head | None = None  # of the response to a `Send`
    decoded: Callable[[], "Source"] | None = None  # if the reads are compressed, gives a source whose reads are not


class Executor:
    """Holds the open response of a sync client."""

    def __init__(self, protection: Protection, source: Source) -> None:
        self._protection = protection
        self.open(source)

    def open(self, source: Source) -> None:
        self.source: Source | None = source
        self._reads: Iterator[Any] = iter(source.reads)

    def read(self) -> bytes | Exception | None:
        try:
            read = next(self._reads)
        except StopIteration:
            return None
        except Exception as error:
            return error
        return read if type(read) is bytes else _as_bytes(read)

    def do(self, command: Command) -> Any:
        """Carry out any command but a read."""
        try:
            if isinstance(command, Send):
                return self._send(command)
            if isinstance(command, Wait):
                for seconds in _naps(command.seconds, self._protection):
                    time.sleep(seconds)
            else:
                self.close()
        except Exception as error:
            return error
        return None

    def read_ahead(self) -> bytes | None:
        """All of the body, or `None` if its source has raised. Reading then gives what it would have given."""
        reads: list[bytes] = []
        while type(read := self.read()) is bytes:
            reads.append(read)
        self._reads = _again(reads, read)
        return None if read else b"".join(reads)

    def drain(self, network: object) -> None:
        drain(self._reads, network)

    def close(self) -> None:
        source = self.source
        reads = self._reads
        self.source = None
        self._reads = iter(())
        if source:
            close_all(source.owner, reads)

    def _send(self, command: Send) -> Head | None:
        _check_is_open(self._protection)
        assert self._protection.resend
        source: Source = self._protection.resend(command)
        self.open(source)
        if _is_closed(self._protection):
            self.close()
        return source.head


class AsyncExecutor:
    """Holds the open response of an async client."""

    def __init__(self, protection: Protection, source: Source) -> None:
        self._protection = protection
        self._waiting: anyio.CancelScope | None = None  # for a response's head, or for time to pass
        self.open(source)

    def open(self, source: Source) -> None:
        self.source: Source | None = source
        self._reads: AsyncIterator[Any] = aiter(source.reads)

    async def read(self) -> bytes | Exception | None:
        try:
            read = await self._reads.__anext__()
        except StopAsyncIteration:
            return None
        except Exception as error:
            return error
        return read if type(read) is bytes else _as_bytes(read)

    async def do(self, command: Command) -> Any:
        """Carry out any command but a read."""
        try:
            if isinstance(command, Send | Wait):
                with anyio.CancelScope() as self._waiting:
                    return await self._wait_for(command)
                return errors.interrupted()
            await self._close_source()
        except Exception as error:
            return error
        return None

    async def read_ahead(self) -> bytes | None:
        """All of the body, or `None` if its source has raised. Reading then gives what it would have given."""
        reads: list[bytes] = []
        while type(read := await self.read()) is bytes:
            reads.append(read)
        self._reads = _InMemory(_again(reads, read))
        return None if read else b"".join(reads)

    async def drain(self) -> None:
        await adrain(self._reads)

    async def aclose(self) -> None:
        if self._waiting:
            self._waiting.cancel()
        await self._close_source()

    async def _close_source(self) -> None:
        source = self.source
        reads = self._reads
        self.source = None
        self._reads = _InMemory(iter(()))
        if source:
            await aclose_all(source.owner, reads)

    async def _wait_for(self, command: Send | Wait) -> Head | None:
        _check_is_open(self._protection)
        if isinstance(command, Wait):
            for seconds in _naps(command.seconds, self._protection):
                await anyio.sleep(seconds)
            return None
        assert self._protection.resend
        source: Source = await self._protection.resend(command)
        self.open(source)
        if _is_closed(self._protection):
            await self._close_source()
        return source.head


class _InMemory:
    """Reads that need no waiting, for `async for`."""

    def __init__(self, reads: Iterator[bytes]) -> None:
        self._reads = reads

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        for read in self._reads:
            return read
        raise StopAsyncIteration


def _again(reads: list[bytes], end: object) -> Iterator[bytes]:
    yield from reads
    if isinstance(end, Exception):
        raise end


def _is_closed(protection: Protection) -> bool:
    return protection.resendable is not None and protection.resendable.is_closed


def _check_is_open(protection: Protection) -> None:
    if _is_closed(protection):
        raise errors.interrupted()


def _naps(seconds: float, protection: Protection) -> Iterator[float]:
    deadline = time.monotonic() + seconds
    while not _is_closed(protection) and (left := deadline - time.monotonic()) > 0:
        yield min(left, _NAP)
    _check_is_open(protection)


def _as_bytes(chunk: object) -> bytes:
    if not isinstance(chunk, bytes | bytearray | memoryview):
        raise TypeError(
            f"expected bytes, got {type(chunk).__name__}; pass the undecoded body, such as response.iter_bytes() "
            "(httpx), response.iter_content(None) (requests) or response.content.iter_any() (aiohttp)"
        )
    return bytes(chunk)
