"""Tell a connection that was lost or timed out from any other exception of a source, without importing its library."""

# httpx and httpx2, aiohttp, and urllib3. Those of requests and of the standard library are `OSError`s.
_CLASSES = frozenset(
    {"TransportError", "ClientConnectionError", "ClientPayloadError", "ProtocolError", "ReadTimeoutError"}
)


def is_drop(error: BaseException) -> bool:
    return isinstance(error, OSError) or any(kind.__name__ in _CLASSES for kind in type(error).__mro__)
