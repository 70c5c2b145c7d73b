"""`repair` and `arepair`: the engine over any iterable of bytes."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable
from contextlib import aclosing
from typing import Any, Unpack

from wholestream._client.pump import AsyncPump, Pump
from wholestream._engine.engine import Engine
from wholestream._model.options import Options, resolve
from wholestream._model.report import Reporter


def repair(chunks: Iterable[bytes], **options: Unpack[Options]) -> Generator[bytes, None, None]:
    """Turn the bytes of an event stream, cut anywhere, into whole repaired events.

    Each piece is valid UTF-8. A failed stream ends with an error event. If `chunks` raises, the
    text so far comes out first. Closing the result closes `chunks`, if that has a `close` method.
    """
    return _pieces(Pump(_engine(options), checked(chunks, is_async=False), None))


def arepair(chunks: AsyncIterable[bytes], **options: Unpack[Options]) -> AsyncGenerator[bytes, None]:
    """As `repair`, for `async for`."""
    return _apieces(AsyncPump(_engine(options), checked(chunks, is_async=True), None))


def _pieces(pump: Pump) -> Generator[bytes, None, None]:
    yield from pump


async def _apieces(pump: AsyncPump) -> AsyncGenerator[bytes, None]:
    async with aclosing(pump):
        async for piece in pump:
            yield piece


def _engine(options: Options) -> Engine:
    options = resolve(options)
    return Engine(options, Reporter(options["on_repair"]))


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
