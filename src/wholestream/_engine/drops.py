"""Tell a connection that was lost or timed out from any other exception of a source, without importing its library."""

from collections.abc import Mapping

from wholestream._model.errors import StalledError, TruncatedError
from wholestream._model.reply import StreamError
from wholestream._model.report import Outcome

# httpx and httpx2, aiohttp, urllib3 and botocore. Those of requests and of the standard library are `OSError`s.
_NO_CONNECTION = frozenset(
    {"ConnectError", "ConnectTimeout", "ConnectionRefusedError", "EndpointConnectionError", "ConnectTimeoutError"}
)
_CLASSES = _NO_CONNECTION | {
    "TransportError",
    "ClientConnectionError",
    "ClientPayloadError",
    "ProtocolError",
    "ReadTimeoutError",
    "ConnectionClosedError",
}
# With these too, the HTTP library says that a server has failed it.
_OTHER_FAULTS = frozenset({"DecodingError", "DecodeError", "HTTPClientError", "ConnectionError", "EndOfStream"})
_TIMEOUTS = {"ConnectTimeout": "connect", "ConnectTimeoutError": "connect", "WriteTimeout": "write"}


def is_drop(error: BaseException) -> bool:
    return isinstance(error, OSError) or _is_among(error, _CLASSES)


def is_network_fault(error: BaseException) -> bool:
    return is_drop(error) or _is_among(error, _OTHER_FAULTS)


def is_failure_to_connect(error: BaseException) -> bool:
    return _is_among(error, _NO_CONNECTION)


def is_the_apps(error: Exception, waited: float, timeouts: Mapping[str, float | None]) -> bool:
    """Whether an exception from a read or a request, after so many seconds, is the app's own, as a signal's is.

    The HTTP library takes a signal handler's `TimeoutError` for the socket's. But it comes long before that one could.
    """
    if not is_network_fault(error):
        return True
    name = type(error).__name__
    if name == "PoolTimeout" or not _comes_from_a_timer(error):
        return False
    timeout = timeouts.get(_TIMEOUTS.get(name, "read"))
    return timeout is None or waited < timeout / 2


def _comes_from_a_timer(error: BaseException | None) -> bool:
    """A `TimeoutError` with a number is the kernel's, for a connection that has died."""
    while error and "Timeout" in type(error).__name__:
        if isinstance(error, TimeoutError):
            return error.errno is None
        error = error.__cause__ or error.__context__
    return False


def _is_among(error: BaseException, classes: frozenset[str]) -> bool:
    return any(kind.__name__ in classes for kind in type(error).__mro__)


def outcome_of(error: StreamError) -> Outcome:
    cause = error.__cause__  # what the source raised
    if not isinstance(error, TruncatedError):
        return "timed_out" if isinstance(error, StalledError) else "failed"
    if cause is None:
        return "cut"
    # An SDK raises a class of its own from its library's, and requests holds urllib3's in its arguments.
    held = [part for part in (cause.__cause__, *cause.args) if isinstance(part, BaseException)]
    inner = held[0] if held else cause
    if any("Timeout" in kind.__name__ for kind in type(cause).__mro__ + type(inner).__mro__):
        return "timed_out"
    return "dropped" if is_drop(cause) or is_drop(inner) else "failed"
