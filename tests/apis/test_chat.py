import json

import pytest

import wholestream
from tests.support import DONE, STOP, chunk, create, data, read, repaired, replaying, sdk_helper, sdk_loop
from wholestream import Finish, MalformedError, ServerError, TextDelta, ToolCallDelta, Usage
from wholestream.testing import FakeStream


def call(arguments, name=None, **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def calls_in(*events):
    return [(c.id, c.name, c.arguments) for c in read(b"".join(events) + STOP).reply.tool_calls]


def parse_error(quoted):
    return data({"error": {"code": 500, "message": f"Failed to parse input at pos 22: {quoted}"}})


def test_pieces_without_an_index_find_their_call_by_id():
    events = call("1", "f", id="a"), call("2", "g", id="b"), call("3", id="a"), call("4", id="b")
    assert calls_in(*events) == [("a", "f", "13"), ("b", "g", "24")]


def test_pieces_under_a_reused_index_follow_the_latest_call():
    first, second = call("1", "f", id="a", index=0), call("2", "f", id="b", index=0)
    events = chunk("x"), first, call("1", index=0), second, *[call("2", index=0)] * 4, call("3", "g", id="c", index=1)
    assert calls_in(*events) == [("a", "f", "11"), ("b", "f", "22222"), ("c", "g", "3")]


def test_one_id_under_two_indexes_is_two_calls():
    assert calls_in(call("1", "f", id="a", index=0), call("2", "g", id="a", index=1)) == [
        ("a", "f", "1"),
        ("a", "g", "2"),
    ]


def test_a_repeated_id_and_name_are_told_once():
    seen = read(b"".join(call(piece, "f", id="a", index=0) for piece in "{ }") + DONE)
    assert seen.deltas == [ToolCallDelta(0, "a", "f", "{"), *(ToolCallDelta(0, arguments=piece) for piece in " }")]
    assert seen.reader.report.counts == {"structure": 1}


def test_arguments_sent_as_an_object_become_json_text():
    assert calls_in(call({"a": 1}, "f", id="a", index=0)) == [("a", "f", '{"a":1}')]


@pytest.mark.parametrize(
    "event",
    [
        {"choices": None},
        {"usage": {"prompt_tokens": 1}},
        {"choices": [None]},
        {"choices": [{"index": 0, "delta": None}]},
        {"choices": [{"delta": {}}]},
        {"object": "from.the.future"},
    ],
)
def test_a_missing_field_is_supplied(event):
    body = chunk("a") + data(event) + chunk("b") + STOP
    assert read(body).kinds == {"missing_field"}
    assert sdk_loop(replaying([repaired(body)])) == ("ab", None)


@pytest.mark.parametrize(
    "event", [{"choices": "text"}, {"choices": ["text"]}, {"choices": [{"delta": "text"}]}, {"choices": [{"delta": 5}]}]
)
def test_text_in_a_place_that_cannot_be_read_is_not_dropped_silently(event):
    seen = read(chunk("a") + data(event) + STOP)
    assert seen.text == "a"
    assert type(seen.error) is MalformedError


def test_a_message_in_place_of_a_delta_is_read_but_a_summary_is_not_read_twice():
    message = data({"choices": [{"index": 0, "message": {"content": "ab"}, "finish_reason": "stop"}]})
    assert read(message).text == read(chunk("a") + chunk("b") + message).text == "ab"


def test_a_json_reply_with_tool_calls_becomes_a_stream():
    calls = [{"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}} for name in "fg"]
    choice = {"index": 0, "message": {"role": "assistant", "tool_calls": calls}, "finish_reason": "tool_calls"}
    body = json.dumps({"id": "c", "object": "chat.completion", "choices": [choice]}).encode()
    assert repaired(body).endswith(DONE)
    message = sdk_helper(wholestream.wrap(replaying([body])), "chat").choices[0].message
    assert [call.function.name for call in message.tool_calls] == ["f", "g"]


def test_a_finish_reason_is_told_once_and_usage_follows():
    usage = {"prompt_tokens": 2, "completion_tokens": 1}
    body = chunk("a", finish="stop") + chunk(finish="stop") + data({"choices": [], "usage": usage})
    assert read(body).deltas == [TextDelta("a"), Finish("stop"), Usage(2, 1, usage)]


def test_a_number_for_content_is_not_lost():
    assert read(chunk("a") + chunk(42) + STOP).text == "a42"


@pytest.mark.parametrize(
    ("before", "quoted", "reasoning", "text"),
    [
        (b"", "a\ufffd 1 < 2", "", "a\ufffd 1 < 2"),
        (chunk(reasoning_content="hm") + chunk("a"), "<think>\nhm</think>\n\na\ufffd", "hm", "a\ufffd"),
        (chunk("<think>h"), "<think>h\ufffd</think>a", "", "<think>h\ufffd</think>a"),
    ],
)
def test_parse_error_delivers_the_rest(before, quoted, reasoning, text):
    seen = read(before + parse_error(quoted), fix=["parse_error"])
    assert seen.reply.reasoning == reasoning
    assert seen.text == text
    assert seen.reply.finish_reason == "stop"
    assert seen.error is None
    assert "parse_error" in seen.kinds


@pytest.mark.parametrize(
    ("before", "quoted"),
    [
        (chunk("a"), "ab"),
        (chunk("a"), "b\ufffd"),
        (chunk("a"), "a\ufffd<tool_call>"),
        (chunk("a"), "a\ufffd<think>b</think>"),
        (b"", "<think>never closed\ufffd"),
        (chunk(reasoning_content="x"), "<think>y\ufffd</think>"),
        (chunk("a") + chunk("a", index=1), "a\ufffd"),
        (call("{", "f", id="a", index=0), "\ufffd"),
    ],
)
def test_parse_error_stands_when_the_quote_is_not_plainly_the_reply(before, quoted):
    assert type(read(before + parse_error(quoted), fix=["parse_error"]).error) is ServerError


@pytest.mark.anyio
async def test_parse_error_saves_a_stream_that_failed_before_its_first_event():
    client = replaying(
        [parse_error("a\ufffd")[6:]], status=500, headers={"content-type": "application/json"}, is_async=True
    )
    async with wholestream.adeltas(await create(wholestream.wrap(client, fix=["parse_error"]))) as reader:
        assert [text async for text in reader.text()] == ["a\ufffd"]


def test_parse_error_leaves_any_other_500_as_it_is():
    client = replaying([b'{"error":{"message":"boom"}}'], status=500, headers={"content-type": "application/json"})
    error = sdk_loop(wholestream.wrap(client, fix=["parse_error"]))[1]
    assert error.status_code == 500
    assert error.body == {"message": "boom"}


def test_parse_error_works_behind_a_gateway_that_prefixes_the_message():
    error = parse_error("a\ufffd").replace(b"Failed", b"upstream said: Failed")
    assert read(chunk("a") + error, fix=["parse_error"]).text == "a\ufffd"


@pytest.mark.parametrize("reason", ["abort", "aborted", "network_error", "insufficient_system_resource"])
def test_a_finish_reason_that_means_failure_is_an_error(reason):
    seen = read(chunk("a", finish=reason) + DONE)
    assert seen.text == "a"
    assert type(seen.error) is ServerError
    assert reason in str(seen.error)


@pytest.mark.parametrize("body", [b"", chunk("", role="assistant"), call('{"a":', "f", id="a", index=0)])
def test_done_does_not_end_an_empty_reply_or_half_a_call(body):
    assert type(read(body + DONE).error) is wholestream.TruncatedError
    assert read(body + DONE, require_end=False).error is None


@pytest.mark.parametrize(
    ("events", "kinds"),
    [
        (call("{", "f", id="a", index=0) + chunk(finish="tool_calls"), {"broken_call"}),
        (call("{}", "f", index=0) + chunk(finish="stop"), {"broken_call"}),
        (chunk("a", finish="tool_calls"), {"broken_call"}),
        (chunk(function_call={"name": "f", "arguments": "{"}, finish="function_call"), {"broken_call"}),
        (call("{", "f", id="a", index=0) + chunk(finish="length"), set()),
        (call("{", "f", id="a", index=0) + chunk(finish="tool_calls") + call("}", index=0), set()),
        (chunk(tool_calls=[{"index": 0, "id": "a", "custom": {"name": "f", "input": "ls"}}], finish="stop"), set()),
    ],
)
def test_a_broken_call_is_reported_and_left_as_it_is(events, kinds):
    assert read(events + DONE).kinds == kinds
    assert repaired(events + DONE, require_whole_calls=False) == events + DONE


@pytest.mark.parametrize(
    "deltas",
    [
        [{"tool_calls": [{"index": 0, "id": "a", "function": {"name": "f", "arguments": "{}"}}]}],
        [{"tool_calls": [{"index": 0, "id": "a", "type": t, "function": {"name": "f"}}]} for t in ("function", None)],
        [{"tools": [{"index": 0, "results": [{"n": n}]}]} for n in range(3)],
        [{"reasoning_details": [{"type": "reasoning.text", "text": "a"}]}] * 3,
    ],
)
def test_the_helper_gets_a_shape_that_it_can_read_and_the_loop_gets_the_bytes(deltas):
    reads = [chunk("a"), *(chunk(**delta) for delta in deltas), STOP]
    message = sdk_helper(wholestream.wrap(replaying(reads)), "chat").choices[0].message
    assert message.role == "assistant"
    assert message.content == "a"
    assert all((call.id, call.type) == ("a", "function") for call in message.tool_calls or [])
    assert "chunk_shape" not in read(b"".join(reads)).kinds


def test_a_healthy_stream_passes_byte_for_byte_under_chunk_shape():
    filtered = data({"id": "", "object": "", "choices": [], "prompt_filter_results": []})
    body = filtered + bytes(FakeStream("a b c", reasoning="hm", tool_calls=[("f", '{"a": 1}')]))
    assert repaired(body, fix=["chunk_shape"]) == body


def test_a_role_in_every_chunk_is_reported_once():
    seen = read(bytes(FakeStream("a b c d", faults=["repeated_role"])), fix=["chunk_shape"])
    assert seen.reader.report.counts == {"chunk_shape": 1}


def test_logprobs_that_are_a_bare_number_do_not_crash_the_helper():
    reads = [chunk(word, extra={"logprobs": -0.5}) for word in "ab"]
    assert sdk_helper(wholestream.wrap(replaying([*reads, STOP])), "chat").choices[0].message.content == "ab"


def test_a_json_reply_with_nothing_in_it_is_not_given_an_ending():
    out = repaired(json.dumps({"choices": [{"index": 0, "message": {"role": "assistant"}}]}).encode())
    assert b"truncated" in out
    assert repaired(out) == out


def detail(text, **fields):
    return [{"type": "reasoning.text", "text": text, **fields}]


@pytest.mark.parametrize(
    "chunks",
    [
        [chunk(thinking=piece) for piece in "abcd"],
        [chunk(reasoning_text=piece) for piece in "abcd"],
        [chunk(reasoning_details=detail(piece)) for piece in "abcd"],
        [chunk(reasoning_details=[{"type": "reasoning.summary", "summary": piece}]) for piece in "abcd"],
        [chunk(thinking=piece, reasoning=piece, reasoning_details=detail(piece)) for piece in "abcd"],
        [*(chunk(reasoning=piece) for piece in "abcd"), chunk(reasoning_details=detail("abcd", signature="s"))],
        [*(chunk(reasoning_details=detail(piece)) for piece in "abcd"), chunk(reasoning_content="abcd")],
        [chunk(reasoning="ab"), chunk(reasoning_content="cd")],
    ],
)
def test_reasoning_is_found_under_every_name_and_given_once(chunks):
    reply = read(b"".join(chunks) + chunk("e") + STOP).reply
    assert reply.reasoning == "abcd"
    assert reply.text == "e"


def test_a_thinking_field_that_is_no_text_is_left_alone():
    body = chunk("a", thinking={"budget": 1}) + STOP
    assert repaired(body) == body
    assert read(body).reply.reasoning == ""


def test_usage_is_found_inside_a_choice():
    counts = [{"prompt_tokens": 8, "completion_tokens": 1}] * 3
    seen = read(b"".join(chunk("a", extra={"usage": usage}) for usage in counts) + STOP)
    assert [delta.raw for delta in seen.deltas if isinstance(delta, wholestream.Usage)] == counts
    assert seen.reply.native["usage"] == counts[0]


def helpers_message(*chunks):
    reply = sdk_helper(wholestream.wrap(replaying([*chunks, STOP])), "chat")
    return reply.choices[0].message.to_dict(warnings=False)


@pytest.mark.parametrize("index", [{}, {"index": 0}])
def test_the_helper_joins_reasoning_details_as_the_iterators_do(index):
    sealed = {"type": "reasoning.encrypted", "data": "x", **index}
    pieces = [
        *(detail(text, format="f", **index) for text in "abcd"),
        detail("", signature="s", **index),
        [sealed],
        [sealed],
    ]
    chunks = [chunk(reasoning=piece[0].get("text"), reasoning_details=piece) for piece in pieces]
    ours = read(b"".join(chunks) + STOP).reply.to_history()[0]["reasoning_details"]
    assert ours == [*detail("abcd", format="f", signature="s", **index), sealed, sealed]
    assert helpers_message(*chunks)["reasoning_details"] == [entry | {"index": n} for n, entry in enumerate(ours)]


def test_the_helper_loses_nothing_of_content_in_parts():
    thinking, image = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}, {"type": "image_url"}
    message = helpers_message(chunk([thinking]), chunk([{"type": "text", "text": "a"}, image]), chunk("b"), chunk("c"))
    assert message["content"] == "abc"
    assert message["reasoning_content"] == "hm"
    assert message["content_parts"] == [image]
