"""Decide from a request and the head of its response whether the body is ours, and which engine reads it.

Requests and responses are those of httpx or httpx2, which agree in all that is used here.
"""

from functools import lru_cache
from types import ModuleType
from typing import Any

import msgspec

from wholestream._apis import APIS, api_of_path
from wholestream._apis.api import Api
from wholestream._apis.chat import CHAT
from wholestream._apis.completions import COMPLETIONS
from wholestream._engine.detect import Guess
from wholestream._engine.engine import Engine
from wholestream._engine.unstreamed import Unstreamed
from wholestream._model.json import obj
from wholestream._model.options import Options, resolve
from wholestream._model.report import Reporter
from wholestream._resume.resumer import Request
from wholestream._sse import payload

EVENT_STREAM = "text/event-stream"
_SIGNATURES = ("x-amz-content-sha256", "content-digest", "content-md5", "digest", "signature", "x-signature")
_JSON_LINES = ("ndjson", "jsonl", "jsonlines", "json-lines", "json-seq", "stream+json")  # how their media types end


class Asked(msgspec.Struct):
    """The fields of a request's body that matter here."""

    stream: Any = None
    model: Any = ""


_decode_request = msgspec.json.Decoder(Asked).decode


def asked_by(request: Any) -> Asked | None:
    """What a request asks for, or `None` if its body was a stream or compressed, and so cannot be looked at."""
    # A redirected request has no `content`, but its bytes are still in a `ByteStream`, which can be read again.
    if not (hasattr(request, "_content") or type(request.stream).__name__ == "ByteStream"):
        return None
    try:
        return _decode_request(request.read())
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None if "content-encoding" in request.headers else Asked()


def engine_for(request: Any, response: Any, options: Options, reporter: Reporter) -> Engine | Unstreamed | None:
    if not response.is_success or response.status_code == 204 or request.method == "HEAD":
        return None
    media = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    by_path = api_of_path(request.url.path) if request.method == "POST" else None
    api = APIS.get(options["api"]) if options["api"] else by_path
    if api is None or request.method != "POST":
        return Engine(options, reporter, Guess(api)) if media == EVENT_STREAM else None

    # Other services use these paths too. But an SDK asks only for its own API, except at llama.cpp's `/completions`.
    from_sdk = "x-stainless-lang" in request.headers
    guess = Guess(api, firm=from_sdk and by_path is not None and by_path is not COMPLETIONS)
    if request.headers.get("x-stainless-helper-method", "").endswith("completions.stream"):
        options = resolve({"fix": {*options["fix"], "chunk_shape"}}, options)
    if media.endswith(_JSON_LINES) and not from_sdk:
        return None

    is_text = media.endswith("json") or media in ("", "text/plain", EVENT_STREAM)
    asked = asked_by(request)
    if asked.stream is True if asked else media == EVENT_STREAM:
        for_a_model = from_sdk or api is CHAT or options["api"] or (asked and asked.model)
        is_ours = media == EVENT_STREAM or (for_a_model and (by_path or is_text))
        return Engine(options, reporter, guess) if is_ours else None
    if not is_text:
        return None
    if_events = guess if options["api"] or api is CHAT else Guess()
    return Unstreamed(options, reporter, api, if_events if media == EVENT_STREAM else None)


def resumable_request(request: Any, api: Api | None) -> Request | None:
    """A request can be sent again only if its body is still there."""
    if api is None or request.method != "POST" or not asked_by(request):
        return None
    values = payload.read(request.read()).values
    headers = request.headers
    is_signed = any(name in headers for name in _SIGNATURES) or headers.get("authorization", "").startswith("AWS4")
    return Request(api, str(request.url), obj(values[0]), is_signed) if values else None


def may_quote_reply(request: Any, response: Any, options: Options) -> bool:
    """Whether `fix=["parse_error"]` has to read this error response."""
    if "parse_error" not in options["fix"] or response.status_code != 500:
        return False
    return options["api"] == "chat" if options["api"] else api_of_path(request.url.path) is CHAT


def can_decode(response: Any, library: ModuleType) -> bool:
    """Whether the HTTP library undoes the body's encoding. It passes over one that it does not know."""
    if "content-encoding" not in response.headers:
        return True
    names = {name.strip().lower() for name in response.headers["content-encoding"].split(",")}
    return all(_has_decoder(library, name) for name in names - {"", "identity"})


@lru_cache(maxsize=32)
def _has_decoder(library: ModuleType, encoding: str) -> bool:
    """That depends on what is installed, and the library does not say. But no decoder leaves plain text as it is."""
    try:
        response = library.Response(200, headers={"content-encoding": encoding.encode()}, content=b"plain text")
    except library.DecodingError:
        return True
    return bool(response.content != b"plain text")


def is_plain(response: Any) -> bool:
    """Whether `response.stream` is the body itself. Reading it directly saves two generators on every read."""
    return "content-encoding" not in response.headers and not response.is_stream_consumed
