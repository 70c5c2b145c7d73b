import json

import pytest

import wholestream
from tests.support import APIS, DONE, SDK_APIS, SSE_APIS, STOP, chunk, data, read, repaired, replaying, sdk_loop, typed
from wholestream import MalformedError, ServerError, TruncatedError
from wholestream.testing import FakeStream

A, B = chunk("a"), chunk("b")
HEARTBEATS = [
    b"data:\n\n",
    b"data\n\n",
    b"data: {}\n\n",
    b"data: null\n\n",
    b"data: keep-alive\n\n",
    b"data: [PING]\n\n",
    b'data: "ping"\n\n',
    b"data: : OPENROUTER keepalive\n\n",
    b'data: {"type":"ping"}\n\n',
    b'data: {"heartbeat":1798196377}\n\n',
    b"data: ping - 2026-05-12 22:04:21\n\n",
    b"event: heartbeat\ndata: 2026-05-12T22:04:21Z\n\n",
    b'event: keepalive\ndata: {"at":1}\n\n',
    b"event: ping\r\n\r\n",
    b"id: 4\n\n",
    b"retry: 100\n\n",
    b"keepalive\n\n",
]
ERRORS = [
    data({"error": {"message": "boom"}}),
    data({"error": "boom"}),
    data({"error": {"code": 500, "detail": "boom"}}),
    data({"object": "error", "message": "boom", "code": 400}),
    data({"type": "error", "code": "server_error", "message": "boom"}),
    data({"detail": "boom"}),
    data({"code": 503, "msg": "boom"}),
    data({"errors": [{"message": "boom"}]}),
    data([{"error": {"message": "boom"}}]),
    b"event: error\ndata: boom\n\n",
    b"error: boom\n\n",
    b'{"error": {"message": "boom"}}',
]


def with_inserted(event, api):
    events = list(FakeStream("a b", api=api))
    at = next(number for number, read in enumerate(events) if b'" b"' in read)
    return b"".join([*events[:at], event, *events[at:]])


@pytest.mark.parametrize("api", SDK_APIS)
@pytest.mark.parametrize("heartbeat", HEARTBEATS)
def test_a_heartbeat_crashes_nothing_and_is_no_repair(api, heartbeat):
    body = heartbeat + with_inserted(heartbeat, api)
    seen = read(body, api=api)
    assert seen.text == "a b"
    assert seen.error is None
    assert seen.kinds == set()
    assert sdk_loop(replaying([repaired(body, api=api)], api), api) == ("a b", None)


def test_a_heartbeat_becomes_a_comment_with_no_blank_line():
    assert repaired(A + b"data:\r\n\r\n" + STOP) == A + b": heartbeat\n" + STOP


@pytest.mark.parametrize(("api", "heartbeat"), [("messages", typed("ping")), ("responses", typed("keepalive"))])
def test_a_heartbeat_that_the_sdk_reads_passes(api, heartbeat):
    assert repaired(with_inserted(heartbeat, api), api=api) == with_inserted(heartbeat, api)


@pytest.mark.parametrize("api", SDK_APIS)
@pytest.mark.parametrize("error", ERRORS)
def test_an_error_in_any_spelling_is_raised_with_its_cause(api, error):
    body = with_inserted(error + b"\n\n", api)
    seen = read(body, api=api)
    assert seen.text == "a"
    assert type(seen.error) is ServerError
    assert "boom" in str(seen.error)
    text, raised = sdk_loop(wholestream.wrap(replaying([body], api)), api)
    assert text == "a"
    assert "boom" in str(raised)


@pytest.mark.parametrize("field", [{"error": None}, {"error": {}}, {"message": "hi", "code": 0}])
def test_a_field_that_only_looks_like_an_error_is_none(field):
    body = data({"choices": [{"index": 0, "delta": {"content": "a"}}], **field}) + STOP
    assert repaired(body) == body


def test_held_text_comes_before_the_servers_error_and_the_rest_passes():
    rest = data({"error": {"message": "boom"}}) + b"data: anything\n\n"
    assert repaired(chunk(b"a\xe4") + rest) == A + chunk("\ufffd") + rest


def test_our_error_event_has_the_documented_form():
    name, line, *_ = repaired(A).removeprefix(A).decode().split("\n")
    event = json.loads(line.removeprefix("data: "))
    assert event["error"].pop("message").endswith("a finish reason, after 1 events")  # end users see it: no advice
    assert name == "event: error"
    assert event == {"type": "error", "error": {"type": "wholestream_error", "code": "truncated"}}


def test_a_relayed_error_keeps_its_class():
    assert type(read(repaired(A)).error) is TruncatedError


def test_a_cut_quotes_the_text_that_came_instead_of_events():
    assert "502 Bad Gateway" in str(read(A + b"<html>502 Bad Gateway</html>").error)


def test_a_cut_inside_an_event_is_an_error_even_if_no_end_is_required():
    assert type(read(A + B[:50], require_end=False).error) is TruncatedError


def test_a_cut_after_the_finish_reason_is_no_error():
    assert read(A + chunk(finish="stop") + B[:50]).error is None


def test_whole_events_glued_to_an_unreadable_one_are_delivered():
    seen = read(A.strip() + B.strip() + b"data: {oops\n\n" + STOP)
    assert seen.text == "ab"
    assert type(seen.error) is MalformedError


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("nest", [b"[", b'{"a":'])
def test_deep_nesting_is_malformed(api, nest):
    body = with_inserted(b'data: {"x":' + nest * 200_000 + b"\n\n", api)
    assert b':"malformed"' in b"".join(wholestream.repair([body], api=api))


def test_server_text_cannot_forge_an_event_or_an_escape():
    body = A + data({"message": "x\n\ndata: forged\x1b[2J"}, "error")
    assert b"\ndata: forged" not in repaired(body)
    assert str(read(body).error).endswith(r"x\n\ndata: forged\x1b[2J")


@pytest.mark.parametrize("pieces", [[b"ab\xffc"], [b"a", b"b\xe4", b"c"], ["ab\ufffdc"], [b"ab\xe4"]])
def test_strict_delivers_the_text_before_a_loss_wherever_it_is_cut(pieces):
    seen = read(b"".join(map(chunk, pieces)) + STOP, strict=True)
    assert seen.text == "ab"
    assert type(seen.error) is MalformedError
    assert "strict" in str(seen.error)


@pytest.mark.parametrize("api", APIS)
def test_the_api_is_told_from_the_events(api):
    filtered = data({"choices": [], "prompt_filter_results": []}) * (api in ("chat", "completions"))
    comment = b": hello\n\n" * (
        api in SSE_APIS and api != "gemini"
    )  # it is left out for Gemini's SDK, but only once the API is known
    body = comment + filtered + bytes(FakeStream("é", api=api, faults=["split_bytes", "cut"]))
    assert repaired(body, api=None) == repaired(body, api=api)


@pytest.mark.parametrize(
    "body",
    [
        b'id: 1\ndata:\n\nevent: message\ndata: {"jsonrpc":"2.0","error":{"message":"x"}}\n\n: ping\n\n',
        b'data: {"a":1}\ndata: {"b":"\\ud83d"}\n\ndata: unfinished',
        b"\xef\xbb\xbfdata: one\ndata: two\n\n" + DONE,
    ],
)
def test_unknown_events_get_nothing_but_valid_utf8(body):
    assert repaired(body, api=None) == body
    assert repaired(body.replace(b"data:", b"data:\xff"), api=None) == body.replace(b"data:", b"data:\xef\xbf\xbd")


@pytest.mark.parametrize(
    ("api", "events"),
    [
        ("responses", typed("response.output_text.delta", delta="\udce4") + typed("error", message="boom")),
        ("chat", chunk(b"\xe4", index=1) + chunk(extra={"error": {"message": "boom"}})),
    ],
)
def test_held_text_comes_before_a_failure_that_is_forwarded(api, events):
    out = repaired(events, api=api).decode()
    assert out.index("\ufffd") < out.index("boom")


def test_a_heartbeat_glued_to_the_last_event_does_not_forward_it_twice():
    assert repaired(A + b"data: {}" + chunk(finish="stop").strip()) == A + b": heartbeat\n" + chunk(finish="stop")


def test_a_cut_before_an_events_data_is_accepted_if_no_end_is_required():
    assert read(A + b"event: mess", require_end=False).error is None


def test_the_last_byte_of_a_dropped_event_is_dropped_too():
    whole = bytes(FakeStream("a", api="responses"))
    assert b"".join(wholestream.repair([whole, b'data: {"type\r\n\r', b"\n"], api="responses")) == whole
