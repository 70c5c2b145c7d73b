"""Carry out a delivery's commands. All of our I/O is here, once for sync code and once for async.

Another thread or task may close the response or its client at any time. A command then fails or ends early, the
delivery gives up, and the reader gets the error that it would have got without `resume`.
"""

from collections.abc import AsyncIterator, Callable, Generator, Iterator
from math import inf
from time import monotonic, sleep
from typing import Any, Self, TypeVar

import anyio
import anyio.lowlevel
import msgspec

from wholestream._client.closing import aclose_all, close_all
from wholestream._client.connection import Connection, HttpcoreConnection
from wholestream._delivery.commands import Closed, Command, Head, Listen, Overdue, ReadWithin, Send, Wait
from wholestream._engine.drops import is_network_fault
from wholestream._resume.request import Resendable

_NAP = 0.1  # seconds; nothing tells us when a client is closed, so a wait looks this often
_DRAIN = 0.25  # seconds for the end of a body after `[DONE]`, since a server may leave it open
_SLACK = 0.02  # seconds by which a timer may fire early

Read = bytes | Exception | None
_Result = TypeVar("_Result")


class Source(msgspec.Struct):
    """One response's body."""

    reads: Any  # an iterable of bytes, sync or async
    owner: Any  # what the reads come from; it is closed along with them
    connection: Connection | None = None  # with this, a sync read can be given up in time
    head: Head | None = None  # of the response to a `Send`
    decoded: Callable[[], "Source"] | None = None  # if the reads are compressed, gives a source whose reads are not


class Sender(msgspec.Struct):
    """The app's request, and a way to send it."""

    request: Resendable
    send: Callable[[Send], Any]  # gives a `Source`, sync or async


class Executor:
    """Holds the open response of a sync client."""

    def __init__(self, source: Source | None, sender: Sender | None) -> None:
        """Without a `sender`, it must be given no `Send`."""
        self._sender = sender
        self.source: Source | None = None
        if source:
            self.open(source)
        else:
            self._reads: Iterator[Any] = iter(())

    def open(self, source: Source) -> None:
        self.source = source
        self._reads = iter(source.reads)

    def read(self) -> Read:
        try:
            read = next(self._reads)
        except StopIteration:
            return None
        except Exception as error:
            return error
        return read if type(read) is bytes else _as_bytes(read)

    def read_within(self, seconds: float | None) -> Read:
        connection = self.source and self.source.connection
        if seconds is None or not connection:
            return self.read()
        deadline = monotonic() + seconds
        connection.limit(deadline)
        try:
            read = self.read()
        finally:
            connection.limit(None)
        return read if type(read) is bytes else _unless_overdue(read, deadline)

    def run(self, commands: Generator[Command, Any, _Result]) -> _Result:
        """Carry out all of a generator's commands, and return its result. On an exception, the response is closed."""
        result = None
        try:
            while True:
                result = self.do(commands.send(result))
        except StopIteration as stop:
            outcome: _Result = stop.value
            return outcome
        except BaseException:
            self.close()
            raise
        finally:
            commands.close()

    def do(self, command: Command) -> Any:
        """Carry out any command but the usual read."""
        match command:
            case Send():
                return self._send(command)
            case ReadWithin(seconds):
                return self.read_within(seconds)
            case Listen(seconds):
                connection = self.source and self.source.connection
                return isinstance(connection, HttpcoreConnection) and connection.is_quiet_for(seconds)
            case Wait(seconds):
                for nap in _naps(seconds, self._sender):
                    sleep(nap)
            case _:
                try:
                    self.close()
                except Exception as error:
                    _raise_if_the_apps(error)
        return None

    def read_ahead(self) -> bytes | None:
        """All of the body, or `None` if its source has raised. Reading then gives what it would have given."""
        reads: list[bytes] = []
        while type(read := self.read()) is bytes:
            reads.append(read)
        self._reads = _again(reads, read)
        return None if read else b"".join(reads)

    def drain(self) -> None:
        """Read the end of the body after `[DONE]`, so that the connection can go back to the pool."""
        deadline = monotonic() + _DRAIN
        read: Read = b""
        while type(read) is bytes and (left := deadline - monotonic()) > 0:
            read = self.read_within(left)
        _raise_if_the_apps(read)

    def close(self) -> None:
        source = self.source
        reads = self._reads
        self.source = None
        self._reads = iter(())
        if source:
            close_all(source.connection, source.owner, reads)

    def _send(self, command: Send) -> Head | Exception | None:
        if _is_closed(self._sender):
            return Closed()
        assert self._sender
        deadline = monotonic() + (command.patience or inf)
        try:
            source: Source = self._sender.send(command)
        except Exception as error:
            return Closed() if _is_closed(self._sender) else _unless_overdue(error, deadline)
        self.open(source)
        if _is_closed(self._sender):
            self.close()
        return source.head


class AsyncExecutor:
    """Holds the open response of an async client."""

    def __init__(self, source: Source | None, sender: Sender | None) -> None:
        """Without a `sender`, it must be given no `Send`."""
        self._sender = sender
        self.source: Source | None = None
        self._waiting: anyio.CancelScope | None = None  # for a response's head, or for time to pass
        if source:
            self.open(source)
        else:
            self._reads: AsyncIterator[Any] = _InMemory(iter(()))

    def open(self, source: Source) -> None:
        self.source = source
        self._reads = aiter(source.reads)

    async def read(self) -> Read:
        try:
            read = await self._reads.__anext__()
        except StopAsyncIteration:
            return None
        except Exception as error:
            return error
        return read if type(read) is bytes else _as_bytes(read)

    async def read_within(self, seconds: float | None) -> Read:
        if seconds is None:
            return await self.read()
        connection = self.source and self.source.connection
        if not connection:  # a cancel scope costs more, but it ends only this stream of an HTTP/2 connection
            with anyio.move_on_after(seconds):
                return await self.read()
            return Overdue()
        deadline = monotonic() + seconds
        connection.limit(deadline)
        try:
            read = await self.read()
        finally:
            connection.limit(None)
        return read if type(read) is bytes else _unless_overdue(read, deadline)

    async def run(self, commands: Generator[Command, Any, _Result]) -> _Result:
        """Carry out all of a generator's commands, and return its result. On an exception, the response is closed."""
        result = None
        try:
            while True:
                result = await self.do(commands.send(result))
        except StopIteration as stop:
            outcome: _Result = stop.value
            return outcome
        except BaseException:
            await self.aclose()
            raise
        finally:
            commands.close()

    async def do(self, command: Command) -> Any:
        """Carry out any command but the usual read."""
        match command:
            case Send():
                with anyio.CancelScope() as self._waiting:
                    return await self._send(command)
                return Closed()
            case ReadWithin(seconds):
                return await self.read_within(seconds)
            case Listen(seconds):
                connection = self.source and self.source.connection
                return isinstance(connection, HttpcoreConnection) and await connection.ais_quiet_for(seconds)
            case Wait(seconds):
                with anyio.CancelScope() as self._waiting:
                    for nap in _naps(seconds, self._sender):
                        await anyio.sleep(nap)
            case _:
                try:
                    await self._close_source()
                except Exception as error:
                    _raise_if_the_apps(error)
        return None

    async def read_ahead(self) -> bytes | None:
        """All of the body, or `None` if its source has raised. Reading then gives what it would have given."""
        reads: list[bytes] = []
        while type(read := await self.read()) is bytes:
            reads.append(read)
        self._reads = _InMemory(_again(reads, read))
        return None if read else b"".join(reads)

    async def drain(self) -> None:
        """Read the end of the body after `[DONE]`, so that the connection can go back to the pool."""
        with anyio.move_on_after(_DRAIN):
            while type(read := await self.read()) is bytes:
                await anyio.lowlevel.checkpoint()
            _raise_if_the_apps(read)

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
            await aclose_all(source.connection, source.owner, reads)

    async def _send(self, command: Send) -> Head | Exception | None:
        if _is_closed(self._sender):
            return Closed()
        assert self._sender
        deadline = monotonic() + (command.patience or inf)
        try:
            source: Source = await self._sender.send(command)
        except Exception as error:
            return Closed() if _is_closed(self._sender) else _unless_overdue(error, deadline)
        self.open(source)
        if _is_closed(self._sender):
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


def _unless_overdue(read: _Result, deadline: float) -> _Result | Overdue:
    if isinstance(read, Exception) and "Timeout" in type(read).__name__ and monotonic() >= deadline - _SLACK:
        return Overdue()
    return read


def _raise_if_the_apps(result: Read) -> None:
    """A response that is finished with may fail in any way. But an exception of the app's own must reach it."""
    if isinstance(result, Exception) and not is_network_fault(result):
        raise result


def _is_closed(sender: Sender | None) -> bool:
    return sender is not None and sender.request.is_closed


def _naps(seconds: float, sender: Sender | None) -> Iterator[float]:
    deadline = monotonic() + seconds
    while not _is_closed(sender) and (left := deadline - monotonic()) > 0:
        yield min(left, _NAP)


def _as_bytes(chunk: object) -> bytes:
    if not isinstance(chunk, bytes | bytearray | memoryview):
        raise TypeError(
            f"expected bytes, got {type(chunk).__name__}; pass the undecoded body, such as response.iter_bytes() "
            "(httpx), response.iter_content(None) (requests) or response.content.iter_any() (aiohttp)"
        )
    return bytes(chunk)
