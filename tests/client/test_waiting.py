"""How long `resume` waits for a server, and what ends a wait. These need real sockets and a real clock."""

import signal
import threading

import pytest

import wholestream
from tests.resume.script import events_of, until
from tests.server import PATIENCE
from tests.support import DONE, chunk, create, data, helper_summary, sdk, sdk_loop, text_of
from wholestream._resume import keep_alive, refusals, timer
from wholestream.testing import FakeStream

WHOLE = FakeStream("a b c")
HELD = {"resume": 3, "hold": "reply"}


@pytest.fixture
def usage_comes_late(server, monkeypatch):
    """The server sends its usage only once the app has the text."""
    monkeypatch.setattr(timer, "_GRACE", 0.05)
    has_text = threading.Event()

    def script(exchange):
        exchange.start()
        exchange.send(chunk("whole"), chunk(finish="stop"))
        server.outwaited = not has_text.wait(PATIENCE)
        exchange.send(data({"choices": [], "usage": {"prompt_tokens": 1, "completion_tokens": 2}}), DONE)
        exchange.end()

    server.script = script
    return has_text


@pytest.mark.parametrize("reject", [[], ["empty_reply", "leaked_call"]])
def test_a_finished_reply_is_let_go_and_its_late_usage_still_comes(server, usage_comes_late, reject):
    with wholestream.wrap(sdk(url=server.url), reject=reject, **HELD) as client:
        deltas = wholestream.deltas(create(client))
        for _ in deltas:
            usage_comes_late.set()
    assert not server.outwaited
    assert deltas.reply.usage.output_tokens == 2


@pytest.mark.anyio
async def test_so_it_is_for_an_async_client(server, usage_comes_late):
    async with wholestream.wrap(sdk(url=server.url, is_async=True), **HELD) as client:
        deltas = wholestream.adeltas(await create(client))
        async for _ in deltas:
            usage_comes_late.set()
    assert not server.outwaited
    assert deltas.reply.usage.output_tokens == 2


@pytest.mark.parametrize("trickle", [b"", b" "])
def test_a_refusal_whose_body_never_ends_is_not_waited_for(server, monkeypatch, trickle):
    monkeypatch.setattr(refusals, "_PATIENCE", 0.1)

    def script(exchange):
        if len(server.requests) == 2:
            exchange.start(503, {"retry-after": "0"})
            exchange.hang(trickle)
        else:
            exchange.reply([b""] if len(server.requests) == 1 else WHOLE)

    server.script = script
    with wholestream.wrap(sdk(url=server.url), **HELD) as client:
        assert sdk_loop(client) == ("a b c", None)
    assert not server.outwaited


class Deadline(Exception):
    """Raised by a signal's handler, as Celery's soft time limit is."""


@pytest.mark.skipif(not hasattr(signal, "SIGALRM"), reason="it needs signals")
@pytest.mark.parametrize("kind", [Deadline, TimeoutError])
@pytest.mark.parametrize("where", ["the first body", "a later body", "a later head", "a wait"])
def test_an_exception_of_the_apps_own_reaches_it_at_once(server, kind, where):
    requests = 1 if where == "the first body" else 2

    def ring(*_):
        raise kind("deadline")

    def script(exchange):
        if len(server.requests) < requests:
            exchange.reply([])
            return
        threading.Timer(0.1, signal.pthread_kill, [threading.main_thread().ident, signal.SIGALRM]).start()
        if where == "a wait":
            exchange.reply([], 503, {"retry-after": "9"})
            return
        if where != "a later head":
            exchange.start()
        exchange.hang()

    server.script = script
    before = signal.signal(signal.SIGALRM, ring)
    try:
        with wholestream.wrap(sdk(url=server.url), **HELD) as client, pytest.raises(Exception, match="deadline"):
            list(wholestream.deltas(create(client)))
    finally:
        signal.signal(signal.SIGALRM, before)
    assert len(server.requests) == requests


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_the_loop_and_the_helper_survive_signs_of_life_and_a_retry(api, server, monkeypatch):
    monkeypatch.setattr(keep_alive, "_INTERVAL", 0)
    second = bytes(FakeStream("x y", api=api)).replace(b"fake-1", b"fake-2")
    first = FakeStream("a b c", api=api)
    server.script = lambda exchange: exchange.reply(
        events_of(until(first, " c") if len(server.requests) % 2 else second)
    )
    with wholestream.wrap(sdk(api, url=server.url), **HELD) as client:
        texts = [text_of(event, api) for event in create(client, api)]
        assert texts[:3] == [""] * 3
        assert "".join(texts) == "x y"
        assert helper_summary(client, api) == ("x y", [])
