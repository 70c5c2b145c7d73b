"""The transport, written once. `wholestream.httpx` and `wholestream.httpx2` bind it to their library."""

from contextvars import ContextVar
from types import ModuleType
from typing import Any, ClassVar, NamedTuple, Self, Unpack

import anyio

from wholestream._apis import APIS
from wholestream._apis.chat.parse_error import saved_reply
from wholestream._client.pump import AsyncPump, Pump
from wholestream._client.resuming import AsyncResuming, Resuming
from wholestream._client.routing import (
    EVENT_STREAM,
    Asked,
    asked_by,
    can_decode,
    engine_for,
    is_plain,
    may_quote_reply,
    resumable_request,
)
from wholestream._engine.engine import Engine
from wholestream._engine.unstreamed import Unstreamed
from wholestream._model.options import Options, resolve
from wholestream._model.report import Reporter
from wholestream._resume.commands import Steps
from wholestream._resume.prefill import Probes
from wholestream._resume.resumer import Resumer

REPORT = "wholestream"  # keys in `response.extensions`
OPTIONS = "wholestream_options"


class _Sending(NamedTuple):
    """A request on its way down through a transport of ours."""

    request: Any
    options: Options


# Where one of our transports stands inside another, the inner one repairs, with the options of the outer one.
_OUTER: ContextVar[_Sending] = ContextVar("wholestream_outer")


class _Shell:
    """What the sync and async transports share."""

    _library: ModuleType
    _default: ClassVar[str]
    _handler: ClassVar[str]

    def __init__(self, inner: Any = None, **options: Unpack[Options]) -> None:
        self._options = resolve(options)
        self._probes: Probes = {}
        if inner is not None and not hasattr(inner, self._handler):
            raise TypeError(f"inner must be a transport with {self._handler}(), not {type(inner).__name__}")
        if inner is None:
            inner = getattr(self._library, self._default)()
        # One of ours is replaced, unless something has patched it, as OpenTelemetry's instrument_client() does.
        is_ours = type(inner) is type(self) and self._handler not in vars(inner)
        self._inner: Any = inner._inner if is_ours else inner

    def _options_for(self, request: Any) -> Options:
        outer = _OUTER.get(None)
        return outer.options if outer and outer.request is request else self._options

    def _route(self, request: Any, response: Any, options: Options, reporter: Reporter) -> Engine | Unstreamed | None:
        response.extensions = {**response.extensions, REPORT: reporter.report}
        return engine_for(request, response, options, reporter) if can_decode(response, self._library) else None

    def _rescue(self, request: Any, failed: Any, reporter: Reporter) -> Any:
        """The reply that an error response quotes, or else that response, unread again."""
        headers, status = _headers(failed), failed.status_code
        extensions = dict(failed.extensions)
        if reply := saved_reply(failed.content, str((asked_by(request) or Asked()).model)):
            reporter.record([("parse_error", None)], event=1)
            reporter.announce_without_raising()
            status = 200
            extensions.pop("reason_phrase", None)
        stream = self._library.ByteStream(reply or failed.content)
        return self._library.Response(status, headers=headers, stream=stream, extensions=extensions)

    def _resume_steps(self, request: Any, engine: Engine | Unstreamed, reporter: Reporter) -> Steps | None:
        """What a resuming body must do, or `None` if this request will not be resumed."""
        if not (engine.options["resume"] and isinstance(engine, Engine)):
            return None
        resumable = resumable_request(request, APIS.get(engine.api_name or ""))
        if not resumable:
            return None
        drop = self._library.TransportError
        resumer = Resumer(engine, reporter, resumable, self._probes, lambda error: isinstance(error, drop))
        return resumer.run() if resumer.can_help else None

    def _respond(self, inner: Any, engine: Engine | Unstreamed, pump: object) -> Any:
        headers = _headers(inner)
        if isinstance(engine, Engine) and EVENT_STREAM not in headers.get("content-type", "").lower():
            headers["content-type"] = EVENT_STREAM
        extensions = {**inner.extensions, OPTIONS: engine.options}
        return self._library.Response(inner.status_code, headers=headers, stream=pump, extensions=extensions)


class SyncShell(_Shell):
    """Sends a request through the inner transport, and puts a pump under the response."""

    _stream: ClassVar[type[Pump]]
    _resuming: ClassVar[type[Resuming]]
    _default = "HTTPTransport"
    _handler = "handle_request"

    def handle_request(self, request: Any) -> Any:
        options = self._options_for(request)
        token = _OUTER.set(_Sending(request, options))
        try:
            response = self._inner.handle_request(request)
        finally:
            _OUTER.reset(token)
        if REPORT in response.extensions:
            return response
        reporter = Reporter(options["on_repair"])
        if may_quote_reply(request, response, options) and can_decode(response, self._library):
            try:
                response.read()
            finally:
                response.close()
            response = self._rescue(request, response, reporter)
        if not (engine := self._route(request, response, options, reporter)):
            return response
        if steps := self._resume_steps(request, engine, reporter):
            body = self._resuming(steps, self._library, self._inner.handle_request, request, response)
            return self._respond(response, engine, body)
        chunks = response.stream if is_plain(response) else response.iter_bytes()
        return self._respond(response, engine, self._stream(engine, chunks, response))

    def __enter__(self) -> Self:
        self._inner.__enter__()
        return self

    def __exit__(self, *exc_info: Any, **named: Any) -> None:
        self._inner.__exit__(*exc_info, **named)

    def close(self) -> None:
        self._inner.close()


class AsyncShell(_Shell):
    """As `SyncShell`, for an async client."""

    _stream: ClassVar[type[AsyncPump]]
    _resuming: ClassVar[type[AsyncResuming]]
    _default = "AsyncHTTPTransport"
    _handler = "handle_async_request"

    async def handle_async_request(self, request: Any) -> Any:
        options = self._options_for(request)
        token = _OUTER.set(_Sending(request, options))
        try:
            response = await self._inner.handle_async_request(request)
        finally:
            _OUTER.reset(token)
        if REPORT in response.extensions:
            return response
        reporter = Reporter(options["on_repair"])
        if may_quote_reply(request, response, options) and can_decode(response, self._library):
            try:
                await response.aread()
            finally:
                with anyio.CancelScope(shield=True):
                    await response.aclose()
            response = self._rescue(request, response, reporter)
        if not (engine := self._route(request, response, options, reporter)):
            return response
        if steps := self._resume_steps(request, engine, reporter):
            body = self._resuming(steps, self._library, self._inner.handle_async_request, request, response)
            return self._respond(response, engine, body)
        chunks = response.stream if is_plain(response) else response.aiter_bytes()
        return self._respond(response, engine, self._stream(engine, chunks, response))

    async def __aenter__(self) -> Self:
        await self._inner.__aenter__()
        return self

    async def __aexit__(self, *exc_info: Any, **named: Any) -> None:
        await self._inner.__aexit__(*exc_info, **named)

    async def aclose(self) -> None:
        await self._inner.aclose()


def _headers(response: Any) -> Any:
    """Those of a body that is already decompressed, and whose length may change."""
    headers = response.headers.copy()
    for name in ("content-encoding", "content-length"):
        headers.pop(name, None)
    return headers
