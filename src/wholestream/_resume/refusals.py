"""Send a request, and say what it means if no reply comes."""

from collections.abc import Container, Generator, Mapping
from typing import Any

from wholestream._delivery.commands import CLOSE, Closed, Command, Head, Overdue, ReadWithin, Send
from wholestream._engine import errors
from wholestream._engine.drops import is_the_apps
from wholestream._model.reply import StreamError
from wholestream._model.reporter import Reporter
from wholestream._resume import clock
from wholestream._resume.setbacks import setback_of_exception, setback_of_status

_LARGEST_BODY = 1 << 20  # bytes
_PATIENCE = 2.0  # seconds for the body of a refusal, which an overloaded server may never finish

Timeouts = Mapping[str, float | None]


class GiveUp(Exception):
    """No further attempt will be made. The message says why, for the log, and holds nothing that a server wrote."""


class Refused(Exception):
    """A request got no reply."""

    def __init__(self, answer: Head | Exception, body: bytes = b"") -> None:
        """`answer` is what came in its place."""
        super().__init__()
        self.answer = answer
        self.body = body
        if isinstance(answer, Head):
            self.status: int | None = answer.status
            self.setback = setback_of_status(answer, body)
            self.error: StreamError = errors.refused(answer.status)
        else:
            self.status = None
            self.setback = setback_of_exception(answer)
            self.error = errors.no_response(answer)

    def add_to(self, reporter: Reporter) -> int:
        """End the latest attempt in the report, and return its place in the log."""
        if isinstance(self.answer, Head):
            reporter.note_head(self.answer.status, self.answer.headers)
        return reporter.attempt_failed(self.error)

    @property
    def is_about_the_request(self) -> bool:
        """Whether this request is refused for good, though another might do."""
        return self.setback.lasts and self.status is not None and self.status < 500 and self.status != 429


def ask(send: Send, timeouts: Timeouts, accepted: Container[int] = (200,)) -> Generator[Command, Any, Head]:
    """Afterwards, the response is the open one. It raises `Refused`, or an exception of the app's own."""
    started = clock.now()
    head = yield send
    if not isinstance(head, Head):
        _raise_if_the_apps(head, started, timeouts)
        raise Refused(head)
    if head.status not in accepted:
        body, _ = yield from _read_all(timeouts, _PATIENCE)
        raise Refused(head, body)
    return head


def fetch(send: Send, timeouts: Timeouts) -> Generator[Command, Any, bytes]:
    """Send a request whose reply is short, and read all of that. It raises as `ask` does."""
    yield from ask(send, timeouts)
    body, raised = yield from _read_all(timeouts, None)
    if raised:
        raise Refused(raised)
    return body


def _read_all(timeouts: Timeouts, patience: float | None) -> Generator[Command, Any, tuple[bytes, Exception | None]]:
    """Read as much of the open response as comes in time, and close it."""
    body = bytearray()
    started = clock.now()
    read = None
    while len(body) <= _LARGEST_BODY:
        left = None if patience is None else started + patience - clock.now()
        if left is not None and left <= 0:
            break
        read = yield ReadWithin(left)
        if type(read) is not bytes:
            break
        body += read
    yield CLOSE
    if not isinstance(read, Exception):
        return bytes(body), None
    _raise_if_the_apps(read, started, timeouts)
    return bytes(body), read


def _raise_if_the_apps(raised: Exception, started: float, timeouts: Timeouts) -> None:
    if isinstance(raised, Closed):
        raise GiveUp(str(raised))
    if not isinstance(raised, Overdue) and is_the_apps(raised, clock.now() - started, timeouts):
        raise raised
