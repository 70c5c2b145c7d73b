"""`deltas` and `adeltas`.

The generators are functions of a `ReplyReader`, not methods of the iterator that holds them. With no
cycle between the two, an iterator that is dropped closes its connection at once.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeVar, Unpack, overload

from wholestream._client.closing import aclose_all, close_all
from wholestream._deltas.reader import ReplyReader, Views
from wholestream._deltas.sources import AsyncSource, SyncSource
from wholestream._model.deltas import Delta, RawEvent, TextDelta
from wholestream._model.options import Options
from wholestream._model.reply import Reply, StreamError
from wholestream._model.report import Report
from wholestream._model.restart import Restart

_Piece = TypeVar("_Piece")
if TYPE_CHECKING:
    import typing_extensions

    _Yielded = typing_extensions.TypeVar("_Yielded", default=Delta, covariant=True)
else:  # before Python 3.13, a type variable cannot have a default
    _Yielded = TypeVar("_Yielded")


def _read(reader: ReplyReader) -> Generator[Any, None, None]:
    steps = iter(reader.pump)
    try:
        for events in steps:
            for event in events:
                yield from reader.take(event)
            if reader.is_over:
                break
        yield from reader.take_rest()
        reader.drain()
    except StreamError as error:
        reader.with_reply(error)
        raise
    finally:
        close_all(reader, steps)  # not before, since closing the steps closes the connection
    reader.raise_any_error()


async def _aread(reader: ReplyReader) -> AsyncGenerator[Any, None]:
    try:
        async for events in reader.pump:
            for event in events:
                for delta in reader.take(event):
                    yield delta
            if reader.is_over:
                break
        for delta in reader.take_rest():
            yield delta
        await reader.adrain()
    except StreamError as error:
        reader.with_reply(error)
        raise
    finally:
        await reader.aclose()
    reader.raise_any_error()


def _refuse_restarts(reader: ReplyReader) -> None:
    if reader.views.restarts:
        raise TypeError("text() cannot say that the reply restarts; iterate over the deltas, or leave restarts out")


class _Results:
    """What both iterators can say about the stream so far."""

    _reader: ReplyReader

    @property
    def reply(self) -> Reply:
        """Choice 0, joined from the deltas so far."""
        return self._reader.reply()

    @property
    def replies(self) -> list[Reply]:
        """Every choice, by its index."""
        return self._reader.replies()

    @property
    def report(self) -> Report:
        """The repairs so far, and the error."""
        return self._reader.report


class Deltas(_Results, Generic[_Yielded]):
    """An iterator of deltas, and a context manager that closes the source."""

    def __init__(self, reader: ReplyReader) -> None:
        self._reader = reader
        self._generator = _read(reader)
        self._deltas: Iterator[_Yielded] = self._guarded(self._generator)

    def __iter__(self) -> Iterator[_Yielded]:
        return self._deltas

    def __next__(self) -> _Yielded:
        return next(self._deltas)

    def text(self) -> Iterator[str]:
        """Only the answer's text, of choice 0. The other deltas still reach `reply`."""
        _refuse_restarts(self._reader)
        return self._guarded(delta.text for delta in self._generator if type(delta) is TextDelta and not delta.choice)

    def collect(self) -> Reply:
        """Read to the end, close the source, and return the reply. A failure is raised, as in a loop."""
        with self:
            for _ in self:
                pass
        return self._reader.whole_reply()

    def close(self) -> None:
        if not self._reader.settled:
            self._reader.settled = True
            close_all(self._generator, self._reader)

    def _guarded(self, items: Iterator[_Piece]) -> Iterator[_Piece]:
        return chain(items, iter(self._reader.raise_if_interrupted, None))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


class AsyncDeltas(_Results, Generic[_Yielded]):
    """An async iterator of deltas, and an async context manager that closes the source."""

    def __init__(self, reader: ReplyReader) -> None:
        self._reader = reader
        self._deltas: AsyncGenerator[_Yielded, None] = _aread(reader)

    def __aiter__(self) -> AsyncIterator[_Yielded]:
        return self

    async def __anext__(self) -> _Yielded:
        try:
            return await self._deltas.__anext__()
        except StopAsyncIteration:
            self._reader.raise_if_interrupted()
            raise

    def text(self) -> AsyncIterator[str]:
        """Only the answer's text, of choice 0. The other deltas still reach `reply`."""
        _refuse_restarts(self._reader)
        return _AsyncText(self._deltas, self._reader)

    async def collect(self) -> Reply:
        """Read to the end, close the source, and return the reply. A failure is raised, as in a loop."""
        async with self:
            async for _ in self:
                pass
        return self._reader.whole_reply()

    async def aclose(self) -> None:
        self._reader.settled = True
        await aclose_all(self._deltas, self._reader)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()


class _AsyncText:
    """Not a generator, which a `break` would leave for the event loop to finalise."""

    def __init__(self, deltas: AsyncIterator[object], reader: ReplyReader) -> None:
        self._reader = reader
        self._deltas = deltas

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        async for delta in self._deltas:
            if type(delta) is TextDelta and not delta.choice:
                return delta.text
        self._reader.raise_if_interrupted()
        raise StopAsyncIteration


@overload
def deltas(
    source: SyncSource,
    *,
    think_tags: bool | Literal["implicit"] = False,
    graphemes: bool = False,
    raw: Literal[False] = False,
    restarts: Literal[False] = False,
    **options: Unpack[Options],
) -> Deltas[Delta]: ...
@overload
def deltas(
    source: SyncSource,
    *,
    think_tags: bool | Literal["implicit"] = False,
    graphemes: bool = False,
    raw: bool,
    restarts: Literal[False] = False,
    **options: Unpack[Options],
) -> Deltas[Delta | RawEvent]: ...
@overload
def deltas(
    source: SyncSource,
    *,
    think_tags: bool | Literal["implicit"] = False,
    graphemes: bool = False,
    raw: Literal[False] = False,
    restarts: Literal[True],
    **options: Unpack[Options],
) -> Deltas[Delta | Restart]: ...
@overload
def deltas(
    source: SyncSource,
    *,
    think_tags: bool | Literal["implicit"] = False,
    graphemes: bool = False,
    raw: bool = False,
    restarts: bool,
    **options: Unpack[Options],
) -> Deltas[Delta | RawEvent | Restart]: ...
def deltas(
    source: SyncSource,
    *,
    think_tags: bool | Literal["implicit"] = False,
    graphemes: bool = False,
    raw: bool = False,
    restarts: bool = False,
    **options: Unpack[Options],
) -> Deltas[Delta | RawEvent | Restart]:
    """Read a stream as typed deltas.

    Args:
        source: An unread stream of any supported SDK, an httpx or httpx2 response, or an iterable of bytes.
        think_tags: Route a leading `<think>…</think>` to reasoning. With `"implicit"`, the reply starts inside it.
        graphemes: End no delta inside a user-perceived character.
        raw: Also yield each event as a `RawEvent`, ahead of its deltas.
        restarts: Where `resume` cannot go on seamlessly, yield `Restart` and begin the reply again.
        **options: As for `wrap`. Over a client from `wrap` its options apply, and giving more is a `TypeError`.
    """
    return Deltas(ReplyReader(source, options, Views(think_tags, graphemes, raw, restarts), is_async=False))


@overload
def adeltas(
    source: AsyncSource,
    *,
    think_tags: bool | Literal["implicit"] = False,
    graphemes: bool = False,
    raw: Literal[False] = False,
    restarts: Literal[False] = False,
    **options: Unpack[Options],
) -> AsyncDeltas[Delta]: ...
@overload
def adeltas(
    source: AsyncSource,
    *,
    think_tags: bool | Literal["implicit"] = False,
    graphemes: bool = False,
    raw: bool,
    restarts: Literal[False] = False,
    **options: Unpack[Options],
) -> AsyncDeltas[Delta | RawEvent]: ...
@overload
def adeltas(
    source: AsyncSource,
    *,
    think_tags: bool | Literal["implicit"] = False,
    graphemes: bool = False,
    raw: Literal[False] = False,
    restarts: Literal[True],
    **options: Unpack[Options],
) -> AsyncDeltas[Delta | Restart]: ...
@overload
def adeltas(
    source: AsyncSource,
    *,
    think_tags: bool | Literal["implicit"] = False,
    graphemes: bool = False,
    raw: bool = False,
    restarts: bool,
    **options: Unpack[Options],
) -> AsyncDeltas[Delta | RawEvent | Restart]: ...
def adeltas(
    source: AsyncSource,
    *,
    think_tags: bool | Literal["implicit"] = False,
    graphemes: bool = False,
    raw: bool = False,
    restarts: bool = False,
    **options: Unpack[Options],
) -> AsyncDeltas[Delta | RawEvent | Restart]:
    """Read an async stream as typed deltas. It takes the arguments of `deltas`, and is not awaited itself."""
    return AsyncDeltas(ReplyReader(source, options, Views(think_tags, graphemes, raw, restarts), is_async=True))
