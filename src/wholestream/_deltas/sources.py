"""Open whatever `deltas` and `adeltas` are given, as a pump that gives repaired events.

There are three ways to do that:

- A wrapped client's response already has an unread pump. The iterator taps that one.
- Any other response, and an iterable of bytes, gets a new pump.
- An SDK that hides its response is read by its events, which `sdk_events.py` writes as bytes again for a new pump.
"""

import inspect
from collections.abc import AsyncIterable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol

import msgspec

from wholestream._apis import APIS, match_for
from wholestream._apis.failures import is_passing_status
from wholestream._apis.interactions import INTERACTIONS
from wholestream._client.boto.body import BotoBody, is_traced, raw_body_of, stream_in
from wholestream._client.connection import connection_of
from wholestream._client.encodings import reads_of
from wholestream._client.exchange import Exchange, asked_by
from wholestream._client.executor import Source
from wholestream._client.protection import Protection
from wholestream._client.pump import AsyncPump, Pump
from wholestream._client.relay import checked, wrong_mode
from wholestream._client.transport import PROTECTION, REPORTER
from wholestream._client.wrap import LIBRARIES, response_of
from wholestream._delivery.stream import StreamDelivery
from wholestream._deltas.sdk_events import BEDROCK, CANNOT_RESTART, Origin, SdkEvents, origin_of
from wholestream._engine.detect import Brief, Guess
from wholestream._model.errors import ServerError
from wholestream._model.log import warn_once
from wholestream._model.options import Options, refuse_sending, resolve
from wholestream._model.options import checked as checked_options
from wholestream._model.report import Report
from wholestream._model.reporter import Reporter
from wholestream._model.request import Request
from wholestream._resume.resumer import Resumer
from wholestream._wires.sse import SSE

_ALREADY_READ = "the source was already read or closed; pass it unread, from stream=True or client.stream(...)"

# What stands around our body and changes none of its events, with the attribute that holds the next thing in.
_PLAIN_WRAPPERS = {
    "anthropic.ResponseBody": "_body",  # these two give a dropped connection the SDK's class
    "anthropic.AsyncResponseBody": "_body",
    "anthropic.SSEBody": "_response",  # it shows Bedrock's frames to a middleware as SSE
}
for _library in LIBRARIES:
    _PLAIN_WRAPPERS[f"{_library}.Response"] = "stream"
    _PLAIN_WRAPPERS[f"{_library}.BoundSyncStream"] = "_stream"  # these two time it
    _PLAIN_WRAPPERS[f"{_library}.BoundAsyncStream"] = "_stream"


class _HttpResponse(Protocol):
    """An httpx or httpx2 response."""

    @property
    def status_code(self) -> int: ...


# A coroutine is none of these, so a type checker sees a forgotten `await`, as it does the wrong mode.
SyncSource = _HttpResponse | Iterable[object]
AsyncSource = _HttpResponse | AsyncIterable[object]


class Tap(msgspec.Struct):
    """A pump that an iterator reads."""

    pump: Any  # sync or async
    delivery: StreamDelivery | Resumer
    to_close: tuple[object, ...]
    response: Any = None
    clients_report: Report | None = None  # that of another engine, which has already reported on this stream
    sdk_events: SdkEvents | None = None

    @property
    def reporter(self) -> Reporter:
        reporter: Reporter = self.pump.protection.reporter
        return reporter

    @property
    def report(self) -> Report:
        if self.sdk_events and self.sdk_events.clients_report:
            return self.sdk_events.clients_report
        return self.clients_report or self.reporter.report


class _Wish(NamedTuple):
    """What the app has asked of the iterator."""

    given: Options  # only those that it has named
    options: Options  # those, and the defaults
    is_async: bool
    restarts: bool


def open_source(source: Any, given: Mapping[str, Any], *, is_async: bool, restarts: bool) -> Tap:
    wish = _Wish(checked_options(given), resolve(given), is_async, restarts)
    refuse_sending(wish.options, "an iterator")
    if wish.options["observe"]:
        raise TypeError("an iterator always repairs, so it cannot observe; give observe to wrap() instead")

    response = response_of(source)
    origin = origin_of(source)
    if origin and (response is None or origin.api is INTERACTIONS):
        return _open_events(_checked_chunks(source, is_async=is_async), origin, wish)
    if response is not None:
        return _open_response(source, response, wish)
    if (body := raw_body_of(source)) is not None:
        return _open_boto(source, body, wish)
    _check_wish(None, wish)
    chunks = _checked_chunks(source, is_async=is_async)
    return _open_new(Brief(wish.options, Request()), Reporter(wish.options), Source(chunks, chunks), wish)


def _check_wish(clients: Protection | None, wish: _Wish) -> None:
    """Under `wrap_all` an iterator may have options, since `wholestream run` must not break an app that works."""
    if clients and wish.given and not clients.is_wrap_alls:
        raise TypeError(f"the client is wrapped, so its options apply: give {', '.join(wish.given)} to wrap()")
    if wish.restarts and not (clients and clients.brief.options["resume"]):
        warn_once(CANNOT_RESTART)


def _open_response(source: Any, response: Any, wish: _Wish) -> Tap:
    clients: Protection | None = response.extensions.get(PROTECTION)
    _check_wish(clients, wish)
    _check_response(response, is_async=wish.is_async)
    if not clients:
        return _read_afresh(source, response, wish.options, wish)
    if pump := _own_pump(response):
        response.is_stream_consumed = True
        return Tap(pump, _tap(pump, wish.given, restarts=wish.restarts), (pump, response, source), response)

    # Something stands between our engine and the app, such as a filter. Its output is read again.
    if wish.restarts:
        warn_once("restarts=True does nothing here, since a transport or a middleware has replaced the stream")
    clients.reporter.is_for_iterator = True
    tap = _read_afresh(source, response, _options_for_second_reading(clients.brief.options) | wish.given, wish)
    if not clients.reporter.is_off:
        tap.clients_report = clients.reporter.report
        tap.reporter.is_echo = True
    return tap


def _options_for_second_reading(clients: Options) -> Options:
    """The client's engine has called the hooks, and unless it only observes, it has applied the fixes."""
    options = clients | {"on_repair": None, "on_end": None, "capture": None, "observe": False, "resume": 0}
    if clients["observe"]:
        return options
    return options | {"fix": (), "token_bytes": None}


def _read_afresh(source: Any, response: Any, options: Options, wish: _Wish) -> Tap:
    request = response._request
    if request is None:
        brief = Brief(options, Request())
        reporter = Reporter(options)
    else:
        exchange = Exchange(request, asked_by(request), response)
        brief = Brief(options, exchange.asked, None if options["api"] else _guess_from(exchange))
        reporter = exchange.reporter(options)
        reporter.is_echo = REPORTER in request.extensions
    body = Source(reads_of(response, is_async=wish.is_async), response, connection_of(response))
    tap = _open_new(brief, reporter, body, wish)
    tap.response = response
    tap.to_close = (tap.pump, source)
    return tap


def _guess_from(exchange: Exchange) -> Guess | None:
    """An API on another wire than SSE is known by its first bytes, and its path may be any app's."""
    match = exchange.match or match_for(exchange.path, exchange.asked)
    if not (match and match.route.wire is SSE):
        return None
    return Guess(match.api, firm=True, wire=SSE if exchange.media == SSE.media_type else None)


def _open_boto(source: Any, body: Any, wish: _Wish) -> Tap:
    """`body` is urllib3's response, or ours in its place."""
    clients = body.pump.protection if isinstance(body, BotoBody) else None
    _check_wish(clients, wish)
    if wish.is_async:
        raise wrong_mode(is_async=True)
    if clients and clients.has_started:
        raise ValueError(_ALREADY_READ)
    if is_traced(source):
        return _open_events(stream_in(source), BEDROCK, wish)
    if clients:
        return Tap(body.pump, _tap(body.pump, wish.given, restarts=wish.restarts), (body,))
    return _open_new(Brief(wish.options, Request()), Reporter(wish.options), Source(body.stream(), body), wish)


def _open_events(source: Any, origin: Origin, wish: _Wish) -> Tap:
    brief = Brief(wish.options, Request(), Guess(origin.api, firm=True, wire=SSE))
    reporter = Reporter(wish.options)
    events = SdkEvents(source, origin, reporter, is_async=wish.is_async, restarts=wish.restarts)
    tap = _open_new(brief, reporter, Source(events, source), wish)
    assert isinstance(tap.delivery, StreamDelivery)
    events.on_restart = tap.delivery.start_over
    tap.sdk_events = events
    return tap


def _open_new(brief: Brief, reporter: Reporter, source: Source, wish: _Wish) -> Tap:
    pump_class = AsyncPump if wish.is_async else Pump
    pump = pump_class(Protection(brief, reporter), source)
    return Tap(pump, _tap(pump, {}, restarts=False), (pump,))


def _own_pump(response: Any) -> Pump | AsyncPump | None:
    """The unread pump of a wrapped client, if the app would get exactly what that pump gives."""
    stream = response.stream
    while held := _PLAIN_WRAPPERS.get(_name_of(type(stream))):
        stream = getattr(stream, held, None)
    if isinstance(stream, Pump | AsyncPump) and not stream.protection.has_started:
        return stream
    return None


def _name_of(kind: type) -> str:
    package = kind.__module__.partition(".")[0]
    return f"{package}.{kind.__name__}"


def _tap(pump: Pump | AsyncPump, given: Options, *, restarts: bool) -> StreamDelivery | Resumer:
    delivery = pump.protection.tap(given, restarts=restarts)
    if delivery.engine.api_name == "other":
        raise ValueError(f"deltas need an api of {', '.join(APIS)}; for other, use repair()")
    source = pump.executor.source
    if source and source.decoded:
        pump.executor.open(source.decoded())
    return delivery


def _checked_chunks(source: Any, *, is_async: bool) -> Any:
    is_used_up = (inspect.isgenerator(source) and not source.gi_frame) or (
        inspect.isasyncgen(source) and not source.ag_frame
    )
    if is_used_up:
        raise ValueError(_ALREADY_READ)
    return checked(source, is_async=is_async)


def _check_response(response: Any, *, is_async: bool) -> None:
    if not response.is_success:
        error = ServerError(
            f"the server answered with status {response.status_code}, not a stream; "
            "call response.raise_for_status() first, or read the body for the reason"
        )
        error.retryable = is_passing_status(response.status_code)
        raise error
    if not hasattr(response.stream, "__aiter__" if is_async else "__iter__"):
        raise wrong_mode(is_async=is_async)
    built_whole = hasattr(response, "_content") and not response.num_bytes_downloaded  # as a mock's response is
    if (response.is_stream_consumed or response.is_closed) and not built_whole:
        raise ValueError(_ALREADY_READ)
