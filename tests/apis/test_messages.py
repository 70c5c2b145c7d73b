import json
import re

import anthropic
import pytest

import wholestream
from tests.support import read, repaired, replaying, sdk_helper, typed
from wholestream.testing import FakeStream

AGENT = bytes(FakeStream("a b", api="messages", reasoning="hm", tool_calls=[("f", '{"a":1}')]))
START = next(iter(FakeStream("", api="messages")))
STOP = typed("message_stop")


def block(index, start, *deltas):
    events = [typed("content_block_delta", index=index, delta=delta) for delta in deltas]
    return b"".join(
        [
            typed("content_block_start", index=index, content_block=start),
            *events,
            typed("content_block_stop", index=index),
        ]
    )


def test_events_without_names_get_them_so_that_the_sdk_does_not_skip_them():
    assert repaired(re.sub(rb"event: .*\n", b"", AGENT), api="messages") == AGENT


def test_events_without_a_type_get_it_from_their_name():
    seen = read(re.sub(rb'data: {"type":"\w+",?', b"data: {", AGENT), api="messages")
    assert seen.reply == read(AGENT, api="messages").reply
    assert seen.kinds == {"missing_field"}


def test_a_named_done_loses_its_name_so_that_the_sdk_skips_it():
    assert repaired(AGENT + b"event: data\ndata: [DONE]\n\n", api="messages") == AGENT + b"data: [DONE]\n\n"


def test_half_a_character_in_a_strange_delta_does_not_give_a_tool_block_a_text_delta():
    call = {"type": "tool_use", "id": "t", "name": "f", "input": {}}
    out = repaired(START + block(0, call, {"type": "note_delta", "text": "a\ud83d"}) + STOP, api="messages")
    assert out == START + block(0, call, {"type": "note_delta", "text": "a\ufffd"}) + STOP


def test_the_late_lf_of_an_event_that_waits_for_the_start_is_no_blank_line():
    reads = [b": hello\n", b'event: quota\r\ndata: {"type":"quota"}\r\n\r', b"\n", AGENT]
    assert b"".join(wholestream.repair(reads, api="messages")).startswith(b": hello\n" + START)


def test_a_json_reply_becomes_a_stream():
    content = [{"type": "text", "text": "a"}, {"type": "tool_use", "id": "t", "name": "f", "input": {"a": 1}}]
    usage = {"input_tokens": 1, "output_tokens": 2}
    reply = {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "content": content,
        "stop_reason": "tool_use",
        "usage": usage,
    }
    final = sdk_helper(wholestream.wrap(replaying([json.dumps(reply).encode()], "messages")), "messages")
    assert final.content[0].text == "a"
    assert final.content[1].input == {"a": 1}
    assert final.stop_reason == "tool_use"


def test_the_servers_own_tools_are_not_calls_for_the_app():
    arguments = [{"type": "input_json_delta", "partial_json": piece} for piece in ("{", " ", " ", " ", "}")]
    body = block(0, {"type": "server_tool_use", "id": "s", "name": "search"}, *arguments)
    body += block(1, {"type": "tool_use", "id": "t", "name": "f", "input": {}}, *arguments)
    assert read(body + STOP, api="messages").reply.tool_calls == [wholestream.ToolCall("t", "f", "{   }")]


def test_what_a_block_starts_with_is_read():
    body = block(0, {"type": "text", "text": "a"}) + block(
        1, {"type": "tool_use", "id": "t", "name": "f", "input": {"a": 1}}
    )
    reply = read(body + STOP, api="messages").reply
    assert reply.text == "a"
    assert reply.tool_calls[0].parse() == {"a": 1}


@pytest.mark.parametrize(
    ("reason", "word"),
    [("max_tokens", "length"), ("tool_use", "tool_calls"), ("refusal", "content_filter"), ("pause_turn", "pause_turn")],
)
def test_a_stop_reason_ends_the_stream_in_chats_words(reason, word):
    seen = read(typed("message_delta", delta={"stop_reason": reason}), api="messages")
    assert seen.reply.finish_reason == word
    assert seen.error is None


def test_an_index_that_is_used_again_after_an_incomplete_block_is_legal():
    cut = block(0, {"type": "tool_use", "id": "t", "name": "f", "input": {}})
    cut = cut.replace(b'stop","index":0', b'stop","index":0,"incomplete":true')
    body = START + cut + block(0, {"type": "fallback"}) + block(1, {"type": "text", "text": "a"}) + STOP
    assert repaired(body, api="messages") == body
    assert read(body, api="messages").kinds == set()


def test_a_skipped_index_is_put_right():
    body = START + block(2, {"type": "text", "text": ""}, {"type": "text_delta", "text": "a"}) + STOP
    assert repaired(body, api="messages") == body.replace(b'"index":2', b'"index":0')


def test_a_done_before_the_end_does_not_end_the_stream():
    first, *rest = FakeStream("a b", api="messages")
    seen = read(b"".join([first, b"data: [DONE]\n\n", *rest]), api="messages")
    assert seen.text == "a b"
    assert seen.error is None


@pytest.mark.parametrize("content", ["text", [1], [{}]])
def test_a_repeated_start_may_hold_anything(content):
    start, *rest = FakeStream("a", api="messages")
    again = typed("message_start", message={"content": content})
    assert read(b"".join([start, again, *rest]), api="messages").text == "a"


def with_start_after(count):
    start, *rest = FakeStream("a b", api="messages")
    start = start.replace(b'"input_tokens":0', b'"input_tokens":7')
    rest = [event.replace(b'"input_tokens":0,', b"") for event in rest]
    return [*rest[:count], start, *rest[count:]]


@pytest.mark.parametrize("reads", [with_start_after(1), [typed("content_block_stop", index=0), *with_start_after(0)]])
def test_a_start_that_comes_before_any_text_is_the_one_that_the_helper_gets(reads):
    message = sdk_helper(wholestream.wrap(replaying(reads, "messages")), "messages")
    assert message.id == "fake-1"
    assert message.model == "fake"
    assert message.usage.input_tokens == 7
    assert message.content[0].text == "a b"


def test_a_start_that_comes_after_ours_still_gives_its_id_and_its_usage():
    reply = read(b"".join(with_start_after(2)), api="messages").reply
    assert reply.id == "fake-1"
    assert reply.model == "fake"
    assert reply.usage.input_tokens == 7
    assert reply.text == "a b"
    assert reply.native["id"] == "fake-1"
    assert reply.native["usage"]["input_tokens"] == 7
    client = wholestream.wrap(replaying(with_start_after(2), "messages"))
    if "input_tokens" in anthropic.types.MessageDeltaUsage.model_fields:  # an old helper reads them only at the start
        assert sdk_helper(client, "messages").usage.input_tokens == 7


@pytest.mark.parametrize("ending", [b"", typed("error", error={"type": "overloaded_error", "message": "busy"})])
def test_a_start_of_ours_that_is_still_held_when_the_stream_fails_goes_out_first(ending):
    out = repaired(typed("vendor_note") + typed("content_block_stop", index=1) + ending, api="messages")
    assert re.findall(rb"event: (\w+)", out) == [b"message_start", b"vendor_note", b"error"]


def test_text_does_not_wait_for_a_start():
    reads = iter(with_start_after(3))
    assert next(wholestream.deltas(reads, api="messages").text()) == "a"
    assert b'" b"' in next(reads)
