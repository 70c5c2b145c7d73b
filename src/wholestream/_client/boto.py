"""The shell for boto3, which sends with urllib3. It uses two of botocore's events, and imports nothing of it."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from time import monotonic
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from wholestream._apis import match_for, matches_of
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

SERVICE = "bedrock-runtime"
_STREAMS_HOME = "botocore.eventstream"
_OPERATIONS = ("ConverseStream", "InvokeModelWithResponseStream", "Converse")


class _Sent(NamedTuple):
    """A request, and when it was sent by the monotonic clock."""

    request: Any
    started: float
    timeouts: dict[str, float | None]


# botocore does not tell the second event which request its response belongs to. It sends and parses in one thread.
_SENT: ContextVar[_Sent | None] = ContextVar("wholestream_boto_request", default=None)


class ClientOptions(NamedTuple):
    """The options for a client's requests, and what its streams share."""

    options: Options
    client: Client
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
        request = self.pump.protection.resendable
        if request and name == "connection":
            request.may_be_abandoned = True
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
        for operation in _OPERATIONS:
            self._events.register(f"before-send.{SERVICE}.{operation}", self._note_request)
            self._events.register(f"before-parse.{SERVICE}.{operation}", self._replace_body)

    def _note_request(self, request: Any, **_: Any) -> None:
        _SENT.set(_Sent(request, monotonic(), self._timeouts))

    def _replace_body(self, operation_model: Any, response_dict: dict[str, Any], **_: Any) -> None:
        sent = _SENT.get()
        _SENT.set(None)
        given = self.own or self.of_wrap_all()
        if sent and given and response_dict["status_code"] == 200:
            resend = partial(self._send_again, sent.request, operation_model.name)
            response_dict["body"] = _protected(sent, response_dict, given, resend)

    def _send_again(self, request: Any, operation: str, command: Send) -> Source:
        """Send as botocore does: a handler may answer in the network's place. The signature is still the first one."""
        answers = [answer for _, answer in self._events.emit(f"before-send.{SERVICE}.{operation}", request=request)]
        _SENT.set(None)
        response = next(filter(None, answers), None) or self._endpoint.http_session.send(request)
        return Source(response.raw.stream(), response.raw, Head(response.status_code, response.headers))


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
        return ClientOptions(options, Client(memory), is_wrap_alls=True)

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


def _protected(sent: _Sent, response: dict[str, Any], given: ClientOptions, resend: Callable[[Send], Source]) -> Any:
    """The body that botocore should parse."""
    request = sent.request
    body = response["body"]
    content = request.body.encode() if isinstance(request.body, str) else request.body
    is_known = isinstance(content, bytes | bytearray)  # it may be a file
    asked = Request("POST", bytes(content) if is_known else b"")
    url = urlsplit(request.url)
    path = unquote(url.path)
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
        others = tuple(other.api for other in matches_of(path))
        protection.resendable = Resendable(
            match.api, others, request.url, match.model, asked, True, sent.timeouts, given.client
        )
        protection.resend = resend
    return BotoBody(Pump(protection, Source(body.stream(), body)), body)
