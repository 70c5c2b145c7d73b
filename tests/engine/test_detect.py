"""A stream that is not the API's passes untouched, whatever its path."""

import pytest

import wholestream
from tests.support import (
    DONE,
    SSE,
    SSE_APIS,
    STOP,
    chunk,
    data,
    read,
    read_once,
    repaired,
    replaying,
    responder,
    sdk_loop,
    typed,
)
from wholestream.testing import FakeStream

PATHS = ["/completions", "/v1/chat/completions", "/v1/messages", "/v1/responses"]
LLAMA = [data({"content": word, "stop": False}) for word in (" ping", "noop", "")]
LINES = [b'{"response":"ping","done":false}\n', b'{"response":"","done":true}\n']
PROGRESS = typed("tool_progress", status="error", name="ping")


def through_transport(library, path, reads, headers=SSE):
    client = wholestream.wrap(
        library.Client(transport=library.MockTransport(responder(library, reads, headers=headers)))
    )
    with client.stream("POST", f"http://llm.invalid{path}", json={"model": "m", "stream": True}) as response:
        return list(response.iter_raw()), response.headers["content-type"]


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("reads", [LLAMA, LINES, [b"data: Hello\n\n", b"data: ping\n\n", DONE]])
def test_another_services_stream_passes_read_for_read(library, path, reads):
    assert through_transport(library, path, reads)[0] == reads


@pytest.mark.parametrize("path", PATHS)
def test_json_lines_are_not_made_into_events(library, path):
    reads, media = [chunk("a")[6:-1], chunk("b")[6:-1]], "application/x-ndjson"
    assert through_transport(library, path, reads, {"content-type": media}) == (reads, media)


@pytest.mark.parametrize("options", [{}, {"resume": 1, "hold": "reply", "reject": ["empty_reply"]}])
@pytest.mark.parametrize(
    ("path", "odd", "api"),
    [
        ("/v1/responses", {"choices": True}, "chat"),
        ("/v1/messages", {"choices": ["x"]}, "chat"),
        ("/v2/chat", {"choices": [{}]}, "chat"),
        ("/v1/responses", {"type": "message_start"}, "messages"),
        ("/v1/chat/completions", {"type": "message_start"}, "messages"),
    ],
)
def test_an_event_from_before_the_guess_was_overruled_is_not_read_as_the_new_apis(library, path, odd, api, options):
    reads = [data(odd), *FakeStream("a b", api=api)]
    client = wholestream.wrap(library.Client(transport=library.MockTransport(responder(library, reads))), **options)
    request = {"json": {"model": "m", "stream": True}, "headers": {"x-stainless-lang": "python"}}
    with client.stream("POST", f"http://llm.invalid{path}", **request) as response:
        reader = wholestream.deltas(response)
        assert "".join(reader.text()) == "a b"
    assert "a b" in str(reader.reply.native)


def test_a_completions_first_chunk_is_kept_though_it_looked_like_chats():
    reader = wholestream.deltas([data({"choices": [], "filtered": 1}), *FakeStream("a", api="completions")])
    assert "".join(reader.text()) == "a"
    assert reader.reply.native["filtered"] == 1


def test_the_sdk_gets_llama_cpps_own_completions_as_they_are():
    client = wholestream.wrap(replaying(LLAMA, "completions"))
    stream = client.completions.create(model="m", prompt="", stream=True)
    assert [event.content for event in stream] == [" ping", "noop", ""]


@pytest.mark.parametrize("api", SSE_APIS)
def test_an_unknown_first_event_hides_no_later_cut(api):
    reads = [typed("vendor"), *FakeStream("a", api=api, faults=["cut"])]
    assert b'"truncated"' in b"".join(wholestream.repair(reads))
    seen = read_once(reads)
    assert seen.text == "a"
    assert type(seen.error) is wholestream.TruncatedError


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_when_an_sdk_gets_only_an_unknown_event_the_error_quotes_it(api):
    assert "vendor" in str(sdk_loop(wholestream.wrap(replaying([data({"type": "vendor"})], api)), api)[1])


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_a_vendors_first_event_goes_out_after_the_opening_one(api):
    opening, *rest = FakeStream("a", api=api)
    assert repaired(b"".join([typed("vendor"), opening, *rest]), api=api) == b"".join([opening, typed("vendor"), *rest])


@pytest.mark.parametrize("api", SSE_APIS)
def test_a_side_event_that_looks_like_an_error_neither_ends_the_stream_nor_is_dropped(api):
    first, *rest = FakeStream("a b", api=api)
    body = b"".join([first, PROGRESS, *rest])
    assert read(body, api=api).text == "a b"
    assert read(body, api=api).error is None
    assert b"tool_progress" in repaired(body, api=api)


@pytest.mark.parametrize("ending", [b"", DONE])
def test_if_the_stream_stops_after_a_doubtful_event_the_error_quotes_it(ending):
    assert "boom" in str(read(chunk("a") + typed("upstream", code=502, message="boom") + ending).error)
    assert read(chunk("a") + typed("upstream", code=502, message="boom") + STOP).error is None


def test_repairing_twice_moves_no_comment_past_an_event_that_waits():
    once = repaired(b'data: {"a":1}\ndata: {"b":1}\n: c\n', api="responses")
    assert repaired(once, api="responses") == once


def test_a_comment_inside_an_event_that_is_written_anew_stays_inside_it():
    once = repaired(typed("vendor") + b'data: {"a":"\xff"}\n: c\n\n', api="messages")
    assert repaired(once, api="messages") == once
    assert b"}\n: c\n\n" in once


@pytest.mark.parametrize("api", SSE_APIS)
def test_a_side_event_that_is_named_like_an_error_is_one_only_if_the_stream_stops_there(api):
    first, *rest = FakeStream("a b", api=api)
    side = typed("mcp_tool_error", message="boom")
    assert read(b"".join([first, side, *rest]), api=api).text == "a b"
    assert read(first + side, api=api).error.body["message"] == "boom"


@pytest.mark.parametrize("api", SSE_APIS)
@pytest.mark.parametrize("kind", ["server_error", "upstream_error", "overloaded_error"])
def test_an_error_of_the_reply_itself_ends_the_stream_whatever_follows(api, kind):
    first, *rest = FakeStream("a b", api=api)
    assert type(read(b"".join([first, typed(kind, message="boom"), *rest]), api=api).error) is wholestream.ServerError


@pytest.mark.parametrize("side", [b"data: connected\n\n", b"data: [1]\n\n", b"event: ping\ndata: {oops\n\n"])
def test_what_anthropics_sdk_skips_passes(side):
    first, *rest = FakeStream("a b", api="messages")
    body = b"".join([first, side, *rest])
    assert repaired(body, api="messages") == body


def test_what_anthropics_sdk_skips_is_not_lost_if_it_matters():
    first, *rest = FakeStream("a b", api="messages")
    broken = b'data: {"type":"content_block_delta","delta":{"text":"x\n\n'
    assert type(read(b"".join([first, broken, *rest]), api="messages").error) is wholestream.MalformedError
    assert "502 Bad Gateway" in str(read(first + b"data: 502 Bad Gateway\n\n", api="messages").error)


@pytest.mark.parametrize("api", [None, "chat", "messages"])
def test_a_binary_body_is_malformed_and_not_cut_off(api):
    assert type(read(b"\0\0\1\2\0\0\0K\x0b:event-type", api=api).error) is wholestream.MalformedError
