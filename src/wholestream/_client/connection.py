"""Put a time limit on one read of a body. Neither httpcore nor urllib3 can change its timeout once a body has begun."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from time import monotonic
from typing import Any, Protocol

from wholestream._engine.drops import is_drop

_SHORTEST = 0.001  # seconds; a timeout of 0 would mean another kind of read
_CHUNK_SIZE = 64 * 1024
_WAY_TO_THE_PARSER = ("_httpcore_stream", "_stream", "_connection", "_h11_state")

# Once a body has ended, another thread or task may get its connection. That one has no deadline of ours.
_DEADLINE: ContextVar[float | None] = ContextVar("wholestream_deadline", default=None)


class Connection(Protocol):
    """The HTTP/1 connection under one response. On HTTP/2, a read that times out would end every stream of it."""

    def limit(self, deadline: float | None) -> None:
        """Reads time out at this time of the monotonic clock, until it is set to `None` again."""

    def close(self) -> None:
        """Leave the connection as we found it."""


class HttpcoreConnection:
    """Stands between httpcore and its network stream, sync or async."""

    def __init__(self, network: Any, body: object) -> None:
        self._network = network
        self._body = body
        self._patch: Callable[..., Any] | None = None

    def limit(self, deadline: float | None) -> None:
        _DEADLINE.set(deadline)
        if self._patch is None:
            self._patch = _limited_read(self._network)
            vars(self._network)["read"] = self._patch

    def close(self) -> None:
        attributes = vars(self._network)
        if self._patch and attributes.get("read") is self._patch:
            del attributes["read"]

    def is_quiet_for(self, seconds: float) -> bool:
        """Wait for more bytes, and give them to httpcore's parser. A timeout here does the response no harm."""
        if parser := self._hungry_parser():
            try:
                parser.receive_data(self._network.read(_CHUNK_SIZE, seconds))
            except Exception as error:
                return _is_timeout(error)
        return False

    async def ais_quiet_for(self, seconds: float) -> bool:
        if parser := self._hungry_parser():
            try:
                parser.receive_data(await self._network.read(_CHUNK_SIZE, seconds))
            except Exception as error:
                return _is_timeout(error)
        return False

    def _hungry_parser(self) -> Any:
        """The connection's h11 parser, if we can reach it and it has nothing more to give."""
        parser: Any = self._body
        for name in _WAY_TO_THE_PARSER:
            parser = getattr(parser, name, None)
        if parser is None:
            return None
        unread, has_ended = parser.trailing_data
        return None if unread.strip() or has_ended else parser


class Urllib3Connection:
    """The socket under a response of boto3's."""

    def __init__(self, socket: Any, own_timeout: float | None) -> None:
        self._socket = socket
        self._own_timeout = own_timeout
        self.limit(None)  # the wait for the head may have had a shorter one

    def limit(self, deadline: float | None) -> None:
        with suppress(OSError):  # it is closed
            self._socket.settimeout(_timeout_until(deadline, self._own_timeout))

    def close(self) -> None:
        """Each read has already put the timeout back."""


def connection_of(response: Any) -> HttpcoreConnection | None:
    """That of an httpx or httpx2 response, whose stream we have not yet replaced."""
    network = response.extensions.get("network_stream")
    if not hasattr(network, "__dict__") or response.extensions.get("http_version") == b"HTTP/2":
        return None
    # A body with a length ends with no further byte, so there would be nothing to listen for.
    has_length = b"content-length" in [name.lower() for name, _ in response.headers.raw]
    return HttpcoreConnection(network, None if has_length else response.stream)


def connection_of_urllib3(response: Any, own_timeout: float | None) -> Urllib3Connection | None:
    socket = getattr(getattr(response, "connection", None), "sock", None)
    return Urllib3Connection(socket, own_timeout) if socket else None


def _limited_read(network: Any) -> Callable[..., Any]:
    def read(max_bytes: int, timeout: float | None = None) -> Any:
        return type(network).read(network, max_bytes, _timeout_until(_DEADLINE.get(), timeout))

    return read


def _timeout_until(deadline: float | None, own: float | None) -> float | None:
    if deadline is None:
        return own
    left = max(deadline - monotonic(), _SHORTEST)
    return left if own is None else min(left, own)


def _is_timeout(error: Exception) -> bool:
    """The next read meets any other fault of the network again. An exception of the app's own is raised."""
    if type(error).__module__.startswith("httpcore") or is_drop(error):
        return "Timeout" in type(error).__name__
    raise error
