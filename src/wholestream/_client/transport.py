"""The transport, written once. `wholestream.httpx` and `wholestream.httpx2` bind it to their library."""

import weakref
from collections.abc import Callable
from functools import partial
from time import monotonic
from types import ModuleType
from typing import Any, ClassVar, Self, Unpack

import msgspec

from wholestream._apis.chat.parse_error import saved_reply
from wholestream._client.closing import aclose_all
from wholestream._client.connection import connection_of
from wholestream._client.encodings import can_decode, decoded_headers, decoder_for
from wholestream._client.exchange import Exchange, asked_by
from wholestream._client.executor import Source
from wholestream._client.opening import Opening
from wholestream._client.protection import Protection
from wholestream._client.pump import AsyncPump, Pump
from wholestream._client.resending import IS_RESENDING, Resender
from wholestream._client.routing import (
    api_for,
    is_a_models_stream,
    may_be_for_a_model,
    may_quote_reply,
    protection_for,
    resendable,
    resendable_before_response,
)
from wholestream._client.sdks import Sdk
from wholestream._client.sending import SENDING, Sending
from wholestream._client.settings import Settings, settings_for
from wholestream._delivery.whole import WholeDelivery
from wholestream._model.options import Options, resolve
from wholestream._model.repairs import repair_of
from wholestream._model.reporter import Reporter
from wholestream._resume import opener
from wholestream._resume.memory import Client, Memory
from wholestream._resume.request import Resendable
from wholestream._resume.schedule import Schedule
from wholestream._wires.sse import SSE

# Keys in a response's `extensions`.
REPORTER = "wholestream"
PROTECTION = "wholestream_protection"


class _Job(msgspec.Struct):
    """One request at one transport."""

    exchange: Exchange
    reporter: Reporter
    # These two are made before the request is sent, if a failure before the headers may be ours.
    schedule: Schedule | None = None
    opening: Opening | None = None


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
        self._http: Callable[[], Any] = lambda: None  # gives the client that we stand under, if that is known
        if inner is not None and not hasattr(inner, self._handler):
            raise TypeError(f"inner must be a transport with {self._handler}(), not {type(inner).__name__}")
        if inner is None:
            inner = getattr(self._library, self._default)()
        # One of ours is replaced, unless something has patched it, as OpenTelemetry's instrument_client() does.
        is_ours = type(inner) is type(self) and self._handler not in vars(inner)
        self._inner: Any = inner._inner if is_ours else inner
        self._client: Client = inner._client if is_ours else Client()

    @classmethod
    def _for_sdk(cls, inner: Any, options: Options, sdk: Sdk | None, http: Any) -> Self:
        if isinstance(inner, cls) and inner._given is options:  # some SDKs' clients are protected at each request
            return inner
        transport = cls(inner, **options)
        transport._sdk = sdk
        transport._http = weakref.ref(http)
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
        transport._http = weakref.ref(http)
        transport._is_for_everyone = True
        return transport

    def _sending(self, request: Any) -> Sending | None:
        """`None` means that the request is none of our business."""
        sending = SENDING.get(None)
        if sending and sending.request is request:
            sending.is_taken = False  # a transport between ours may send it more than once
        else:
            sending = Sending(request, asked_by(request), Settings(self._options), monotonic(), is_wrap_alls=True)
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

    def _prepare(self, sending: Sending) -> _Job:
        self._client = self._client.in_use()
        options = sending.settings.options
        exchange = Exchange(sending.request, sending.asked)
        api = api_for(exchange, options)
        reporter = exchange.reporter(options, sending.started, with_model=api is not None)
        reporter.is_off = sending.settings.is_off
        job = _Job(exchange, reporter)
        if not (options["resume"] and api and opener.is_needed(options, is_streamed=exchange.is_streamed)):
            return job
        if request := resendable_before_response(exchange, api, self._client):
            job.schedule = Schedule(options, request)
            own_opener = opener.Opener(options, reporter, job.schedule, is_streamed=exchange.is_streamed)
            job.opening = Opening(sending, own_opener, self._resender(exchange, request))
        return job

    def _resender(self, exchange: Exchange, request: Resendable) -> Resender:
        return Resender(self._library, self._inner, self._transport_for, exchange.request, request.api.name)

    def _transport_for(self, url: Any) -> Any:
        http = self._http()
        transport = http._transport_for_url(url) if http else self._inner
        return transport._inner if isinstance(transport, _Shell) else transport

    def _begin(self, job: _Job, response: Any) -> None:
        job.exchange.take(response)
        if not job.reporter.has_ended:
            job.reporter.note_head(response.status_code, response.headers)
        response.extensions = {**response.extensions, REPORTER: job.reporter}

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
            status, headers=decoded_headers(failed.headers), stream=stream, extensions=extensions
        )
        return Exchange(exchange.request, exchange.asked, response)

    def _protect(self, job: _Job, sending: Sending) -> Any:
        """The response for the app: with a body that reads through an engine, if it is ours."""
        exchange = job.exchange
        reporter = job.reporter
        options = sending.settings.options
        response = exchange.response
        is_compressed = b"content-encoding" in exchange.headers
        protection = None
        if not is_compressed or can_decode(response, self._library):
            protection = protection_for(exchange, options, reporter, self._sdk)
        if not protection:
            if is_a_models_stream(exchange) and options["api"] != "other":
                reporter.warn_of_unread()
            if job.schedule:
                job.schedule.close(is_whole=response.is_success)
            return response

        protection.is_wrap_alls = sending.is_wrap_alls
        response.extensions[PROTECTION] = protection
        exchange.request.extensions[REPORTER] = reporter  # Anthropic's middleware makes a new response for this request
        if options["observe"] and not response.is_stream_consumed:
            return self._observed(response, protection, is_compressed=is_compressed)
        schedule = job.schedule
        if options["resume"] and not schedule:
            request = resendable(exchange, protection.brief.guess, self._client)
            schedule = Schedule(options, request) if request else None
        if schedule:
            protection.allow_resending(schedule, getattr(self._resender(exchange, schedule.request), self._resend))

        if is_compressed or response.is_stream_consumed:
            pump = self._pump_class(protection, self._decoded_source(response))
            headers = decoded_headers(response.headers)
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
        if IS_RESENDING.get():
            return self._inner.handle_request(request)
        if not (sending := self._sending(request)):
            return self._left_alone(request, self._inner.handle_request(request))
        job = self._prepare(sending)
        token = SENDING.set(sending)
        try:
            response = job.opening.open() if job.opening else self._inner.handle_request(request)
            if sending.is_taken:
                return response
        finally:
            sending.is_taken = True
            SENDING.reset(token)
        self._begin(job, response)
        if self._may_rescue(job.exchange, sending.settings.options):
            try:
                response.read()
            finally:
                response.close()
            job.exchange = self._rescue(job.exchange, job.reporter)
        exchange = job.exchange
        response = self._protect(job, sending)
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
        if IS_RESENDING.get():
            return await self._inner.handle_async_request(request)
        if not (sending := self._sending(request)):
            return self._left_alone(request, await self._inner.handle_async_request(request))
        job = self._prepare(sending)
        token = SENDING.set(sending)
        try:
            response = await job.opening.aopen() if job.opening else await self._inner.handle_async_request(request)
            if sending.is_taken:
                return response
        finally:
            sending.is_taken = True
            SENDING.reset(token)
        self._begin(job, response)
        if self._may_rescue(job.exchange, sending.settings.options):
            try:
                await response.aread()
            finally:
                await aclose_all(response)
            job.exchange = self._rescue(job.exchange, job.reporter)
        exchange = job.exchange
        response = self._protect(job, sending)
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
