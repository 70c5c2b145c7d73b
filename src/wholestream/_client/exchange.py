"""What is read from a request and the head of its response, once. They are those of httpx or httpx2."""

from typing import Any

import msgspec

from wholestream._apis import api_of_path
from wholestream._model.report import Report

EVENT_STREAM = "text/event-stream"

_REQUEST_IDS = (b"x-request-id", b"request-id", b"apim-request-id", b"x-amzn-requestid", b"x-generation-id", b"cf-ray")


class Asked(msgspec.Struct):
    """The fields of a request's body that matter here."""

    stream: Any = None
    model: Any = ""


_decode_request = msgspec.json.Decoder(Asked).decode


class Exchange:
    """A request and the head of its response. A look-up in the library's headers is slow, so they are copied."""

    def __init__(self, request: Any, response: Any) -> None:
        self.request = request
        self.response = response
        self.headers = _by_name(response.headers)
        self.media = self.headers.get(b"content-type", b"").partition(b";")[0].strip().lower().decode("latin-1")
        self.path: str = request.url.path
        self.api_of_path = api_of_path(self.path) if request.method == "POST" else None
        self._asked: Asked | None = None
        self._request_headers: dict[bytes, bytes] = {}

    @property
    def request_headers(self) -> dict[bytes, bytes]:
        self._request_headers = self._request_headers or _by_name(self.request.headers)
        return self._request_headers

    @property
    def asked(self) -> Asked | None:
        """What the request asks for, or `None` if its body was a stream or compressed, and so cannot be looked at."""
        self._asked = self._asked or self._read_request()
        return self._asked

    @property
    def is_plain(self) -> bool:
        """Whether `response.stream` is the body itself. Reading it directly saves two generators on every read."""
        return b"content-encoding" not in self.headers and not self.response.is_stream_consumed

    def new_report(self, *, with_model: bool = True) -> Report:
        """The model is in the request's body, which is parsed only where that is known to be a model's request."""
        url, asked = self.request.url, self.asked if with_model else None
        request_id = next(filter(None, map(self.headers.get, _REQUEST_IDS)), None)
        return Report(
            url=f"{url.scheme}://{url.netloc.decode('ascii')}{self.path}",
            model=asked.model if asked and asked.model and isinstance(asked.model, str) else _model_in(self.path),
            request_id=request_id.decode("latin-1") if request_id else None,
        )

    def _read_request(self) -> Asked | None:
        request = self.request
        if not can_reread(request):
            return None
        try:
            return _decode_request(request.read())
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return None if b"content-encoding" in self.request_headers else Asked()


def can_reread(request: Any) -> bool:
    """A redirected request has no `content`, but its bytes are still in a `ByteStream`, which can be read again."""
    return hasattr(request, "_content") or type(request.stream).__name__ == "ByteStream"


def _model_in(path: str) -> str | None:
    """Google has the model in the path, as in `/models/NAME:generateContent`."""
    _, found, rest = path.rpartition("/models/")
    return rest.partition(":")[0] if found and ":" in rest else None


def _by_name(headers: Any) -> dict[bytes, bytes]:
    return {name.lower(): value for name, value in headers.raw}
