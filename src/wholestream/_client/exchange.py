"""What is read from a request and the head of its response, once. They are those of httpx or httpx2."""

from functools import partial
from typing import Any

from wholestream._apis import Match, match_for
from wholestream._model.json import string
from wholestream._model.options import Options
from wholestream._model.report import Report, without_secrets
from wholestream._model.reporter import Reporter
from wholestream._model.request import Request


class Exchange:
    """A request and the head of its response. A look-up in the library's headers is slow, so they are copied."""

    def __init__(self, request: Any, asked: Request, response: Any = None) -> None:
        """If the response has not come yet, give it to `take` later."""
        self.request = request
        self.asked = asked
        self.response: Any = None
        self.path: str = request.url.path
        self.match = match_for(self.path, asked) if request.method == "POST" else None
        self._request_headers: dict[bytes, bytes] = {}
        if response is not None:
            self.take(response)

    def take(self, response: Any) -> None:
        self.response = response
        self.headers = _by_name(response.headers)
        self.media = self.headers.get(b"content-type", b"").partition(b";")[0].strip().lower().decode("latin-1")

    @property
    def is_streamed(self) -> bool:
        """Whether the request asks for a stream, as far as it alone shows."""
        return is_streamed(self.asked, self.match)

    @property
    def request_headers(self) -> dict[bytes, bytes]:
        self._request_headers = self._request_headers or _by_name(self.request.headers)
        return self._request_headers

    @property
    def model(self) -> str | None:
        return model_of(self.asked, self.match)

    @property
    def hides_request(self) -> bool:
        """Whether the request's body was a stream or compressed, so that what it asked for is not known."""
        return not self.asked and (not _can_reread(self.request) or b"content-encoding" in self.request_headers)

    def reporter(self, options: Options, started: float | None = None, *, with_model: bool = True) -> Reporter:
        """The model is in the request's body, which is parsed only where that is known to be a model's request."""
        asked = self.asked if with_model else Request()
        reporter = Reporter(options, partial(new_report, self.request.url, asked, self.match), started)
        if self.response is not None:
            reporter.note_head(self.response.status_code, self.response.headers)
        return reporter


def new_report(url: object, asked: Request, match: Match | None) -> Report:
    return Report(url=without_secrets(str(url)), model=model_of(asked, match))


def is_streamed(asked: Request, match: Match | None) -> bool:
    streams = match.route.streams if match else "if asked"
    if streams == "if asked":
        return asked.get("stream") is True
    if streams == "by default":
        return asked.get("stream") is not False
    return streams == "always"


def model_of(asked: Request, match: Match | None) -> str | None:
    """The model that a request names, in its body or else in its path."""
    return string(asked.get("model")) or (match.model if match else None)


def asked_by(request: Any) -> Request:
    """It leaves a redirected request without `content`, which is how such a request is known later."""
    if hasattr(request, "_content"):
        return Request(request.method, request.content)
    return Request(request.method, b"".join(request.stream) if _can_reread(request) else b"")


def _can_reread(request: Any) -> bool:
    """A redirected request has no `content`, but its bytes are still in a `ByteStream`, which can be read again."""
    return hasattr(request, "_content") or type(request.stream).__name__ == "ByteStream"


def _by_name(headers: Any) -> dict[bytes, bytes]:
    return {name.lower(): value for name, value in headers.raw}
