"""Decide from a request and the head of its response whether the body is ours, and which engine reads it."""

from wholestream._apis import APIS, api_of_path
from wholestream._apis.api import Api
from wholestream._apis.chat import CHAT
from wholestream._apis.completions import COMPLETIONS
from wholestream._apis.readers import reader_for
from wholestream._client.exchange import Exchange
from wholestream._client.sdks import Sdk, sdk_of_request
from wholestream._engine.detect import Guess
from wholestream._engine.engine import Engine
from wholestream._engine.streamed import Streamed
from wholestream._engine.unstreamed import Unstreamed
from wholestream._model.options import Options
from wholestream._model.report import Reporter
from wholestream._model.request import Request
from wholestream._resume.memory import Client
from wholestream._resume.request import Resendable
from wholestream._wires.sse import SSE

_SIGNATURES = (b"x-amz-content-sha256", b"content-digest", b"content-md5", b"digest", b"signature", b"x-signature")
_JSON_LINES = ("ndjson", "jsonl", "jsonlines", "json-lines", "json-seq", "stream+json")  # how their media types end


def is_for_a_model(path: str, asked: Request) -> bool:
    """What `wrap_all` touches: a known path, and a body that names a model or has that API's fields."""
    api = api_of_path(path) if asked.method == "POST" else None
    if not api:
        return False
    return isinstance(asked.get("model"), str) or all(name in asked for name in api.route.fields)


def api_for(exchange: Exchange, options: Options) -> Api | None:
    return APIS.get(options["api"]) if options["api"] else exchange.api_of_path


def feeder_for(
    exchange: Exchange, options: Options, reporter: Reporter, sdk: Sdk | None
) -> Streamed | Unstreamed | None:
    """`sdk` is the wrapped client's, if that is known. Otherwise the request may tell."""
    status, method = exchange.response.status_code, exchange.request.method
    if not 200 <= status < 300 or status == 204 or method == "HEAD":
        return None
    media, by_path, api = exchange.media, exchange.api_of_path, api_for(exchange, options)
    if api is None or method != "POST":
        return Streamed(Engine(options, exchange.asked, Guess(api)), reporter) if media == SSE.media_type else None

    # Other services use these paths too. But an SDK asks only for its own API, except at llama.cpp's `/completions`.
    sdk = sdk or sdk_of_request(exchange.request_headers.get(b"user-agent", b""))
    from_sdk = sdk is not None or b"x-stainless-lang" in exchange.request_headers
    guess = Guess(api, firm=from_sdk and by_path is not None and by_path is not COMPLETIONS)
    if api is CHAT and exchange.request_headers.get(b"x-stainless-helper-method", b"").endswith(b"completions.stream"):
        options = options | {"fix": frozenset({*options["fix"], "chunk_shape"})}
    package = sdk.package if sdk else ""
    if fix := reader_for(api.reader, package).fix:
        options = options | {"fix": fix.union(options["fix"])}
    if media.endswith(_JSON_LINES) and not from_sdk:
        return None

    is_text = media.endswith("json") or media in ("", "text/plain", SSE.media_type)
    asked = exchange.asked
    path_asks = media == SSE.media_type and exchange.path.endswith(api.route.streaming_paths)
    if path_asks or (media == SSE.media_type if exchange.hides_request else asked.get("stream") is True):
        for_a_model = from_sdk or api is CHAT or options["api"] or asked.get("model")
        is_ours = media == SSE.media_type or (for_a_model and (by_path or is_text))
        return Streamed(Engine(options, asked, guess, package), reporter) if is_ours else None
    if not is_text:
        return None
    if_events = guess if options["api"] or api is CHAT else Guess()
    return Unstreamed(options, asked, reporter, api, if_events if media == SSE.media_type else None)


def resendable(exchange: Exchange, engine: Engine, client: Client) -> Resendable | None:
    """A request can be sent again only if its body is still there."""
    request, headers = exchange.request, exchange.request_headers
    if engine.detection.is_foreign or request.method != "POST" or not exchange.asked:
        return None
    is_signed = any(name in headers for name in _SIGNATURES) or headers.get(b"authorization", b"").startswith(b"AWS4")
    host = request.url.netloc.decode("ascii")
    return Resendable(engine.sender.api, str(request.url), host, exchange.asked, is_signed, client)


def may_quote_reply(exchange: Exchange, options: Options) -> bool:
    """Whether `fix=["parse_error"]` has to read this error response."""
    is_wanted = "parse_error" in options["fix"] and not options["observe"]
    return is_wanted and exchange.response.status_code == 500 and api_for(exchange, options) is CHAT
