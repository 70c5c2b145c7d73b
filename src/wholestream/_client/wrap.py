"""Put the transport under a client that already exists, and find its reports."""

import sys
from functools import partial
from importlib import import_module
from typing import Any, TypeVar, Unpack

from wholestream._client.boto.body import BotoBody, raw_body_of
from wholestream._client.sdks import MissingName, Sdk, private, sdk_of_client
from wholestream._client.transport import REPORTER
from wholestream._model.options import Options, resolve
from wholestream._model.report import Report
from wholestream._model.reporter import Reporter

LIBRARIES = ("httpx2", "httpx")  # in this order, since `httpx2.alias_httpx()` makes them one

_Client = TypeVar("_Client")
_SIGNS_OF_A_CLIENT = (
    "with_options",
    "sdk_configuration",
    "_api_client",
    "_inner_post",
    "_client_wrapper",
    "_request_raw",
    "meta",
)
_FRAMEWORKS = ("langchain", "langgraph", "llama_index", "pydantic_ai", "agents", "litellm")  # how their packages begin
_NOT_WRAPPED = (
    "this response has no report: its client was not passed to wholestream.wrap(), "
    "or a middleware has replaced both it and its request"
)
_HOLDERS = ("response", "http_response", "_response")  # where the SDKs' objects keep their HTTP response


def wrap(client: _Client, **options: Unpack[Options]) -> _Client:
    """Protect an SDK's client, or an httpx or httpx2 client, in place, and return it.

    It takes the clients of OpenAI, Anthropic, Google, Ollama, Cohere, Groq, Together, Cerebras, Mistral and Hugging
    Face, sync or async, and boto3's for `bedrock-runtime`. Clients that share its HTTP client, such as
    `with_options()` copies, are protected too. Wrapping again replaces the options.
    """
    resolved = resolve(options)
    is_client = any(hasattr(client, sign) for sign in _SIGNS_OF_A_CLIENT)  # and not some other object of an SDK's
    sdk = sdk_of_client(client) if is_client else None
    _check_fallback(client, sdk, resolved)
    try:
        if _transport_for(client):
            _protect(client, options, None)
        elif sdk and sdk.reach:
            sdk.reach(client, partial(_protect, options=options, sdk=sdk), resolved)
        else:
            raise _refusal_of(client)
    except MissingName as missing:
        raise TypeError(
            f"this {type(client).__name__} lacks a private name that wrap() patches ({missing}); "
            "give it an HTTP client with wholestream.httpx2.Transport or wholestream.httpx.Transport instead"
        ) from None
    return client


def _check_fallback(client: object, sdk: Sdk | None, options: Options) -> None:
    """AWS's signature covers a request's host and path, so a request for another target needs a new one."""
    fallbacks: list[Any] = [
        entry for setting in (options, *options["rules"]) for entry in setting.get("fallback") or ()
    ]
    if sdk and sdk.package == "botocore":
        if any(fallback.base_url or fallback.api_key for fallback in fallbacks):
            raise ValueError("with boto3, a fallback can only be another model, since its requests are signed")
    elif fallbacks and hasattr(client, "aws_region") and not getattr(client, "api_key", None):
        raise ValueError(
            f"a {type(client).__name__} cannot have a fallback, since wholestream cannot sign its requests; "
            "give it an API key, or use boto3"
        )


def _refusal_of(client: object) -> TypeError:
    """`wrap_all` would not cover an unknown client either, so it is advised only for a framework's."""
    is_frameworks = any(base.__module__.startswith(_FRAMEWORKS) for base in type(client).__mro__)
    why = "for a client inside a framework, use wrap_all()" if is_frameworks else "wholestream does not cover it"
    return TypeError(
        f"cannot wrap a {type(client).__name__}: {why}. wrap() takes an OpenAI, AzureOpenAI or Anthropic client, "
        "one of google-genai, Ollama, Cohere, Groq, Together, Cerebras, Mistral or Hugging Face inference, "
        "boto3's for bedrock-runtime, or an httpx or httpx2 client"
    )


def _protect(http: Any, options: Options, sdk: Sdk | None) -> None:
    """A new client would lose the proxies, mounts, auth and hooks of this one, so it is changed in place."""
    if not (transport := _transport_for(http)):
        raise MissingName("an httpx or httpx2 client")
    inner = private(http, "_transport")
    mounts = private(http, "_mounts")
    http._transport = transport._for_sdk(inner, options, sdk, http)
    http._mounts = {url: mount and transport._for_sdk(mount, options, sdk, http) for url, mount in mounts.items()}


def report_of(stream_or_response: object) -> Report:
    """The report of an SDK stream, a raw SDK response, or an httpx or httpx2 response, from a wrapped client."""
    if (body := raw_body_of(stream_or_response)) is not None:
        if not isinstance(body, BotoBody):
            raise ValueError(_NOT_WRAPPED)
        return body.pump.protection.reporter.report
    response = response_of(stream_or_response)
    if response is None:
        raise TypeError(
            f"a {type(stream_or_response).__name__} has no report; pass a stream or an HTTP response. "
            "For an unstreamed reply, make the request through `.with_raw_response`. "
            "Where an SDK hides its response, use deltas() or the option on_end"
        )
    if not (reporter := reporter_of(response)):
        raise ValueError(_NOT_WRAPPED)
    return reporter.report


def reporter_of(response: Any) -> Reporter | None:
    reporter: Reporter | None = response.extensions.get(REPORTER)
    if reporter is None and response._request:
        reporter = response._request.extensions.get(REPORTER)
    return reporter


def response_of(source: object) -> Any:
    """The httpx or httpx2 response that an object is or holds, or `None`."""
    for name in LIBRARIES:
        if library := sys.modules.get(name):
            if isinstance(source, library.Response):
                return source
            for holder in _HOLDERS:
                if isinstance(held := getattr(source, holder, None), library.Response):
                    return held
    return None


def _transport_for(http: object) -> Any:
    for name in LIBRARIES:
        library = sys.modules.get(name)  # a client's library is imported already
        classes = library and library._client  # AWS X-Ray replaces the public ones with subclasses of its own
        if classes and isinstance(http, classes.Client | classes.AsyncClient):
            binding = import_module(f"wholestream.{name}")
            return binding.Transport if isinstance(http, classes.Client) else binding.AsyncTransport
    return None
