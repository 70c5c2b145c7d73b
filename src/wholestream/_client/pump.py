"""Drive an engine from a source of bytes, and close the source however that ends."""

from collections.abc import AsyncIterable, Iterable, Iterator
from typing import Self

from wholestream._client.closing import aclose_all, close_all
from wholestream._client.drain import adrain, drain
from wholestream._client.watch import Watcher
from wholestream._engine import endings
from wholestream._engine.engine import Engine
from wholestream._engine.state import STOPPED
from wholestream._engine.unstreamed import Unstreamed


class BasePump:
    """What the sync and async pumps share."""

    def __init__(self, engine: Engine | Unstreamed | Watcher, owner: object) -> None:
        """`owner` is what the reads come from, such as a response. It is closed along with them."""
        self._engine = engine
        self._owner = owner
        self.started = False
        self._tapped = False
        self.has_ended = False  # the engine has had its last input
        self._error: Exception | None = None  # the source's, to raise once the text before it is out
        self._closed = False

    def tap(self) -> Engine:
        """Hand the engine to a delta iterator, which learns of a lost connection from the report."""
        self._tapped = self.started = True
        return self._engine.tap()

    def _raise_any_error(self) -> None:
        error, self._error = self._error or self._engine.error_to_raise, None
        if error and not self._tapped:
            raise error


class Pump(BasePump):
    """Iterates over the engine's output."""

    def __init__(self, engine: Engine | Unstreamed | Watcher, chunks: Iterable[bytes], owner: object) -> None:
        super().__init__(engine, owner)
        self._chunks = iter(chunks)

    def __iter__(self) -> Iterator[bytes]:
        self.started = True
        engine, chunks = self._engine, self._chunks
        feed, timed = engine.feed, engine.options["stall_timeout"]
        try:
            while not self.has_ended:
                if timed:
                    engine.start_read()
                try:
                    chunk = next(chunks)
                except StopIteration:
                    out = engine.finish()
                except Exception as error:
                    out, self._error = engine.abort(error), error
                else:
                    out = feed(chunk)
                    if engine.state is not STOPPED:
                        if out:
                            yield out
                        continue
                self.has_ended = True
                self.close()
                if out:
                    yield out
        finally:
            self.close()
        self._raise_any_error()

    def drain(self, network: object) -> None:
        """Discard the rest of the body, if it comes at once."""
        drain(self._chunks, network)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            close_all(self._owner, self._chunks, self._engine)


class AsyncPump(BasePump):
    """As `Pump`. It is no generator, since after `[DONE]` the OpenAI SDK iterates again to drain the connection."""

    def __init__(self, engine: Engine | Unstreamed | Watcher, chunks: AsyncIterable[bytes], owner: object) -> None:
        super().__init__(engine, owner)
        self._chunks = aiter(chunks)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        self.started = True
        engine = self._engine
        try:
            while not self.has_ended:
                if engine.options["stall_timeout"]:
                    engine.start_read()
                try:
                    chunk = await self._chunks.__anext__()
                except StopAsyncIteration:
                    out = engine.finish()
                except Exception as error:
                    out, self._error = engine.abort(error), error
                else:
                    out = engine.feed(chunk)
                    if engine.state is not STOPPED:
                        if out:
                            return out
                        continue
                self.has_ended = True
                await self.aclose()
                if out:
                    return out
        except BaseException:
            if not self.has_ended:  # a caller that tries again, as after a timeout, must not see a normal end
                self.has_ended, self._error = True, endings.interrupted()
            await self.aclose()
            raise
        self._raise_any_error()
        raise StopAsyncIteration

    async def drain(self) -> None:
        await adrain(self._chunks)

    async def aclose(self) -> None:
        if not self._closed:
            self._closed = True
            await aclose_all(self._owner, self._chunks, self._engine)
