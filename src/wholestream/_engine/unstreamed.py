"""The engine for the reply to a request that did not ask for a stream.

Nothing raises here: the SDK would take it for a failed request, and the user would pay for another.
"""

from collections.abc import Callable
from contextlib import suppress

import msgspec

from wholestream._apis import APIS
from wholestream._channels import Channels
from wholestream._engine.sender import mend_outside_channels
from wholestream._engine.stream import Engine, as_bytes
from wholestream._model.errors import StreamError
from wholestream._model.options import Options
from wholestream._model.report import Repair, Reporter, logger
from wholestream._sse import payload
from wholestream._sse.frame import BOM
from wholestream._text.carry import REPLACEMENT

_SIGNS_OF_LOSS = (REPLACEMENT.encode(), b"\\ufffd", b"\\uFFFD")
_SNIFFED = 4096  # bytes; a body that starts with more white space than this is taken for JSON


class Unstreamed:
    def __init__(self, settings: Options, api: str, reporter: Reporter, if_events: Engine | None) -> None:
        """`if_events` takes over when the body turns out not to be JSON."""
        self.settings = settings
        self.api = api
        self.reporter = reporter
        self._if_events = if_events
        self._events: Engine | None = None
        self._body: bytearray | None = bytearray()  # None once it passes unread

    @property
    def stopped(self) -> bool:
        return self._events is not None and self._events.stopped

    def feed(self, chunk: bytes) -> bytes:
        if self._events:
            return self._events.feed(chunk)
        if self._body is None:
            return chunk
        self._body += as_bytes(chunk)
        start = self._body[:_SNIFFED].lstrip(BOM + b" \t\r\n")[:1]
        if start not in b"{" and self._if_events:
            self._events = self._if_events
            return self._events.feed(self._take())
        if start not in b"{" or len(self._body) > self.settings["max_event_bytes"]:
            return self._take()
        return b""

    def finish(self) -> bytes:
        return (
            self._events.finish() if self._events else mend_reply(self._take(), self.settings, self.api, self.reporter)
        )

    def abort(self, cause: Exception) -> bytes:
        return self._events.abort(cause) if self._events else self._take()

    def listen(self) -> None:
        if self._if_events:
            self._if_events.listen()

    def _take(self) -> bytes:
        body, self._body = bytes(self._body or b""), None
        return body


def mend_reply(body: bytes, settings: Options, api: str, reporter: Reporter) -> bytes:
    """A body that cannot be read is returned as it is, for the SDK to judge."""
    if not settings["fix"] and payload.is_utf8(body) and not any(sign in body for sign in _SIGNS_OF_LOSS):
        with suppress(msgspec.DecodeError, RecursionError):
            msgspec.json.decode(body, type=msgspec.Raw)
            return body

    read = payload.read(body.removeprefix(BOM))
    reply, *after = read.values or [None]
    if not isinstance(reply, dict) or read.unreadable or after not in ([], [payload.DONE]):
        return body
    reporter.on_repair = forgiving(reporter.on_repair)
    if read.flawed:
        reporter.note("body_mode" if after else "framing")
    channels = Channels(settings, reporter)
    with suppress(StreamError, RecursionError):
        APIS[api](settings, channels, reporter, None).mend_reply(reply)
        text = payload.write(reply)
        mended = mend_outside_channels(text, reporter)
        if read.flawed or read.invalid or channels.changed or mended != text:
            return mended.encode()
    return body


def forgiving(on_repair: Callable[[Repair], object] | None) -> Callable[[Repair], object] | None:
    def call(repair: Repair) -> None:
        try:
            if on_repair:
                on_repair(repair)
        except Exception:
            logger.exception("on_repair raised on an unstreamed reply, which is delivered all the same")

    return call
