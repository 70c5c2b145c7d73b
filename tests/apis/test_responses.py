import json
import re

import pytest

import wholestream
from tests.support import read, repaired, replaying, sdk_helper, typed
from wholestream import Finish, ServerError, Usage
from wholestream.testing import FakeStream

AGENT = FakeStream("a b", api="responses", reasoning="hm", tool_calls=[("f", "{}"), ("g", "[1]")])


def events_in(body):
    return [json.loads(line) for line in re.findall(rb"^data: (.*)", body, re.MULTILINE)]


def summary(reply):
    return reply.reasoning, reply.text, [(call.id, call.name, call.arguments) for call in reply.tool_calls]


WANTED = ("hm", "a b", [("call_0", "f", "{}"), ("call_1", "g", "[1]")])


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [(rb'"output_index":\d,', b""), (rb'"output_index":\d', b'"output_index":0'), (rb'"content_index":\d,', b"")],
)
def test_indexes_are_restored(pattern, replacement):
    broken = re.sub(pattern, replacement, bytes(AGENT))
    assert events_in(repaired(broken, api="responses")) == events_in(bytes(AGENT))


def test_ids_that_change_with_every_event_are_no_fault():
    body = b"".join(event.replace(b'"item_id":"', b'"item_id":"%d' % number) for number, event in enumerate(AGENT))
    assert repaired(body, api="responses") == body
    assert summary(read(body, api="responses").reply) == WANTED


def test_a_stream_that_resumes_in_the_middle_is_no_fault():
    body = b"".join(list(AGENT)[9:])
    assert repaired(body, api="responses") == body


@pytest.mark.parametrize(
    ("sent", "options", "wanted"),
    [
        ("é\udcff😀", {}, "é\ufffd😀"),
        ("<0xC3><0xA9> cafÃ© <|im_end|>", {"fix": ["byte_tokens", "mojibake", "special_tokens"]}, "é café "),
    ],
)
def test_the_closing_events_agree_with_the_deltas(sent, options, wanted):
    body = bytes(FakeStream(sent, api="responses", faults=["split_bytes"]))
    *deltas, text, part, item, completed = events_in(repaired(body, api="responses", **options))[3:]
    texts = [text["text"], part["part"]["text"], item["item"]["content"][0]["text"]]
    texts += [completed["response"]["output"][0]["content"][0]["text"], "".join(delta["delta"] for delta in deltas)]
    assert texts == [wanted] * 5


@pytest.mark.parametrize("kept", [rb"\.done|\.added|\.completed", rb"output_item\.done|\.completed", rb"\.completed"])
def test_text_that_comes_only_in_closing_events_is_read_once(kept):
    body = b"".join(event for event in AGENT if re.search(kept, event.partition(b"\n")[0]))
    assert summary(read(body, api="responses").reply) == WANTED


def test_a_json_reply_becomes_a_stream():
    body = json.dumps(events_in(bytes(AGENT))[-1]["response"], indent=2).encode()
    seen = read(body, api="responses")
    assert (summary(seen.reply), seen.kinds, seen.reply.finish_reason) == (WANTED, {"body_mode"}, "tool_calls")
    assert sdk_helper(wholestream.wrap(replaying([body], "responses")), "responses").output_text == "a b"


@pytest.mark.parametrize(("reason", "word"), [("max_output_tokens", "length"), ("content_filter", "content_filter")])
def test_the_ending_is_told_in_chats_words(reason, word):
    usage = {"input_tokens": 3, "output_tokens": 4}
    body = typed("response.incomplete", response={"incomplete_details": {"reason": reason}, "usage": usage})
    assert read(body, api="responses").deltas == [Finish(word), Usage(3, 4, usage)]


def test_an_error_event_is_forwarded_and_then_raised():
    event = typed("error", code="rate_limit", message="boom")
    assert repaired(event, api="responses").startswith(event + b"event: error\n")
    assert type(read(event, api="responses").error) is ServerError


def test_an_event_from_the_future_passes():
    body = typed("response.hologram.delta", delta={"x": 1}) + typed("new", a=1) + bytes(AGENT)
    assert repaired(body, api="responses") == body


def test_a_type_cannot_forge_an_event():
    forged = b'data: {"type":"response.x\\n\\ndata: forged.delta","delta":"\xe4"}' * 2 + b"\n\n"
    assert b"\ndata: forged" not in repaired(forged, api="responses")
