"""`resume` under the real SDKs, over real sockets."""

import threading

import anyio
import openai
import pytest

import wholestream
from tests.resume.script import OVERLOAD, Script, until
from tests.server import PATIENCE
from tests.support import SDK_APIS, create, helper_summary, library_of, sdk, sdk_loop, text_of
from wholestream.testing import FakeServer, FakeStream


def cut_once(server, api):
    whole = FakeStream("a b c", api=api)

    def script(exchange):
        if len(server.requests) % 2 == 0:
            exchange.reply(whole)
            return
        exchange.start()
        exchange.send(next(iter(whole)) if api == "responses" else until(whole, " b"))
        exchange.die()

    server.script = script


@pytest.mark.parametrize("api", SDK_APIS)
def test_the_loop_the_helper_and_the_iterators_get_one_whole_reply(api, server):
    cut_once(server, api)
    with wholestream.wrap(sdk(api, url=server.url), resume=1) as client:
        assert sdk_loop(client, api) == ("a b c", None)
        assert "".join(wholestream.deltas(create(client, api)).text()) == "a b c"
        assert api == "completions" or helper_summary(client, api) == ("a b c", [])
    assert server.requests[0].json == server.requests[1].json
    assert server.all_closed()


@pytest.mark.parametrize("api", SDK_APIS)
@pytest.mark.anyio
async def test_an_async_client_gets_one_whole_reply(api, server):
    cut_once(server, api)
    async with wholestream.wrap(sdk(api, url=server.url, is_async=True), resume=1) as client:
        assert "".join([text_of(event, api) async for event in await create(client, api)]) == "a b c"
        assert [text async for text in wholestream.adeltas(await create(client, api)).text()] == ["a", " b", " c"]
    assert await anyio.to_thread.run_sync(server.all_closed)


def test_the_old_connection_is_closed_before_the_next_opens(library, server):
    def script(exchange):
        if len(server.requests) == 1:
            exchange.start()
            exchange.hang(b": ping\n\n")
        else:
            exchange.reply(FakeStream("a"))

    server.script = script
    client = library.Client(
        limits=library.Limits(max_connections=1), timeout=library.Timeout(5, pool=0.5), trust_env=False
    )
    with wholestream.wrap(client, resume=1, stall_timeout=0.05):
        response = client.post(f"{server.url}/v1/chat/completions", json={"messages": [], "stream": True})
    assert response.content == bytes(FakeStream("a"))
    assert wholestream.report_of(response).error is None


def test_a_close_from_another_thread_ends_the_wait(server):
    server.serve([OVERLOAD])
    with wholestream.wrap(sdk(url=server.url), resume=9) as client:
        stream = create(client)
        threading.Timer(0.05, stream.response.close).start()
        with pytest.raises(wholestream.ServerError):
            list(wholestream.deltas(stream))
        assert server.all_closed()
    assert len(server.requests) == 1


@pytest.mark.parametrize("during", ["a wait", "a catch-up"])
@pytest.mark.anyio
async def test_cancelling_sends_nothing_more(during, server):
    def script(exchange):
        if len(server.requests) == 1:
            exchange.reply([until(FakeStream("a b"), " b"), OVERLOAD * (during == "a wait")])
        else:
            exchange.start()
            exchange.hang()

    server.script = script
    async with wholestream.wrap(sdk(url=server.url, is_async=True), resume=9) as client:
        async with wholestream.adeltas(await create(client)) as reader:
            assert [await anext(reader.text()) for _ in "ab"] == ["a", " b"]
            with anyio.move_on_after(0.2):
                await anext(reader)
        assert await anyio.to_thread.run_sync(server.all_closed)
    assert len(server.requests) == (1 if during == "a wait" else 2)


def test_an_app_can_test_it_with_a_fake_server():
    fake = FakeServer(FakeStream("a b", faults=["cut"]), FakeStream("a b c"))
    assert sdk_loop(wholestream.wrap(sdk(handler=fake.respond), resume=1)) == ("a b c", None)
    assert len(fake.requests) == 2


def test_an_unstreamed_reply_is_not_resumed():
    script = Script({"choices": []}, library=library_of("chat"))
    assert create(wholestream.wrap(sdk(handler=script), resume=1), stream=False).choices == []
    assert len(script.requests) == 1


@pytest.mark.parametrize("protect", ["wrap", "wrap twice", "wrap_all"])
def test_closing_the_client_sends_nothing_more(protect, server):
    server.serve_and_hang([until(FakeStream("a b"), "a")], b": ping\n\n")
    client = sdk(url=server.url)
    with wholestream.wrap_all(resume=3):
        readers = [
            wholestream.deltas(create(client if protect == "wrap_all" else wholestream.wrap(client, resume=3)))
            for _ in range(1 + (protect == "wrap twice"))
        ]
        assert [next(reader.text()) for reader in readers] == ["a"] * len(readers)
        client.close()
        for reader in readers:
            with pytest.raises(wholestream.TruncatedError):
                list(reader)
    assert len(server.requests) == len(readers)


@pytest.mark.parametrize("during", ["a read", "a wait", "a request"])
@pytest.mark.parametrize("closed", ["stream", "client"])
@pytest.mark.anyio
async def test_what_another_task_closes_raises(during, closed, server):
    def script(exchange):
        if len(server.requests) > 1:
            exchange.hang()
            return
        exchange.start()
        exchange.send(until(FakeStream("a b"), "a"), OVERLOAD * (during == "a wait"))
        exchange.end() if during == "a request" else exchange.hang(b": ping\n\n")

    async def close_soon():
        await anyio.sleep(0.1)
        await (stream if closed == "stream" else client).close()

    server.script = script
    async with wholestream.wrap(sdk(url=server.url, is_async=True), resume=9) as client:
        stream = await create(client)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(close_soon)
            with pytest.raises((openai.APIError, library_of("chat").TransportError)), anyio.fail_after(PATIENCE):
                [_ async for _ in stream]
    assert len(server.requests) == 1 + (during == "a request")


@pytest.mark.anyio
async def test_a_failure_is_reported_and_captured_if_the_caller_leaves_during_a_wait(server, tmp_path):
    server.serve([OVERLOAD])
    reports = []
    options = {"resume": 9, "on_end": reports.append, "capture": tmp_path}
    async with wholestream.wrap(sdk(url=server.url, is_async=True), **options) as client:
        stream = await create(client)
        with anyio.move_on_after(0.1):
            await anext(stream)
    assert [type(report.error) for report in reports] == [wholestream.ServerError]
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [OVERLOAD]
