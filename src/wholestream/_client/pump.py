"""The body that the app reads. A pump runs its response's delivery, and closes the source however that ends."""

from collections.abc import Callable, Iterator
from typing import Any, Self

from wholestream._client.closing import aclose_all, close_all
from wholestream._client.executor import AsyncExecutor, Executor, Source
from wholestream._client.protection import Protection
from wholestream._delivery.commands import READ, End, Steps
from wholestream._engine import errors
from wholestream._model.events import Events


class Pump:
    """Iterates over a protected body: as bytes, or as lists of events once an iterator has tapped it."""

    def __init__(self, protection: Protection, source: Source) -> None:
        self.protection = protection
        self.executor = Executor(protection, source)
        self.has_ended = False  # the delivery has
        self._is_closed = False
        self._has_run = False

    def __iter__(self) -> Iterator[Any]:
        if self._has_run:  # after `[DONE]`, the OpenAI SDK iterates again to drain the connection
            return
        self._has_run = True
        protection = self.protection
        write = protection.start()
        steps = protection.delivery.run()
        read = self.executor.read
        is_captured = _is_captured(protection)
        result = None
        try:
            while True:
                try:
                    command = steps.send(result)
                except StopIteration as stop:
                    end: End = stop.value
                    break
                if command is READ:
                    result = read()
                    if is_captured and type(result) is bytes:
                        protection.reporter.keep_read(result)
                elif type(command) is list:
                    result = None
                    if piece := write(command):
                        yield piece
                else:
                    is_captured = False  # a capture has only the first response
                    result = self.executor.do(command)
        finally:
            steps.close()
            self.close()
        self.has_ended = True
        if piece := write(end.events):
            yield piece
        if end.error and not protection.is_tapped:  # an iterator learns of a failure from the report
            raise end.error

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self.protection.abandon()
            close_all(self.executor, self.protection)


class AsyncPump:
    """The same for `async for`. It is no generator, which a `break` would leave for the event loop to finalise."""

    def __init__(self, protection: Protection, source: Source) -> None:
        self.protection = protection
        self.executor = AsyncExecutor(protection, source)
        self.has_ended = False  # the delivery has
        self._is_closed = False
        self._steps: Steps | None = None
        self._write: Callable[[Events], Any] = list
        self._is_captured = False
        self._error: Exception | None = None  # to raise after the last piece

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        if not self.has_ended:
            try:
                if piece := await self._next_piece():
                    return piece
            except BaseException:
                # A caller that tries again, as after a timeout, must not see a normal end.
                await self._end(errors.interrupted())
                raise
        error = self._error
        self._error = None
        if error and not self.protection.is_tapped:  # an iterator learns of a failure from the report
            raise error
        raise StopAsyncIteration

    async def aclose(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self.protection.abandon()
            await aclose_all(self.executor, self.protection)

    async def _next_piece(self) -> Any:
        """Only the last piece can be empty."""
        if self._steps is None:
            self._write = self.protection.start()
            self._steps = self.protection.delivery.run()
            self._is_captured = _is_captured(self.protection)
        result = None
        while True:
            try:
                command = self._steps.send(result)
            except StopIteration as stop:
                end: End = stop.value
                break
            if command is READ:
                result = await self.executor.read()
                if self._is_captured and type(result) is bytes:
                    self.protection.reporter.keep_read(result)
            elif type(command) is list:
                result = None
                if piece := self._write(command):
                    return piece
            else:
                self._is_captured = False  # a capture has only the first response
                result = await self.executor.do(command)
        await self._end(end.error)
        return self._write(end.events)

    async def _end(self, error: Exception | None) -> None:
        if self.has_ended:
            return
        self.has_ended = True
        self._error = error
        if self._steps:
            self._steps.close()
        await self.aclose()


def _is_captured(protection: Protection) -> bool:
    """An observer keeps the reads itself, once it has decoded them."""
    options = protection.brief.options
    return bool(options["capture"]) and not options["observe"]
