import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import wholestream
from tests.resume.script import OVERLOAD, Script
from tests.support import LIBRARIES, data
from wholestream._resume.health import Health
from wholestream._resume.setbacks import Prospect, Setback
from wholestream.testing import FakeStream

HTTP = LIBRARIES[-1]
WHOLE = FakeStream("a b")
BUSY = Setback(Prospect.MAY_PASS, "busy", is_refusal=True)


@pytest.mark.parametrize(
    ("refusal", "why"),
    [
        (HTTP.Response(503, headers={"x-should-retry": "false"}), "answered 503"),
        (HTTP.Response(429, json={"error": {"code": "insufficient_quota"}}), "answered 429"),
        (HTTP.Response(429, headers={"retry-after": "61"}), "more than 60 s"),
        (HTTP.Response(429, headers={"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}), "more than 60 s"),
        (401, "answered 401"),
    ],
)
def test_a_refusal_that_will_last_ends_the_attempts_and_the_log_says_why(refusal, why, caplog):
    script = Script(b"", refusal, WHOLE)
    with caplog.at_level(logging.WARNING, "wholestream"):
        assert type(script.read("chat").error) is wholestream.TruncatedError
    assert len(script.requests) == 2
    assert why in caplog.text


@pytest.mark.parametrize("first", [b"", (b"", "ReadError")])
def test_the_apps_error_says_that_a_later_attempt_got_a_401(first):
    error = Script(first, 401).read("chat").error
    assert type(error) is wholestream.TruncatedError
    assert "status 401" in str(error)
    assert b"status 401" in Script(first, 401).open("chat").read()


@pytest.mark.parametrize(
    ("answer", "seconds"),
    [
        (HTTP.Response(400, headers={"x-should-retry": "true", "retry-after-ms": "20", "retry-after": "1"}), 0.02),
        (HTTP.Response(503, headers={"x-amz-retry-after": "1500"}), 1.5),
        (HTTP.Response(429, json={"error": {"message": "Please retry in 30.5s."}}), 30.5),
        (HTTP.Response(429, text="Please retry after 7 seconds."), 7),
        (data({"error": {"message": "Rate limit reached. Please try again in 0m2.5s."}}), 2.5),
        (data({"error": {"message": "Please try again in 120ms."}}), 0.12),
    ],
)
def test_a_wait_that_the_server_asks_for_is_kept(answer, seconds):
    script = Script(b"", answer, WHOLE)
    assert script.read("chat").text == "a b"
    assert script.waits == [0, seconds]


def test_the_first_attempt_after_a_cut_goes_at_once_and_later_ones_wait():
    script = Script(b"", 503)
    script.read("chat", resume=7)
    for wait, most in zip(script.waits, [0, 0.5, 1, 2, 4, 8, 8], strict=True):
        assert 0.74 * most <= wait <= most + 0.001


def test_an_overload_is_waited_out():
    script = Script(OVERLOAD, WHOLE)
    assert script.read("chat").text == "a b"
    assert script.waits[0] > 0.3


@pytest.mark.parametrize("down", [HTTP.ConnectError("refused"), HTTP.RemoteProtocolError("reset"), 502, 503])
def test_within_the_time_a_server_that_is_down_uses_no_attempt(down):
    assert Script(b"", *[down] * 9, WHOLE).read("chat", resume=1, resume_within=60).text == "a b"
    assert Script(b"", down, WHOLE).read("chat", resume=1).error


def test_within_the_time_a_reply_that_fails_still_uses_one():
    script = Script(b"")
    assert script.read("chat", resume=2, resume_within=60).error
    assert len(script.requests) == 3


def test_the_last_attempt_starts_when_the_time_is_up():
    script = Script(b"", HTTP.ConnectError("refused"))
    assert script.read("chat", resume_within=10).error
    assert sum(script.waits) == pytest.approx(10, abs=0.01)


def test_healthy_traffic_resets_the_waits():
    script = Script(b"", 503)
    script.read("chat", resume=7, resume_within=40)
    script.requests, script.times, script.answers = [], [], [b"", 503, WHOLE]
    assert script.read("chat", resume=7, resume_within=40).text == "a b"
    assert sum(script.waits) <= 0.501


def test_one_stream_at_a_time_tries_a_target_that_is_down(time):
    health = Health()
    for _ in range(100):
        health.note_refusal(BUSY, was_trial=False)
    assert not health.take_trial(may_be_early=False)
    time.now += 0.5
    assert [health.take_trial(may_be_early=False) for _ in range(3)] == [True, False, False]
    health.drop_trial()
    assert health.take_trial(may_be_early=False)


def test_a_crowd_rides_out_a_second_with_few_requests(monkeypatch):
    monkeypatch.undo()  # the real clock
    streams = 30
    gate = threading.Barrier(streams)
    script = Script()

    def answer(request):
        if len(script.requests) <= streams:
            return b""
        return 503 if script.times[-1] < script.times[streams] + 1 else WHOLE

    def read(response):
        gate.wait(10)
        return response.read()

    script.answers = [answer]
    responses = [script.open("chat") for _ in range(streams)]
    with ThreadPoolExecutor(streams) as pool:
        assert set(pool.map(read, responses)) == {bytes(WHOLE)}
    assert len(script.requests) <= 3 * streams + 2


def test_a_server_that_keeps_asking_for_no_wait_is_not_flooded():
    script = Script(HTTP.Response(429, headers={"retry-after": "0"}))
    assert script.open("chat", resume_within=10).status_code == 429
    assert len(script.requests) < 10


def test_one_keys_rate_limit_does_not_stop_another_keys_reply():
    script = Script(b"", HTTP.Response(429, headers={"retry-after": "120"}), WHOLE)
    cut = script.open("chat", headers={"authorization": "b"}, resume_within=10)
    assert script.open("chat", headers={"authorization": "a"}, resume_within=10).status_code == 429
    assert cut.read() == bytes(WHOLE)


def test_one_streams_silence_does_not_hold_another_back():
    script = Script(b"", HTTP.ReadTimeout("silent"), HTTP.ReadTimeout("silent"), WHOLE)
    cut = script.open("chat", resume=1, resume_within=60)
    with pytest.raises(HTTP.ReadTimeout):
        script.open("chat", resume=1, resume_within=60)
    assert cut.read() == bytes(WHOLE)
    assert script.waits[-1] == 0
