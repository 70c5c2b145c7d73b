"""`deltas` and `adeltas`.

The generators are functions of a `_Reading`, not methods of the iterator that holds them. With no
cycle between the two, an iterator that is dropped closes its connection at once.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from typing import Any, Self, Unpack

import anyio

from wholestream._client.pump import aclose_iterator, close_iterator
from wholestream._deltas.builder import Builder
from wholestream._deltas.drain import adrain, drain
from wholestream._deltas.regroup import ByGraphemes, ByThinkTags
from wholestream._deltas.sources import open_source
from wholestream._model.deltas import Delta, Pending, TextDelta, VendorField
from wholestream._model.options import Options
from wholestream._model.reply import Reply
from wholestream._model.report import Report
from wholestream._text.graphemes import splitter


class _Reading:
    """What the sync and async loops share."""

    def __init__(self, source: Any, options: Options, *, think_tags: bool, graphemes: bool, is_async: bool) -> None:
        for name, value in (("think_tags", think_tags), ("graphemes", graphemes)):
            if not isinstance(value, bool):
                raise ValueError(f"{name} must be True or False, not {value!r}")
        self.stages: list[ByThinkTags | ByGraphemes] = [ByThinkTags()] if think_tags else []
        if graphemes:
            splitter()  # fails now if the extra is missing
            self.stages.append(ByGraphemes())
        self.pending: Pending = []
        self.builder = Builder()
        self.engine, pieces, self.owner, self.response = open_source(source, options, self.pending, is_async=is_async)
        self.pieces: Any = aiter(pieces) if is_async else iter(pieces)

    def take(self, *, last: bool = False) -> Iterator[Delta]:
        """The pending deltas. Each joins the reply as it is handed out."""
        batch = self.pending.copy()
        self.pending.clear()
        for stage in self.stages:
            batch = list(stage.push(batch, last=last))
        for delta in batch:
            self.builder.add(delta)
            if not isinstance(delta, VendorField):
                yield delta

    @property
    def should_drain(self) -> bool:
        """HTTP/2 keeps its connection without that."""
        whole = self.engine.mender.over and not self.engine.reporter.report.error
        return whole and self.response is not None and self.response.http_version == "HTTP/1.1"

    def raise_any_error(self) -> None:
        if error := self.engine.reporter.report.error:
            self.builder.failed = True
            error.reply = self.builder.reply()
            raise error

    def close(self) -> None:
        try:
            self.owner.close()
        finally:
            close_iterator(self.pieces)

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            try:
                await self.owner.aclose()
            finally:
                await aclose_iterator(self.pieces)


def _read(reading: _Reading) -> Generator[Delta, None, None]:
    pending, add_text, mender = reading.pending, reading.builder.add_text, reading.engine.mender
    unstaged = not reading.stages
    try:
        try:
            for _ in reading.pieces:
                if unstaged and len(pending) == 1 and type(delta := pending[0]) is TextDelta and not delta.choice:
                    pending.clear()
                    add_text(delta.text)
                    yield delta
                else:
                    yield from reading.take()
                if mender.over:
                    break
        except Exception:
            if not reading.engine.dropped:  # a lost connection is in the report, if it matters
                raise
        yield from reading.take(last=True)
        if reading.should_drain:
            drain(reading.pieces, reading.response)
    finally:
        reading.close()
    reading.raise_any_error()


async def _aread(reading: _Reading) -> AsyncGenerator[Delta, None]:
    pending, add_text, mender = reading.pending, reading.builder.add_text, reading.engine.mender
    unstaged = not reading.stages
    try:
        try:
            async for _ in reading.pieces:
                if unstaged and len(pending) == 1 and type(first := pending[0]) is TextDelta and not first.choice:
                    pending.clear()
                    add_text(first.text)
                    yield first
                else:
                    for delta in reading.take():
                        yield delta
                if mender.over:
                    break
        except Exception:
            if not reading.engine.dropped:
                raise
        for delta in reading.take(last=True):
            yield delta
        if reading.should_drain:
            await adrain(reading.pieces)
    finally:
        await reading.aclose()
    reading.raise_any_error()


class _Results:
    _reading: _Reading

    @property
    def reply(self) -> Reply:
        """Choice 0, joined from the deltas so far."""
        return self._reading.builder.reply()

    @property
    def replies(self) -> list[Reply]:
        """Every choice, by its index."""
        return self._reading.builder.replies()

    @property
    def report(self) -> Report:
        """The repairs so far, and the error."""
        return self._reading.engine.reporter.report


class Deltas(_Results):
    """An iterator of deltas, and a context manager that closes the source."""

    def __init__(self, reading: _Reading) -> None:
        self._reading = reading
        self._deltas = _read(reading)

    def __iter__(self) -> Iterator[Delta]:
        return self._deltas

    def __next__(self) -> Delta:
        return next(self._deltas)

    def text(self) -> Iterator[str]:
        """Only the answer's text, of choice 0. The other deltas still reach `reply`."""
        return (delta.text for delta in self._deltas if type(delta) is TextDelta and not delta.choice)

    def close(self) -> None:
        close_iterator(self._deltas)
        self._reading.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


class AsyncDeltas(_Results):
    """As `Deltas`, for `async with` and `async for`."""

    def __init__(self, reading: _Reading) -> None:
        self._reading = reading
        self._deltas = _aread(reading)

    def __aiter__(self) -> AsyncIterator[Delta]:
        return self._deltas

    async def __anext__(self) -> Delta:
        return await anext(self._deltas)

    def text(self) -> AsyncIterator[str]:
        """Only the answer's text, of choice 0. The other deltas still reach `reply`."""
        return _AsyncText(self._deltas)

    async def aclose(self) -> None:
        await aclose_iterator(self._deltas)
        await self._reading.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()


class _AsyncText:
    """Not a generator, which a `break` would leave for the event loop to finalise."""

    def __init__(self, deltas: AsyncIterator[Delta]) -> None:
        self._deltas = deltas

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        async for delta in self._deltas:
            if type(delta) is TextDelta and not delta.choice:
                return delta.text
        raise StopAsyncIteration


def deltas(source: object, *, think_tags: bool = False, graphemes: bool = False, **options: Unpack[Options]) -> Deltas:
    """Read a stream as typed deltas.

    Args:
        source: An unread SDK stream, an httpx or httpx2 response, or an iterable of bytes.
        think_tags: Route a leading `<think>…</think>` to reasoning.
        graphemes: End no delta inside a user-perceived character.
        **options: As for `wrap`. Over a wrapped client its options apply, and giving more is a `TypeError`.
    """
    return Deltas(_Reading(source, options, think_tags=think_tags, graphemes=graphemes, is_async=False))


def adeltas(
    source: object, *, think_tags: bool = False, graphemes: bool = False, **options: Unpack[Options]
) -> AsyncDeltas:
    """As `deltas`, for an async source. The call itself is not awaited."""
    return AsyncDeltas(_Reading(source, options, think_tags=think_tags, graphemes=graphemes, is_async=True))
