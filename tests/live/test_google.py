"""google-genai's async side is moved from aiohttp to httpx, but never past the app's own network settings."""

import asyncio

import aiohttp
import pytest
from google import genai

import wholestream
from wholestream._model.log import warn_once
from wholestream.testing import FakeStream

pytestmark = pytest.mark.filterwarnings("ignore")


def sender_of(server, own_settings, protect):
    """Which library has sent the request. aiohttp adds no `connection` header, and httpx does."""

    async def ask():
        async with aiohttp.ClientSession() as session:
            options = genai.types.HttpOptions(base_url=server.url, **own_settings(session))
            client = genai.Client(api_key="none", http_options=options)
            with wholestream.wrap(client) if protect == "wrap" else wholestream.wrap_all():
                async for _ in await client.aio.models.generate_content_stream(model="m", contents="Hi"):
                    pass

    server.serve(FakeStream("a", api="gemini"))
    asyncio.run(ask())
    return "httpx" if "connection" in server.requests[-1].headers else "aiohttp"


@pytest.mark.parametrize("protect", ["wrap", "wrap_all"])
@pytest.mark.parametrize(
    "own_settings",
    [lambda session: {"aiohttp_client": session}, lambda _: {"async_client_args": {"read_bufsize": 2**16}}],
)
def test_a_client_with_its_own_settings_is_left_alone_with_one_warning(server, caplog, protect, own_settings):
    warn_once.cache_clear()
    assert [sender_of(server, own_settings, protect) for _ in range(2)] == ["aiohttp", "aiohttp"]
    assert sum("httpx_async_client" in message for message in caplog.messages) == 1


@pytest.mark.parametrize("protect", ["wrap", "wrap_all"])
@pytest.mark.parametrize(("switch", "library"), [("on", "httpx"), ("off", "aiohttp")])
def test_any_other_client_is_moved_unless_wholestream_is_off(server, monkeypatch, protect, switch, library):
    monkeypatch.setenv("WHOLESTREAM", switch)
    assert sender_of(server, lambda _: {}, protect) == library
