"""Transports for httpx2."""

import httpx2

from wholestream._client import pump as _pump
from wholestream._client import resuming as _resuming
from wholestream._client import transport as _transport

__all__ = ["AsyncTransport", "Transport"]


class _Stream(_pump.Pump, httpx2.SyncByteStream):
    """A pump that the library accepts as a body."""


class _AsyncStream(_pump.AsyncPump, httpx2.AsyncByteStream):
    """The same, for an async client."""


class _Resuming(_resuming.Resuming, httpx2.SyncByteStream):
    """A body that `resume` finishes."""


class _AsyncResuming(_resuming.AsyncResuming, httpx2.AsyncByteStream):
    """The same, for an async client."""


class Transport(_transport.SyncShell, httpx2.BaseTransport):
    """Repairs the replies of `inner`, by default a new `httpx2.HTTPTransport`."""

    _library = httpx2
    _stream = _Stream
    _resuming = _Resuming


class AsyncTransport(_transport.AsyncShell, httpx2.AsyncBaseTransport):
    """Repairs the replies of `inner`, by default a new `httpx2.AsyncHTTPTransport`."""

    _library = httpx2
    _stream = _AsyncStream
    _resuming = _AsyncResuming
