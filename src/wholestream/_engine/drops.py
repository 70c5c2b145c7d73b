"""Tell a connection that was lost or timed out from any other exception of a source, without importing its library."""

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


def is_drop(error: BaseException) -> bool:
    return isinstance(error, OSError) or _is_among(error, _CLASSES)


def is_failure_to_connect(error: BaseException) -> bool:
    return _is_among(error, _NO_CONNECTION)


def _is_among(error: BaseException, classes: frozenset[str]) -> bool:
    return any(kind.__name__ in classes for kind in type(error).__mro__)
