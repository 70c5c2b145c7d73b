import pytest

import wholestream
from tests.support import chunk, data, read, typed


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
        assert (error.body, error.retryable) == (body, retryable)


@pytest.mark.parametrize(
    ("body", "retryable"), [(chunk("a"), True), (chunk(finish="abort"), True), (b"data: x\n\n", False)]
)
def test_an_error_of_our_own_has_no_body(body, retryable):
    assert (read(body).error.body, read(body).error.retryable) == (None, retryable)


def test_the_body_of_a_servers_error_is_well_formed():
    with pytest.raises(wholestream.ServerError) as raised:
        list(wholestream.deltas([b'data: {"error":{"message":"bad \xff","param":"\\ud83d"}}\n\n'], api="chat"))
    assert raised.value.body == {"message": "bad \ufffd", "param": "\ufffd"}
