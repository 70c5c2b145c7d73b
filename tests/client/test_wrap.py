import subprocess
import sys
from types import SimpleNamespace

import anthropic
import openai
import pytest

import wholestream
from tests.support import (
    LIBRARIES,
    SDK_APIS,
    STOP,
    URL,
    chunk,
    create,
    data,
    library_of,
    replaying,
    responder,
    sdk_loop,
    typed,
)
from wholestream.testing import FakeStream

BROKEN = FakeStream("héllo 😀", faults=["split_bytes"])


@pytest.mark.parametrize("api", SDK_APIS)
def test_the_same_client_comes_back_protected(api):
    client = replaying(FakeStream("héllo", api=api, faults=["split_bytes"]), api)
    with pytest.raises(UnicodeDecodeError):
        sdk_loop(client, api)
    copy = client.with_options(timeout=5)
    assert wholestream.wrap(client) is client
    assert sdk_loop(client, api) == sdk_loop(copy, api) == ("héllo", None)


def test_an_azure_client_is_protected(server):
    server.serve(BROKEN)
    with wholestream.wrap(openai.AzureOpenAI(azure_endpoint=server.url, api_key="none", api_version="1")) as client:
        assert sdk_loop(client) == ("héllo 😀", None)
    assert server.requests[0].path.startswith("/openai/deployments/m/chat/completions?")


def test_wrapping_twice_replaces_the_options():
    first, second = [], []
    client = wholestream.wrap(replaying([chunk(b"\xff"), STOP]), on_repair=first.append, strict=True)
    assert sdk_loop(wholestream.wrap(client, on_repair=second.append)) == ("\ufffd", None)
    assert len(first) == 0
    assert len(second) == 1


def test_mounted_transports_are_protected(library):
    mounts = {"http://llm.invalid": library.MockTransport(BROKEN.respond), "http://other.invalid": None}
    with wholestream.wrap(library.Client(mounts=mounts)) as client:
        assert "😀" in client.post(URL).content.decode()


def test_a_proxy_from_the_environment_is_kept_and_protected(library, server, monkeypatch):
    server.serve(BROKEN)
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    url = f"{server.url}/v1/chat/completions"
    with wholestream.wrap(library.Client()) as client:
        assert "😀" in client.post(url).content.decode()
    assert server.requests[0].path == url  # only a proxy is sent the whole URL


@pytest.mark.parametrize("thing", [object(), None, openai, openai.OpenAI, replaying([]).chat])
def test_an_unknown_client_is_refused_with_what_is_accepted(thing):
    with pytest.raises(TypeError, match="OpenAI, AzureOpenAI or Anthropic client"):
        wholestream.wrap(thing)


def test_a_missing_private_name_is_a_loud_error(library):
    client = library.Client(transport=library.MockTransport(None))
    del client._mounts
    with pytest.raises(TypeError, match="_mounts"):
        wholestream.wrap(client)


def test_the_report_is_found_on_streams_and_responses():
    client = wholestream.wrap(replaying([chunk(b"\xff")]))
    raw = client.chat.completions.with_raw_response.create(model="m", messages=[], stream=True)
    stream = raw.parse()
    with pytest.raises(openai.APIError):
        list(stream)
    report = wholestream.report_of(stream)
    assert report is wholestream.report_of(raw) is wholestream.report_of(stream.response)
    assert report.counts == {"invalid_bytes": 1}
    assert type(report.error) is wholestream.TruncatedError


def test_report_of_says_why_there_is_none():
    with create(replaying([STOP])) as stream, pytest.raises(ValueError, match=r"wholestream\.wrap"):
        wholestream.report_of(stream)
    with pytest.raises(TypeError, match="with_raw_response"):
        wholestream.report_of("a reply")


def test_an_sdk_takes_a_client_with_our_transport():
    library = library_of("chat")
    transport = getattr(wholestream, library.__name__).Transport(library.MockTransport(responder(library, BROKEN)))
    client = openai.OpenAI(api_key="none", http_client=library.Client(transport=transport))
    assert sdk_loop(client) == ("héllo 😀", None)


@pytest.mark.skipif(LIBRARIES[-1].__name__ != "httpx2", reason="needs httpx2")
def test_it_works_when_httpx_is_an_alias_of_httpx2():
    program = """
import httpx2; httpx2.alias_httpx()
import httpx, wholestream.httpx, wholestream.testing
mock = httpx.MockTransport(wholestream.testing.FakeStream("é", faults=["split_bytes"]).respond)
for client in wholestream.wrap(httpx.Client(transport=mock)), httpx.Client(transport=wholestream.httpx.Transport(mock)):
    assert "é" in client.post("http://llm.invalid/chat/completions").text
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize("sdk", [openai, anthropic])
def test_an_sdks_own_http_client_is_protected(sdk):
    library = library_of("chat" if sdk is openai else "messages")
    with wholestream.wrap(sdk.DefaultHttpxClient(transport=library.MockTransport(BROKEN.respond))) as client:
        assert "😀" in client.post(URL).content.decode()


@pytest.mark.parametrize("how", ["patched", "wrapped"])
def test_wrapping_again_keeps_what_instruments_the_transport(library, how):
    first, second, traced = [], [], []
    mock = library.MockTransport(responder(library, [chunk(b"\xff"), STOP]))
    client = wholestream.wrap(library.Client(transport=mock), on_repair=first.append, strict=True)
    send = client._transport.handle_request
    if how == "wrapped":
        client._transport = library.BaseTransport()
    client._transport.handle_request = lambda request: (traced.append(request), send(request))[1]

    response = wholestream.wrap(client, on_repair=second.append).post(URL, json={"stream": True})
    assert response.content == chunk("\ufffd") + STOP
    assert len(traced) == 1
    assert len(first) == 0
    assert [repair.kind for repair in second] == ["invalid_bytes"]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (
            "images/generations",
            typed("image_generation.partial_image") + typed("image_generation.completed", usage={"n": 1}),
        ),
        ("audio/speech", data({"type": "speech.audio.delta", "audio": "AA=="})),
        ("responses", bytes(FakeStream("a", api="responses"))),
    ],
)
def test_the_option_api_does_no_harm_to_the_clients_other_streams(library, path, body):
    client = wholestream.wrap(library.Client(transport=library.MockTransport(responder(library, [body]))), api="chat")
    assert client.post(f"http://llm.invalid/v1/{path}", json={"stream": True}).content == body


@pytest.mark.parametrize("body", [b"", chunk("a")])
def test_the_option_api_protects_an_unknown_path(library, body):
    client = wholestream.wrap(library.Client(transport=library.MockTransport(responder(library, [body]))), api="chat")
    assert b"truncated" in client.post("http://llm.invalid/invoke", json={"stream": True}).content


def test_a_hugging_face_client_from_before_httpx_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(__version__="0.36.0", get_session=object))
    client = type("InferenceClient", (), {"__module__": "huggingface_hub.inference._client", "_inner_post": None})()
    with pytest.raises(TypeError, match=r"huggingface_hub 0\.36\.0.*upgrade"):
        wholestream.wrap(client)
