"""The shell for boto3, which sends with urllib3. It listens to a client's events, and patches its endpoint."""

import copy
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from time import monotonic
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import msgspec

from wholestream._apis import Match, match_for, matches_of
from wholestream._client.connection import connection_of_urllib3
from wholestream._client.exchange import new_report
from wholestream._client.executor import Executor, Source
from wholestream._client.protection import Protection
from wholestream._client.pump import Pump
from wholestream._client.settings import settings_for
from wholestream._delivery.commands import Head, Overdue, Send
from wholestream._engine.detect import Brief, Guess
from wholestream._model.options import Options
from wholestream._model.reporter import Reporter
from wholestream._model.request import Request
from wholestream._resume import opener
from wholestream._resume.memory import Client, Memory
from wholestream._resume.request import Resendable
from wholestream._resume.schedule import Schedule

SERVICE = "bedrock-runtime"
_STREAMS_HOME = "botocore.eventstream"
_OPERATIONS = ("ConverseStream", "InvokeModelWithResponseStream", "Converse")


class _Sent(msgspec.Struct):
    """A request as it was before it was signed."""

    unsigned: Any
    headers: dict[str, str]
    operation: str
    started: float  # by the monotonic clock
    job: "_BotoJob | None" = None


class _BotoJob(msgspec.Struct):
    """A request that is ours."""

    asked: Request
    match: Match
    options: Options
    reporter: Reporter
    is_wrap_alls: bool
    schedule: Schedule | None
    resend: Callable[[Send], Any] | None


# botocore does not tell its later events which request they belong to. It signs, sends and parses in one thread.
_SENT: ContextVar[_Sent | None] = ContextVar("wholestream_boto_request", default=None)
_GIVEN_UP = "wholestream_has_given_up"  # a key in a call's context


class ClientOptions(NamedTuple):
    """The options for a client's requests, and what its streams share."""

    options: Options
    memory: Memory
    is_wrap_alls: bool = False


class BotoBody:
    """Stands in for urllib3's response, of which botocore's `EventStream` uses only `stream` and `close`."""

    def __init__(self, pump: Pump, first: Any) -> None:
        """`first` is urllib3's response."""
        self.pump = pump
        self._first = first

    def stream(self, *args: object, **named: object) -> Iterator[bytes]:
        return iter(self.pump)

    def close(self) -> None:
        self.pump.close()

    def __getattr__(self, name: str) -> Any:
        """pydantic-ai cancels a read by shutting down `connection.sock`, and then closes the stream."""
        if name.startswith("__") or "_first" not in vars(self):
            raise AttributeError(name)
        schedule = self.pump.protection.schedule
        if schedule and name == "connection":
            schedule.request.may_be_abandoned = True
        source = self.pump.executor.source
        return getattr(source.owner if source else self._first, name)


class Hooks:
    """What listens to one client. They stay for its lifetime, and do nothing while neither `wrap` is in force."""

    def __init__(self, client: Any) -> None:
        self.own: ClientOptions | None = None  # from `wrap`
        self.of_wrap_all: Callable[[], ClientOptions | None] = lambda: None
        self._events = client.meta.events
        self._endpoint = client._endpoint
        config = client.meta.config
        self._timeouts = {"connect": config.connect_timeout, "read": config.read_timeout}
        self._client = Client()
        self._close_endpoint = self._endpoint.close
        self._endpoint.close = self._close
        self._send_once = self._endpoint._send
        self._endpoint._send = self._send
        for operation in _OPERATIONS:
            self._events.register(f"request-created.{SERVICE}.{operation}", self._note_request)  # before the signer
            self._events.register(f"before-parse.{SERVICE}.{operation}", self._replace_body)
            self._events.register_first(f"needs-retry.{SERVICE}.{operation}", _forbid_retry)

    def _close(self) -> None:
        self._client.note_closed()
        self._close_endpoint()

    def _note_request(self, request: Any, operation_name: str, **_: Any) -> None:
        _SENT.set(_Sent(request, dict(request.headers), operation_name, monotonic()))

    def _job_for(self, sent: _Sent) -> _BotoJob | None:
        given = self.own or self.of_wrap_all()
        if not given:
            return None
        request = sent.unsigned
        content = request.data.encode() if isinstance(request.data, str) else request.data
        is_known = isinstance(content, bytes | bytearray)  # it may be a file
        asked = Request("POST", bytes(content) if is_known else b"")
        path = unquote(urlsplit(request.url).path)
        settings = settings_for(given.options, request.url, asked)
        options = settings.options
        match = match_for(path, asked)
        if not match or options["api"] == "other":
            return None

        reporter = Reporter(options, partial(new_report, request.url, asked, match), sent.started)
        reporter.is_off = settings.is_off
        job = _BotoJob(asked, match, options, reporter, given.is_wrap_alls, None, None)
        if options["resume"] and is_known:
            self._client = self._client.in_use()
            self._client.memory = given.memory
            others = tuple(other.api for other in matches_of(path))
            again = Resendable(
                match.api, others, request.url, match.model, asked, True, "boto3", self._timeouts, self._client
            )
            job.schedule = Schedule(options, again)
            job.resend = partial(self._send_again, _Sent(request, sent.headers, sent.operation, sent.started))
        return job

    def _send(self, request: Any) -> Any:
        """botocore calls this unless a handler has answered in the network's place."""
        sent = _SENT.get()
        if not sent or sent.unsigned.url != request.url:
            return self._send_once(request)
        job = sent.job = self._job_for(sent)
        streams = sent.operation != "Converse"
        if not (job and job.schedule and opener.is_needed(job.options, is_streamed=streams)):
            return self._send_once(request)
        try:
            return self._open(sent, request, job, job.schedule, is_streamed=streams)
        finally:
            _SENT.set(sent)

    def _open(self, sent: _Sent, first: Any, job: _BotoJob, schedule: Schedule, *, is_streamed: bool) -> Any:
        responses = []
        unsent = [first]  # it is signed already

        def send(command: Send) -> Source:
            is_first = bool(unsent) and not command.target
            unsent.clear()
            response = self._send_within(first, command) if is_first else self._response_to(sent, command)
            responses.append(response)
            return self._source_of(response, is_streamed=is_streamed)

        executor = Executor(_Sender(schedule, send), None)
        commands = opener.Opener(job.options, job.reporter, schedule, is_streamed=is_streamed).run()
        result = None
        try:
            while True:
                result = executor.do(commands.send(result))
        except StopIteration as stop:
            no_reply: opener.NoReply | None = stop.value
        except BaseException:
            executor.close()
            raise
        finally:
            commands.close()
        if no_reply is None:
            return responses[-1]

        sent.unsigned.context[_GIVEN_UP] = no_reply.is_final
        answer = no_reply.refused.answer
        if isinstance(answer, Overdue):
            raise import_module("botocore.exceptions").ReadTimeoutError(endpoint_url=first.url)
        if isinstance(answer, Exception):
            raise answer
        refusal = type(responses[-1])(first.url, answer.status, answer.headers, None)
        refusal._content = no_reply.refused.body
        return refusal

    def _replace_body(self, response_dict: dict[str, Any], **_: Any) -> None:
        sent = _SENT.get()
        _SENT.set(None)
        if not sent or response_dict["status_code"] != 200:
            return
        if job := sent.job or self._job_for(sent):
            job.reporter.note_head(200, response_dict["headers"])
            response_dict["body"] = self._protected(job, response_dict["body"])

    def _protected(self, job: _BotoJob, body: Any) -> Any:
        """The body that botocore should parse."""
        match = job.match
        if isinstance(body, bytes):
            protection = Protection(Brief(job.options, job.asked), job.reporter, whole_reply_of=match.api)
        else:
            guess = Guess(match.api, firm=not match.route.is_shared, wire=match.route.wire)
            protection = Protection(Brief(job.options, job.asked, guess), job.reporter)
        protection.is_wrap_alls = job.is_wrap_alls
        if job.schedule and job.resend:
            protection.allow_resending(job.schedule, job.resend)
        if isinstance(body, bytes):
            return b"".join(Pump(protection, Source([body], None)))
        connection = connection_of_urllib3(body, self._timeouts["read"])
        return BotoBody(Pump(protection, Source(body.stream(), body, connection)), body)

    def _send_again(self, sent: _Sent, command: Send) -> Source:
        return self._source_of(self._response_to(sent, command), is_streamed=True)

    def _response_to(self, sent: _Sent, command: Send) -> Any:
        """Send as botocore does: it signs in one event, and a handler of another may answer in the network's place.

        AWS refuses a signature after about five minutes, which a long reply outlives.
        """
        request = copy.copy(sent.unsigned)
        request.headers = type(request.headers).from_dict(sent.headers)
        if command.target:
            request.url = command.target.url
        operation = f"{SERVICE}.{sent.operation}"
        self._events.emit(f"request-created.{operation}", request=request, operation_name=sent.operation)
        _SENT.set(None)
        prepared = self._endpoint.prepare_request(request)
        answers = [answer for _, answer in self._events.emit(f"before-send.{operation}", request=prepared)]
        return next(filter(None, answers), None) or self._send_within(prepared, command)

    def _send_within(self, prepared: Any, command: Send) -> Any:
        """An older botocore ignores `read_timeout`, and waits for the head as long as its client says."""
        own = self._timeouts["read"]
        if command.patience and (own is None or command.patience < own):
            prepared.context = {**getattr(prepared, "context", {}), "read_timeout": command.patience}
        return self._send_once(prepared)

    def _source_of(self, response: Any, *, is_streamed: bool) -> Source:
        head = Head(response.status_code, response.headers)
        if not is_streamed:  # botocore has read it
            return Source([response.content], None, None, head)
        connection = connection_of_urllib3(response.raw, self._timeouts["read"])
        return Source(response.raw.stream(), response.raw, connection, head)


class _Sender(msgspec.Struct):
    """What an executor needs before there is a response."""

    schedule: Schedule | None
    resend: Callable[[Send], Any] | None


def _forbid_retry(request_dict: dict[str, Any], **_: Any) -> bool | None:
    """botocore's own retries must not multiply ours. It obeys the first answer that is not `None`."""
    return False if request_dict["context"].get(_GIVEN_UP) else None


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


def raw_body_of(source: object) -> Any:
    """What is under an `EventStream`, or under the one in a response's dict. It is `None` for anything else."""
    source = stream_in(source)
    return getattr(source, "_raw_stream", None) if source.__class__.__module__ == _STREAMS_HOME else None


def is_traced(source: object) -> bool:
    """Whether a tracer has put a proxy around the `EventStream`. Its span ends only if that proxy is read."""
    return type(stream_in(source)).__module__ != _STREAMS_HOME


def stream_in(source: Any) -> Any:
    """The `EventStream` in a response's dict. Anything else is returned as it is."""
    if type(source) is dict:
        return source.get("stream") or source.get("body")
    return source
