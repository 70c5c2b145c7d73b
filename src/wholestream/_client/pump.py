"""Drive an engine from a source of bytes, and close the source however that ends."""

from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator
from typing import Self

import anyio

from wholestream._engine.report import Report
from wholestream._engine.stream import Engine
from wholestream._engine.unstreamed import Unstreamed


class BasePump:
    def __init__(self, engine: Engine | Unstreamed) -> None:
        self.engine = engine  # a delta iterator may replace it, until the first read
        self.started = False
        self._closed = False

    @property
    def report(self) -> Report:
        return self.engine.reporter.report


class Pump(BasePump):
    def __init__(self, engine: Engine | Unstreamed, chunks: Iterable[bytes], close: Callable[[], None] | None) -> None:
        super().__init__(engine)
        self._chunks = iter(chunks)
        self._close = close

    def __iter__(self) -> Iterator[bytes]:
        self.started = True
        engine, chunks = self.engine, self._chunks
        feed, timed = engine.feed, engine.settings.stall_timeout
        try:
            while not self._closed:
                if timed:
                    engine.listen()
                try:
                    chunk = next(chunks)
                except StopIteration:
                    break
                except Exception as error:
                    if out := engine.abort(error):
                        yield out
                    raise
                if out := feed(chunk):
                    if engine.stopped:
                        self.close()
                    yield out
                elif engine.stopped:
                    return
            if not self._closed and (out := engine.finish()):
                self.close()
                yield out
        finally:
            self.close()

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        try:
            if self._close:
                self._close()
        finally:
            if hasattr(self._chunks, "close") and not getattr(self._chunks, "gi_running", False):
                self._chunks.close()


class AsyncPump(BasePump):
    """Its own iterator: after `[DONE]` the OpenAI SDK iterates again, to drain the connection for reuse."""

    def __init__(
        self, engine: Engine | Unstreamed, chunks: AsyncIterable[bytes], close: Callable[[], Awaitable[None]] | None
    ) -> None:
        super().__init__(engine)
        self._chunks = aiter(chunks)
        self._close = close
        self._error: Exception | None = None  # to raise once the text before it is out

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        self.started = True
        engine = self.engine
        try:
            while not self._closed:
                if engine.settings.stall_timeout:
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
                await self.aclose()
                if out:
                    return out
        except BaseException:
            await self.aclose()
            raise
        failure, self._error = self._error, None
        raise failure or StopAsyncIteration

    async def aclose(self) -> None:
        if self._closed:
            return
        self._closed = True
        with anyio.CancelScope(shield=True):
            try:
                if self._close:
                    await self._close()
            finally:
                if hasattr(self._chunks, "aclose") and not getattr(self._chunks, "ag_running", False):
                    await self._chunks.aclose()
