"""Deliver the reply to a request that did not ask for a stream. It is held until it ends, and then repaired."""

from codecs import BOM_UTF8

from wholestream._apis.api import Api
from wholestream._delivery.commands import Commands, End
from wholestream._delivery.stream import StreamDelivery
from wholestream._engine import errors
from wholestream._engine.detect import Brief
from wholestream._engine.drops import outcome_of
from wholestream._engine.whole_reply import RepairedReply, repair_whole_reply
from wholestream._model.events import Events, unread
from wholestream._model.reporter import Reporter
from wholestream._wires.sse import SSE

_SNIFFED = 4096  # bytes; a body that starts with more white space than this is taken for JSON


class WholeDelivery:
    """A body that is not JSON, or is too large, passes as it comes."""

    def __init__(self, brief: Brief, reporter: Reporter, api: Api) -> None:
        """If the brief has a guess, a body that turns out not to be JSON is read as a stream."""
        self._brief = brief
        self._reporter = reporter
        self._api = api
        self._stream: StreamDelivery | None = None
        self._repaired: RepairedReply | None = None  # if the body was read ahead
        self._has_finished = False

    def run(self) -> Commands:
        body = bytearray()
        while type(read := (yield [])) is bytes:
            body += read
            if not _may_be_json(body) and self._brief.guess:
                self._stream = StreamDelivery(self._brief, self._reporter)
                return (yield from self._stream.run(bytes(body)))
            if not _may_be_json(body) or len(body) > self._brief.options["max_event_bytes"]:
                return (yield from self._pass_on(bytes(body)))
        if isinstance(read, Exception):
            return self._fail(unread(bytes(body)), read)
        return self._finish(self._repaired or repair_whole_reply(bytes(body), self._brief, self._api))

    def length_of(self, body: bytes) -> int | None:
        """How long a body that was read ahead will be once it is repaired, if that can be said now."""
        if not _may_be_json(body):
            return None if self._brief.guess else len(body)
        if len(body) > self._brief.options["max_event_bytes"]:
            return len(body)
        self._repaired = repair_whole_reply(body, self._brief, self._api)
        return len(self._repaired.body)

    def start_read(self) -> None:
        if self._stream:
            self._stream.start_read()

    def write(self, events: Events) -> bytes:
        return self._stream.write(events) if self._stream else SSE.write(events)

    def close(self) -> None:
        if self._stream:
            self._stream.close()
        else:
            self._reporter.end(is_whole=self._has_finished)

    def _pass_on(self, start: bytes) -> Commands:
        read = yield unread(start)
        while type(read) is bytes:
            read = yield unread(read)
        if isinstance(read, Exception):
            return self._fail([], read)
        return self._finish(RepairedReply(b"", []))

    def _finish(self, reply: RepairedReply) -> End:
        self._has_finished = True
        self._reporter.note_output()
        for repair in reply.repairs:
            self._reporter.add(repair)
        self._reporter.announce(may_raise=False)
        return End(unread(reply.body))

    def _fail(self, events: Events, cause: Exception) -> End:
        error = errors.connection_lost(cause)
        self._reporter.fail(error, outcome_of(error), events=0)
        return End(events, cause)


def _may_be_json(body: bytes | bytearray) -> bool:
    return body[:_SNIFFED].lstrip(BOM_UTF8 + b" \t\r\n")[:1] in (b"", b"{")
