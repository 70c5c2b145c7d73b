"""The engine for the reply to a request that did not ask for a stream.

Nothing raises here: the SDK would take it for a failed request, and the user would pay for another.
"""

from codecs import BOM_UTF8
from contextlib import suppress
from typing import NamedTuple

import msgspec

from wholestream._apis.api import Api
from wholestream._apis.repairer import Repairer
from wholestream._engine import errors
from wholestream._engine.detect import Guess
from wholestream._engine.drops import outcome_of
from wholestream._engine.engine import Engine
from wholestream._engine.rewrite import write_mended
from wholestream._engine.streamed import Streamed
from wholestream._model import payload
from wholestream._model.events import Event, Events, MoreText, unread
from wholestream._model.json import write
from wholestream._model.options import DEFAULTS, Options
from wholestream._model.repairs import Fault, repair_of
from wholestream._model.reporter import Reporter
from wholestream._model.request import Request
from wholestream._wires.sse import SSE

_SNIFFED = 4096  # bytes; a body that starts with more white space than this is taken for JSON


class Repaired(NamedTuple):
    """A whole reply, and what was wrong with it."""

    body: bytes
    faults: list[Fault]

    def reported_to(self, reporter: Reporter) -> bytes:
        for fault in dict.fromkeys(self.faults):
            reporter.add(repair_of(fault, event=1))
        reporter.announce(may_raise=False)
        return self.body


class Unstreamed:
    """Holds a JSON body until it ends, and then repairs its texts. It has the same steps as `Streamed`."""

    is_stopped = False
    error_to_raise: Exception | None = None

    def __init__(
        self, options: Options, request: Request, reporter: Reporter, api: Api, if_events: Guess | None
    ) -> None:
        """With `if_events`, a body that turns out not to be JSON is read as a stream."""
        self.options = options
        self.reporter = reporter
        self._request = request
        self._api = api
        self._if_events = if_events
        self._stream: Streamed | None = None
        self._body: bytearray | None = bytearray()  # `None` once the body passes unread
        self._has_finished = False
        self._repaired: Repaired | None = None  # if the body was read ahead

    def write(self, events: Events) -> bytes:
        return self._stream.write(events) if self._stream else SSE.write(events)

    def tap(self) -> Streamed:
        """The iterators read even a whole reply as a stream."""
        return self._as_stream(Guess(self._api, firm=True)).tap()

    def start_read(self) -> None:
        if self._stream:
            self._stream.start_read()

    def take_more(self, chunk: bytes) -> MoreText | None:
        return self._stream.take_more(chunk) if self._stream else None

    def feed(self, chunk: bytes) -> Events:
        if self._stream:
            events = self._stream.feed(chunk)
            self.is_stopped = self._stream.is_stopped
            return events
        if self._body is None:
            return unread(chunk)
        self._body += chunk
        may_be_json = _may_be_json(self._body)
        if self._if_events and not may_be_json:
            self._as_stream(self._if_events)
            return self.feed(self._take_body())
        if not may_be_json or len(self._body) > self.options["max_event_bytes"]:
            return unread(self._take_body())
        return []

    def finish(self) -> Events:
        if self._stream:
            return self._stream.finish()
        self._has_finished = True
        self.reporter.note_output()
        body = self._take_body()
        repaired = self._repaired or repaired_reply(body, self.options, self._request, self._api)
        return unread(repaired.reported_to(self.reporter))

    def length_of(self, body: bytes) -> int | None:
        """How long a body that was read ahead will be once it is repaired, if that can be said now."""
        if not _may_be_json(body):
            return None if self._if_events else len(body)
        self._repaired = repaired_reply(body, self.options, self._request, self._api)
        return len(self._repaired.body)

    def abort(self, cause: Exception) -> Events:
        if self._stream:
            events = self._stream.abort(cause)
            self.error_to_raise = self._stream.error_to_raise
            return events
        error, self.error_to_raise = errors.connection_lost(cause), cause
        self.reporter.fail(error, outcome_of(error), events=0)
        return unread(self._take_body())

    def close(self) -> None:
        if self._stream:
            self._stream.close()
        self.reporter.end(is_whole=self._has_finished)

    def _as_stream(self, guess: Guess) -> Streamed:
        self._stream = Streamed(Engine(self.options, self._request, guess), self.reporter)
        return self._stream

    def _take_body(self) -> bytes:
        body, self._body = bytes(self._body or b""), None
        return body


def _may_be_json(body: bytes | bytearray) -> bool:
    return body[:_SNIFFED].lstrip(BOM_UTF8 + b" \t\r\n")[:1] in (b"", b"{")


def repaired_reply(body: bytes, options: Options, request: Request, api: Api) -> Repaired:
    """A body that cannot be read is returned as it is, for the SDK to judge."""
    if not options["fix"] and _is_sound(body):
        return Repaired(body, [])
    read = SSE.read(body.removeprefix(BOM_UTF8))
    reply, *after = read.values or [None]
    if not isinstance(reply, dict) or read.unreadable or after not in ([], [payload.DONE]):
        return Repaired(body, [])
    faults: list[Fault] = [("body_mode" if after else "framing", None)] if read.flawed else []
    with suppress(RecursionError):
        edit = Repairer(api.rules(options, request)).repair_reply(reply)
        faults += edit.faults
        text, was_mended = write_mended(reply, faults)
        if not edit.refusal and (read.flawed or read.invalid or edit.changed or was_mended):
            body = text.encode()
        if "leaked_calls" in options["fix"] and not edit.refusal:
            body = _with_leaked_calls(body, text.encode(), options, request, api, faults)
    return Repaired(body, faults)


def _with_leaked_calls(
    body: bytes, reply: bytes, options: Options, request: Request, api: Api, faults: list[Fault]
) -> bytes:
    """The reply is read as a stream, and joined again if its markup has become calls. It adds to `faults`."""
    only_this = DEFAULTS | {"fix": {"leaked_calls"}, "max_event_bytes": options["max_event_bytes"]}
    only_this["require_whole_calls"] = False
    engine = Engine(only_this, request, Guess(api, firm=True, wire=SSE))
    (first, failure), (last, late_failure) = engine.feed(reply), engine.finish()
    events = [event for event in first + last if type(event) is Event]
    kinds = [repair.kind for event in events for repair in event.repairs if repair.kind.startswith("leaked_call")]
    if failure or late_failure:
        return body
    faults += [(kind, None) for kind in kinds]
    if "leaked_calls" not in kinds:
        return body
    return write(api.reply_of(event.value for event in events if event.kind == "event")).encode()


def _is_sound(body: bytes) -> bool:
    """Whether a body is well-formed JSON without U+FFFD. It builds no objects, since a reply can be large."""
    if payload.is_utf8(body) and not payload.may_hold_replacement(body):
        with suppress(msgspec.DecodeError, RecursionError):
            msgspec.json.decode(body, type=msgspec.Raw)
            return True
    return False
