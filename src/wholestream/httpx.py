"""Transports for httpx."""

import httpx

from wholestream._client import pump as _pump
from wholestream._client import transport as _transport

__all__ = ["AsyncTransport", "Transport"]


class _Stream(_pump.Pump, httpx.SyncByteStream):
    """A pump that the library accepts as a body."""


class _AsyncStream(_pump.AsyncPump, httpx.AsyncByteStream):
    """A pump that the library accepts as an async body."""


class Transport(_transport.SyncShell, httpx.BaseTransport):
    """Repairs the replies of `inner`, by default a new `httpx.HTTPTransport`."""

    _library = httpx
    _pump_class = _Stream


class AsyncTransport(_transport.AsyncShell, httpx.AsyncBaseTransport):
    """Repairs the replies of `inner`, by default a new `httpx.AsyncHTTPTransport`."""

    _library = httpx
    _pump_class = _AsyncStream
