"""Open whatever `deltas` and `adeltas` are given, as a source of repaired events."""

import inspect
from collections.abc import AsyncIterable, Iterable, Mapping
from typing import Any, Protocol

import msgspec

from wholestream._apis import api_of_path
from wholestream._apis.failures import is_passing_status
from wholestream._client.encodings import reads_of
from wholestream._client.exchange import Exchange, asked_by
from wholestream._client.pump import AsyncPump, BasePump, Pump
from wholestream._client.relay import checked, wrong_mode
from wholestream._client.resuming import BaseResuming
from wholestream._client.transport import OPTIONS, REPORTER
from wholestream._client.watch import new_reporter, watched
from wholestream._client.wrap import response_of
from wholestream._engine.detect import Guess
from wholestream._engine.engine import Engine
from wholestream._engine.streamed import Streamed
from wholestream._model.errors import ServerError
from wholestream._model.options import Options, refuse_resume, resolve
from wholestream._model.report import Report, Reporter, warn_once
from wholestream._model.request import Request

_ALREADY_READ = "the source was already read or closed; pass it unread, from stream=True or client.stream(...)"
_DONE_ALREADY = {"on_repair": None, "on_end": None, "capture": None, "observe": False}


class _Response(Protocol):
    """An httpx or httpx2 response."""

    @property
    def status_code(self) -> int: ...


class _HoldsResponse(Protocol):
    """An SDK's stream."""

    @property
    def response(self) -> _Response: ...


# A coroutine is none of these, so a type checker sees a forgotten `await`.
SyncSource = _HoldsResponse | _Response | Iterable[object]
AsyncSource = _HoldsResponse | _Response | AsyncIterable[object]


class Source(msgspec.Struct):
    """An engine with its report, and what drives it."""

    streamed: Streamed
    pump: Any  # a pump or a body that resumes, sync or async
    response: Any
    to_close: tuple[object, ...]
    clients_report: Report | None = None  # that of another engine, which has already reported on this stream


def open_source(source: Any, given: Mapping[str, Any], *, is_async: bool, restarts: bool) -> Source:
    options, response = resolve(given), response_of(source)
    refuse_resume(options, "an iterator")
    if options["observe"]:
        raise TypeError("an iterator always repairs, so it cannot observe; give observe to wrap() instead")
    if restarts and not (response and response.extensions.get(OPTIONS, options)["resume"]):
        warn_once("restarts=True does nothing here, since the stream's client was not wrapped with resume")
    if response is None:
        return _open(_checked_chunks(source, is_async=is_async), None, options, is_async=is_async)
    _check_response(response, is_async=is_async)
    clients_options = response.extensions.get(OPTIONS)
    if not clients_options:
        return _open(source, response, options, is_async=is_async)
    if given:
        raise TypeError(f"the client is wrapped, so its options apply: give {', '.join(given)} to wrap()")
    if pump := _own_pump(response):
        response.is_stream_consumed = True
        return Source(_tap(pump, restarts=restarts), pump, response, (pump, response, source))
    # Something stands between our engine and the app, such as a filter. Its output is read again.
    options = clients_options | _DONE_ALREADY | ({} if clients_options["observe"] else {"fix": (), "token_bytes": None})
    return _open(source, response, options, is_async=is_async, report=response.extensions[REPORTER].report)


def _open(source: Any, response: Any, options: Options, *, is_async: bool, report: Report | None = None) -> Source:
    """Read with a new engine."""
    request = response._request if response else None
    exchange = Exchange(request, asked_by(request), response) if request else None
    api = (exchange.api_of_path or api_of_path(exchange.path)) if exchange else None
    chunks = reads_of(response, is_async=is_async) if response else source
    if report:
        reporter = Reporter(options, logs=False)
    else:
        reporter = new_reporter(options, exchange.report_maker() if exchange else Report)
    guess = Guess(api, firm=True) if api and not options["api"] else None
    engine = Engine(options, exchange.asked if exchange else Request(), guess)
    pump = (AsyncPump if is_async else Pump)(watched(Streamed(engine, reporter), reporter), chunks, response or chunks)
    return Source(_tap(pump), pump, response, (pump, source) if response else (pump,), report)


def _own_pump(response: Any) -> BasePump | BaseResuming | None:
    """The unread pump of a wrapped client, if the app would get exactly what that pump gives."""
    stream = response.stream
    if type(stream).__module__ in ("httpx._client", "httpx2._client"):  # the client's wrapper, which only times it
        stream = getattr(stream, "_stream", None)
    return stream if isinstance(stream, BasePump | BaseResuming) and not stream.started else None


def _tap(pump: BasePump | BaseResuming, *, restarts: bool = False) -> Streamed:
    streamed = pump.tap(restarts=restarts)
    if streamed.engine.detection.name == "other":
        raise ValueError(
            "deltas need an api of chat, completions, responses, messages or gemini; for other, use repair()"
        )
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
