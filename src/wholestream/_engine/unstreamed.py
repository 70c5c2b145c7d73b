"""The engine for the reply to a request that did not ask for a stream.

Nothing raises here: the SDK would take it for a failed request, and the user would pay for another.
"""

from codecs import BOM_UTF8
from contextlib import suppress

import msgspec

from wholestream._apis.api import Api
from wholestream._apis.repairer import Repairer
from wholestream._engine.detect import Guess
from wholestream._engine.engine import Engine, as_bytes
from wholestream._engine.output import repair_outside_channels
from wholestream._engine.state import PASSING, State
from wholestream._model import payload
from wholestream._model.frame import Frame
from wholestream._model.json import write
from wholestream._model.options import Options
from wholestream._model.report import Reporter
from wholestream._model.request import Request
from wholestream._wires.sse import SSE

_SNIFFED = 4096  # bytes; a body that starts with more white space than this is taken for JSON


class Unstreamed:
    """Holds a JSON body until it ends, and then repairs its texts. It has the same steps as `Engine`."""

    def __init__(self, options: Options, reporter: Reporter, api: Api, if_events: Guess | None) -> None:
        """With `if_events`, a body that turns out not to be JSON is given to an `Engine`."""
        self.options = options
        self._reporter = reporter
        self._api = api
        self._if_events = if_events
        self._engine: Engine | None = None
        self._body: bytearray | None = bytearray()  # `None` once the body passes unread

    @property
    def state(self) -> State:
        return self._engine.state if self._engine else PASSING

    @property
    def error_to_raise(self) -> None:
        return None

    def tap(self) -> Engine:
        """The iterators read even a whole reply as a stream."""
        self._engine = Engine(self.options, self._reporter, Guess(self._api, firm=True))
        return self._engine.tap()

    def start_read(self) -> None:
        if self._engine:
            self._engine.start_read()

    def feed(self, chunk: bytes) -> bytes:
        if self._engine:
            return self._engine.feed(chunk)
        if self._body is None:
            return chunk
        self._body += as_bytes(chunk)
        start = bytes(self._body[:_SNIFFED]).lstrip(BOM_UTF8 + b" \t\r\n")[:1]
        may_be_json = start in (b"", b"{")
        if self._if_events and not may_be_json:
            self._engine = Engine(self.options, self._reporter, self._if_events)
            return self._engine.feed(self._take_body())
        if not may_be_json or len(self._body) > self.options["max_event_bytes"]:
            return self._take_body()
        return b""

    def finish(self) -> bytes:
        if self._engine:
            return self._engine.finish()
        return repair_reply(self._take_body(), self.options, self._api, self._reporter)

    def abort(self, cause: BaseException) -> bytes:
        return self._engine.abort(cause) if self._engine else self._take_body()

    def close(self) -> None:
        self._reporter.end()

    def _take_body(self) -> bytes:
        body, self._body = bytes(self._body or b""), None
        return body


def repair_reply(body: bytes, options: Options, api: Api, reporter: Reporter) -> bytes:
    """A body that cannot be read is returned as it is, for the SDK to judge."""
    if not options["fix"] and _is_sound(body):
        return body
    read = SSE.read(Frame(body, data=body.removeprefix(BOM_UTF8)))
    reply, *after = read.values or [None]
    if not isinstance(reply, dict) or read.unreadable or after not in ([], [payload.DONE]):
        return body
    if read.flawed:
        reporter.record([("body_mode" if after else "framing", None)], event=1)
    with suppress(RecursionError):
        edit = Repairer(api.rules(options, Request())).repair_reply(reply)
        text = write(reply)
        repaired = repair_outside_channels(edit, text)
        reporter.record(edit.faults, event=1)
        if not edit.refusal and (read.flawed or read.invalid or edit.changed or repaired != text):
            body = repaired.encode()
    reporter.announce(may_raise=False)
    return body


def _is_sound(body: bytes) -> bool:
    """Whether a body is well-formed JSON without U+FFFD. It builds no objects, since a reply can be large."""
    if payload.is_utf8(body) and not payload.may_hold_replacement(body):
        with suppress(msgspec.DecodeError, RecursionError):
            msgspec.json.decode(body, type=msgspec.Raw)
            return True
    return False
