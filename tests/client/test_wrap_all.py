import gc
import gzip
import subprocess
import sys

import pytest

import wholestream
from tests.support import (
    LIBRARIES,
    SDK_APIS,
    SSE,
    STOP,
    URL,
    chunk,
    create,
    read_once,
    replaying,
    responder,
    sdk,
    sdk_loop,
    text_of,
)
from wholestream.testing import FakeServer, FakeStream

LATIN_1 = [b"data: caf\xe9\n\n"]


def broken(api="chat", **settings):
    return replaying(FakeStream("é", api=api, faults=["split_bytes"]), api, **settings)


@pytest.mark.parametrize("api", SDK_APIS)
def test_clients_made_before_and_after_are_protected_until_undo(api):
    methods = [vars(library.Client)["_transport_for_url"] for library in LIBRARIES]
    before = broken(api)
    with wholestream.wrap_all():
        assert sdk_loop(before, api) == sdk_loop(broken(api), api) == ("é", None)
    with pytest.raises(UnicodeDecodeError):
        sdk_loop(before, api)
    assert [vars(library.Client)["_transport_for_url"] for library in LIBRARIES] == methods


@pytest.mark.anyio
async def test_an_async_client_is_protected():
    with wholestream.wrap_all():
        assert "".join([text_of(event) async for event in await create(broken(is_async=True))]) == "é"


def test_the_latest_call_decides_and_they_can_be_undone_in_any_order():
    ends = []
    first, second = (wholestream.wrap_all(on_end=lambda report, name=name: ends.append(name)) for name in "ab")
    sdk_loop(broken())
    first.undo()
    first.undo()
    sdk_loop(broken())
    second.undo()
    assert ends == ["b", "b"]


@pytest.mark.parametrize("hidden", [False, True])
def test_a_clients_own_wrap_wins_and_nothing_is_repaired_twice(library, hidden):
    own, everyone = [], []
    mock = library.MockTransport(responder(library, [chunk(b"\xff"), STOP]))
    client = wholestream.wrap(library.Client(transport=mock), on_end=own.append)
    if hidden:
        send, client._transport = client._transport.handle_request, library.BaseTransport()
        client._transport.handle_request = send
    with wholestream.wrap_all(on_end=everyone.append, strict=True):
        assert client.post(URL, json={"model": "m", "stream": True}).content == chunk("\ufffd") + STOP
    assert [report.counts for report in own] == [{"invalid_bytes": 1}]
    assert everyone == []


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "/v1/messages", {"to": "a", "stream": True}),
        ("POST", "/v1/messages", {"jsonrpc": "2.0", "method": "ping"}),
        ("POST", "/api/chat", {"messages": [], "stream": True}),
        ("POST", "/v1/chat", {"model": "m", "messages": [], "stream": True}),
        ("POST", "/v1/chat/completions", None),
        ("GET", "/events", None),
    ],
)
def test_other_traffic_is_returned_as_it_is(library, method, path, body):
    client = library.Client(transport=library.MockTransport(responder(library, LATIN_1, headers=SSE)))
    with wholestream.wrap_all():
        response = client.request(method, f"http://other.invalid{path}", json=body)
    assert response.content == LATIN_1[0]
    assert response.extensions == {}


def run(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)


@pytest.mark.slow
def test_a_library_is_patched_when_the_app_imports_it_and_not_imported_before():
    program = f"""
import sys, wholestream
handle = wholestream.wrap_all()
print(sorted({{"httpx", "httpx2", "wholestream._engine"}} & {{*sys.modules}}))
from {LIBRARIES[0].__name__} import Client
print(Client._transport_for_url.__module__)
handle.undo()
print(Client._transport_for_url.__module__)
"""
    assert run(program).stdout.split() == ["[]", "wholestream._client.patching", f"{LIBRARIES[0].__name__}._client"]


@pytest.mark.slow
def test_a_library_that_is_too_old_gets_a_warning_and_the_rest_are_protected():
    program = f"""
import logging, sys, types, wholestream
logging.basicConfig()
sys.modules["google.genai._api_client"] = types.SimpleNamespace(BaseApiClient=object)
wholestream.wrap_all()
from {LIBRARIES[0].__name__} import Client
print(Client._transport_for_url.__module__)
"""
    result = run(program)
    assert result.stdout == "wholestream._client.patching\n"
    assert result.stderr.count("streams of google.genai") == 1


FLEET_OPTIONS = [{}, {"observe": True}, {"resume": 1, "hold": "reply"}]
STREAMED = {"model": "m", "stream": True}
UNENDED = b"".join(FakeStream("é", faults=["split_bytes", "cut"]))


@pytest.mark.parametrize("options", FLEET_OPTIONS)
@pytest.mark.parametrize("is_compressed", [False, True])
def test_an_iterators_options_apply_under_wrap_all(options, is_compressed, server):
    headers = SSE | {"content-encoding": "gzip"} if is_compressed else SSE
    server.serve([gzip.compress(UNENDED) if is_compressed else UNENDED], headers=headers)
    repairs, heard = [], []
    with wholestream.wrap_all(subscribe=[heard.append], **options), sdk(url=server.url) as client:
        stream = create(client)
        deltas = wholestream.deltas(stream, require_end=False, on_repair=repairs.append)
        assert list(deltas.text()) == ["é"]
        assert [repair.kind for repair in repairs] == ["split_character"]
        gc.collect()
    assert heard == [deltas.report] == [wholestream.report_of(stream)]
    assert stream.response.is_closed
    assert len(server.requests) == 1


@pytest.mark.parametrize("options", FLEET_OPTIONS)
@pytest.mark.parametrize("api", SDK_APIS)
@pytest.mark.anyio
async def test_an_async_iterators_options_apply_under_wrap_all(api, options):
    client = replaying(FakeStream("a", api=api, faults=["cut"]), api, is_async=True)
    with wholestream.wrap_all(**options):
        async with wholestream.adeltas(await create(client, api), require_end=False) as deltas:
            assert [text async for text in deltas.text()] == ["a"]


@pytest.mark.parametrize("library", LIBRARIES)
def test_an_iterators_options_apply_to_a_body_that_was_built_whole(library):
    transport = library.MockTransport(lambda request: library.Response(200, headers=SSE, content=UNENDED))
    with wholestream.wrap_all(), library.Client(transport=transport).stream("POST", URL, json=STREAMED) as response:
        assert list(wholestream.deltas(response, require_end=False).text()) == ["é"]


@pytest.mark.parametrize("library", LIBRARIES)
def test_an_iterators_options_do_not_bypass_a_hook_that_replaces_the_body(library):
    def censor(response):
        response.stream = library.ByteStream(b"".join(response.stream).replace(b"secret", b"***"))

    transport = library.MockTransport(responder(library, [chunk("secret")]))
    client = library.Client(transport=transport, event_hooks={"response": [censor]})
    with wholestream.wrap_all(observe=True), client.stream("POST", URL, json=STREAMED) as response:
        assert list(wholestream.deltas(response, require_end=False).text()) == ["***"]


def test_an_iterators_options_are_still_refused_over_a_client_from_wrap():
    with wholestream.wrap_all(), pytest.raises(TypeError, match="give strict to wrap"):
        wholestream.deltas(create(wholestream.wrap(broken())), strict=True)


def test_an_iterators_options_are_merged_with_those_of_wrap_all():
    server = FakeServer(FakeStream("half", faults=["cut"]), FakeStream("whole</s> Ã©"))
    platforms, apps = [], []
    with wholestream.wrap_all(resume=1, hold="reply", fix=["mojibake"], on_end=platforms.append):
        stream = create(sdk(handler=server.respond))
        with wholestream.deltas(stream, on_end=apps.append, fix=["byte_tokens"]) as deltas:
            assert "".join(deltas.text()) == "whole</s> é"
    assert platforms == apps == [deltas.report]
    assert deltas.report.attempts == 2


def test_an_iterator_with_options_can_restart_under_wrap_all():
    server = FakeServer(FakeStream("one two three four five", faults=["cut"]), FakeStream("whole"))
    with wholestream.wrap_all(resume=1):
        seen = read_once(create(sdk(handler=server.respond)), restarts=True, strict=True)
    assert seen.text == "whole"
    assert seen.error is None
