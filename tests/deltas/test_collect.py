import pytest

import wholestream
from tests.support import create, replaying
from wholestream.testing import FakeStream

WHOLE = FakeStream("a b", tool_calls=[("f", "{}")])
CUT = FakeStream("a b", faults=["cut"])


def test_it_reads_the_rest_and_closes_the_source():
    stream = create(replaying(WHOLE))
    deltas = wholestream.deltas(stream)
    next(deltas)
    reply = deltas.collect()
    assert reply.text == "a b"
    assert reply.tool_calls[0].name == "f"
    assert stream.response.is_closed
    assert deltas.collect() == reply


@pytest.mark.anyio
async def test_so_it_does_for_an_async_source():
    stream = await create(replaying(WHOLE, is_async=True))
    assert (await wholestream.adeltas(stream).collect()).text == "a b"
    assert stream.response.is_closed


def test_it_never_returns_half_a_reply():
    deltas = wholestream.deltas(CUT)
    for _ in range(2):
        with pytest.raises(wholestream.TruncatedError) as caught:
            deltas.collect()
        assert caught.value.reply.text == "a b"


@pytest.mark.anyio
async def test_nor_does_it_after_the_iterator_was_closed_early():
    async with wholestream.adeltas(WHOLE) as deltas:
        await anext(deltas)
    with pytest.raises(wholestream.TruncatedError, match="closed before"):
        await deltas.collect()
