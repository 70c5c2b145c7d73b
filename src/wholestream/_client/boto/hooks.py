"""Listen to a boto3 client's events, and patch its endpoint.

For each request, botocore calls `_note_request` before it signs, `_send` to send, and `_replace_body` before it parses.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from io import BytesIO
from time import monotonic
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import msgspec

from wholestream._apis import Match, match_for, matches_of
from wholestream._client.boto.body import BotoBody
from wholestream._client.boto.sending import INVOKE, SERVICE, BotoResender, Network, Unsigned, forbid_retry
from wholestream._client.connection import connection_of_urllib3
from wholestream._client.exchange import new_report
from wholestream._client.executor import Source
from wholestream._client.protection import Protection
from wholestream._client.pump import Pump
from wholestream._client.settings import settings_for
from wholestream._engine.detect import Brief, Guess
from wholestream._model.options import Options
from wholestream._model.reporter import Reporter
from wholestream._model.request import Request
from wholestream._resume import opener
from wholestream._resume.memory import Client, Memory
from wholestream._resume.request import Resendable
from wholestream._resume.schedule import Schedule

_OPERATIONS = ("ConverseStream", "InvokeModelWithResponseStream", "Converse", INVOKE)


class ClientOptions(NamedTuple):
    """The options for a client's requests, and what its streams share."""

    options: Options
    memory: Memory
    is_wrap_alls: bool = False


class _BotoJob(msgspec.Struct):
    """A request that is ours."""

    asked: Request
    match: Match
    options: Options
    reporter: Reporter
    is_wrap_alls: bool
    schedule: Schedule | None = None  # for `resume`


class _InFlight(msgspec.Struct):
    """A request between botocore's events."""

    unsigned: Unsigned
    started: float  # by the monotonic clock
    job: _BotoJob | None = None
    was_sent: bool = False  # so `job` is known, even if it is `None`


# botocore does not tell its later events which request they belong to. It signs, sends and parses in one thread.
_IN_FLIGHT: ContextVar[_InFlight | None] = ContextVar("wholestream_boto_request", default=None)


class Hooks:
    """What listens to one client. They stay for its lifetime, and do nothing while neither `wrap` is in force."""

    def __init__(self, client: Any) -> None:
        self.own: ClientOptions | None = None  # from `wrap`
        self.of_wrap_all: Callable[[], ClientOptions | None] = lambda: None
        events = client.meta.events
        config = client.meta.config
        endpoint = client._endpoint
        self._network = Network(events, endpoint, endpoint._send, config.read_timeout)
        self._timeouts = {"connect": config.connect_timeout, "read": config.read_timeout}
        self._client = Client()
        self._close_endpoint = endpoint.close

        endpoint.close = self._close
        endpoint._send = self._send
        for operation in _OPERATIONS:
            events.register(f"request-created.{SERVICE}.{operation}", _note_request)  # before the signer
            events.register(f"before-parse.{SERVICE}.{operation}", self._replace_body)
            events.register_first(f"needs-retry.{SERVICE}.{operation}", forbid_retry)

    def _close(self) -> None:
        self._client.note_closed()
        self._close_endpoint()

    def _send(self, signed: Any) -> Any:
        """botocore calls this unless a handler has answered in the network's place."""
        flight = _IN_FLIGHT.get()
        if not flight or flight.unsigned.request.url != signed.url:
            return self._network.send(signed)
        job = self._job_for(flight)
        flight.job = job
        flight.was_sent = True
        is_streamed = flight.unsigned.is_streamed
        if not (job and job.schedule and opener.is_needed(job.options, is_streamed=is_streamed)):
            return self._network.send(signed)
        own_opener = opener.Opener(job.options, job.reporter, job.schedule, is_streamed=is_streamed)
        try:
            return BotoResender(self._network, flight.unsigned).open(own_opener, signed)
        finally:
            _IN_FLIGHT.set(flight)  # a hook of the app's may have made a request of its own meanwhile

    def _replace_body(self, response_dict: dict[str, Any], **_: Any) -> None:
        flight = _IN_FLIGHT.get()
        _IN_FLIGHT.set(None)
        if not flight or response_dict["status_code"] != 200:
            return
        job = flight.job if flight.was_sent else self._job_for(flight)
        if not job:
            return
        job.reporter.note_head(200, response_dict["headers"])
        body = response_dict["body"]
        if flight.unsigned.operation == INVOKE:
            content = self._protected(job, flight.unsigned, body.read())
            response_dict["body"] = type(body)(BytesIO(content), len(content))
        else:
            response_dict["body"] = self._protected(job, flight.unsigned, body)

    def _job_for(self, flight: _InFlight) -> _BotoJob | None:
        given = self.own or self.of_wrap_all()
        if not given:
            return None
        request = flight.unsigned.request
        content = request.data.encode() if isinstance(request.data, str) else request.data
        is_known = isinstance(content, bytes | bytearray)  # it may be a file
        asked = Request("POST", bytes(content) if is_known else b"")
        path = unquote(urlsplit(request.url).path)
        settings = settings_for(given.options, request.url, asked)
        options = settings.options
        match = match_for(path, asked)
        if not match or options["api"] == "other":
            return None
        if flight.unsigned.operation == INVOKE and not _takes_invoke(options, asked):
            return None

        reporter = Reporter(options, partial(new_report, request.url, asked, match), flight.started)
        reporter.is_off = settings.is_off
        job = _BotoJob(asked, match, options, reporter, given.is_wrap_alls)
        if options["resume"] and is_known:
            self._client = self._client.in_use()
            self._client.memory = given.memory
            others = tuple(other.api for other in matches_of(path))
            again = Resendable(
                match.api,
                others,
                request.url,
                match.model,
                asked,
                is_fixed=True,
                signature="boto3",
                timeouts=self._timeouts,
                client=self._client,
            )
            job.schedule = Schedule(options, again)
        return job

    def _protected(self, job: _BotoJob, unsigned: Unsigned, body: Any) -> Any:
        """The body that botocore should parse."""
        match = job.match
        if isinstance(body, bytes):
            protection = Protection(Brief(job.options, job.asked), job.reporter, whole_reply_of=match.api)
        else:
            guess = Guess(match.api, firm=not match.route.is_shared, wire=match.route.wire)
            protection = Protection(Brief(job.options, job.asked, guess), job.reporter)
        protection.is_wrap_alls = job.is_wrap_alls
        if job.schedule:
            protection.allow_resending(job.schedule, BotoResender(self._network, unsigned).send)
        if isinstance(body, bytes):
            return b"".join(Pump(protection, Source([body], None)))
        connection = connection_of_urllib3(body, self._network.read_timeout)
        return BotoBody(Pump(protection, Source(body.stream(), body, connection)), body)


def _takes_invoke(options: Options, asked: Request) -> bool:
    """`invoke_model` is taken only for an outage, and only with a conversation: an embedding must keep its model."""
    return opener.is_needed(options, is_streamed=False) and "messages" in asked


def _note_request(request: Any, operation_name: str, *, wholestream_resends: bool = False, **_: Any) -> None:
    if not wholestream_resends:
        _IN_FLIGHT.set(_InFlight(Unsigned(request, dict(request.headers), operation_name), monotonic()))


def is_bedrock(client: Any) -> bool:
    """aiobotocore's clients have the same events, but send with aiohttp."""
    is_sync = not hasattr(type(client), "__aenter__")
    return is_sync and client.meta.service_model.service_name == SERVICE


def hooks_of(client: Any) -> Hooks:
    if "_wholestream" not in vars(client):
        client._wholestream = Hooks(client)
    hooks: Hooks = client._wholestream
    return hooks


def put_under_wrap_all(client: Any, latest: Callable[[], tuple[Options, Memory] | None]) -> None:
    """`latest` is asked at each request, since `wrap_all` may be undone at any time."""

    def of_wrap_all() -> ClientOptions | None:
        found = latest()
        if not found:
            return None
        options, memory = found
        return ClientOptions(options, memory, is_wrap_alls=True)

    if is_bedrock(client):
        hooks_of(client).of_wrap_all = of_wrap_all
