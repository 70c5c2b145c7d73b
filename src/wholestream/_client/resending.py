"""Send the app's request again, or a variant of it, over httpx or httpx2.

It goes straight to a transport, so the client's auth flow and event hooks do not see it. At the app's own host it has
the headers of the first request. Another host gets none of those but the few that its API needs.
"""

from collections.abc import Callable
from contextvars import ContextVar
from types import ModuleType
from typing import Any, NamedTuple
from urllib.parse import quote

import anyio
import msgspec

from wholestream._apis.endpoints import key_header
from wholestream._client.connection import connection_of
from wholestream._client.encodings import reads_of
from wholestream._client.executor import Source
from wholestream._delivery.commands import Head, Overdue, Send
from wholestream._model.log import warn_once
from wholestream._model.targets import Target

_ABOUT_THE_BODY = ("content-length", "transfer-encoding", "idempotency-key")
_FOR_ANY_HOST = ("accept", "accept-encoding", "anthropic-version", "anthropic-beta")
_CREDENTIALS = ("authorization", "api-key", "x-api-key", "x-goog-api-key", "openai-organization", "openai-project")
_ANTHROPIC_VERSION = "2023-06-01"  # a request to Vertex AI has its version in the body instead

# While this is set, a transport of ours that stands further down lets the request pass.
IS_RESENDING: ContextVar[bool] = ContextVar("wholestream_is_resending", default=False)


class Resender(NamedTuple):
    """Carries out a `Send`, sync or async."""

    library: ModuleType
    transport: Any  # the one that the app's request went to
    transport_for: Callable[[Any], Any]  # the client may have another proxy or mount for another URL
    first: Any  # the app's request
    api: str

    def send(self, command: Send) -> Source:
        return source_of(self.response_to(command), is_async=False)

    async def asend(self, command: Send) -> Source:
        return source_of(await self.aresponse_to(command), is_async=True)

    def response_to(self, command: Send, *, is_first: bool = False) -> Any:
        request = self._request_for(command)
        transport = self._transport_for(command, request)
        own_extensions = _shorten_timeouts(request, command.patience, transport)
        token = IS_RESENDING.set(not is_first)
        try:
            response = transport.handle_request(request)
        finally:
            IS_RESENDING.reset(token)
            _restore_timeouts(request, own_extensions)
        return _fit_for_the_client(response, command)

    async def aresponse_to(self, command: Send, *, is_first: bool = False) -> Any:
        """Cancelling works on any transport. But httpcore 1 may then keep a dead connection, so timeouts come first."""
        request = self._request_for(command)
        transport = self._transport_for(command, request)
        must_cancel = not _speaks_only_http1(transport)
        own_extensions = None if must_cancel else _shorten_timeouts(request, command.patience, transport)
        token = IS_RESENDING.set(not is_first)
        try:
            with anyio.move_on_after(command.patience if must_cancel else None):
                return _fit_for_the_client(await transport.handle_async_request(request), command)
        finally:
            IS_RESENDING.reset(token)
            _restore_timeouts(request, own_extensions)
        raise Overdue

    def _transport_for(self, command: Send, request: Any) -> Any:
        if not (command.target and command.target.is_other_host):
            return self.transport
        transport = self.transport_for(request.url)
        if getattr(getattr(transport, "_pool", None), "_uds", None):  # the key would go to the first server
            message = "a fallback on another host cannot be reached, since the client sends through a Unix socket"
            warn_once(message)
            raise self.library.ConnectError(message)
        return transport

    def _request_for(self, send: Send) -> Any:
        first = self.first
        build = self.library.Request
        if send.target and send.target.is_other_host:
            return self._request_to_other_host(send.target)
        if send.body is None and send.rejoin is None and send.target is None:
            return first
        headers = first.headers.copy()
        for name in _ABOUT_THE_BODY:
            headers.pop(name, None)
        if target := send.target:
            if target.api_key:
                self._replace_key(headers, target.api_key)
            return build("POST", target.url, headers=headers, content=target.body, extensions=first.extensions)
        if send.rejoin is None:
            body = msgspec.json.encode(send.body)
            return build("POST", first.url, headers=headers, content=body, extensions=first.extensions)
        response_id, number = send.rejoin
        headers.pop("content-type", None)
        path = first.url.raw_path.partition(b"?")[0].decode().rstrip("/")
        url = first.url.copy_with(path=f"{path}/{quote(response_id, safe='').replace('.', '%2E')}")
        url = url.copy_merge_params({"stream": "true", "starting_after": number})
        return build("GET", url, headers=headers, extensions=first.extensions)

    def _request_to_other_host(self, target: Target) -> Any:
        url = self.library.URL(target.url)
        headers = {"content-type": "application/json", "user-agent": "wholestream"}
        if self.api == "messages":
            headers["anthropic-version"] = _ANTHROPIC_VERSION
        for name in _FOR_ANY_HOST:
            if name in self.first.headers:
                headers[name] = self.first.headers[name]
        if target.api_key:
            headers.update([key_header(self.api, url.path, target.api_key)])
        extensions = {"timeout": self.first.extensions.get("timeout", {})}
        return self.library.Request("POST", url, headers=headers, content=target.body, extensions=extensions)

    def _replace_key(self, headers: Any, key: str) -> None:
        is_azures = "api-key" in headers
        for name in _CREDENTIALS:
            headers.pop(name, None)
        name, value = ("api-key", key) if is_azures else key_header(self.api, self.first.url.path, key)
        headers[name] = value


def source_of(response: Any, *, is_async: bool) -> Source:
    head = Head(response.status_code, response.headers)
    return Source(reads_of(response, is_async=is_async), response, connection_of(response), head)


def _fit_for_the_client(response: Any, command: Send) -> Any:
    """The client takes any response for its own host's. It would keep these cookies, and follow this redirect."""
    if command.target and command.target.is_other_host:
        response.headers.pop("set-cookie", None)
        response.headers.pop("location", None)
    return response


def _speaks_only_http1(transport: Any) -> bool:
    return getattr(getattr(transport, "_pool", None), "_http2", None) is False


def _shorten_timeouts(request: Any, seconds: float | None, transport: Any) -> dict[str, Any] | None:
    """Returns the request's own extensions, if they have to be put back."""
    if seconds is None:
        return None
    own = dict(request.extensions)
    request.extensions.update(_waiting_at_most(seconds, own, transport))
    return own


def _restore_timeouts(request: Any, own: dict[str, Any] | None) -> None:
    """httpcore looks at them again when the body is first read."""
    if own is None:
        return
    request.extensions.pop("trace", None)
    timeouts = request.extensions.pop("timeout")  # a transport further down may have put it in a new request
    timeouts.clear()
    timeouts.update(own.get("timeout", {}))
    request.extensions.update(own)


def _waiting_at_most(seconds: float, extensions: dict[str, Any], transport: Any) -> dict[str, Any]:
    """The extensions that shorten a request's timeouts.

    On HTTP/2, a read that times out ends every stream of the connection. So unless the transport is known to speak only
    HTTP/1.1, reading and writing are limited only once httpcore's trace has shown that this request does.
    """
    own = extensions.get("timeout", {})
    short = {name: min(own.get(name) or seconds, seconds) for name in ("connect", "read", "write")}
    if _speaks_only_http1(transport):
        return {"timeout": own | short}
    timeouts = own | {"connect": short["connect"]}

    def trace(event: str, details: object) -> None:
        if event == "http11.send_request_headers.started":
            timeouts.update(short)
        elif event.startswith("http2."):  # it may follow an HTTP/1.1 request for a proxy's tunnel
            timeouts.update(read=own.get("read"), write=own.get("write"))
        if own_trace := extensions.get("trace"):
            own_trace(event, details)

    return {"timeout": timeouts, "trace": trace}
