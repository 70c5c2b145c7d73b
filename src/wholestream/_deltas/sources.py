"""Open whatever `deltas` and `adeltas` are given, as a source of repaired events."""

import inspect
from collections.abc import AsyncIterable, Iterable, Mapping
from typing import Any, Protocol

import msgspec

from wholestream._apis import APIS, match_for
from wholestream._apis.failures import is_passing_status
from wholestream._apis.interactions import INTERACTIONS
from wholestream._client.boto import Body, is_traced, raw_body_of, stream_in
from wholestream._client.encodings import reads_of
from wholestream._client.exchange import Exchange, asked_by
from wholestream._client.pump import AsyncPump, BasePump, Pump
from wholestream._client.relay import checked, wrong_mode
from wholestream._client.resuming import BaseResuming
from wholestream._client.transport import OPTIONS, REOPEN, REPORTER
from wholestream._client.watch import new_reporter, watched
from wholestream._client.wrap import LIBRARIES, response_of
from wholestream._deltas.sdk_events import BEDROCK, CANNOT_RESTART, Origin, SdkEvents, origin_of
from wholestream._engine.detect import Guess
from wholestream._engine.engine import Engine
from wholestream._engine.streamed import Streamed
from wholestream._model.errors import ServerError
from wholestream._model.log import warn_once
from wholestream._model.options import Options, refuse_sending, resolve
from wholestream._model.options import checked as checked_options
from wholestream._model.report import Report
from wholestream._model.request import Request
from wholestream._wires.sse import SSE

_ALREADY_READ = "the source was already read or closed; pass it unread, from stream=True or client.stream(...)"
_DONE_ALREADY = {"on_repair": None, "on_end": None, "capture": None, "observe": False}
# What stands around our body and changes none of its events, with the attribute that holds the next thing in.
_PLAIN_WRAPPERS = {
    **{
        f"{library}.Bound{mode}Stream": "_stream" for library in LIBRARIES for mode in ("Sync", "Async")
    },  # they time it
    **{f"{library}.Response": "stream" for library in LIBRARIES},
    "anthropic.ResponseBody": "_body",  # these two give a dropped connection the SDK's class
    "anthropic.AsyncResponseBody": "_body",
    "anthropic.SSEBody": "_response",  # it shows Bedrock's frames to a middleware as SSE
}


class _Response(Protocol):
    """An httpx or httpx2 response."""

    @property
    def status_code(self) -> int: ...


# A coroutine is none of these, so a type checker sees a forgotten `await`, as it does the wrong mode.
SyncSource = _Response | Iterable[object]
AsyncSource = _Response | AsyncIterable[object]


class Source(msgspec.Struct):
    """An engine with its report, and what drives it."""

    streamed: Streamed
    pump: Any  # a pump or a body that resumes, sync or async
    response: Any
    to_close: tuple[object, ...]
    clients_report: Report | None = None  # that of another engine, which has already reported on this stream
    sdk_events: SdkEvents | None = None

    @property
    def report(self) -> Report:
        found = self.sdk_events and self.sdk_events.clients_report
        return found or self.clients_report or self.streamed.reporter.report


def open_source(source: Any, given: Mapping[str, Any], *, is_async: bool, restarts: bool) -> Source:
    options, response = resolve(given), response_of(source)
    refuse_sending(options, "an iterator")
    if options["observe"]:
        raise TypeError("an iterator always repairs, so it cannot observe; give observe to wrap() instead")
    origin = origin_of(source)
    if origin and (response is None or origin.api is INTERACTIONS):
        return _open_events(_checked_chunks(source, is_async=is_async), origin, options, is_async, restarts)
    body = raw_body_of(source)
    clients_options: Any = body.options if isinstance(body, Body) else response and response.extensions.get(OPTIONS)
    if clients_options and given and not _is_only_under_wrap_all(body, response):
        raise TypeError(f"the client is wrapped, so its options apply: give {', '.join(given)} to wrap()")
    if restarts and not (clients_options and clients_options["resume"]):
        warn_once(CANNOT_RESTART)
    if body is not None:
        return _open_boto(source, body, checked_options(given), is_async=is_async, restarts=restarts)
    if response is None:
        return _open(_checked_chunks(source, is_async=is_async), None, options, is_async=is_async)
    _check_response(response, is_async=is_async)
    if not clients_options:
        return _open(source, response, options, is_async=is_async)
    can_take_options = not given or response.extensions[REOPEN]
    if can_take_options and (pump := _own_pump(response)):
        response.is_stream_consumed = True
        if given:
            return _reopen(source, response, checked_options(given), is_async=is_async, restarts=restarts)
        return Source(_tap(pump, restarts=restarts), pump, response, (pump, response, source))
    # Something stands between our engine and the app, such as a filter. Its output is read again.
    if restarts:
        warn_once("restarts=True does nothing here, since a transport or a middleware has replaced the stream")
    options = clients_options | _DONE_ALREADY | ({} if clients_options["observe"] else {"fix": (), "token_bytes": None})
    options = resolve(given, base=options)
    reporter = response.extensions[REPORTER]
    reporter.is_for_iterator = True
    return _open(source, response, options, is_async=is_async, report=None if reporter.is_off else reporter.report)


def _is_only_under_wrap_all(body: Body | None, response: Any) -> bool:
    """Then an iterator may add options: `wholestream run` must not break an app that works."""
    return body.reopen is not None if body else REOPEN in response.extensions


def _reopen(source: Any, response: Any, given: Options, *, is_async: bool, restarts: bool) -> Source:
    """Read with a new engine in place of `wrap_all`'s, which has read nothing and will report nothing."""
    response.extensions[REPORTER].is_off = True
    reopened = response.extensions[REOPEN](given)
    response.extensions[REPORTER] = reopened.extensions[REPORTER]
    if pump := _own_pump(reopened):
        return Source(_tap(pump, restarts=restarts), pump, response, (pump, response, source))
    return _open(source, reopened, resolve(given), is_async=is_async)


def _open(source: Any, response: Any, options: Options, *, is_async: bool, report: Report | None = None) -> Source:
    """Read with a new engine."""
    request = response._request if response else None
    exchange = Exchange(request, asked_by(request), response) if request else None
    chunks = reads_of(response, is_async=is_async) if response else source
    reporter = new_reporter(options, exchange.report_maker() if exchange else Report)
    reporter.is_echo = bool(report or (request and REPORTER in request.extensions))
    guess = _guess_from(exchange) if exchange and not options["api"] else None
    engine = Engine(options, exchange.asked if exchange else Request(), guess)
    pump = (AsyncPump if is_async else Pump)(watched(Streamed(engine, reporter), reporter), chunks, response or chunks)
    return Source(_tap(pump), pump, response, (pump, source) if response else (pump,), report)


def _guess_from(exchange: Exchange) -> Guess | None:
    """An API on another wire than SSE is known by its first bytes, and its path may be any app's."""
    match = exchange.match or match_for(exchange.path, exchange.asked)
    if not (match and match.route.wire is SSE):
        return None
    return Guess(match.api, firm=True, wire=SSE if exchange.media == SSE.media_type else None)


def _open_boto(source: Any, body: Any, given: Options, *, is_async: bool, restarts: bool) -> Source:
    """`body` is urllib3's response, or ours in its place."""
    if is_async:
        raise wrong_mode(is_async=True)
    if isinstance(body, Body):
        if body.pump.started:
            raise ValueError(_ALREADY_READ)
        if given and body.reopen and isinstance(reopened := body.reopen(given), Body):
            body.pump.reporter.is_off = True
            body.pump = reopened.pump
            given = {}
    if is_traced(source):
        return _open_events(stream_in(source), BEDROCK, resolve(given), is_async, restarts)
    if isinstance(body, Body):
        return Source(_tap(body.pump, restarts=restarts), body.pump, None, (body,))
    pump = _pump_for_boto(body, resolve(given))
    return Source(_tap(pump), pump, None, (pump,))


def _pump_for_boto(raw: Any, options: Options) -> Pump:
    reporter = new_reporter(options)
    return Pump(watched(Streamed(Engine(options, Request()), reporter), reporter), raw.stream(), raw)


def _open_events(source: Any, origin: Origin, options: Options, is_async: bool, restarts: bool) -> Source:
    reporter = new_reporter(options)
    streamed = Streamed(Engine(options, Request(), Guess(origin.api, firm=True, wire=SSE)), reporter)
    events = SdkEvents(source, origin, streamed, is_async=is_async, restarts=restarts)
    pump = (AsyncPump if is_async else Pump)(watched(streamed, reporter), events, source)
    return Source(_tap(pump), pump, None, (pump,), sdk_events=events)


def _own_pump(response: Any) -> BasePump | BaseResuming | None:
    """The unread pump of a wrapped client, if the app would get exactly what that pump gives."""
    stream = response.stream
    while held := _PLAIN_WRAPPERS.get(f"{type(stream).__module__.partition('.')[0]}.{type(stream).__name__}"):
        stream = getattr(stream, held, None)
    return stream if isinstance(stream, BasePump | BaseResuming) and not stream.started else None


def _tap(pump: BasePump | BaseResuming, *, restarts: bool = False) -> Streamed:
    streamed = pump.tap(restarts=restarts)
    pump.reporter.is_for_iterator = True
    if streamed.engine.detection.name == "other":
        raise ValueError(f"deltas need an api of {', '.join(APIS)}; for other, use repair()")
    return streamed


def _checked_chunks(source: Any, *, is_async: bool) -> Any:
    if (inspect.isgenerator(source) and not source.gi_frame) or (inspect.isasyncgen(source) and not source.ag_frame):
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
