"""Outages under the real SDKs, over real sockets."""

import gc
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import openai
import pytest

import wholestream
from tests.resume.script import until
from tests.server import PATIENCE, Server
from tests.support import SDK_APIS, SDK_ERRORS, create, library_of, sdk, sdk_loop, text_of
from wholestream._resume import health, schedule
from wholestream.testing import FakeServer, FakeStream

LONG = "one two three four five six"
OUTAGES = [["no_response"], ["silent"], ["stalled"], ["dropped"], ["refused"]]


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(health, "_FIRST_WAIT", 0.005)


def agent(spare_url, **more):
    return {"preset": "agent", "resume_after": 0.25, "fallback": [{"base_url": spare_url}]} | more


@pytest.mark.parametrize("api", ["chat", "messages"])
@pytest.mark.parametrize("faults", OUTAGES, ids=str)
def test_the_sdks_own_loop_gets_the_spares_reply(api, faults):
    fails_at_once = faults in (["dropped"], ["refused"])
    down, spare = FakeServer(FakeStream(LONG, api=api, faults=faults)), FakeServer(FakeStream("spare", api=api))
    with down.listen() as url, spare.listen() as spare_url:
        client = wholestream.wrap(sdk(api, url=url), **agent(spare_url, resume_after=30 if fails_at_once else 0.25))
        with client:
            assert sdk_loop(client, api) == ("spare", None)
    assert len(down.requests) == (2 if fails_at_once else 1)


@pytest.mark.parametrize("faults", OUTAGES, ids=str)
@pytest.mark.anyio
async def test_so_does_an_async_one(faults):
    down, spare = FakeServer(FakeStream(LONG, faults=faults)), FakeServer(FakeStream("spare"))
    with down.listen() as url, spare.listen() as spare_url:
        async with wholestream.wrap(sdk(url=url, is_async=True), **agent(spare_url)) as client:
            assert "".join([text_of(event) async for event in await create(client)]) == "spare"


@pytest.mark.parametrize("faults", [["no_response"], ["silent"], ["refused"]], ids=str)
@pytest.mark.parametrize("api", SDK_APIS)
def test_the_kit_can_rehearse_it_in_this_process_too(api, faults):
    fake = FakeServer(FakeStream(LONG, api=api, faults=faults), FakeStream("again", api=api))
    with wholestream.wrap(sdk(api, handler=fake.respond), preset="agent", fallback=[{"model": "small"}]) as client:
        assert sdk_loop(client, api) == ("again", None)


@pytest.mark.slow
def test_the_wait_for_the_head_does_not_shorten_the_reads_of_a_live_reply(server):
    whole = FakeStream(LONG)
    start = until(whole, " five")

    def script(exchange):
        exchange.start()
        exchange.send(start)
        time.sleep(1.3)
        exchange.send(bytes(whole).removeprefix(start))
        exchange.end()

    server.script = script
    with wholestream.wrap(sdk(url=server.url), preset="chat", resume_after=1) as client:
        assert sdk_loop(client) == (LONG, None)
    assert len(server.requests) == 1


@pytest.mark.parametrize("faults", [["no_response"], ["silent"]], ids=str)
def test_a_client_with_no_timeout_does_not_wait_for_ever(faults, monkeypatch):
    monkeypatch.setattr(schedule, "_LONGEST_SILENCE", 0.1)
    down = FakeServer(FakeStream(LONG, faults=faults))
    with down.listen() as url:
        client = wholestream.wrap(sdk(url=url, timeout=None), preset="agent", resume=1, resume_after=0.1)
        with client, pytest.raises(SDK_ERRORS):
            list(create(client))
    assert len(down.requests) == 2


@pytest.mark.parametrize(
    ("script", "error"),
    [
        (lambda exchange: exchange.die(), openai.APIConnectionError),
        (lambda exchange: exchange.reply_json({}, 503), openai.InternalServerError),
    ],
)
def test_the_sdks_retries_do_not_multiply_ours(server, script, error, monkeypatch):
    monkeypatch.setattr(openai.OpenAI, "_calculate_retry_timeout", lambda *args, **named: 0, raising=False)
    server.script = script
    with wholestream.wrap(sdk(url=server.url), resume=1, fallback=[{"model": "small"}]) as client:
        for turn in (1, 2):
            with pytest.raises(error):
                create(client.with_options(max_retries=2))
            assert 4 * (turn - 1) < len(server.requests) <= 4 * turn


def test_without_a_fallback_a_refusal_is_still_the_sdks(server):
    server.script = lambda exchange: exchange.reply_json({}, 503)
    with (
        wholestream.wrap(sdk(url=server.url), preset="agent") as client,
        pytest.raises(openai.InternalServerError) as caught,
    ):
        create(client)
    assert "x-should-retry" not in caught.value.response.headers
    assert len(server.requests) == 1


def test_a_target_whose_head_was_late_is_asked_again_if_the_spare_is_down():
    slow = FakeServer(FakeStream("", faults=["no_response"]), FakeStream("own"))
    spare = FakeServer(FakeStream("", faults=["refused"]))
    with slow.listen() as url, spare.listen() as spare_url:
        client = wholestream.wrap(sdk(url=url), **agent(spare_url))
        with client:
            assert sdk_loop(client) == ("own", None)
    assert len(slow.requests) == 2


def test_a_captures_log_line_names_the_server_that_sent_the_body(tmp_path, caplog):
    down, spare = FakeServer(FakeStream(LONG, faults=["cut"])), FakeServer(FakeStream("spare"))
    with down.listen() as url, spare.listen() as spare_url:
        client = wholestream.wrap(sdk(url=url), **agent(spare_url, resume_after=30, capture=tmp_path))
        with client:
            assert sdk_loop(client) == ("spare", None)
    [line] = [record for record in caplog.records if "saved as" in record.message]
    assert line.url.startswith(url)


def test_a_fallback_in_a_rule_of_wrap_all_goes_through_the_clients_own_mount():
    library = library_of("chat")
    down, spare = FakeServer(FakeStream("", faults=["refused"])), FakeServer(FakeStream("spare"))
    mounts = {"http://spare.invalid": library.MockTransport(spare.respond)}
    http = library.Client(transport=library.MockTransport(down.respond), mounts=mounts)
    rule = {"host": "llm.invalid", "preset": "agent", "fallback": [{"base_url": "http://spare.invalid"}]}
    with (
        wholestream.wrap_all(rules=[rule]),
        openai.OpenAI(api_key="k", base_url="http://llm.invalid", http_client=http) as client,
    ):
        assert sdk_loop(client) == ("spare", None)


def test_one_transport_of_ours_inside_another_makes_no_more_attempts(library):
    class Between(library.BaseTransport):
        def handle_request(self, request):
            return inner.handle_request(request)

    binding = getattr(wholestream, library.__name__)
    down = FakeServer(FakeStream("", faults=["refused"]))
    inner = binding.Transport(library.MockTransport(down.respond))
    with library.Client(transport=binding.Transport(Between(), resume=1, fallback=[{"model": "small"}])) as http:
        assert http.post("http://llm.invalid/chat/completions", json={"model": "m", "messages": []}).status_code == 500
    assert len(down.requests) == 4


def mixed_outage(server):
    def script(exchange):
        kind = hash(exchange.json["user"]) % 4
        if kind == 0:
            exchange.reply_json({}, 503)
            return
        if kind > 1:
            exchange.start()
            exchange.send(until(FakeStream(LONG), " five"))
        if kind == 2:
            exchange.die()
        else:
            exchange.hang()

    server.script = script
    server.requests = None


def soon(is_so):
    """The servers are in this process, and take a moment to close their own ends."""
    deadline = time.monotonic() + PATIENCE
    while not is_so() and time.monotonic() < deadline:
        time.sleep(0.05)
    return is_so()


def roomy(client_class):
    """With the library's own limits, most of the streams would wait for a connection and not for the server."""
    return client_class(limits=library_of("chat").Limits(max_connections=1000), timeout=120, trust_env=False)


def open_files():
    gc.collect()
    return len(os.listdir("/dev/fd"))


@pytest.mark.slow
@pytest.mark.sweep
def test_300_threads_in_an_outage_leak_nothing(server):
    mixed_outage(server)
    with Server() as spare:
        spare.serve(FakeStream("spare"))
        spare.requests = None
        files, threads = open_files(), threading.active_count()
        http = roomy(library_of("chat").Client)
        client = wholestream.wrap(sdk(url=server.url, http_client=http), **agent(spare.url, resume_after=3))
        with client, ThreadPoolExecutor(300) as pool:
            assert set(pool.map(lambda n: sdk_loop(client, user=str(n)), range(300))) == {("spare", None)}
            assert all(connection.is_idle() for connection in client._client._transport._inner._pool.connections)
        assert server.all_closed()
        assert spare.all_closed()
        assert soon(lambda: open_files() <= files)
        assert soon(lambda: threading.active_count() <= threads)


@pytest.mark.slow
@pytest.mark.sweep
@pytest.mark.anyio
async def test_300_tasks_in_an_outage_leak_nothing(server):
    mixed_outage(server)
    texts = []

    async def read(number):
        texts.append("".join([text_of(event) async for event in await create(client, user=str(number))]))

    with Server() as spare:
        spare.serve(FakeStream("spare"))
        spare.requests = None
        files, tasks = open_files(), len(anyio.get_running_tasks())
        client = sdk(url=server.url, is_async=True, http_client=roomy(library_of("chat").AsyncClient))
        async with wholestream.wrap(client, **agent(spare.url, resume_after=3)):
            async with anyio.create_task_group() as group:
                for number in range(300):
                    group.start_soon(read, number)
            assert all(connection.is_idle() for connection in client._client._transport._inner._pool.connections)
        assert texts == ["spare"] * 300
        assert await anyio.to_thread.run_sync(lambda: server.all_closed() and spare.all_closed())
        assert await anyio.to_thread.run_sync(soon, lambda: open_files() <= files)
        assert len(anyio.get_running_tasks()) <= tasks


def test_the_wait_for_the_head_is_limited_behind_a_transport_that_hides_its_pool(library):
    class Hiding(library.BaseTransport):
        def handle_request(self, request):
            return real.handle_request(request)

    fake = FakeServer(FakeStream("", faults=["no_response"]), FakeStream("a"))
    with fake.listen() as url, library.HTTPTransport() as real:
        http = wholestream.wrap(library.Client(transport=Hiding(), timeout=None), resume=1, resume_after=0.2)
        response = http.post(f"{url}/chat/completions", json={"messages": [], "stream": True})
    assert response.content == bytes(FakeStream("a"))
    assert [entry.status for entry in wholestream.report_of(response).attempt_log] == [None, 200]
