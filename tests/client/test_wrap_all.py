import subprocess
import sys

import pytest

import wholestream
from tests.support import LIBRARIES, SDK_APIS, SSE, STOP, URL, chunk, create, replaying, responder, sdk_loop, text_of
from wholestream.testing import FakeStream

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
    assert ([report.counts for report in own], everyone) == ([{"invalid_bytes": 1}], [])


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
    assert (response.content, response.extensions) == (LATIN_1[0], {})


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
    assert run(program).stdout.split() == ["[]", "wholestream._client.wrap_all", f"{LIBRARIES[0].__name__}._client"]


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
    assert (result.stdout, result.stderr.count("streams of google.genai")) == ("wholestream._client.wrap_all\n", 1)
