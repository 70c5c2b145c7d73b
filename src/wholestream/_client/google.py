"""google-genai's async side prefers aiohttp, which we cannot protect. It also has an httpx client, which we can."""

from typing import Any

from wholestream._client.switch import is_off
from wholestream._model.log import warn_once


def may_leave_aiohttp(api_client: Any) -> bool:
    """The app's own session or arguments may name a proxy, headers or certificates, which httpx would go without."""
    if is_off():
        return False
    options = api_client._http_options
    if getattr(options, "aiohttp_client", None) or options.async_client_args:
        warn_once(
            "wholestream cannot protect the async streams of a google-genai client that has its own aiohttp_client or "
            "async_client_args, since it sends with aiohttp; give it an httpx_async_client with those settings instead"
        )
        return False
    return api_client._async_httpx_client is not None  # with mutual TLS there is none
