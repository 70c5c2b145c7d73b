"""Carry out an `Opener`'s commands for httpx or httpx2, and turn what it returns into the app's response.

Another transport of ours may stand further down, behind a tracer's. It sees the first request as it would without us.
If it takes that request, it makes all the attempts, and we stand down. Any later request of ours passes it untouched.
"""

from collections.abc import Generator
from contextvars import ContextVar
from typing import Any

from wholestream._client.connection import connection_of
from wholestream._client.encodings import decoded_headers
from wholestream._client.executor import AsyncExecutor, Executor, Sender, Source
from wholestream._client.resending import Resender
from wholestream._client.sending import Sending
from wholestream._delivery.commands import Command, Head, Overdue, Send
from wholestream._resume.opener import NoReply, Opener

# The body of the request that we last gave up on in this thread or task, and the exception that it got.
_GIVEN_UP: ContextVar[tuple[bytes, Exception] | None] = ContextVar("wholestream_given_up", default=None)


class Opening:
    """Sends one request of the app's."""

    def __init__(self, sending: Sending, opener: Opener, resender: Resender) -> None:
        self._sending = sending
        self._opener = opener
        self._resender = resender
        self._is_first = True

    def open(self) -> Any:
        self._refuse_the_sdks_retry()
        executor = Executor(None, Sender(self._opener.request, self._send))
        return self._response(executor.run(self._commands()), executor.source)

    async def aopen(self) -> Any:
        self._refuse_the_sdks_retry()
        executor = AsyncExecutor(None, Sender(self._opener.request, self._asend))
        return self._response(await executor.run(self._commands()), executor.source)

    def _commands(self) -> Generator[Command, Any, object]:
        """The opener's commands. If another transport takes the request, they stop, and its answer is returned."""
        commands = self._opener.run()
        result = None
        try:
            while not self._is_left_to_another(result):
                result = yield commands.send(result)
        except StopIteration as stop:
            return stop.value
        finally:
            commands.close()
        return result

    def _send(self, command: Send) -> Source:
        response = self._resender.response_to(command, is_first=self._take_first(command))
        return _unread(response, response.iter_bytes())

    async def _asend(self, command: Send) -> Source:
        response = await self._resender.aresponse_to(command, is_first=self._take_first(command))
        return _unread(response, response.aiter_bytes())

    def _take_first(self, command: Send) -> bool:
        is_first = self._is_first and command.target is None
        self._is_first = False
        return is_first

    def _is_left_to_another(self, result: object) -> bool:
        """Whether a transport of ours further down has dealt with the request."""
        if isinstance(result, Overdue):  # we have cut that one short
            self._sending.is_taken = False
        return self._sending.is_taken

    def _response(self, result: object, source: Source | None) -> Any:
        if isinstance(result, NoReply):
            return self._in_place_of_a_reply(result)
        if isinstance(result, Exception):
            raise result
        assert source
        return source.owner

    def _in_place_of_a_reply(self, no_reply: NoReply) -> Any:
        """What the app's SDK would have got from that attempt, so that it raises its own class."""
        library = self._resender.library
        answer = no_reply.refused.answer
        if isinstance(answer, Head):
            headers = decoded_headers(answer.headers)
            if no_reply.is_final:
                headers["x-should-retry"] = "false"
            return library.Response(answer.status, headers=headers, stream=library.ByteStream(no_reply.refused.body))
        if isinstance(answer, Overdue):
            answer = library.ReadTimeout("no response came in time (resume_after)")
        if no_reply.is_final:
            _GIVEN_UP.set((self._sending.asked.content, answer))
        raise answer

    def _refuse_the_sdks_retry(self) -> None:
        """No header can stop an SDK from retrying an exception. But those of Stainless mark their retries."""
        given_up = _GIVEN_UP.get()
        if given_up is None:
            return
        content, error = given_up
        is_retry = self._sending.request.headers.get("x-stainless-retry-count", "0") != "0"
        if is_retry and content == self._sending.asked.content:
            raise error
        _GIVEN_UP.set(None)


def _unread(response: Any, reads: Any) -> Source:
    """Its reads are needed only if it is a refusal. Otherwise the response is handed over as it came."""
    connection = None if response.status_code == 200 else connection_of(response)
    return Source(reads, response, connection, Head(response.status_code, response.headers))
