"""Carry out an `Opener`'s commands for httpx or httpx2, and turn what it returns into the app's response.

Another transport of ours may stand further down, behind a tracer's. It sees the first request as it would without us.
If it takes that request, it makes all the attempts, and we stand down. Any later request of ours passes it untouched.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from wholestream._client.connection import connection_of
from wholestream._client.encodings import decoded_headers
from wholestream._client.executor import AsyncExecutor, Executor, Source
from wholestream._client.resending import Resender
from wholestream._client.sending import Sending
from wholestream._delivery.commands import Head, Overdue, Send
from wholestream._resume.opener import NoReply, Opener
from wholestream._resume.schedule import Schedule

# The body of the request that we last gave up on in this thread or task, and the exception that it got.
_GIVEN_UP: ContextVar[tuple[bytes, Exception] | None] = ContextVar("wholestream_given_up", default=None)


class Opening:
    """Sends one request of the app's."""

    def __init__(self, sending: Sending, schedule: Schedule, opener: Opener, resender: Resender) -> None:
        self.schedule: Schedule | None = schedule
        self.resend: Callable[[Send], Any] | None = None
        self._sending = sending
        self._commands = opener.run()
        self._resender = resender
        self._is_first = True

    def open(self) -> Any:
        self._refuse_the_sdks_retry()
        self.resend = self._send
        executor = Executor(self, None)
        result = None
        try:
            while not self._is_left_to_another(result):
                result = executor.do(self._commands.send(result))
        except StopIteration as stop:
            result = stop.value
        except BaseException:
            executor.close()
            raise
        finally:
            self._end()
        return self._response(result, executor.source)

    async def aopen(self) -> Any:
        self._refuse_the_sdks_retry()
        self.resend = self._asend
        executor = AsyncExecutor(self, None)
        result = None
        try:
            while not self._is_left_to_another(result):
                result = await executor.do(self._commands.send(result))
        except StopIteration as stop:
            result = stop.value
        except BaseException:
            await executor.aclose()
            raise
        finally:
            self._end()
        return self._response(result, executor.source)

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

    def _end(self) -> None:
        self.resend = None  # it refers to this object
        self._commands.close()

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
