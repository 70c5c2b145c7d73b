"""Use the HTTP library's own decompression."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from types import ModuleType
from typing import Any


def can_decode(response: Any, library: ModuleType) -> bool:
    """Whether the library undoes the body's encoding. It passes over one that it does not know."""
    names = {name.strip().lower() for name in response.headers.get("content-encoding", "").split(",")}
    return all(_has_decoder(library, name) for name in names - {"", "identity"})


def reads_of(response: Any, *, is_async: bool) -> Any:
    """A response's body, decompressed. A plain one is read directly, which saves two generators on every read."""
    if response.is_stream_consumed or any(name.lower() == b"content-encoding" for name, _ in response.headers.raw):
        return response.aiter_bytes() if is_async else response.iter_bytes()
    response.is_stream_consumed = True  # reading `response.stream` directly does not mark it
    return response.stream


def decoder_for(response: Any, library: ModuleType) -> Callable[[bytes], Iterable[bytes]]:
    """A function that decodes the raw reads of a response, for `observe`, which must leave the response alone."""
    copy = library.Response(200, headers=response.headers, stream=library.ByteStream(b""))
    decoder = copy._get_content_decoder()

    def decode(chunk: bytes) -> Iterable[bytes]:
        decoded = decoder.decode(chunk)  # httpx2 gives it in pieces
        return [decoded] if isinstance(decoded, bytes) else decoded

    return decode


@lru_cache(maxsize=32)
def _has_decoder(library: ModuleType, encoding: str) -> bool:
    """That depends on what is installed, and the library does not say. But no decoder leaves plain text as it is."""
    try:
        response = library.Response(200, headers={"content-encoding": encoding.encode()}, content=b"plain text")
    except library.DecodingError:
        return True
    return bool(response.content != b"plain text")


def decoded_headers(headers: Any) -> Any:
    """The headers of a body that is already decompressed, and whose length may change."""
    headers = headers.copy()
    for name in ("content-encoding", "content-length"):
        headers.pop(name, None)
    return headers
