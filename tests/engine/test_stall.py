import pytest

import wholestream
from tests.support import APIS, STOP, chunk, read_once, typed
from wholestream._engine import stall
from wholestream.testing import FakeStream

PING = b": ping\n\n"


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(stall, "monotonic", lambda: now[0])
    return now


def a_second_apart(clock, reads):
    for read in reads:
        clock[0] += 1
        yield read


@pytest.mark.parametrize(
    "heartbeat", [PING, b": ping\n", b"\n", b" ", b"\t", b":.", b"data:\n\n", typed("ping"), chunk("")]
)
def test_heartbeats_alone_end_the_stream(clock, heartbeat):
    seen = read_once(a_second_apart(clock, [chunk(b"a\xe4"), *[heartbeat] * 99]), stall_timeout=2.5)
    assert seen.text == "a\ufffd"
    assert type(seen.error) is wholestream.StalledError
    assert clock[0] == 4
    assert "stall_timeout" in str(seen.error)


def test_each_real_event_starts_the_wait_again(clock):
    assert read_once(a_second_apart(clock, [chunk("a"), PING, PING] * 9 + [STOP]), stall_timeout=2.5).error is None


def test_an_event_that_arrives_slowly_is_no_stall(clock):
    reads = [bytes([byte]) for byte in chunk("a b")]
    assert read_once(a_second_apart(clock, [*reads, STOP]), stall_timeout=2.5).error is None


def test_a_slow_reader_is_no_stall(clock):
    reads = [chunk("a"), PING, PING, STOP]
    assert list(a_second_apart(clock, wholestream.repair(reads, stall_timeout=0.5))) == reads


def test_heartbeats_after_a_whole_reply_end_it_without_an_error(clock):
    seen = read_once(a_second_apart(clock, [chunk("a", finish="stop"), *[PING] * 99]), stall_timeout=2.5)
    assert seen.error is None
    assert clock[0] == 4


def test_spaces_inside_an_event_that_never_ends_are_a_stall(clock):
    seen = read_once(a_second_apart(clock, [chunk("a"), b"data: {", *[b" "] * 99]), stall_timeout=2.5)
    assert type(seen.error) is wholestream.StalledError
    assert clock[0] == 5


def test_a_responses_heartbeat_does_not_end_a_stall(clock):
    first, *_ = FakeStream("a", api="responses")
    seen = read_once(a_second_apart(clock, [first, *[typed("response.heartbeat")] * 99]), stall_timeout=2.5)
    assert type(seen.error) is wholestream.StalledError
    assert clock[0] == 4


def after_waits(clock, steps):
    for step in steps:
        if isinstance(step, bytes):
            yield step
        else:
            clock[0] += step


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("silence", [2, 60])
def test_a_silent_start_is_no_stall(clock, api, silence):
    first, *rest = FakeStream("a b", api=api, faults=["heartbeats"])
    assert read_once(after_waits(clock, [silence, first, 1, *rest]), api=api, stall_timeout=2.5).error is None


def test_a_long_think_after_a_heartbeat_is_no_stall(clock):
    steps = [PING, 60, chunk(role="assistant"), PING, chunk("a"), 60, chunk(""), chunk("b"), STOP]
    assert read_once(after_waits(clock, steps), stall_timeout=2.5).error is None


def test_heartbeats_that_are_further_apart_than_the_timeout_are_a_stall(clock):
    seen = read_once(after_waits(clock, [chunk("a"), *[15, PING] * 99]), stall_timeout=10)
    assert type(seen.error) is wholestream.StalledError
    assert clock[0] == 30


def test_the_chunk_that_opens_the_reply_starts_the_wait_again(clock):
    steps = [PING, 2, chunk(role="assistant"), 2, chunk(""), chunk("a"), STOP]
    assert read_once(after_waits(clock, steps), stall_timeout=2.5).error is None
