"""`resume` under the real SDKs, over real sockets."""

import threading

import anyio
import pytest

import wholestream
from tests.resume.script import OVERLOAD, Script, until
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
        response = client.post(f"{server.url}/v1/chat/completions", json={"stream": True})
    assert (response.content, wholestream.report_of(response).error) == (bytes(FakeStream("a")), None)


def test_a_close_from_another_thread_ends_the_wait(server):
    server.serve([OVERLOAD])
    with wholestream.wrap(sdk(url=server.url), resume=9) as client:
        stream = create(client)
        threading.Timer(0.05, stream.response.close).start()
        with pytest.raises(wholestream.TruncatedError):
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
