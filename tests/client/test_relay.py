import asyncio

import aiohttp
import anyio
import pytest
from aiohttp import web

import wholestream
from tests.support import SSE, STOP, chunk
from wholestream.testing import FakeStream


def test_a_character_that_a_real_server_cuts_in_two_comes_out_whole():
    event = "data: héllo 😀\n\n".encode()
    reads = []

    async def main():
        first_read = asyncio.Event()

        async def respond(request):
            response = web.StreamResponse(headers=SSE)
            await response.prepare(request)
            await response.write(event[:8])
            await first_read.wait()
            await response.write(event[8:])
            return response

        async def watch(content):
            async for read in content.iter_any():
                reads.append(read)
                first_read.set()
                yield read

        runner = web.ServerRunner(web.Server(respond))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        try:
            async with aiohttp.request("GET", f"http://127.0.0.1:{runner.addresses[0][1]}") as response:
                return [piece async for piece in wholestream.arepair(watch(response.content))]
        finally:
            await runner.cleanup()

    assert asyncio.run(main()) == [event]
    assert reads[0] == b"data: h\xc3"


def test_held_text_comes_out_before_the_sources_own_error():
    def source():
        yield chunk(b"a\xe4")
        raise ConnectionResetError

    pieces = wholestream.repair(source())
    assert [next(pieces), next(pieces)] == [chunk("a"), chunk("\ufffd")]
    with pytest.raises(ConnectionResetError):
        next(pieces)


def test_the_source_is_closed_before_our_error_goes_out():
    source = (read for read in [chunk("a"), b"data: oops\n\n", STOP])
    pieces = wholestream.repair(source)
    assert b"malformed" in next(pieces) + next(pieces)
    assert source.gi_frame is None


@pytest.mark.anyio
async def test_closing_under_cancellation_lets_the_source_clean_up():
    steps = []

    async def source():
        try:
            yield chunk("a")
        finally:
            await anyio.lowlevel.checkpoint()
            steps.append("closed")

    pieces = wholestream.arepair(source())
    await anext(pieces)
    with anyio.CancelScope() as scope:
        scope.cancel()
        await pieces.aclose()
    assert steps == ["closed"]


def test_any_bytes_like_read_will_do():
    assert list(wholestream.repair([bytearray(chunk("a")), b"", memoryview(STOP)])) == [chunk("a"), STOP]


class Closable:
    """An iterable whose iterator is another object, as a response's is."""

    closed = 0

    def __iter__(self):
        return iter([chunk("a"), STOP])

    def __aiter__(self):
        return aiter(FakeStream("a"))

    def close(self):
        self.closed += 1


@pytest.mark.parametrize("reader", [wholestream.repair, wholestream.deltas])
@pytest.mark.parametrize("use", [lambda pieces: None, next, list], ids=["unread", "begun", "read"])
def test_closing_closes_the_source(reader, use):
    source = Closable()
    generator = (read for read in source)
    for pieces in (reader(source), reader(generator)):
        use(pieces)
        pieces.close()
        assert list(pieces) == []
    assert source.closed == 1
    assert generator.gi_frame is None


@pytest.mark.parametrize("reader", [wholestream.arepair, wholestream.adeltas])
@pytest.mark.parametrize("reads", [0, 1])
@pytest.mark.anyio
async def test_closing_closes_the_async_source(reader, reads):
    async def generate():
        yield chunk("a")

    source, generator = Closable(), generate()
    for pieces in (reader(source), reader(generator)):
        for _ in range(reads):
            await anext(pieces)
        await pieces.aclose()
        assert [piece async for piece in pieces] == []
    assert source.closed == 1
    assert generator.ag_frame is None


@pytest.mark.anyio
async def test_a_read_after_a_timeout_raises():
    async def source():
        yield b"data: one\n\n"
        await anyio.sleep_forever()

    pieces = wholestream.arepair(source())
    await anext(pieces)
    with anyio.move_on_after(0.01):
        await anext(pieces)
    with pytest.raises(wholestream.TruncatedError, match="cancelled"):
        await anext(pieces)
