"""Which paths are a model's, and what is said of a stream that cannot be read."""

import logging

import pytest

import wholestream
from tests.support import SSE, URL, chunk, data, responder
from wholestream._model.log import warn_once
from wholestream.testing import FakeServer, FakeStream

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
    assert type(report.error) is wholestream.TruncatedError
    assert report.model == model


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


@pytest.mark.parametrize(
    "path", ["/conversations/7/messages", "/surveys/7/responses", "/search/completions", "/v2/chat", "/interactions"]
)
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("status", "media", "reads"),
    [
        (202, "application/json", []),
        (200, "text/plain", [b"OK"]),
        (200, "application/json", [b'{"name":"caf\xe9"}']),
        (200, "text/event-stream", []),
        (200, "text/event-stream", [b"data: 1\n\n", b"data: {}\n\n", data({"error": "no such order"})]),
    ],
)
def test_an_apps_own_post_is_left_alone_and_sent_once(library, path, stream, status, media, reads):
    requests, respond = [], responder(library, reads, status, {"content-type": media})
    client = library.Client(transport=library.MockTransport(lambda request: requests.append(1) or respond(request)))
    with wholestream.wrap_all(resume=3, hold="reply"):
        response = client.post(f"http://app.invalid{path}", json={"model": "m", "content": "Hi", "stream": stream})
    assert response.content == b"".join(reads)
    assert response.headers["content-type"] == media
    assert len(requests) == 1


def test_events_are_evidence_enough_to_finish_a_reply(library):
    server = FakeServer(FakeStream("half", faults=["heartbeats", "cut"]), FakeStream("whole"))
    with wholestream.wrap_all(resume=1, hold="reply"):
        response = library.Client(transport=library.MockTransport(server.respond)).post(
            URL, json={"model": "m", "stream": True}
        )
    assert "".join(wholestream.deltas([response.content]).text()) == "whole"


def test_a_stored_response_that_is_streamed_is_protected_under_wrap_all(library):
    client = library.Client(transport=library.MockTransport(FakeStream("a", api="responses", faults=["cut"]).respond))
    with wholestream.wrap_all():
        assert b"truncated" in client.get("http://llm.invalid/v1/responses/resp_1?stream=true").content
