"""Which paths are a model's, and what is said of a stream that cannot be read."""

import logging

import pytest

import wholestream
from tests.support import SSE, chunk, data, responder
from wholestream._model.log import warn_once
from wholestream.testing import FakeStream

CHAT = {"messages": [], "stream": True}
LINES = {"content-type": "application/x-ndjson"}


@pytest.fixture(autouse=True)
def no_earlier_warnings():
    warn_once.cache_clear()


def post(library, handler, path, body, headers=None, host="llm.invalid"):
    """The body and the reports, under `wrap_all`."""
    reports, client = [], library.Client(transport=library.MockTransport(handler))
    with wholestream.wrap_all(on_end=reports.append):
        return client.post(f"http://{host}{path}", json=body, headers=headers).content, reports


@pytest.mark.parametrize(
    ("path", "body", "api", "model"),
    [
        ("/serving-endpoints/dbrx/invocations", CHAT, "chat", "dbrx"),
        ("/client/v4/accounts/1/ai/run/@cf/meta/llama", CHAT, "chat", "@cf/meta/llama"),
        ("/v1/publishers/mistralai/models/large:streamRawPredict", CHAT | {"model": "large"}, "chat", "large"),
        ("/v1/publishers/anthropic/models/claude:streamRawPredict", CHAT | {"max_tokens": 1}, "messages", "claude"),
        ("/api/chat", {"model": "m"}, "ollama", "m"),
        ("/model/arn%3Aaws%3Aprofile%2Fm/converse-stream", {}, "converse", "arn:aws:profile/m"),
        ("/model/claude/invoke-with-response-stream", {"anthropic_version": "v"}, "messages", "claude"),
        ("/model/nova/invoke-with-response-stream", {"messages": []}, "converse", "nova"),
        ("/v2/chat", CHAT | {"model": "m"}, "cohere", "m"),
        ("/v1beta/interactions", {"model": "m", "stream": True}, "interactions", "m"),
    ],
)
def test_a_models_path_is_protected(library, path, body, api, model):
    _, [report] = post(library, FakeStream("a", api=api, faults=["cut"]).respond, path, body)
    assert (type(report.error), report.model) == (wholestream.TruncatedError, model)


@pytest.mark.parametrize("media", ["text/plain", "application/json", "text/event-stream", ""])
def test_ollamas_sdk_is_protected_under_any_content_type(library, media):
    handler = responder(library, list(FakeStream("a", api="ollama", faults=["cut"])), headers={"content-type": media})
    content, _ = post(library, handler, "/api/chat", {"model": "m"}, {"user-agent": "ollama-python/0.6"})
    assert content.splitlines()[-1].startswith(b'{"error":"the stream was cut off')


@pytest.mark.parametrize(
    ("media", "reads"),
    [
        ("text/plain", [b"Hel", b"lo \xc3", b"\xa9"]),
        ("application/json", [b'{\n  "reply":', b' "Hello"\n}']),
        ("application/x-ndjson", [b'{"token":"Hel"}\n', b"\n", b'{"token":"lo"}']),
        ("text/event-stream", [data({"type": "text-delta", "delta": "Hello"})]),
    ],
)
def test_an_apps_own_api_chat_passes_read_by_read(library, media, reads):
    client = library.Client(transport=library.MockTransport(responder(library, reads, headers={"content-type": media})))
    with wholestream.wrap(client).stream("POST", "http://app.invalid/api/chat", json={"model": "m"}) as response:
        assert list(response.iter_raw()) == reads


@pytest.mark.parametrize(
    ("path", "body", "reads", "headers"),
    [
        ("/ai/run/@cf/meta/llama", CHAT, [data({"response": "a", "p": "abc"})], SSE),
        ("/v1beta/interactions", {"model": "m", "stream": True}, [data({"event_type": "content.delta"})], SSE),
        ("/v1/chat", {"model": "m", "stream": True}, [b'{"text":"a"}\n'], LINES),
        ("/generate_stream", {"model": "m"}, [chunk("a")], SSE),
        ("/v1/models/m:streamGenerateContent", {"contents": []}, [b"[{}]"], {"content-type": "application/json"}),
    ],
)
def test_a_models_stream_that_cannot_be_read_passes_with_one_warning_for_its_host(
    library, caplog, path, body, reads, headers
):
    with caplog.at_level(logging.WARNING, "wholestream"):
        for host in ("one.invalid", "one.invalid", "two.invalid"):
            content, _ = post(library, responder(library, reads, headers=headers), path, body, host=host)
            assert content == b"".join(reads)
    hosts = [message.partition("stream from ")[2].partition(",")[0] for message in caplog.messages]
    assert hosts == ["one.invalid", "two.invalid"]


def test_a_stream_that_is_no_models_gets_no_warning(library, caplog):
    post(library, responder(library, [data({"jsonrpc": "2.0"})]), "/messages", {"jsonrpc": "2.0"})
    post(library, responder(library, [b"{}"], headers={"content-type": "application/json"}), "/embed", {"model": "m"})
    assert caplog.messages == []


def test_a_client_that_is_not_covered_is_told_so():
    import requests

    with pytest.raises(TypeError, match="wholestream does not cover it") as raised, requests.Session() as session:
        wholestream.wrap(session)
    assert "wrap_all" not in str(raised.value)
    with pytest.raises(TypeError, match=r"use wrap_all\(\)"):
        wholestream.wrap(type("ChatOpenAI", (), {"__module__": "langchain_openai.chat_models"})())
