"""The transport, written once. `wholestream.httpx` and `wholestream.httpx2` bind it to their library."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from time import monotonic
from types import ModuleType
from typing import Any, ClassVar, Self, Unpack

import msgspec

from wholestream._apis.chat.parse_error import saved_reply
from wholestream._client.closing import aclose_all
from wholestream._client.encodings import can_decode, decoder_for
from wholestream._client.exchange import Exchange, asked_by
from wholestream._client.pump import AsyncPump, Pump
from wholestream._client.resending import Resender
from wholestream._client.resuming import AsyncResuming, Resuming
from wholestream._client.routing import (
    api_for,
    feeder_for,
    is_a_models_stream,
    may_be_for_a_model,
    may_quote_reply,
    resendable,
)
from wholestream._client.sdks import Sdk
from wholestream._client.settings import Settings, settings_for, with_iterators_options
from wholestream._client.watch import new_reporter, watched
from wholestream._engine.streamed import Streamed
from wholestream._engine.unstreamed import Unstreamed
from wholestream._model.options import Options, resolve
from wholestream._model.repairs import repair_of
from wholestream._model.reporter import Reporter
from wholestream._model.request import Request
from wholestream._resume.memory import Client, Memory
from wholestream._resume.resumer import Resumer, resumer_for
from wholestream._wires.sse import SSE

REPORTER = "wholestream"  # keys in `extensions`
OPTIONS = "wholestream_options"
REOPEN = "wholestream_reopen"  # only under `wrap_all`


class _Sending(msgspec.Struct):
    """A request on its way down through a transport of ours.

    Where one of ours stands inside another, the inner one repairs, with the options of the outer one.
    """

    request: Any
    asked: Request
    settings: Settings
    started: float  # by the monotonic clock
    is_fallback: bool  # the options are `wrap_all`'s, so any client's own win
    is_taken: bool = False  # a transport has got the response
    with_length: Unstreamed | None = None  # the engine of a whole reply that came with a `content-length`


_SENDING: ContextVar[_Sending] = ContextVar("wholestream_sending")


class _Shell:
    """What the sync and async transports share."""

    _library: ModuleType
    _stream: ClassVar[Any]  # the library's kind of pump
    _resuming: ClassVar[Any]
    _default: ClassVar[str]  # the names of the library's own transport, and of its methods
    _handler: ClassVar[str]
    _decoded_reads: ClassVar[str]

    def __init__(self, inner: Any = None, **options: Unpack[Options]) -> None:
        self._options = resolve(options)
        self._sdk: Sdk | None = None
        self._given = options
        self._is_for_everyone = False
        if inner is not None and not hasattr(inner, self._handler):
            raise TypeError(f"inner must be a transport with {self._handler}(), not {type(inner).__name__}")
        if inner is None:
            inner = getattr(self._library, self._default)()
        # One of ours is replaced, unless something has patched it, as OpenTelemetry's instrument_client() does.
        is_ours = type(inner) is type(self) and self._handler not in vars(inner)
        self._inner: Any = inner._inner if is_ours else inner
        self._client: Client = inner._client if is_ours else Client()

    @classmethod
    def _for_sdk(cls, inner: Any, options: Options, sdk: Sdk | None) -> Self:
        if isinstance(inner, cls) and inner._given is options:  # some SDKs' clients are protected at each request
            return inner
        transport = cls(inner, **options)
        transport._sdk, transport._given = sdk, options
        return transport

    @classmethod
    def _for_everyone(cls, inner: Any, options: Options, memory: Memory, http: Any) -> Any:
        """A transport for one request under `wrap_all`, unless the client has its own."""
        if isinstance(inner, _Shell):
            return inner
        transport = cls(inner)
        transport._options, transport._client, transport._is_for_everyone = options, Client(memory, http), True
        return transport

    def _sending(self, request: Any) -> _Sending | None:
        """`None` means that the request is none of our business."""
        sending = _SENDING.get(None)
        if not sending or sending.request is not request:
            sending = _Sending(request, asked_by(request), Settings(self._options), monotonic(), is_fallback=True)
        if self._is_for_everyone and not may_be_for_a_model(request, sending.asked):
            return None
        if sending.is_fallback:
            sending.settings = settings_for(self._options, request.url, sending.asked)
            sending.is_fallback = self._is_for_everyone
        return sending

    def _left_alone(self, request: Any, response: Any) -> Any:
        """`wrap_all` does not know this request's path. If a model streams there, the app should hear of it."""
        if request.method == "POST" and REPORTER not in response.extensions:
            exchange = Exchange(request, asked_by(request), response)
            if is_a_models_stream(exchange) and not settings_for(self._options, request.url, exchange.asked).is_off:
                Reporter(self._options, exchange.report_maker()).warn_of_unread()
        return response

    def _begin(self, sending: _Sending, response: Any) -> tuple[Exchange, Reporter]:
        sending.is_taken = True
        self._client = self._client.in_use()
        exchange, options = Exchange(sending.request, sending.asked, response), sending.settings.options
        new_report = exchange.report_maker(with_model=api_for(exchange, options) is not None)
        reporter = new_reporter(options, new_report, sending.started)
        reporter.is_off = sending.settings.is_off
        response.extensions = {**response.extensions, REPORTER: reporter}
        return exchange, reporter

    def _may_rescue(self, exchange: Exchange, options: Options) -> bool:
        return may_quote_reply(exchange, options) and can_decode(exchange.response, self._library)

    def _rescue(self, exchange: Exchange, reporter: Reporter) -> Exchange:
        """The reply that an error response quotes, or else that response, unread again."""
        failed = exchange.response
        status, extensions = failed.status_code, dict(failed.extensions)
        if reply := saved_reply(failed.content, reporter.report.model or ""):
            reporter.add(repair_of(("parse_error", None), event=1))
            reporter.announce(may_raise=False)
            status = 200
            extensions.pop("reason_phrase", None)
        stream = self._library.ByteStream(reply or failed.content)
        response = self._library.Response(
            status, headers=_decoded_headers(failed), stream=stream, extensions=extensions
        )
        return Exchange(exchange.request, exchange.asked, response)

    def _protect(self, exchange: Exchange, sending: _Sending, reporter: Reporter) -> Any:
        """The response for the app: with a body that reads through an engine, if it is ours."""
        options = sending.settings.options
        response, is_compressed = exchange.response, b"content-encoding" in exchange.headers
        feeder = feeder_for(exchange, options, reporter, self._sdk)
        if not feeder or (is_compressed and not can_decode(response, self._library)):
            if is_a_models_stream(exchange) and options["api"] != "other":
                reporter.warn_of_unread()
            return response
        response.extensions[OPTIONS] = feeder.options
        exchange.request.extensions[REPORTER] = reporter  # Anthropic's middleware makes a new response for this request
        if sending.is_fallback:
            response.extensions[REOPEN] = partial(self._reopen, self._as_it_came(exchange), sending)

        if options["observe"] and not response.is_stream_consumed:
            decode = decoder_for(response, self._library) if is_compressed else None
            response.stream = self._stream(watched(feeder, reporter, decode), response.stream, response.stream)
            return response
        length = exchange.headers.get(b"content-length", b"")
        if isinstance(feeder, Unstreamed) and length.isdigit() and int(length) <= options["max_event_bytes"]:
            sending.with_length = feeder
        if resumer := self._resumer(exchange, feeder):
            send = Resender(self._library, getattr(self._inner, self._handler), exchange.request)
            response = self._with_body(response, self._resuming(resumer, send, response))
        elif not (is_compressed or response.is_stream_consumed):  # the usual case, which needs no new response
            response.stream = self._stream(watched(feeder, reporter), response.stream, response.stream)
            if b"content-length" in exchange.headers:
                del response.headers["content-length"]
        else:
            reads = getattr(response, self._decoded_reads)()
            response = self._with_body(response, self._stream(watched(feeder, reporter), reads, response))
        is_sse = isinstance(feeder, Streamed) and feeder.engine.wire is SSE
        if is_sse and exchange.media != SSE.media_type and not options["observe"]:
            response.headers["content-type"] = SSE.media_type  # some SDKs refuse a stream under any other
        return response

    def _reopen(self, as_it_came: Callable[[], Any], first: _Sending, given: Options) -> Any:
        """Protect an unread response afresh, with an iterator's options on top of `wrap_all`'s."""
        settings = Settings(with_iterators_options(first.settings.options, given))
        sending = _Sending(first.request, first.asked, settings, first.started, is_fallback=False)
        exchange, reporter = self._begin(sending, as_it_came())
        return self._protect(exchange, sending, reporter)

    def _as_it_came(self, exchange: Exchange) -> Callable[[], Any]:
        """What makes a response with no engine under it, for an iterator that has options of its own."""
        response = exchange.response
        make = partial(self._library.Response, response.status_code, request=exchange.request)
        if response.is_stream_consumed:
            return partial(make, headers=_decoded_headers(response), content=response.content)
        return partial(make, headers=response.headers, stream=response.stream)

    def _resumer(self, exchange: Exchange, feeder: Streamed | Unstreamed) -> Resumer | None:
        if not feeder.options["resume"] or feeder.options["observe"] or not isinstance(feeder, Streamed):
            return None
        return resumer_for(feeder, resendable(exchange, feeder.engine, self._client))

    def _with_body(self, inner: Any, body: object) -> Any:
        headers = _decoded_headers(inner)
        return self._library.Response(inner.status_code, headers=headers, stream=body, extensions=inner.extensions)


class SyncShell(_Shell):
    """Sends a request through the inner transport, and puts a pump under the response."""

    _stream: ClassVar[type[Pump]]
    _resuming: ClassVar[type[Resuming]]
    _default = "HTTPTransport"
    _handler = "handle_request"
    _decoded_reads = "iter_bytes"

    def handle_request(self, request: Any) -> Any:
        if not (sending := self._sending(request)):
            return self._left_alone(request, self._inner.handle_request(request))
        token = _SENDING.set(sending)
        try:
            response = self._inner.handle_request(request)
        finally:
            _SENDING.reset(token)
        if sending.is_taken:
            return response
        exchange, reporter = self._begin(sending, response)
        if self._may_rescue(exchange, sending.settings.options):
            try:
                response.read()
            finally:
                response.close()
            exchange = self._rescue(exchange, reporter)
        response = self._protect(exchange, sending, reporter)
        if sending.with_length:
            _state_length(response, sending, response.stream.read_ahead())
        return response

    def __enter__(self) -> Self:
        self._inner.__enter__()
        return self

    def __exit__(self, *exc_info: Any, **named: Any) -> None:
        self._client.note_closed()
        self._inner.__exit__(*exc_info, **named)

    def close(self) -> None:
        self._client.note_closed()
        self._inner.close()


class AsyncShell(_Shell):
    """As `SyncShell`, for an async client."""

    _stream: ClassVar[type[AsyncPump]]
    _resuming: ClassVar[type[AsyncResuming]]
    _default = "AsyncHTTPTransport"
    _handler = "handle_async_request"
    _decoded_reads = "aiter_bytes"

    async def handle_async_request(self, request: Any) -> Any:
        if not (sending := self._sending(request)):
            return self._left_alone(request, await self._inner.handle_async_request(request))
        token = _SENDING.set(sending)
        try:
            response = await self._inner.handle_async_request(request)
        finally:
            _SENDING.reset(token)
        if sending.is_taken:
            return response
        exchange, reporter = self._begin(sending, response)
        if self._may_rescue(exchange, sending.settings.options):
            try:
                await response.aread()
            finally:
                await aclose_all(response)
            exchange = self._rescue(exchange, reporter)
        response = self._protect(exchange, sending, reporter)
        if sending.with_length:
            _state_length(response, sending, await response.stream.read_ahead())
        return response

    async def __aenter__(self) -> Self:
        await self._inner.__aenter__()
        return self

    async def __aexit__(self, *exc_info: Any, **named: Any) -> None:
        self._client.note_closed()
        await self._inner.__aexit__(*exc_info, **named)

    async def aclose(self) -> None:
        self._client.note_closed()
        await self._inner.aclose()


def _state_length(response: Any, sending: _Sending, body: bytes | None) -> None:
    """A repair can change a reply's length, and a proxy forwards the headers first. So the body was read ahead."""
    assert sending.with_length
    length = None if body is None else sending.with_length.length_of(body)
    if length is not None:
        response.headers["content-length"] = str(length)
    if REOPEN in response.extensions:  # the raw body is used up
        response.extensions[REOPEN] = None


def _decoded_headers(response: Any) -> Any:
    """Those of a body that is already decompressed, and whose length may change."""
    headers = response.headers.copy()
    for name in ("content-encoding", "content-length"):
        headers.pop(name, None)
    return headers
