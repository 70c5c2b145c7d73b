"""The shell for boto3, which sends with urllib3. It uses two of botocore's events, and imports nothing of it."""

import copy
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from time import monotonic
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from wholestream._apis import match_for, matches_of
from wholestream._client.connection import connection_of_urllib3
from wholestream._client.exchange import new_report
from wholestream._client.executor import Source
from wholestream._client.protection import Protection
from wholestream._client.pump import Pump
from wholestream._client.settings import settings_for
from wholestream._delivery.commands import Head, Send
from wholestream._engine.detect import Brief, Guess
from wholestream._model.options import Options
from wholestream._model.reporter import Reporter
from wholestream._model.request import Request
from wholestream._resume.memory import Client, Memory
from wholestream._resume.request import Resendable
from wholestream._resume.schedule import Schedule

SERVICE = "bedrock-runtime"
_STREAMS_HOME = "botocore.eventstream"
_OPERATIONS = ("ConverseStream", "InvokeModelWithResponseStream", "Converse")


class _Sent(NamedTuple):
    """A request as it was before it was signed, and when it was sent by the monotonic clock."""

    unsigned: Any
    headers: dict[str, str]
    started: float


# botocore does not tell the second event which request its response belongs to. It sends and parses in one thread.
_SENT: ContextVar[_Sent | None] = ContextVar("wholestream_boto_request", default=None)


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
        for operation in _OPERATIONS:
            self._events.register(f"request-created.{SERVICE}.{operation}", self._note_request)  # before the signer
            self._events.register(f"before-parse.{SERVICE}.{operation}", self._replace_body)

    def _close(self) -> None:
        self._client.note_closed()
        self._close_endpoint()

    def _note_request(self, request: Any, **_: Any) -> None:
        _SENT.set(_Sent(request, dict(request.headers), monotonic()))

    def _replace_body(self, operation_model: Any, response_dict: dict[str, Any], **_: Any) -> None:
        sent = _SENT.get()
        _SENT.set(None)
        given = self.own or self.of_wrap_all()
        if sent and given and response_dict["status_code"] == 200:
            response_dict["body"] = self._protected(sent, operation_model.name, response_dict, given)

    def _protected(self, sent: _Sent, operation: str, response: dict[str, Any], given: ClientOptions) -> Any:
        """The body that botocore should parse."""
        request = sent.unsigned
        body = response["body"]
        content = request.data.encode() if isinstance(request.data, str) else request.data
        is_known = isinstance(content, bytes | bytearray)  # it may be a file
        asked = Request("POST", bytes(content) if is_known else b"")
        path = unquote(urlsplit(request.url).path)
        settings = settings_for(given.options, request.url, asked)
        options = settings.options
        match = match_for(path, asked)
        if not match or options["api"] == "other":
            return body

        reporter = Reporter(options, partial(new_report, request.url, asked, match), sent.started)
        reporter.note_head(response["status_code"], response["headers"])
        reporter.is_off = settings.is_off
        if isinstance(body, bytes):
            protection = Protection(Brief(options, asked), reporter, whole_reply_of=match.api)
            return b"".join(Pump(protection, Source([body], None)))

        guess = Guess(match.api, firm=not match.route.is_shared, wire=match.route.wire)
        protection = Protection(Brief(options, asked, guess), reporter)
        protection.is_wrap_alls = given.is_wrap_alls
        if options["resume"] and is_known:
            self._client = self._client.in_use()
            self._client.memory = given.memory
            others = tuple(other.api for other in matches_of(path))
            again = Resendable(match.api, others, request.url, match.model, asked, True, self._timeouts, self._client)
            protection.allow_resending(Schedule(options, again), partial(self._send_again, sent, operation))
        return BotoBody(Pump(protection, Source(body.stream(), body, connection_of_urllib3(body))), body)

    def _send_again(self, sent: _Sent, operation: str, command: Send) -> Source:
        """Send as botocore does: it signs in one event, and a handler of another may answer in the network's place.

        AWS refuses a signature after about five minutes, which a long reply outlives.
        """
        request = copy.copy(sent.unsigned)
        request.headers = type(request.headers).from_dict(sent.headers)
        self._events.emit(f"request-created.{SERVICE}.{operation}", request=request, operation_name=operation)
        _SENT.set(None)
        prepared = self._endpoint.prepare_request(request)
        answers = [answer for _, answer in self._events.emit(f"before-send.{SERVICE}.{operation}", request=prepared)]
        response = next(filter(None, answers), None) or self._endpoint.http_session.send(prepared)
        head = Head(response.status_code, response.headers)
        return Source(response.raw.stream(), response.raw, connection_of_urllib3(response.raw), head)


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
