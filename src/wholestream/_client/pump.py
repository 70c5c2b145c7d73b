"""The body that the app reads. A pump runs its response's delivery, and closes the source however that ends."""

from collections.abc import Callable, Iterator
from typing import Any, Self

from wholestream._client.closing import aclose_all, close_all
from wholestream._client.executor import AsyncExecutor, Executor, Source
from wholestream._client.protection import Protection
from wholestream._delivery.commands import Commands, End, Give
from wholestream._engine import errors
from wholestream._model.events import Events


class Pump:
    """Iterates over a protected body: as bytes, or as lists of events once an iterator has tapped it."""

    def __init__(self, protection: Protection, source: Source) -> None:
        self.protection = protection
        self.executor = Executor(source, protection.sender)
        self.has_ended = False  # the delivery has ended
        self._is_closed = False
        self._has_run = False

    def __iter__(self) -> Iterator[Any]:
        if self._has_run:  # after `[DONE]`, the OpenAI SDK iterates again to drain the connection
            return
        self._has_run = True
        protection = self.protection
        write = protection.start()
        delivery = protection.delivery
        commands = delivery.run()
        wants_bytes = not protection.is_tapped
        is_watched = _is_watched(protection)
        is_captured = bool(protection.brief.options["capture"])
        result = None
        try:
            while True:
                try:
                    command = commands.send(result)
                except StopIteration as stop:
                    end: End = stop.value
                    break
                if type(command) is list:
                    if wants_bytes and len(command) == 1 and command[0].raw:  # as for most reads
                        yield command[0].raw
                    elif command and (piece := write(command)):
                        yield piece
                    result = self.executor.read_within(delivery.start_read()) if is_watched else self.executor.read()
                    if is_captured:
                        protection.keep_read(result)
                elif isinstance(command, Give):
                    result = None
                    if piece := write(command.events):
                        yield piece
                else:
                    protection.note_command(command)
                    result = self.executor.do(command)
        finally:
            commands.close()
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
        self.executor = AsyncExecutor(source, protection.sender)
        self.has_ended = False  # the delivery has ended
        self._is_closed = False
        self._commands: Commands | None = None
        self._write: Callable[[Events], Any] = list
        self._is_watched = False
        self._must_read = False  # before the next command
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
        if self._commands is None:
            self._write = self.protection.start()
            self._commands = self.protection.delivery.run()
            self._is_watched = _is_watched(self.protection)
        result = None
        while True:
            if self._must_read and self._is_watched:
                result = await self.executor.read_within(self.protection.delivery.start_read())
                self.protection.keep_read(result)
            elif self._must_read:
                result = await self.executor.read()
            try:
                command = self._commands.send(result)
            except StopIteration as stop:
                end: End = stop.value
                break
            result = None
            self._must_read = type(command) is list
            if type(command) is list:
                piece = self._write(command)
            elif isinstance(command, Give):
                piece = self._write(command.events)
            else:
                self.protection.note_command(command)
                result = await self.executor.do(command)
                continue
            if piece:
                return piece
        await self._end(end.error)
        return self._write(end.events)

    async def _end(self, error: Exception | None) -> None:
        if self.has_ended:
            return
        self.has_ended = True
        self._error = error
        if self._commands:
            self._commands.close()
        await self.aclose()


def _is_watched(protection: Protection) -> bool:
    """Whether an option needs to know of each read."""
    options = protection.brief.options
    return bool(options["stall_timeout"] or options["resume"] or options["capture"])
