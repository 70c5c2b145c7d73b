import gzip
import json
import re

import anyio
import pytest

import wholestream
from tests.support import SDK_APIS, SSE, STOP, URL, chunk, create, data, read, replaying, sdk, typed
from wholestream import Finish, RawEvent, ReasoningDelta, TextDelta, ToolCallDelta, Usage
from wholestream._engine.engine import Engine
from wholestream.testing import FakeStream

wrapped_or_not = pytest.mark.parametrize("prepare", [wholestream.wrap, lambda client: client], ids=["wrapped", "stock"])


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_every_api_gives_the_same_deltas(api):
    stream = FakeStream("a b", api=api, reasoning="hm", tool_calls=[("f", "{}")])
    assert [delta for delta in wholestream.deltas(stream) if not isinstance(delta, Usage)] == [
        ReasoningDelta("hm"),
        TextDelta("a"),
        TextDelta(" b"),
        ToolCallDelta(0, "call_0", "f", ""),
        ToolCallDelta(0, None, None, "{}"),
        Finish("tool_calls"),
    ]


def test_text_is_choice_0s_and_replies_has_every_choice():
    with wholestream.deltas([chunk("x", index=2), chunk(reasoning="hm"), chunk("a"), STOP]) as reader:
        assert list(reader.text()) == ["a"]
    assert [(reply.reasoning, reply.text) for reply in reader.replies] == [("hm", "a"), ("", ""), ("", "x")]


def test_the_reply_holds_what_was_handed_out():
    with wholestream.deltas([chunk("a") + chunk("b") + STOP]) as reader:
        assert next(reader) == TextDelta("a")
        assert reader.reply.text == "a"
    assert list(reader) == []
    assert reader.reply.text == "a"


@pytest.mark.parametrize("every", [1, 97, 10_000])
def test_the_reply_is_the_same_however_often_it_is_asked_for(every):
    """Deltas wait to be joined. Here they come in short runs of two kinds, and far more of them than may wait."""
    reads = [chunk(f"t{n} ") if n // 3 % 2 else chunk(reasoning=f"r{n} ") for n in range(2000)]
    said = {TextDelta: "", ReasoningDelta: ""}
    with wholestream.deltas([*reads, STOP]) as reader:
        for number, delta in enumerate(reader, 1):
            if type(delta) in said:
                said[type(delta)] += delta.text
            if number % every == 0:
                assert reader.reply.text == said[TextDelta]
                assert reader.reply.reasoning == said[ReasoningDelta]
    assert reader.reply.text == said[TextDelta]
    assert reader.reply.reasoning == said[ReasoningDelta]
    assert len(reader.reply.text.split() + reader.reply.reasoning.split()) == 2000


def test_over_a_wrapped_client_one_engine_reads_with_its_options(monkeypatch):
    fed, feed = [], Engine.feed
    monkeypatch.setattr(Engine, "feed", lambda self, read: (fed.append(read), feed(self, read))[1])
    stream = create(wholestream.wrap(replaying([chunk("a"), chunk(b"\xff")]), strict=True))
    with pytest.raises(TypeError, match=r"give strict to wrap\(\)"):
        wholestream.deltas(stream, strict=False)
    with wholestream.deltas(stream, think_tags=True) as reader, pytest.raises(wholestream.MalformedError) as raised:
        list(reader)
    assert reader.report is wholestream.report_of(stream)
    assert raised.value == reader.report.error
    assert raised.value.reply.text == "a"
    assert len(fed) == 2


@wrapped_or_not
@pytest.mark.anyio
async def test_a_compressed_http_response_is_a_source(prepare, library, server):
    server.serve([gzip.compress(chunk("é") + STOP)], headers=SSE | {"content-encoding": "gzip"})
    with prepare(library.Client()) as client, client.stream("POST", server.url) as response:
        assert list(wholestream.deltas(response).text()) == ["é"]
    async with prepare(library.AsyncClient()) as client, client.stream("POST", server.url) as response:
        assert [text async for text in wholestream.adeltas(response).text()] == ["é"]


@wrapped_or_not
def test_a_mock_response_that_was_built_whole_is_a_source(prepare, library):
    transport = library.MockTransport(lambda _: library.Response(200, headers=SSE, content=chunk("a") + STOP))
    with prepare(library.Client(transport=transport)).stream("POST", URL) as response:
        assert list(wholestream.deltas(response).text()) == ["a"]


@wrapped_or_not
@pytest.mark.parametrize("api", SDK_APIS)
@pytest.mark.anyio
async def test_after_a_whole_reply_the_connection_goes_back_to_the_pool(prepare, api, server):
    server.serve(FakeStream("a", api=api))
    with prepare(sdk(api, url=server.url)) as client:
        for _ in range(3):
            assert list(wholestream.deltas(create(client, api)).text()) == ["a"]
    async with prepare(sdk(api, url=server.url, is_async=True)) as client:
        for _ in range(3):
            assert [text async for text in wholestream.adeltas(await create(client, api)).text()] == ["a"]
    assert len(server.connections) == 2


@wrapped_or_not
@pytest.mark.parametrize("heartbeat", [b"", b": ping\n\n", b" "])
@pytest.mark.anyio
async def test_a_body_left_open_after_done_does_not_hold_the_reader(prepare, heartbeat, server):
    server.serve_and_hang([chunk("a"), STOP], heartbeat)
    with prepare(sdk(url=server.url)) as client:
        assert list(wholestream.deltas(create(client)).text()) == ["a"]
    async with prepare(sdk(url=server.url, is_async=True)) as client:
        assert [text async for text in wholestream.adeltas(await create(client)).text()] == ["a"]
    assert not server.outwaited


@wrapped_or_not
@pytest.mark.parametrize("how", ["unread", "leaving", "dropping", "failing"])
def test_the_connection_closes_on(how, prepare, server):
    server.serve_and_hang([chunk("a"), b"data: oops\n\n"])
    with prepare(sdk(url=server.url)) as client:
        stream = create(client)
        if how == "dropping":
            next(wholestream.deltas(stream).text())
        elif how == "failing":
            with pytest.raises(wholestream.MalformedError):
                list(wholestream.deltas(stream))
        else:
            with wholestream.deltas(stream) as reader:
                assert how == "unread" or next(reader) == TextDelta("a")
        assert server.all_closed()
        assert stream.response.is_closed


@wrapped_or_not
@pytest.mark.parametrize("how", ["unread", "leaving", "cancelled in a read", "cancelled between reads"])
@pytest.mark.anyio
async def test_the_async_connection_closes_on(how, prepare, server):
    server.serve_and_hang([chunk("a")])
    async with prepare(sdk(url=server.url, is_async=True)) as client:
        with anyio.CancelScope() as scope:
            async with wholestream.adeltas(await create(client)) as reader:
                if how != "unread":
                    assert await anext(reader) == TextDelta("a")
                if "cancelled" in how:
                    scope.deadline = anyio.current_time() + 0.01
                    await (anext(reader) if "in a read" in how else anyio.sleep_forever())
        assert scope.cancelled_caught == ("cancelled" in how)
        assert await anyio.to_thread.run_sync(server.all_closed)


@wrapped_or_not
@pytest.mark.parametrize("api", SDK_APIS)
def test_a_dropped_connection_is_a_truncation_only_before_the_end(prepare, api):
    cut = FakeStream("a", api=api, faults=["cut"])
    with pytest.raises(wholestream.TruncatedError, match="connection was lost") as raised:
        list(wholestream.deltas(create(prepare(replaying(cut, api, drop=True)), api)))
    assert raised.value.reply.text == "a"
    assert "ReadError" in repr([raised.value.__cause__, raised.value.__cause__.__cause__])
    whole = [read for read in FakeStream("a", api=api) if b"[DONE]" not in read]
    assert list(wholestream.deltas(create(prepare(replaying(whole, api, drop=True)), api)).text()) == ["a"]


def test_an_exception_in_on_repair_is_not_taken_for_a_truncation():
    with pytest.raises(ZeroDivisionError):
        list(wholestream.deltas([chunk(b"\xff")], on_repair=lambda repair: 1 / 0))


@wrapped_or_not
def test_a_response_that_was_closed_under_the_reader_is_not_an_empty_reply(prepare, library, server):
    server.serve_and_hang([chunk("a")])
    with prepare(library.Client()) as client, client.stream("POST", server.url) as response:
        reader = wholestream.deltas(response)
    with pytest.raises(wholestream.TruncatedError):
        list(reader)


@wrapped_or_not
@pytest.mark.parametrize("path_api", SDK_APIS)
def test_the_events_overrule_a_misleading_path(prepare, path_api):
    stream = create(prepare(replaying(FakeStream("é", faults=["split_bytes"]), path_api)), path_api)
    assert "".join(wholestream.deltas(stream).text()) == "é"


@wrapped_or_not
def test_an_exception_in_on_repair_is_raised_when_the_connection_drops_with_a_byte_held(prepare):
    options = {"on_repair": lambda repair: 1 / 0}
    client = replaying([chunk(b"a\xe4")], drop=True)
    if prepare is wholestream.wrap:
        client, options = prepare(client, **options), {}
    reader = wholestream.deltas(create(client), **options)
    with pytest.raises(ZeroDivisionError):
        list(reader)
    assert type(reader.report.error) is wholestream.TruncatedError


@wrapped_or_not
@pytest.mark.parametrize("view", [aiter, lambda reader: reader.text()], ids=["deltas", "text"])
@pytest.mark.anyio
async def test_a_read_after_a_timeout_raises(view, prepare, server):
    server.serve_and_hang([chunk("a")])
    async with prepare(sdk(url=server.url, is_async=True)) as client:
        items = view(wholestream.adeltas(await create(client)))
        await anext(items)
        with anyio.move_on_after(0.01):
            await anext(items)
        with pytest.raises(wholestream.TruncatedError, match="cancelled") as raised:
            await anext(items)
    assert raised.value.reply.text == "a"


@pytest.mark.parametrize("view", [iter, lambda reader: reader.text()], ids=["deltas", "text"])
def test_a_read_after_an_interrupt_raises(view):
    def source():
        yield chunk("a")
        raise KeyboardInterrupt

    items = view(wholestream.deltas(source()))
    with pytest.raises(KeyboardInterrupt):
        list(items)
    with pytest.raises(wholestream.TruncatedError):
        next(items)


@pytest.mark.parametrize("api", SDK_APIS)
def test_raw_gives_each_repaired_event_ahead_of_its_deltas(api):
    stream = FakeStream("a b c é", api=api, faults=["split_bytes"])
    items = list(wholestream.deltas(stream, raw=True))
    events = re.findall(rb"data: (\{.*)", b"".join(wholestream.repair(stream)))
    assert [item.data for item in items if isinstance(item, RawEvent)] == list(map(json.loads, events))
    assert [item for item in items if not isinstance(item, RawEvent)] == list(wholestream.deltas(stream))
    assert "é" in json.dumps(items[items.index(TextDelta("é")) - 1].data, ensure_ascii=False)


@pytest.mark.parametrize("ending", ["", "\n\n"])
def test_geminis_stream_without_alt_sse_is_refused_by_name(ending):
    events = [{"candidates": [{"content": {"parts": [{"text": text}]}}]} for text in "ab"]
    body = "[" + "\n,\r\n".join(json.dumps(event, indent=2) for event in events) + "\n]" + ending
    with pytest.raises(wholestream.MalformedError, match=r"JSON array.*alt=sse"):
        list(wholestream.deltas([body.encode()], api="gemini"))


@pytest.mark.parametrize(
    ("api", "event_with", "keys"),
    [
        ("chat", lambda usage: data({"choices": [], "usage": usage}), ("prompt_tokens", "completion_tokens")),
        ("messages", lambda usage: typed("message_delta", delta={}, usage=usage), ("input_tokens", "output_tokens")),
        ("gemini", lambda usage: data({"usageMetadata": usage}), ("promptTokenCount", "candidatesTokenCount")),
    ],
)
def test_a_later_zero_erases_no_count(api, event_with, keys):
    body = b"".join(event_with(dict(zip(keys, counts, strict=True))) for counts in ([8, 1], [0, 6], [0, 0]))
    usage = read(body, api=api, require_end=False).reply.usage
    assert usage.input_tokens == 8
    assert usage.output_tokens == 6
