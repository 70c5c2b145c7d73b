"""Thousands of streams on one client, ended in every way, leave nothing behind and never mix."""

import asyncio
import gc
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anyio
import pytest

import wholestream
from wholestream._client.pump import AsyncPump, Pump
from wholestream._engine.engine import Engine
from wholestream.testing import FakeStream

pytestmark = pytest.mark.slow

STREAMS, WORKERS = 500, 8
ENDINGS = ["whole", "cut", "dropped", "left", "abandoned", "cancelled"]


def text_for(number):
    return f"{number} {chr(0x4E00 + number)} {number}"


def script(exchange):
    number, ending = exchange.json["number"], exchange.json["ending"]
    stream = FakeStream(text_for(number), faults=["split_bytes"] + ["cut"] * (ending != "whole"))
    exchange.start()
    exchange.send(*stream)
    {"whole": exchange.end, "cut": exchange.end, "dropped": exchange.die}.get(ending, exchange.hang)()


def plan(server, client):
    server.script, server.requests = script, None
    dice = random.Random(1)
    for number in range(STREAMS):
        ending = dice.choice(ENDINGS)
        body = {"stream": True, "number": number, "ending": ending}
        yield client.build_request("POST", f"{server.url}/chat/completions", json=body), number, ending


def check(reader, number, ending):
    if ending in ("whole", "cut", "dropped"):
        assert reader.reply.text == text_for(number)
        assert (reader.report.error is None) == (ending == "whole")
    assert text_for(number).startswith(reader.reply.text)


def alive():
    gc.collect()
    return sum(type(thing) is Engine or issubclass(type(thing), Pump | AsyncPump) for thing in gc.get_objects())


def in_use(client):
    pool = client._transport._inner._pool
    return pool._requests + [one for one in pool.connections if not (one.is_idle() or one.is_closed())]


def test_threads(library, server):
    def read(job):
        request, number, ending = job
        reader = wholestream.deltas(client.send(request, stream=True))
        if ending == "abandoned":
            next(reader)
        else:
            with reader, suppress(wholestream.TruncatedError):
                next(reader) if ending in ("left", "cancelled") else list(reader)
        check(reader, number, ending)

    before = alive()
    with wholestream.wrap(library.Client()) as client:
        with ThreadPoolExecutor(WORKERS) as pool:
            assert len(list(pool.map(read, plan(server, client)))) == STREAMS
        assert in_use(client) == []
    assert server.all_closed()
    assert alive() <= before


@pytest.mark.filterwarnings("ignore:Async generator 'wholestream._deltas:ResourceWarning")  # abandoned on purpose
@pytest.mark.anyio
async def test_tasks(library, server, anyio_backend):
    async def work(jobs):
        for request, number, ending in jobs:
            reader = wholestream.adeltas(await client.send(request, stream=True))
            if ending == "abandoned":
                await anext(reader)
            else:
                with (
                    anyio.move_on_after(number % 5 / 1000 if ending == "cancelled" else None),
                    suppress(wholestream.TruncatedError),
                ):
                    async with reader:
                        await anext(reader) if ending == "left" else [delta async for delta in reader]
            check(reader, number, ending)
            done.append(number)

    before, done = alive(), []
    tasks = len(asyncio.all_tasks()) if anyio_backend == "asyncio" else None
    async with wholestream.wrap(library.AsyncClient()) as client:
        jobs = plan(server, client)
        async with anyio.create_task_group() as group:
            for _ in range(WORKERS):
                group.start_soon(work, jobs)
        gc.collect()
        with anyio.move_on_after(10):
            while in_use(client):  # noqa: ASYNC110 - the loop finalises what was abandoned, and does not say when
                await anyio.sleep(0.01)
        assert len(done) == STREAMS
        assert in_use(client) == []
    assert await anyio.to_thread.run_sync(server.all_closed)
    assert alive() <= before
    assert tasks is None or len(asyncio.all_tasks()) <= tasks
