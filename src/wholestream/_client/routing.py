"""Decide from a request and the head of its response whether the body is ours, and what its engine is told."""

import re
from typing import Any

from wholestream._apis import APIS, match_for, matches_of
from wholestream._apis.api import Api, Route
from wholestream._apis.chat import CHAT
from wholestream._apis.quirks import Quirks, quirks_for
from wholestream._client.exchange import Exchange
from wholestream._client.protection import Protection
from wholestream._client.sdks import Sdk, sdk_of_request
from wholestream._engine.detect import Brief, Guess
from wholestream._model.options import Options
from wholestream._model.reporter import Reporter
from wholestream._model.request import Request
from wholestream._resume.memory import Client
from wholestream._resume.request import Resendable
from wholestream._wires.amazon import CHUNKS, NAMED
from wholestream._wires.lines import LINES
from wholestream._wires.sse import SSE
from wholestream._wires.wire import Wire

_SIGNATURES = (b"x-amz-content-sha256", b"content-digest", b"content-md5", b"digest", b"signature", b"x-signature")
_KEYS = (b"authorization", b"api-key", b"x-api-key", b"x-goog-api-key")
_STORED_REPLY = re.compile(r"/(?:responses|interactions)/[^/]+\Z")  # such as `responses.retrieve` streams
_JSON_LINES = ("ndjson", "jsonl", "jsonlines", "json-lines", "json-seq", "stream+json")  # how their media types end


def may_be_for_a_model(request: Any, asked: Request) -> bool:
    """What `wrap_all` looks at. It returns all other traffic as it is."""
    path = request.url.path
    if request.method == "GET":
        return bool(_STORED_REPLY.search(path)) and request.url.params.get("stream") == "true"
    match = match_for(path, asked) if request.method == "POST" else None
    if not match:
        return False
    if isinstance(asked.get("model"), str) or all(name in asked for name in match.route.fields):
        return True
    # A stored prompt stands in for the model. An SDK also posts other things to such a path, as to a thread's messages.
    has_some_field = any(name in asked for name in ("stream", *match.route.fields))
    return match.route.streams == "always" or (has_some_field and "x-stainless-lang" in request.headers)


def api_for(exchange: Exchange, options: Options) -> Api | None:
    if options["api"]:
        return APIS.get(options["api"])
    return exchange.match.api if exchange.match else None


def protection_for(exchange: Exchange, options: Options, reporter: Reporter, sdk: Sdk | None) -> Protection | None:
    """`None` if the body is not ours. `sdk` is the wrapped client's, if that is known, or else the request may tell."""
    status = exchange.response.status_code
    method = exchange.request.method
    if not 200 <= status < 300 or status == 204 or method == "HEAD":
        return None
    api = api_for(exchange, options)
    if api is None or method != "POST":
        return _any_events(exchange, options, reporter, api)

    route = _route_of(exchange, api)
    sdk = sdk or sdk_of_request(exchange.request_headers.get(b"user-agent", b""))
    from_sdk = sdk is not None or b"x-stainless-lang" in exchange.request_headers
    is_meant = from_sdk or bool(options["api"])
    if not (is_meant or _shows_its_api(exchange, route)):
        return _unless_foreign(exchange, options, reporter, route.wire)

    package = sdk.package if sdk else ""
    options = _with_needed_fixes(exchange, options, api, quirks_for(api.quirks, route.wire, package))
    # Other services use these paths too, but an SDK asks only for its own API.
    is_firm = from_sdk and exchange.match is not None and not route.is_shared
    guess = Guess(api, is_firm, route.wire)
    if not _asks_for_stream(exchange, route, is_meant=is_meant):
        return _whole_reply(exchange, options, reporter, route, guess)
    if _is_its_stream(exchange, api, route, is_meant=is_meant):
        return Protection(Brief(options, exchange.asked, guess, package), reporter)
    return _any_events(exchange, options, reporter, None)


def _route_of(exchange: Exchange, api: Api) -> Route:
    """The option `api` may name another API than the path does."""
    match = exchange.match
    if match and (api is match.api or api.comes_on(match.route.wire)):
        return match.route
    return api.routes[0]


def _whole_reply(
    exchange: Exchange, options: Options, reporter: Reporter, route: Route, guess: Guess
) -> Protection | None:
    """The request has not asked for a stream. If the response says that it is one, it may still be read as one."""
    says_stream = exchange.media == SSE.media_type
    if not _is_text(exchange.media) or (route.streams == "always" and not says_stream):
        return None
    if_events = None
    if says_stream and route.wire is SSE and (options["api"] or guess.api is CHAT):
        if_events = guess
    elif says_stream:
        if_events = Guess(wire=SSE)
    return Protection(Brief(options, exchange.asked, if_events), reporter, whole_reply_of=guess.api)


def _shows_its_api(exchange: Exchange, route: Route) -> bool:
    """The end of a path proves nothing: an app may have a `POST /conversations/7/messages` of its own."""
    if route.fields and all(name in exchange.asked for name in route.fields):
        return True
    return route.wire in (NAMED, CHUNKS) and exchange.media == route.wire.media_type  # only AWS sends this


def _unless_foreign(exchange: Exchange, options: Options, reporter: Reporter, wire: Wire) -> Protection | None:
    """The stream passes as it is until one of its events turns out to be an API's."""
    for possible in (wire, SSE):
        if _names_wire(exchange.media, possible):
            return Protection(Brief(options, exchange.asked, Guess(wire=possible)), reporter)
    return None


def _any_events(exchange: Exchange, options: Options, reporter: Reporter, api: Api | None) -> Protection | None:
    """Where the request says nothing, server-sent events may still turn out to be an API's."""
    if exchange.media != SSE.media_type:
        return None
    guess = Guess(api if api and api.comes_on(SSE) else None, wire=SSE)
    return Protection(Brief(options, exchange.asked, guess), reporter)


def _with_needed_fixes(exchange: Exchange, options: Options, api: Api, quirks: Quirks) -> Options:
    fix = quirks.fix
    helper = exchange.request_headers.get(b"x-stainless-helper-method", b"")
    if api is CHAT and helper.endswith(b"completions.stream"):
        fix = frozenset({*fix, "chunk_shape"})
    if not fix:
        return options
    return options | {"fix": fix.union(options["fix"])}


def _asks_for_stream(exchange: Exchange, route: Route, *, is_meant: bool) -> bool:
    if route.streams == "never":
        return False
    if route.streams != "always" and exchange.hides_request:
        return _names_wire(exchange.media, route.wire)
    if route.streams == "if asked":
        return exchange.asked.get("stream") is True
    if route.streams == "by default" and exchange.asked.get("stream") is False:
        return False
    if _names_wire(exchange.media, route.wire):
        return True
    if exchange.match is None:  # the option `api` does not make every path of a host stream
        return False
    # Without `alt=sse`, Gemini sends a JSON array. With it, its SDK needs events, whatever the content type says.
    return route.wire is not SSE or (is_meant and exchange.request.url.params.get("alt") == "sse")


def _is_its_stream(exchange: Exchange, api: Api, route: Route, *, is_meant: bool) -> bool:
    """Whether to read the answer to a request for a stream as this API's. Servers send any content type.

    `is_meant` says that an SDK or the option `api` has asked for this API, and not just some app for its path.
    """
    media = exchange.media
    if route.wire is SSE and media == SSE.media_type:
        return True
    names_model = bool(exchange.asked.get("model"))
    if route.wire is LINES:  # many an app has an `/api/chat` of its own
        return is_meant or (names_model and _names_wire(media, LINES))
    if route.wire is not SSE:
        return is_meant or media != SSE.media_type
    if _names_wire(media, LINES) and not is_meant:
        return False
    is_for_model = is_meant or names_model or (api is CHAT and not route.is_shared)
    return is_for_model and (exchange.match is not None or _is_text(media))


def _names_wire(media: str, wire: Wire) -> bool:
    return media.endswith(_JSON_LINES) if wire is LINES else media == wire.media_type


def _is_text(media: str) -> bool:
    return (media.endswith("json") and not _names_wire(media, LINES)) or media in ("", "text/plain", SSE.media_type)


def is_a_models_stream(exchange: Exchange) -> bool:
    """Of a response that no engine reads: whether the app may think that it is protected."""
    if exchange.request.method != "POST" or exchange.response.status_code != 200:
        return False
    if exchange.match and exchange.match.route.streams == "always":
        return True
    is_stream = any(_names_wire(exchange.media, wire) for wire in (SSE, LINES, NAMED))
    is_stream = is_stream or (exchange.match is not None and exchange.asked.get("stream") is True)
    return is_stream and isinstance(exchange.asked.get("model"), str)


def resendable(exchange: Exchange, guess: Guess | None, client: Client) -> Resendable | None:
    """A request can be sent again only if its body is still there, and it is plainly for a model."""
    request = exchange.request
    headers = exchange.request_headers
    match = exchange.match
    if request.method != "POST" or exchange.hides_request:
        return None
    if guess and guess.api:
        api = guess.api
    elif match:  # then it is sent again only once its events have shown that API
        api = match.api
    else:
        return None
    if not _is_plainly_for_a_model(exchange, api):
        return None
    is_signed = any(name in headers for name in _SIGNATURES) or headers.get(b"authorization", b"").startswith(b"AWS4")
    is_fixed = is_signed or (match is not None and match.route.streams == "always")
    others = tuple(other.api for other in matches_of(exchange.path))
    return Resendable(
        api,
        others,
        str(request.url),
        exchange.model,
        exchange.asked,
        is_fixed,
        signature="other" if is_signed else None,
        timeouts=request.extensions.get("timeout", {}),
        client=client,
        account=0 if is_signed else hash(tuple(map(headers.get, _KEYS))),
        is_redirected=not hasattr(request, "_content"),  # httpx gives such a request only the first one's stream
    )


def resendable_before_response(exchange: Exchange, api: Api, client: Client) -> Resendable | None:
    """With no response to show its API, the request must have that API's own fields."""
    if not all(name in exchange.asked for name in _route_of(exchange, api).fields):
        return None
    return resendable(exchange, Guess(api), client)


def _is_plainly_for_a_model(exchange: Exchange, api: Api) -> bool:
    """The option `api` says how to read a stream, and not what its request does: that may be a `POST /jobs/deploy`."""
    match = exchange.match
    if match is None:
        return bool(exchange.model) and all(name in exchange.asked for name in api.routes[0].fields)
    if exchange.model:
        return True
    # A server with one model needs no name for it. But any app may have a path that ends in `/messages`.
    has_its_fields = all(name in exchange.asked for name in match.route.fields if name != "model")
    return match.api is api and (has_its_fields or exchange.path.endswith("/chat/completions"))


def may_quote_reply(exchange: Exchange, options: Options) -> bool:
    """Whether `fix=["parse_error"]` has to read this error response."""
    is_wanted = "parse_error" in options["fix"] and not options["observe"]
    return is_wanted and exchange.response.status_code == 500 and api_for(exchange, options) is CHAT
