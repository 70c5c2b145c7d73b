"""The transport, written once. `wholestream.httpx` and `wholestream.httpx2` bind it to their library."""

from contextvars import ContextVar
from functools import partial
from time import monotonic
from types import ModuleType
from typing import Any, ClassVar, Self, Unpack

import msgspec

from wholestream._apis.chat.parse_error import saved_reply
from wholestream._client.closing import aclose_all
from wholestream._client.connection import connection_of
from wholestream._client.encodings import can_decode, decoder_for
from wholestream._client.exchange import Exchange, asked_by
from wholestream._client.executor import Source
from wholestream._client.protection import Protection
from wholestream._client.pump import AsyncPump, Pump
from wholestream._client.resending import Resender
from wholestream._client.routing import (
    api_for,
    is_a_models_stream,
    may_be_for_a_model,
    may_quote_reply,
    protection_for,
    resendable,
)
from wholestream._client.sdks import Sdk
from wholestream._client.settings import Settings, settings_for
from wholestream._delivery.whole import WholeDelivery
from wholestream._model.options import Options, resolve
from wholestream._model.repairs import repair_of
from wholestream._model.reporter import Reporter
from wholestream._model.request import Request
from wholestream._resume.memory import Client, Memory
from wholestream._resume.schedule import Schedule
from wholestream._wires.sse import SSE

# Keys in a response's `extensions`.
REPORTER = "wholestream"
PROTECTION = "wholestream_protection"


class _Sending(msgspec.Struct):
    """A request on its way down through a transport of ours.

    Where one of ours stands inside another, the inner one repairs, with the options of the outer one.
    """

    request: Any
    asked: Request
    settings: Settings
    started: float  # by the monotonic clock
    is_wrap_alls: bool  # the options are `wrap_all`'s, so any client's own win
    is_taken: bool = False  # a transport has got the response


_SENDING: ContextVar[_Sending] = ContextVar("wholestream_sending")


class _Shell:
    """What the sync and async transports share."""

    _library: ModuleType
    _pump_class: ClassVar[Any]  # the library accepts it as a body
    _default: ClassVar[str]  # the names of the library's own transport, and of its methods
    _handler: ClassVar[str]
    _decoded_reads: ClassVar[str]
    _resend: ClassVar[str]  # the name of a `Resender`'s method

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
        transport._sdk = sdk
        transport._given = options
        return transport

    @classmethod
    def _for_everyone(cls, inner: Any, options: Options, memory: Memory, http: Any) -> Any:
        """A transport for one request under `wrap_all`, unless the client has its own."""
        if isinstance(inner, _Shell):
            return inner
        transport = cls(inner)
        transport._options = options
        transport._client = Client(memory, http)
        transport._is_for_everyone = True
        return transport

    def _sending(self, request: Any) -> _Sending | None:
        """`None` means that the request is none of our business."""
        sending = _SENDING.get(None)
        if not sending or sending.request is not request:
            sending = _Sending(request, asked_by(request), Settings(self._options), monotonic(), is_wrap_alls=True)
        if self._is_for_everyone and not may_be_for_a_model(request, sending.asked):
            return None
        if sending.is_wrap_alls:
            sending.settings = settings_for(self._options, request.url, sending.asked)
            sending.is_wrap_alls = self._is_for_everyone
        return sending

    def _left_alone(self, request: Any, response: Any) -> Any:
        """`wrap_all` does not know this request's path. If a model streams there, the app should hear of it."""
        if request.method == "POST" and REPORTER not in response.extensions:
            exchange = Exchange(request, asked_by(request), response)
            if is_a_models_stream(exchange) and not settings_for(self._options, request.url, exchange.asked).is_off:
                exchange.reporter(self._options).warn_of_unread()
        return response

    def _begin(self, sending: _Sending, response: Any) -> tuple[Exchange, Reporter]:
        sending.is_taken = True
        self._client = self._client.in_use()
        exchange = Exchange(sending.request, sending.asked, response)
        options = sending.settings.options
        reporter = exchange.reporter(options, sending.started, with_model=api_for(exchange, options) is not None)
        reporter.is_off = sending.settings.is_off
        response.extensions = {**response.extensions, REPORTER: reporter}
        return exchange, reporter

    def _may_rescue(self, exchange: Exchange, options: Options) -> bool:
        return may_quote_reply(exchange, options) and can_decode(exchange.response, self._library)

    def _rescue(self, exchange: Exchange, reporter: Reporter) -> Exchange:
        """The reply that an error response quotes, or else that response, unread again."""
        failed = exchange.response
        status = failed.status_code
        extensions = dict(failed.extensions)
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
        response = exchange.response
        is_compressed = b"content-encoding" in exchange.headers
        protection = None
        if not is_compressed or can_decode(response, self._library):
            protection = protection_for(exchange, options, reporter, self._sdk)
        if not protection:
            if is_a_models_stream(exchange) and options["api"] != "other":
                reporter.warn_of_unread()
            return response

        protection.is_wrap_alls = sending.is_wrap_alls
        response.extensions[PROTECTION] = protection
        exchange.request.extensions[REPORTER] = reporter  # Anthropic's middleware makes a new response for this request
        if options["observe"] and not response.is_stream_consumed:
            return self._observed(response, protection, is_compressed=is_compressed)
        if options["resume"] and (request := resendable(exchange, protection.brief.guess, self._client)):
            resend = getattr(Resender(self._library, self._inner, exchange.request), self._resend)
            protection.allow_resending(Schedule(options, request), resend)

        if is_compressed or response.is_stream_consumed:
            pump = self._pump_class(protection, self._decoded_source(response))
            headers = _decoded_headers(response)
            extensions = response.extensions
            response = self._library.Response(response.status_code, headers=headers, stream=pump, extensions=extensions)
        else:  # the usual case, which needs no new response
            response.stream = self._pump_class(protection, _raw_source(response))
            if b"content-length" in exchange.headers:
                del response.headers["content-length"]
        if exchange.media != SSE.media_type and _is_read_as_sse(protection):
            response.headers["content-type"] = SSE.media_type  # some SDKs refuse a stream under any other
        return response

    def _observed(self, response: Any, protection: Protection, *, is_compressed: bool) -> Any:
        """The response keeps its headers and its raw bytes."""
        source = _raw_source(response)
        if is_compressed:
            protection.decode = decoder_for(response, self._library)
            copy = self._library.Response(200, headers=response.headers, stream=response.stream)
            copy.extensions = {"network_stream": response.extensions.get("network_stream")}
            source.decoded = partial(self._decoded_source, copy)
        response.stream = self._pump_class(protection, source)
        return response

    def _decoded_source(self, response: Any) -> Source:
        return Source(getattr(response, self._decoded_reads)(), response, connection_of(response))


class SyncShell(_Shell):
    """Sends a request through the inner transport, and puts a pump under the response."""

    _pump_class: ClassVar[type[Pump]]
    _resend = "send"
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
        if whole := _whole_reply_with_length(exchange, response):
            _state_length(response, whole, response.stream.executor.read_ahead())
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
    """Sends an async client's request through the inner transport, and puts a pump under the response."""

    _pump_class: ClassVar[type[AsyncPump]]
    _resend = "asend"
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
        if whole := _whole_reply_with_length(exchange, response):
            try:
                _state_length(response, whole, await response.stream.executor.read_ahead())
            except BaseException:
                await aclose_all(response)
                raise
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


def _raw_source(response: Any) -> Source:
    return Source(response.stream, response.stream, connection_of(response))


def _is_read_as_sse(protection: Protection) -> bool:
    brief = protection.brief
    if protection.whole_reply_of or brief.options["observe"]:
        return False
    return brief.guess is not None and brief.guess.wire is SSE


def _whole_reply_with_length(exchange: Exchange, response: Any) -> WholeDelivery | None:
    """The delivery of an unstreamed reply, if the server has stated a length that is within our limit."""
    length = exchange.headers.get(b"content-length", b"")
    protection: Protection | None = response.extensions.get(PROTECTION)
    if not (protection and protection.whole_reply_of and length.isdigit()):
        return None
    if int(length) > protection.brief.options["max_event_bytes"]:
        return None
    delivery = protection.delivery
    return delivery if isinstance(delivery, WholeDelivery) else None


def _state_length(response: Any, delivery: WholeDelivery, body: bytes | None) -> None:
    """A repair can change a reply's length, and a proxy forwards the headers first. So the body was read ahead."""
    length = None if body is None else delivery.length_of(body)
    if length is not None:
        response.headers["content-length"] = str(length)


def _decoded_headers(response: Any) -> Any:
    """Those of a body that is already decompressed, and whose length may change."""
    headers = response.headers.copy()
    for name in ("content-encoding", "content-length"):
        headers.pop(name, None)
    return headers
