import pytest

import wholestream
from tests.support import STOP, URL, chunk, create, replaying, responder


@pytest.mark.parametrize("prepare", [wholestream.wrap, lambda client: client])
@pytest.mark.parametrize(
    "use", [list, next, lambda stream: stream.close(), lambda stream: list(wholestream.deltas(stream))]
)
def test_a_stream_that_was_read_is_refused(prepare, use):
    with create(prepare(replaying([chunk("a"), STOP]))) as stream:
        use(stream)
        with pytest.raises(ValueError, match="already read"):
            wholestream.deltas(stream)


def test_a_spent_generator_is_refused():
    source = (read for read in [STOP])
    list(source)
    with pytest.raises(ValueError, match="already read"):
        wholestream.deltas(source)


@pytest.mark.anyio
async def test_a_coroutine_and_the_wrong_mode_are_refused():
    coroutine = create(replaying([STOP], is_async=True))
    with pytest.raises(TypeError, match="await"):
        wholestream.adeltas(coroutine)
    async with await coroutine as stream:
        with pytest.raises(TypeError, match=r"use adeltas\(\)"):
            wholestream.deltas(stream)
    for source in ([STOP], create(replaying([STOP]))):
        with pytest.raises(TypeError, match=r"use deltas\(\)"):
            wholestream.adeltas(source)


@pytest.mark.parametrize(
    ("source", "advice"),
    [("data: x", "before it is decoded"), (["data: x"], "iter_bytes"), (STOP, "in a list"), (5, "iterable of bytes")],
)
def test_what_is_not_bytes_is_refused(source, advice):
    with pytest.raises(TypeError, match=advice):
        list(wholestream.deltas(source))


def test_an_unstreamed_reply_is_refused():
    reply = create(replaying([b'{"choices":[]}'], headers={"content-type": "application/json"}), stream=False)
    with pytest.raises(TypeError, match="stream=True"):
        wholestream.deltas(reply)


def test_an_error_status_is_refused(library):
    with pytest.raises(wholestream.ServerError, match=r"429.*raise_for_status"):
        wholestream.deltas(library.Response(429))


def test_an_unknown_stream_is_refused():
    with pytest.raises(wholestream.MalformedError, match="option api"):
        list(wholestream.deltas([b'data: {"candidates":[1]}\n\n']))
    with pytest.raises(ValueError, match=r"use repair\(\)"):
        wholestream.deltas([], api="other")


@pytest.mark.parametrize("in_place", [True, False])
def test_a_transport_around_ours_is_not_bypassed(library, in_place):
    class Redacted(library.SyncByteStream):
        def __init__(self, stream):
            self._stream = stream

        def __iter__(self):
            return (read.replace("sécret".encode(), b"***") for read in self._stream)

    class Redacting(library.BaseTransport):
        def handle_request(self, request):
            response = ours.handle_request(request)
            stream = Redacted(response.stream)
            if not in_place:
                return library.Response(200, headers=response.headers, stream=stream, extensions=response.extensions)
            response.stream = stream
            return response

    repairs, reads = [], [chunk(b"a \xc3"), chunk(b"\xa9 s\xc3\xa9cret")]
    inner = library.MockTransport(responder(library, reads))
    ours = getattr(wholestream, library.__name__).Transport(inner, require_end=False, on_repair=repairs.append)
    with library.Client(transport=Redacting()).stream("POST", URL, json={"stream": True}) as response:
        reader = wholestream.deltas(response)
        assert "".join(reader.text()) == "a é ***"
    assert [repair.kind for repair in repairs] == list(reader.report.counts) == ["split_character"]
