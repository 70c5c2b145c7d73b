import logging

import pytest

import wholestream
from tests.resume.script import Script
from tests.support import LIBRARIES
from wholestream._resume import pace
from wholestream.testing import FakeStream

HTTP = LIBRARIES[-1]
WHOLE = FakeStream("a b")


@pytest.mark.parametrize(
    ("refusal", "why"),
    [
        (HTTP.Response(503, headers={"x-should-retry": "false"}), "answered 503"),
        (HTTP.Response(429, json={"error": {"code": "insufficient_quota"}}), "answered 429"),
        (HTTP.Response(429, headers={"retry-after": "61"}), "more than 60 s"),
        (HTTP.Response(429, headers={"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}), "more than 60 s"),
        (401, "answered 401"),
        (ValueError("a bug"), "ValueError"),
    ],
)
def test_a_refusal_that_will_last_ends_the_attempts_and_the_log_says_why(refusal, why, caplog):
    script = Script(b"", refusal, WHOLE)
    with caplog.at_level(logging.WARNING, "wholestream"):
        assert type(script.read("chat").error) is wholestream.TruncatedError
        assert len(script.requests) == 2
    assert why in caplog.text


def test_the_server_may_ask_for_a_retry_and_say_when_in_milliseconds(slept):
    refusal = HTTP.Response(409, headers={"x-should-retry": "true", "retry-after-ms": "20", "retry-after": "1"})
    assert Script(b"", refusal, WHOLE).read("chat").text == "a b"
    assert slept == [0.02]


@pytest.mark.parametrize("down", [HTTP.ConnectError("refused"), HTTP.Response(503, text="Loading model")])
def test_within_the_time_a_server_that_is_not_up_uses_no_attempt(down):
    assert Script(b"", *[down] * 60, WHOLE).read("chat", resume=1, resume_within=60).text == "a b"
    assert Script(b"", down, WHOLE).read("chat", resume=1).error
    assert Script(b"", 503, WHOLE).read("chat", resume=1, resume_within=60).error


def test_no_attempt_starts_after_the_time(monkeypatch, slept):
    monkeypatch.setattr(pace, "monotonic", lambda: sum(slept))
    script = Script(b"", HTTP.ConnectError("refused"))
    assert script.read("chat", resume_within=10).error
    assert sum(slept) == pytest.approx(10)


def test_in_a_storm_each_stream_makes_one_attempt_until_one_succeeds():
    def attempts(*answers):
        script.requests, script.answers = [], [b"", *answers]
        script.read("chat", resume=5)
        return len(script.requests) - 1

    script = Script()
    assert [attempts(503) for _ in range(12)] == [5] * 10 + [1, 1]
    assert attempts(WHOLE) == 1
    assert attempts(503) == 5
