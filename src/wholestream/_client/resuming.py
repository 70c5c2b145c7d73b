"""Carry out a resumer's commands. Every decision is the resumer's.

Another thread or task may close the body or its client at any time. A command then fails or ends early, the resumer
gives up, and the reader gets the error that it would have got without `resume`.
"""

import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, Self

import anyio

from wholestream._client.closing import aclose_all, close_all
from wholestream._client.drain import adrain, drain
from wholestream._client.encodings import reads_of
from wholestream._client.listening import introduce
from wholestream._engine import errors
from wholestream._engine.streamed import Streamed
from wholestream._model.events import Event, Events
from wholestream._resume.commands import READ, Command, Head, Send, Wait
from wholestream._resume.resumer import Resumer

_NAP = 0.1  # seconds; nothing tells us when a client is closed, so a wait looks this often


class BaseResuming:
    """What the sync and async shells share."""

    def __init__(self, resumer: Resumer, send: Callable[[Send], Any], response: Any) -> None:
        self._resumer = resumer
        self._steps = resumer.run()
        self._send = send
        self._response = response  # the open one
        self._chunks: Any = None
        self._is_abandoned = False  # the reader has left, or was cancelled
        self._tapped = False
        self._write: Callable[[Events], Any] = resumer.write
        self.reporter = resumer.reporter
        self.started = False
        self.has_ended = False  # the resumer has given its last command

    def __del__(self) -> None:
        """As a pump's."""
        if not (self.reporter.has_ended or sys.is_finalizing()):
            self._resumer.close()

    def tap(self, *, restarts: bool = False) -> Streamed:
        """As a pump's."""
        self._write = list
        self._tapped = self.started = True
        if restarts:
            self._resumer.allow_restarts()
        return self._resumer.tap()

    def allow_restarts(self, on_restart: Callable[[Event], object]) -> bool:
        """For an iterator that reads this body through an SDK. `listening.py` says more."""
        write_bytes = self._resumer.write

        def write(events: Events) -> bytes:
            if events and type(first := events[0]) is Event and first.kind == "restart":
                on_restart(first)
            return write_bytes(events)

        self._write = write
        self._resumer.allow_restarts()
        return True

    @property
    def open_response(self) -> Any:
        return self._response

    def expect_close(self) -> None:
        """The app may be about to end the connection itself, and then to close the body."""
        self._resumer.may_retry_at_once = False

    def _end(self) -> None:
        """The resumer has no more commands."""
        if self.has_ended:
            return
        if self._is_abandoned:
            raise errors.interrupted()
        self.has_ended = True
        if self._resumer.error_to_raise and not self._tapped:
            raise self._resumer.error_to_raise

    def _abandon(self) -> None:
        self._is_abandoned = True
        self._steps.close()

    def _naps(self, seconds: float) -> Iterator[float]:
        deadline = time.monotonic() + seconds
        while not self._resumer.is_closed and (left := deadline - time.monotonic()) > 0:
            yield min(left, _NAP)
        self._check_is_open()

    def _check_is_open(self) -> None:
        if self._resumer.is_closed:
            raise errors.interrupted()

    def _take_open(self) -> tuple[Any, Any]:
        response, chunks, self._response, self._chunks = self._response, self._chunks, None, None
        return response, chunks


class Resuming(BaseResuming):
    """A response body that goes on with other responses when it is cut."""

    def __iter__(self) -> Iterator[Any]:
        introduce(self)
        try:
            yield from iter(self._next, None)
        finally:
            self._abandon()
            self.close()

    def drain(self, network: object) -> None:
        drain(iter(self._next, None), network)

    def _next(self) -> Any:
        self.started, result = True, None
        while True:
            try:
                command = self._steps.send(result)
            except StopIteration:
                break
            if type(command) is not list:
                result = self._do(command)
            elif out := self._write(command):
                return out
        self._end()
        return None

    def _do(self, command: Command) -> Any:
        try:
            if command is READ:
                if not self._chunks:
                    self._chunks = iter(reads_of(self._response, is_async=False) if self._response else ())
                return next(self._chunks, None)
            if isinstance(command, Send):
                self._check_is_open()
                self._response = response = self._send(command)
                if self._resumer.is_closed:
                    close_all(*self._take_open())
                return Head(response.status_code, response.headers)
            if isinstance(command, Wait):
                for seconds in self._naps(command.seconds):
                    time.sleep(seconds)
            else:
                close_all(*self._take_open())
        except Exception as error:
            return error
        return None

    def close(self) -> None:
        self._resumer.stop()
        close_all(*self._take_open(), self._resumer)


class AsyncResuming(BaseResuming):
    """As `Resuming`. Like `AsyncPump`, it is no generator."""

    _waiting: anyio.CancelScope | None = None  # for a response's head, or for time to pass

    def __aiter__(self) -> Self:
        introduce(self)
        return self

    async def __anext__(self) -> Any:
        self.started, result = True, None
        try:
            while True:
                try:
                    command = self._steps.send(result)
                except StopIteration:
                    break
                if command is READ and self._chunks:
                    try:
                        result = await anext(self._chunks, None)
                    except Exception as error:
                        result = error
                elif type(command) is not list:
                    result = await self._do(command)
                elif out := self._write(command):
                    return out
        except BaseException:
            self._abandon()
            await self.aclose()
            raise
        await self.aclose()
        self._end()
        raise StopAsyncIteration

    async def drain(self) -> None:
        await adrain(self)

    async def _do(self, command: Command) -> Any:
        try:
            if isinstance(command, Send | Wait):
                with anyio.CancelScope() as self._waiting:
                    return await self._wait_for(command)
                return errors.interrupted()
            if command is READ and self._response:
                chunks: AsyncIterator[bytes] = aiter(reads_of(self._response, is_async=True))
                self._chunks = chunks
                return await anext(chunks, None)
            await aclose_all(*self._take_open())
        except Exception as error:
            return error
        return None

    async def _wait_for(self, command: Send | Wait) -> Head | None:
        self._check_is_open()
        if isinstance(command, Wait):
            for seconds in self._naps(command.seconds):
                await anyio.sleep(seconds)
            return None
        self._response = response = await self._send(command)
        if self._resumer.is_closed:
            await aclose_all(*self._take_open())
        return Head(response.status_code, response.headers)

    async def aclose(self) -> None:
        self._resumer.stop()
        if self._waiting:
            self._waiting.cancel()
        await aclose_all(*self._take_open(), self._resumer)
