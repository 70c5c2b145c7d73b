"""Put the transport under a client that already exists, and find its reports."""

import sys
from importlib import import_module
from typing import Any, TypeVar, Unpack

from wholestream._client.transport import REPORT
from wholestream._model.options import Options, resolve
from wholestream._model.report import Report

_Client = TypeVar("_Client")
_LIBRARIES = ("httpx2", "httpx")  # in this order, since `httpx2.alias_httpx()` makes them one
_SDKS = ("openai", "anthropic")


def wrap(client: _Client, **options: Unpack[Options]) -> _Client:
    """Protect an OpenAI, Azure, Anthropic, httpx or httpx2 client, in place, and return it.

    Clients that share its HTTP client, such as `with_options()` copies, are protected too.
    Wrapping again replaces the options.
    """
    resolve(options)
    packages = {base.__module__.partition(".")[0] for base in type(client).__mro__}
    is_sdk = not packages.isdisjoint(_SDKS) and not _transport_for(client)  # the SDKs have HTTP clients too
    http: Any = getattr(client, "_client", None) if is_sdk else client
    transport = _transport_for(http)
    if transport is None and not (is_sdk and hasattr(client, "with_options")):
        raise TypeError(
            f"cannot wrap a {type(client).__name__}; wrap() takes an OpenAI, AzureOpenAI or Anthropic client, "
            "or an httpx or httpx2 client, sync or async"
        )
    if transport is None or not (hasattr(http, "_transport") and hasattr(http, "_mounts")):
        raise TypeError(
            f"this {type(client).__name__} lacks the private names that wrap() patches (_client, _transport, _mounts); "
            "give it an HTTP client with wholestream.httpx2.Transport or wholestream.httpx.Transport instead"
        )
    # A new client would lose the proxies, mounts, auth and hooks of this one.
    http._transport = transport(http._transport, **options)
    http._mounts = {url: None if inner is None else transport(inner, **options) for url, inner in http._mounts.items()}
    return client


def report_of(stream_or_response: object) -> Report:
    """The report of an SDK stream, a raw SDK response, or an httpx or httpx2 response, from a wrapped client."""
    response = response_of(stream_or_response)
    if response is None:
        raise TypeError(
            f"a {type(stream_or_response).__name__} has no report; pass a stream or an HTTP response. "
            "For an unstreamed reply, make the request through `.with_raw_response`"
        )
    if not isinstance(report := response.extensions.get(REPORT), Report):
        raise ValueError("this response has no report: its client was not passed to wholestream.wrap()")
    return report


def response_of(source: object) -> Any:
    """The httpx or httpx2 response that an object is or holds, or `None`."""
    kinds = tuple(library.Response for name in _LIBRARIES if (library := sys.modules.get(name)))
    held = (getattr(source, name, None) for name in ("response", "http_response", "_response"))
    return source if isinstance(source, kinds) else next((item for item in held if isinstance(item, kinds)), None)


def _transport_for(http: object) -> Any:
    for name in _LIBRARIES:
        library = sys.modules.get(name)  # a client's library is imported already
        if library and isinstance(http, library.Client | library.AsyncClient):
            binding = import_module(f"wholestream.{name}")
            return binding.Transport if isinstance(http, library.Client) else binding.AsyncTransport
    return None
