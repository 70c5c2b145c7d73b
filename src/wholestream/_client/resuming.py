"""Carry out a resumer's commands over httpx or httpx2. Every decision is the resumer's."""

import threading
from collections.abc import AsyncIterator, Callable, Iterator
from types import ModuleType
from typing import Any, Self
from urllib.parse import quote

import anyio
import msgspec

from wholestream._client.closing import aclose_all, close_all
from wholestream._client.drain import adrain, drain
from wholestream._client.encodings import reads_of
from wholestream._engine import errors
from wholestream._engine.streamed import Streamed
from wholestream._model.events import Events
from wholestream._resume.commands import Close, Command, Head, Read, Send, Wait
from wholestream._resume.resumer import Resumer

_ABOUT_THE_BODY = ("content-length", "transfer-encoding", "idempotency-key")


class BaseResuming:
    """What the sync and async shells share."""

    def __init__(
        self, resumer: Resumer, library: ModuleType, send: Callable[[Any], Any], request: Any, response: Any
    ) -> None:
        self._resumer = resumer
        self._steps = resumer.run()
        self._library = library
        self._send = send
        self._request = request
        self._response = response  # the open one
        self._chunks: Any = None
        self._closed = False
        self._tapped = False
        self._write: Callable[[Events], Any] = resumer.wire.write
        self.started = False
        self.has_ended = False  # the resumer has given its last command

    def tap(self) -> Streamed:
        """As a pump's."""
        self._write = list
        self._tapped = self.started = True
        return self._resumer.tap()

    def _advance(self, result: Any) -> Command | None:
        """The next command. After a close there is none, so nothing more is sent."""
        self.started = True
        if self.has_ended:
            return None
        if self._closed:
            raise errors.interrupted()
        try:
            return self._steps.send(result)
        except StopIteration:
            self.has_ended = True
        if self._resumer.error_to_raise and not self._tapped:
            raise self._resumer.error_to_raise
        return None

    def _request_for(self, send: Send) -> Any:
        first, build = self._request, self._library.Request
        if send.body is None and send.rejoin is None:
            return first
        headers = first.headers.copy()
        for name in _ABOUT_THE_BODY:
            headers.pop(name, None)
        if send.rejoin is None:
            body = msgspec.json.encode(send.body)
            return build("POST", first.url, headers=headers, content=body, extensions=first.extensions)
        response_id, number = send.rejoin
        headers.pop("content-type", None)
        path = first.url.raw_path.partition(b"?")[0].decode().rstrip("/")
        url = first.url.copy_with(path=f"{path}/{quote(response_id, safe='').replace('.', '%2E')}")
        url = url.copy_merge_params({"stream": "true", "starting_after": number})
        return build("GET", url, headers=headers, extensions=first.extensions)

    def _take_open(self) -> tuple[Any, Any]:
        response, chunks, self._response, self._chunks = self._response, self._chunks, None, None
        return response, chunks


class Resuming(BaseResuming):
    """A response body that goes on with other responses when it is cut."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._wake = threading.Event()  # a close from another thread ends a wait

    def __iter__(self) -> Iterator[Any]:
        try:
            yield from iter(self._next, None)
        finally:
            self.close()

    def drain(self, network: object) -> None:
        drain(iter(self._next, None), network)

    def _next(self) -> Any:
        result = None
        while (command := self._advance(result)) is not None:
            if not isinstance(command, list):
                result = self._do(command)
            elif out := self._write(command):
                return out
        return None

    def _do(self, command: Read | Close | Wait | Send) -> Any:
        try:
            match command:
                case Read():
                    self._chunks = self._chunks or iter(reads_of(self._response, is_async=False))
                    return next(self._chunks, None)
                case Send():
                    self._response = self._send(self._request_for(command))
                    return Head(self._response.status_code, self._response.headers)
                case Wait(seconds):
                    self._wake.wait(seconds)
                case Close():
                    close_all(*self._take_open())
        except Exception as error:
            return error
        return None

    def close(self) -> None:
        self._closed = True
        self._wake.set()
        close_all(*self._take_open(), self._resumer)


class AsyncResuming(BaseResuming):
    """As `Resuming`. Like `AsyncPump`, it is no generator."""

    _waiting: anyio.CancelScope | None = None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        result = None
        try:
            while (command := self._advance(result)) is not None:
                if not isinstance(command, list):
                    result = await self._do(command)
                elif out := self._write(command):
                    return out
        except BaseException:
            await self.aclose()
            raise
        await self.aclose()
        raise StopAsyncIteration

    async def drain(self) -> None:
        await adrain(self)

    async def _do(self, command: Read | Close | Wait | Send) -> Any:
        try:
            match command:
                case Read():
                    chunks: AsyncIterator[bytes] = self._chunks or aiter(reads_of(self._response, is_async=True))
                    self._chunks = chunks
                    return await anext(chunks, None)
                case Send():
                    self._response = await self._send(self._request_for(command))
                    return Head(self._response.status_code, self._response.headers)
                case Wait(seconds):
                    with anyio.CancelScope() as self._waiting:
                        await anyio.sleep(seconds)
                case Close():
                    await aclose_all(*self._take_open())
        except Exception as error:
            return error
        return None

    async def aclose(self) -> None:
        self._closed = True
        if self._waiting:
            self._waiting.cancel()
        await aclose_all(*self._take_open(), self._resumer)
