"""Send a request, and say what it means if no reply comes."""

import time
from collections.abc import Generator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from wholestream._apis.failures import is_passing_status
from wholestream._delivery.commands import CLOSE, Command, Head, Send
from wholestream._engine.drops import is_drop, is_failure_to_connect

_LARGEST_BODY = 1 << 20  # bytes


class GiveUp(Exception):
    """No further attempt will be made. The message says why, for the log, and holds nothing that a server wrote."""


class Refused(Exception):
    """A request got no reply."""

    def __init__(self, answer: Head | Exception | None, body: bytes = b"") -> None:
        """`answer` is what came in its place."""
        head = answer if isinstance(answer, Head) else None
        self.status = head.status if head else None
        self.why = f"the server answered {head.status}" if head else f"a request failed with {type(answer).__name__}"
        self.asked_wait = _asked_wait(head) if head else None  # seconds
        advice = head.headers.get("x-should-retry") if head else None

        # llama.cpp listens again some seconds before it can answer.
        is_starting = self.status == 503 and b"Loading model" in body
        self.is_unreachable = is_starting or (isinstance(answer, Exception) and is_failure_to_connect(answer))
        # Then this request is refused for good, but another might do.
        self.is_about_the_request = bool(
            head and 300 <= head.status < 500 and not is_passing_status(head.status) and advice != "true"
        )
        is_hopeless = advice == "false" or b"insufficient_quota" in body
        was_dropped = isinstance(answer, Exception) and is_drop(answer)
        self.may_pass = was_dropped or (head is not None and not (self.is_about_the_request or is_hopeless))


def ask(send: Send) -> Generator[Command, Any, None]:
    """Afterwards, the response is the open one. It raises `Refused`."""
    head = yield send
    if not isinstance(head, Head):
        raise Refused(head)
    if head.status != 200:
        body = (yield from _read_all()) if head.status in (429, 503) else b""  # these two have several meanings
        yield CLOSE
        raise Refused(head, body if isinstance(body, bytes) else b"")


def fetch(send: Send) -> Generator[Command, Any, bytes]:
    """Send a request whose reply is short, and read all of that. It raises `Refused`."""
    yield from ask(send)
    body = yield from _read_all()
    yield CLOSE
    if not isinstance(body, bytes):
        raise Refused(body)
    return body


def _read_all() -> Generator[Command, Any, bytes | Exception]:
    body = bytearray()
    while len(body) <= _LARGEST_BODY and (chunk := (yield [])) is not None:
        if isinstance(chunk, Exception):
            return chunk
        body += chunk
    return bytes(body)


def _asked_wait(head: Head) -> float | None:
    with suppress(ValueError):
        return float(head.headers.get("retry-after-ms", "")) / 1000
    value = head.headers.get("retry-after", "")
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(value).timestamp() - time.time()
    return None
