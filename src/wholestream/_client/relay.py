"""`repair` and `arepair`: the engine over any iterable of bytes."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable
from contextlib import closing
from typing import Any, Unpack

from wholestream._client.executor import Source
from wholestream._client.protection import Protection
from wholestream._client.pump import AsyncPump, Pump
from wholestream._engine.detect import Brief
from wholestream._model.options import Options, refuse_sending, resolve
from wholestream._model.reporter import Reporter
from wholestream._model.request import Request


def repair(chunks: Iterable[bytes], **options: Unpack[Options]) -> Generator[bytes, None, None]:
    """Turn the bytes of an event stream, cut anywhere, into whole repaired events.

    Each piece is valid UTF-8, or whole frames if the stream is Amazon's. A failed stream ends with an error event.
    If `chunks` raises, the text so far comes out first. Closing the result closes `chunks`, if that can be closed.
    """
    protection = _protection(options)
    pieces = _pieces(Pump(protection, Source(checked(chunks, is_async=False), chunks)))
    next(pieces)
    return pieces


def arepair(chunks: AsyncIterable[bytes], **options: Unpack[Options]) -> AsyncGenerator[bytes, None]:
    """Turn the bytes of an event stream into whole repaired events, as `repair` does, for `async for`."""
    protection = _protection(options)
    return _AsyncPieces(AsyncPump(protection, Source(checked(chunks, is_async=True), chunks)))


def _pieces(pump: Pump) -> Generator[bytes, None, None]:
    with closing(pump):
        yield b""  # `repair` runs up to here, since closing a generator that has not started runs none of it
        yield from pump


class _AsyncPieces(AsyncGenerator[bytes, None]):
    """A pump as an async generator. Unlike a real one, it closes its source even before the first read."""

    def __init__(self, pump: AsyncPump) -> None:
        self._pump = pump
        self._closed = False

    async def asend(self, value: None) -> bytes:
        if self._closed:
            raise StopAsyncIteration
        piece: bytes = await anext(self._pump)
        return piece

    async def athrow(self, kind: Any, error: Any = None, traceback: Any = None, /) -> bytes:
        self._closed = True
        await self._pump.aclose()
        raise error if isinstance(error, BaseException) else kind


def _protection(options: Options) -> Protection:
    options = resolve(options)
    refuse_sending(options, "repair()")
    return Protection(Brief(options, Request()), Reporter(options))


def checked(chunks: Any, *, is_async: bool) -> Any:
    """Refuse what is not an iterable of bytes, and say what to pass instead."""
    kind = type(chunks).__name__
    if inspect.isawaitable(chunks):
        raise TypeError(f"the source is a {kind} that was not awaited: put `await` before the call that made it")
    if isinstance(chunks, str):
        raise TypeError("expected an iterable of bytes, got text; pass the body before it is decoded")
    if isinstance(chunks, bytes | bytearray | memoryview):
        raise TypeError(f"expected an iterable of bytes, got {kind}; put a whole body in a list")
    if hasattr(chunks, "model_dump"):
        raise TypeError(f"a {kind} is not a stream: pass stream=True in the request")
    if not hasattr(chunks, "__aiter__" if is_async else "__iter__"):
        if hasattr(chunks, "__iter__" if is_async else "__aiter__"):
            raise wrong_mode(is_async=is_async)
        raise TypeError(
            f"cannot read a {kind}; pass an iterable of bytes, or to deltas() and adeltas() "
            "also the SDK's stream from create(stream=True), or an httpx or httpx2 response"
        )
    return chunks


def wrong_mode(*, is_async: bool) -> TypeError:
    if is_async:
        return TypeError("the source is synchronous: use deltas() or repair(), or an async client")
    return TypeError("the source is asynchronous: use adeltas() or arepair(), with `async for`")
