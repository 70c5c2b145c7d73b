"""Transports for httpx."""

import httpx

from wholestream._client import pump as _pump
from wholestream._client import resuming as _resuming
from wholestream._client import transport as _transport

__all__ = ["AsyncTransport", "Transport"]


class _Stream(_pump.Pump, httpx.SyncByteStream):
    """A pump that the library accepts as a body."""


class _AsyncStream(_pump.AsyncPump, httpx.AsyncByteStream):
    """The same, for an async client."""


class _Resuming(_resuming.Resuming, httpx.SyncByteStream):
    """A body that `resume` finishes."""


class _AsyncResuming(_resuming.AsyncResuming, httpx.AsyncByteStream):
    """The same, for an async client."""


class Transport(_transport.SyncShell, httpx.BaseTransport):
    """Repairs the replies of `inner`, by default a new `httpx.HTTPTransport`."""

    _library = httpx
    _stream = _Stream
    _resuming = _Resuming


class AsyncTransport(_transport.AsyncShell, httpx.AsyncBaseTransport):
    """Repairs the replies of `inner`, by default a new `httpx.AsyncHTTPTransport`."""

    _library = httpx
    _stream = _AsyncStream
    _resuming = _AsyncResuming
