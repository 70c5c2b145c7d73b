"""Drive an engine from a source of bytes, and close the source however that ends."""

from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator
from typing import Self

import anyio

from wholestream._engine.stream import Engine
from wholestream._engine.unstreamed import Unstreamed


class BasePump:
    def __init__(self, engine: Engine | Unstreamed) -> None:
        self.engine = engine  # a delta iterator may replace it, until the first read
        self.started = False
        self._ended = False  # the engine has had its last input
        self._error: Exception | None = None  # the source's, to raise once the text before it is out
        self._closed = False

    def _raise_any_error(self) -> None:
        error, self._error = self._error, None
        if error:
            raise error


class Pump(BasePump):
    def __init__(self, engine: Engine | Unstreamed, chunks: Iterable[bytes], close: Callable[[], None] | None) -> None:
        super().__init__(engine)
        self._chunks = iter(chunks)
        self._close = close

    def __iter__(self) -> Iterator[bytes]:
        self.started = True
        engine, chunks = self.engine, self._chunks
        feed, timed = engine.feed, engine.settings["stall_timeout"]
        try:
            while not self._ended:
                if timed:
                    engine.listen()
                try:
                    chunk = next(chunks)
                except StopIteration:
                    out = engine.finish()
                except Exception as error:
                    out, self._error = engine.abort(error), error
                else:
                    out = feed(chunk)
                    if not engine.stopped:
                        if out:
                            yield out
                        continue
                self._ended = True
                self.close()
                if out:
                    yield out
        finally:
            self.close()
        self._raise_any_error()

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        try:
            if self._close:
                self._close()
        finally:
            close_iterator(self._chunks)


class AsyncPump(BasePump):
    """Its own iterator: after `[DONE]` the OpenAI SDK iterates again, to drain the connection for reuse."""

    def __init__(
        self, engine: Engine | Unstreamed, chunks: AsyncIterable[bytes], close: Callable[[], Awaitable[None]] | None
    ) -> None:
        super().__init__(engine)
        self._chunks = aiter(chunks)
        self._close = close

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        self.started = True
        engine = self.engine
        try:
            while not self._ended:
                if engine.settings["stall_timeout"]:
                    engine.listen()
                try:
                    chunk = await self._chunks.__anext__()
                except StopAsyncIteration:
                    out = engine.finish()
                except Exception as error:
                    out, self._error = engine.abort(error), error
                else:
                    out = engine.feed(chunk)
                    if not engine.stopped:
                        if out:
                            return out
                        continue
                self._ended = True
                await self.aclose()
                if out:
                    return out
        except BaseException:
            await self.aclose()
            raise
        self._raise_any_error()
        raise StopAsyncIteration

    async def aclose(self) -> None:
        if self._closed:
            return
        self._closed = True
        with anyio.CancelScope(shield=True):
            try:
                if self._close:
                    await self._close()
            finally:
                await aclose_iterator(self._chunks)


def close_iterator(iterator: object) -> None:
    """A generator in which another thread or task is waiting cannot be closed. It ends when its source does."""
    if hasattr(iterator, "close") and not getattr(iterator, "gi_running", False):
        iterator.close()


async def aclose_iterator(iterator: object) -> None:
    if hasattr(iterator, "aclose") and not getattr(iterator, "ag_running", False):
        await iterator.aclose()
