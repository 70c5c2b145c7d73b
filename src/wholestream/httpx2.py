"""Transports for httpx2."""

import httpx2

from wholestream._client import pump as _pump
from wholestream._client import transport as _transport

__all__ = ["AsyncTransport", "Transport"]


class _Stream(_pump.Pump, httpx2.SyncByteStream):
    """A pump that the library accepts as a body."""


class _AsyncStream(_pump.AsyncPump, httpx2.AsyncByteStream):
    """A pump that the library accepts as an async body."""


class Transport(_transport.SyncShell, httpx2.BaseTransport):
    """Repairs the replies of `inner`, by default a new `httpx2.HTTPTransport`."""

    _library = httpx2
    _pump_class = _Stream


class AsyncTransport(_transport.AsyncShell, httpx2.AsyncBaseTransport):
    """Repairs the replies of `inner`, by default a new `httpx2.AsyncHTTPTransport`."""

    _library = httpx2
    _pump_class = _AsyncStream
