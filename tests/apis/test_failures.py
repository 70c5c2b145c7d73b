import pytest

import wholestream
from tests.support import DONE, SSE_APIS, chunk, data, read, replaying, sdk_helper, typed
from wholestream.testing import FakeStream


@pytest.mark.parametrize(
    ("body", "retryable"),
    [
        ({"type": "overloaded_error", "message": "Overloaded"}, True),
        ({"type": "rate_limit_error", "message": "x"}, True),
        ({"code": 503, "message": "x"}, True),
        ({"code": "429", "message": "x"}, True),
        ({"code": "server_error", "message": "x"}, True),
        ({"code": 400, "message": "try again with fewer tokens"}, False),
        ({"type": "invalid_request_error", "message": "x"}, False),
        ({"code": 429, "type": "insufficient_quota", "message": "x"}, False),
        ({"message": "x"}, False),
    ],
)
def test_an_error_has_the_servers_object_and_says_whether_to_ask_again(body, retryable):
    events = {
        "chat": data({"error": body}),
        "messages": typed("error", error=body),
        "responses": typed("response.failed", response={"error": body}),
    }
    for api, event in events.items():
        error = read(event, api=api).error
        assert error.body == body
        assert error.retryable == retryable


@pytest.mark.parametrize(
    ("body", "retryable"), [(chunk("a"), True), (chunk(finish="abort"), True), (b"data: x\n\n", False)]
)
def test_an_error_of_our_own_has_no_body(body, retryable):
    assert read(body).error.body is None
    assert read(body).error.retryable == retryable


def test_the_body_of_a_servers_error_is_well_formed():
    with pytest.raises(wholestream.ServerError) as raised:
        list(wholestream.deltas([b'data: {"error":{"message":"bad \xff","param":"\\ud83d"}}\n\n'], api="chat"))
    assert raised.value.body == {"message": "bad \ufffd", "param": "\ufffd"}


@pytest.mark.parametrize(
    "message",
    ["Context size has been exceeded.", "This model's maximum context length is 8192 tokens", "prompt is too long"],
)
def test_a_full_context_is_not_worth_asking_again_whatever_its_code(message):
    assert not read(data({"error": {"code": 500, "message": message}})).error.retryable
    relayed = {"code": 502, "message": "Provider returned error", "metadata": {"raw": message}}
    error = read(chunk(finish="error", extra={"error": relayed})).error
    assert error.retryable is False
    assert message in str(error)


@pytest.mark.parametrize("api", SSE_APIS)
def test_done_with_no_reply_says_that_the_reply_was_empty(api):
    assert "the reply was empty" in str(read(DONE, api=api).error)


@pytest.mark.parametrize("api", SSE_APIS)
def test_success_false_is_a_servers_error(api):
    first, *_ = FakeStream("a", api=api)
    error = read(first + data({"success": False, "why": "quota spent"}) + DONE, api=api).error
    assert type(error) is wholestream.ServerError
    assert "quota spent" in str(error)


def test_a_later_message_delta_does_not_erase_the_stop_reason():
    *events, stop = FakeStream("a", api="messages")
    reads = [*events, typed("message_delta", delta={"stop_reason": None}, usage={"output_tokens": 7}), stop]
    final = sdk_helper(wholestream.wrap(replaying(reads, "messages")), "messages")
    assert final.stop_reason == "end_turn"
    assert final.usage.output_tokens == 7
    assert read(b"".join(reads), api="messages").deltas.count(wholestream.Finish("stop")) == 1
