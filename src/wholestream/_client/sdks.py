"""How to know each SDK, and where its HTTP clients are. What it can read is in `_apis/quirks.py`.

A method that is replaced on a client looks up its class's at each call, since a tracer may patch that at any time.
"""

import re
import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from wholestream._client import google
from wholestream._client.boto.hooks import ClientOptions, hooks_of, is_bedrock
from wholestream._client.boto.sending import SERVICE
from wholestream._client.overrides import defaults
from wholestream._model.log import warn
from wholestream._model.options import Options
from wholestream._resume.memory import Memory

Protect = Callable[[Any], None]  # puts our transport under an HTTP client


class Sdk(NamedTuple):
    """One SDK. None of them is imported here."""

    package: str
    user_agent: bytes  # a pattern for a part of its `User-Agent` header, in lower case
    reach: Callable[[Any, Protect, Options], None] | None  # protects a client's HTTP clients


class MissingName(Exception):
    """A client lacks a private name that we rely on."""


def private(holder: Any, name: str) -> Any:
    if not hasattr(holder, name):
        raise MissingName(name)
    return getattr(holder, name)


def _reach_client(client: Any, protect: Protect, options: Options) -> None:
    """The SDKs that Stainless generates keep it here, and so does Ollama's."""
    protect(private(client, "_client"))


def _reach_cohere(client: Any, protect: Protect, options: Options) -> None:
    protect(private(private(private(client, "_client_wrapper"), "httpx_client"), "httpx_client"))


def _reach_boto(client: Any, protect: Protect, options: Options) -> None:
    private(client, "_endpoint")
    if not is_bedrock(client):
        raise TypeError(f"cannot wrap this {type(client).__name__} client; of AWS, only boto3's {SERVICE} is covered")
    hooks_of(client).own = ClientOptions(options, Memory())


def _reach_mistral(client: Any, protect: Protect, options: Options) -> None:
    configuration = private(client, "sdk_configuration")
    for name in ("client", "async_client"):
        if http := private(configuration, name):
            protect(http)


def _reach_google(client: Any, protect: Protect, options: Options) -> None:
    api = private(client, "_api_client")
    if private(api, "_async_httpx_client") is None or getattr(api, "_use_google_auth_sync", bool)():
        _warn_unprotected(client, "with mutual TLS it sends through google-auth")
    protect(private(api, "_httpx_client"))
    if (http := api._async_httpx_client) is None:
        return
    protect(http)
    private(api, "_use_aiohttp")
    api._use_aiohttp = lambda: type(api)._use_aiohttp(api) and not google.may_leave_aiohttp(api)
    if hasattr(type(http), "_client_for_running_loop"):  # it sends through one for each loop

        def protected_client_for_loop() -> Any:
            inner = type(http)._client_for_running_loop(http)
            protect(inner)
            return inner

        http._client_for_running_loop = protected_client_for_loop


def _reach_hugging_face(client: Any, protect: Protect, options: Options) -> None:
    """It has no HTTP client until it sends. The sync one is shared by the process, so the options go with the call."""
    hub = sys.modules["huggingface_hub"]
    if not hasattr(hub, "get_async_session"):  # it came with httpx, in version 1
        raise TypeError(
            f"cannot wrap a client of huggingface_hub {hub.__version__}, which sends with requests and aiohttp; "
            "upgrade huggingface_hub to version 1 or later"
        )
    if hasattr(client, "_get_async_client"):

        async def get_protected_client() -> Any:
            http = await type(client)._get_async_client(client)
            protect(http)
            return http

        client._get_async_client = get_protected_client
        return
    private(type(client), "_inner_post")
    private(hub, "get_session")

    def protected_post(*args: Any, **named: Any) -> Any:
        protect(hub.get_session())
        with defaults(options):
            return type(client)._inner_post(client, *args, **named)

    client._inner_post = protected_post


def _warn_unprotected(client: Any, why: str) -> None:
    warn(f"wholestream cannot protect the streams of this {type(client).__name__}: {why}")


SDKS = (
    Sdk("litellm", b"litellm", None),
    Sdk("together", b"together/", _reach_client),
    Sdk("mistralai", b"mistral-client|mistralai", _reach_mistral),
    Sdk("huggingface_hub", b"hf_hub/", _reach_hugging_face),
    Sdk("google.genai", b"google-genai-sdk", _reach_google),
    Sdk("ollama", b"ollama-python/", _reach_client),
    Sdk("cohere", b"^cohere/", _reach_cohere),
    Sdk("botocore", b"botocore/", _reach_boto),
    Sdk("groq", b"groq/", _reach_client),
    Sdk("cerebras", b"cerebras/", _reach_client),
    Sdk("openai", b"openai/", _reach_client),
    Sdk("anthropic", b"anthropic/", _reach_client),
)


def sdk_of_client(client: object) -> Sdk | None:
    modules = [f"{base.__module__}." for base in type(client).__mro__]
    return next((sdk for module in modules for sdk in SDKS if module.startswith(f"{sdk.package}.")), None)


@lru_cache(maxsize=32)
def sdk_of_request(user_agent: bytes) -> Sdk | None:
    return next((sdk for sdk in SDKS if re.search(sdk.user_agent, user_agent.lower())), None)
