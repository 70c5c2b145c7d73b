"""The shell for boto3, which sends with urllib3. It uses two of botocore's events, and imports nothing of it."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from time import monotonic
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from wholestream._apis import match_for, matches_of
from wholestream._client.exchange import new_report
from wholestream._client.pump import Pump
from wholestream._client.resuming import Resuming
from wholestream._client.settings import Settings, settings_for, with_iterators_options
from wholestream._client.watch import new_reporter, watched
from wholestream._engine.detect import Guess
from wholestream._engine.engine import Engine
from wholestream._engine.streamed import Streamed
from wholestream._engine.unstreamed import Unstreamed
from wholestream._model.options import Options
from wholestream._model.request import Request
from wholestream._resume.commands import Send
from wholestream._resume.memory import Client, Memory
from wholestream._resume.request import Resendable
from wholestream._resume.resumer import resumer_for

SERVICE = "bedrock-runtime"
_STREAMS_HOME = "botocore.eventstream"
_OPERATIONS = ("ConverseStream", "InvokeModelWithResponseStream", "Converse")


class _Sent(NamedTuple):
    """A request, and when it was sent by the monotonic clock."""

    request: Any
    started: float


# botocore does not tell the second event which request its response belongs to. It sends and parses in one thread.
_SENT: ContextVar[_Sent | None] = ContextVar("wholestream_boto_request", default=None)


class Protection(NamedTuple):
    """The options for a client's requests, and what its streams share."""

    options: Options
    client: Client
    is_fallback: bool = False  # they are `wrap_all`'s


class Body:
    """Stands in for urllib3's response, of which botocore's `EventStream` uses only `stream` and `close`."""

    def __init__(self, pump: Pump | Resuming, options: Options, first: Any) -> None:
        """`first` is urllib3's response."""
        self.pump = pump
        self.options = options
        self.reopen: Callable[[Options], Any] | None = None  # if only `wrap_all` has protected it
        self._first = first

    def stream(self, *args: object, **named: object) -> Iterator[bytes]:
        return iter(self.pump)

    def close(self) -> None:
        self.pump.close()

    def __getattr__(self, name: str) -> Any:
        """pydantic-ai cancels a read by shutting down `connection.sock`, and then closes the stream."""
        if name.startswith("__") or "_first" not in vars(self):
            raise AttributeError(name)
        if not isinstance(self.pump, Resuming):
            return getattr(self._first, name)
        if name == "connection":
            self.pump.expect_close()
        response = self.pump.open_response
        return getattr(response.raw if response else self._first, name)


class _Response:
    """Gives the response to a later attempt those names of an httpx response that `Resuming` uses."""

    is_stream_consumed = True  # so it is read with `iter_bytes`

    def __init__(self, status_code: int, headers: Any, raw: Any) -> None:
        self.status_code, self.headers = status_code, headers
        self.raw = raw
        self.iter_bytes, self.close = raw.stream, raw.close


class Hooks:
    """What listens to one client. They stay for its lifetime, and do nothing while neither `wrap` is in force."""

    def __init__(self, client: Any) -> None:
        self.own: Protection | None = None  # from `wrap`
        self.fallback: Callable[[], Protection | None] = lambda: None  # from `wrap_all`
        self._events, self._endpoint = client.meta.events, client._endpoint
        for operation in _OPERATIONS:
            self._events.register(f"before-send.{SERVICE}.{operation}", self._note_request)
            self._events.register(f"before-parse.{SERVICE}.{operation}", self._replace_body)

    def _note_request(self, request: Any, **_: Any) -> None:
        _SENT.set(_Sent(request, monotonic()))

    def _replace_body(self, operation_model: Any, response_dict: dict[str, Any], **_: Any) -> None:
        sent, protection = _SENT.get(), self.own or self.fallback()
        _SENT.set(None)
        if sent and protection and response_dict["status_code"] == 200:
            resend = partial(self._send_again, sent.request, operation_model.name)
            protect = partial(_protected, sent, dict(response_dict), protection, resend)
            body = response_dict["body"] = protect()
            if protection.is_fallback and isinstance(body, Body):
                body.reopen = protect

    def _send_again(self, request: Any, operation: str, command: Send) -> _Response:
        """As botocore sends: a handler may answer in the network's place. The signature is still the first one."""
        answers = [answer for _, answer in self._events.emit(f"before-send.{SERVICE}.{operation}", request=request)]
        _SENT.set(None)
        response = next(filter(None, answers), None) or self._endpoint.http_session.send(request)
        return _Response(response.status_code, response.headers, response.raw)


def is_bedrock(client: Any) -> bool:
    """aiobotocore's clients have the same events, but send with aiohttp."""
    is_sync = not hasattr(type(client), "__aenter__")
    return is_sync and client.meta.service_model.service_name == SERVICE


def hooks_of(client: Any) -> Hooks:
    if "_wholestream" not in vars(client):
        client._wholestream = Hooks(client)
    hooks: Hooks = client._wholestream
    return hooks


def fall_back_on(client: Any, latest: Callable[[], tuple[Options, Memory] | None]) -> None:
    """For `wrap_all`, which may be undone at any time."""

    def protection() -> Protection | None:
        found = latest()
        return Protection(found[0], Client(found[1]), is_fallback=True) if found else None

    if is_bedrock(client):
        hooks_of(client).fallback = protection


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


def _protected(
    sent: _Sent,
    response: dict[str, Any],
    protection: Protection,
    resend: Callable[[Send], Any],
    iterators_options: Options | None = None,
) -> Any:
    """The body that botocore should parse."""
    request, body = sent.request, response["body"]
    url = urlsplit(request.url)
    content = request.body.encode() if isinstance(request.body, str) else request.body
    is_known = isinstance(content, bytes | bytearray)  # it may be a file
    asked, path = Request("POST", bytes(content) if is_known else b""), unquote(url.path)
    settings = settings_for(protection.options, request.url, asked)
    if iterators_options:
        settings = Settings(with_iterators_options(settings.options, iterators_options))
    options = settings.options
    if not (match := match_for(path, asked)) or options["api"] == "other":
        return body
    headers = {name.lower().encode(): value.encode("latin-1", "replace") for name, value in response["headers"].items()}
    reporter = new_reporter(options, partial(new_report, request.url, asked, match.model, headers), sent.started)
    reporter.is_off = settings.is_off
    if isinstance(body, bytes):
        return b"".join(Pump(watched(Unstreamed(options, asked, reporter, match.api, None), reporter), [body], None))
    guess = Guess(match.api, firm=not match.route.is_shared, wire=match.route.wire)
    streamed = Streamed(Engine(options, asked, guess), reporter)
    if options["resume"] and not options["observe"]:
        others = tuple(other.api for other in matches_of(path))
        again = Resendable(match.api, others, request.url, url.netloc, asked, True, protection.client)
        if resumer := resumer_for(streamed, again if is_known else None):
            return Body(Resuming(resumer, resend, _Response(200, response["headers"], body)), options, body)
    return Body(Pump(watched(streamed, reporter), body.stream(), body), options, body)
