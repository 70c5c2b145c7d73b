"""Drive an engine from a source of bytes, and close the source however that ends."""

import sys
from collections.abc import AsyncIterable, Callable, Iterable, Iterator
from typing import Any, Self

from wholestream._client.closing import aclose_all, close_all
from wholestream._client.drain import adrain, drain
from wholestream._client.listening import introduce
from wholestream._client.watch import Feeder
from wholestream._engine import errors
from wholestream._engine.streamed import Streamed
from wholestream._model.events import Event, Events


class BasePump:
    """What the sync and async pumps share."""

    def __init__(self, feeder: Feeder, owner: object) -> None:
        """`owner` is what the reads come from, such as a response. It is closed along with them."""
        self._feeder = feeder
        self._owner = owner
        self.started = False
        self._tapped = False
        self._write: Callable[[Events], Any] = feeder.write
        self.reporter = feeder.reporter
        self.has_ended = False  # the engine has had its last input
        self._was_interrupted = False  # a read was cancelled
        self._has_raised = False
        self._closed = False

    def __del__(self) -> None:
        """The app has dropped the stream without closing it. Its library closes the connection, and we the report."""
        if not (self._closed or sys.is_finalizing()):
            self._feeder.close()

    def tap(self, *, restarts: bool = False) -> Streamed:
        """From now on, give lists of events and not bytes. A delta iterator learns of a failure from the report.

        Only a body that resumes can restart.
        """
        self._write = list
        self._tapped = self.started = True
        return self._feeder.tap()

    def allow_restarts(self, on_restart: Callable[[Event], object]) -> bool:
        return False

    def _raise_any_error(self) -> None:
        """Call this once the text before the error is out."""
        error = errors.interrupted() if self._was_interrupted else self._feeder.error_to_raise
        if error and not (self._tapped or self._has_raised):
            self._has_raised = True
            raise error


class Pump(BasePump):
    """Iterates over the engine's output, as bytes."""

    def __init__(self, feeder: Feeder, chunks: Iterable[bytes], owner: object) -> None:
        super().__init__(feeder, owner)
        self._chunks = iter(chunks)

    def __iter__(self) -> Iterator[Any]:
        self.started = True
        introduce(self)
        feeder, is_timed = self._feeder, self._feeder.options["stall_timeout"]
        try:
            while not self.has_ended:
                if is_timed:
                    feeder.start_read()
                try:
                    chunk = next(self._chunks)
                except StopIteration:
                    events, self.has_ended = feeder.finish(), True
                except Exception as error:
                    events, self.has_ended = feeder.abort(error), True
                else:
                    if type(chunk) is not bytes:
                        chunk = _as_bytes(chunk)
                    if more := feeder.take_more(chunk):
                        yield [more] if self._tapped else more.raw
                        continue
                    events = feeder.feed(chunk)
                    self.has_ended = feeder.is_stopped
                if self.has_ended:
                    self.close()
                if out := self._write(events):
                    yield out
        finally:
            self.close()
        self._raise_any_error()

    def read_ahead(self) -> bytes | None:
        """All of the source, or `None` if it has raised. Iterating then gives what it would have given."""
        chunks: list[bytes] = []
        try:
            chunks.extend(self._chunks)
        except Exception as error:
            self._chunks = _replayed(chunks, error)
            return None
        self._chunks = iter(chunks)
        return b"".join(chunks)

    def drain(self, network: object) -> None:
        """Discard the rest of the body, if it comes at once."""
        drain(self._chunks, network)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            close_all(self._owner, self._chunks, self._feeder)


class AsyncPump(BasePump):
    """As `Pump`. It is no generator, since after `[DONE]` the OpenAI SDK iterates again to drain the connection."""

    def __init__(self, feeder: Feeder, chunks: AsyncIterable[bytes], owner: object) -> None:
        super().__init__(feeder, owner)
        self._chunks = aiter(chunks)

    def __aiter__(self) -> Self:
        introduce(self)
        return self

    async def __anext__(self) -> Any:
        self.started = True
        feeder = self._feeder
        try:
            while not self.has_ended:
                if feeder.options["stall_timeout"]:
                    feeder.start_read()
                try:
                    chunk = await self._chunks.__anext__()
                except StopAsyncIteration:
                    events, self.has_ended = feeder.finish(), True
                except Exception as error:
                    events, self.has_ended = feeder.abort(error), True
                else:
                    if type(chunk) is not bytes:
                        chunk = _as_bytes(chunk)
                    if more := feeder.take_more(chunk):
                        return [more] if self._tapped else more.raw
                    events = feeder.feed(chunk)
                    self.has_ended = feeder.is_stopped
                if self.has_ended:
                    await self.aclose()
                if out := self._write(events):
                    return out
        except BaseException:
            if not self.has_ended:  # a caller that tries again, as after a timeout, must not see a normal end
                self.has_ended = self._was_interrupted = True
            await self.aclose()
            raise
        self._raise_any_error()
        raise StopAsyncIteration

    async def read_ahead(self) -> bytes | None:
        chunks: list[bytes] = []
        try:
            async for chunk in self._chunks:
                chunks.append(chunk)
        except Exception as error:
            self._chunks = _AsyncReads(_replayed(chunks, error))
            return None
        except BaseException:
            await self.aclose()
            raise
        self._chunks = _AsyncReads(iter(chunks))
        return b"".join(chunks)

    async def drain(self) -> None:
        await adrain(self._chunks)

    async def aclose(self) -> None:
        if not self._closed:
            self._closed = True
            await aclose_all(self._owner, self._chunks, self._feeder)


def _replayed(chunks: list[bytes], error: Exception) -> Iterator[bytes]:
    yield from chunks
    raise error


class _AsyncReads:
    """Reads that are in memory, for `async for`."""

    def __init__(self, reads: Iterator[bytes]) -> None:
        self._reads = reads

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        for read in self._reads:
            return read
        raise StopAsyncIteration


def _as_bytes(chunk: object) -> bytes:
    if not isinstance(chunk, bytes | bytearray | memoryview):
        raise TypeError(
            f"expected bytes, got {type(chunk).__name__}; pass the undecoded body, such as response.iter_bytes() "
            "(httpx), response.iter_content(None) (requests) or response.content.iter_any() (aiohttp)"
        )
    return bytes(chunk)
