import pytest
from hypothesis import given
from hypothesis import strategies as st

import wholestream
from tests.invariants import cut_at
from tests.support import DONE, STOP, chunk, read, repaired
from wholestream._wires.sse.fields import has_field, parse, parse_usual
from wholestream._wires.sse.framer import Framer
from wholestream.testing import FakeStream

A, B = chunk("a"), chunk("b")
PARTS = [
    b"data: ",
    b"data: {}",
    b"event: x",
    b"id: 1",
    b": c",
    b"{",
    b"}",
    b"\n",
    b"\r",
    b"\r\n",
    b"\xef\xbb\xbf",
    b"x",
]


@given(st.lists(st.sampled_from(PARTS), max_size=25).map(b"".join), st.lists(st.integers(0, 999), max_size=8))
def test_the_frames_are_the_input(body, points):
    framer = Framer(1000, lambda data: data == b"{}")
    frames = [frame for piece in cut_at(body, points) for frame in framer.feed(piece)] + list(framer.finish())
    assert b"".join(frame.raw for frame in frames) == body


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("name", [b"", b"x"])
def test_an_event_is_usual_with_either_line_end(name, end):
    raw = (b"event: x" + end) * bool(name) + b"data: {}" + end + end
    frame = parse_usual(raw)
    assert frame.raw == raw
    assert frame.name == name
    assert frame.data == b"{}"


@given(st.lists(st.sampled_from(PARTS), max_size=6).map(b"".join), st.sampled_from([b"", b"event: x\n", b"id: 1\n"]))
def test_a_usual_event_says_what_its_lines_say(middle, start):
    raw = start + b"data: " + middle + b"\n\n"
    by_lines = parse(b": a comment makes it unusual\n" + raw)
    if frame := parse_usual(raw):
        assert frame.name == by_lines.name
        assert frame.data == by_lines.data
        assert has_field(by_lines, b"id") is False
        assert by_lines.stray == b""


def test_a_cr_ends_an_event_at_once_and_a_late_lf_follows():
    event = A.replace(b"\n", b"\r\n")
    assert list(wholestream.repair([event[:-1], b"\n", STOP])) == [event[:-1], b"\n", STOP]


def test_a_comment_goes_out_without_waiting_for_a_blank_line():
    assert list(wholestream.repair([A, b": ping\n", STOP])) == [A, b": ping\n", STOP]


def test_an_event_without_its_blank_line_is_released_by_the_next():
    assert list(wholestream.repair([A[:-1], B[:-1], STOP])) == [A, B + STOP]


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize("between", [b"\n", b"\r\n", b"\r", b""])
def test_events_survive_whatever_is_left_between_them(api, between):
    body = bytes(FakeStream("a data: b}{ 😀", api=api)).replace(b"\n\n", between)
    seen = read(body, api=api)
    assert seen.text == "a data: b}{ 😀"
    assert seen.error is None
    assert seen.kinds == {"framing"}


def test_a_name_after_the_data_stays_with_its_event():
    events = [event.split(b"\n")[:2] for event in FakeStream("a b", api="messages")]
    body = b"".join(b"%s\n%s\n" % (data, name) for name, data in events)
    assert repaired(body, api="messages") == bytes(FakeStream("a b", api="messages"))


@pytest.mark.parametrize(
    "event",
    [
        b"id: 7\nretry: 5\nevent: message\n" + A,
        A[:-1] + b"data:\n\n",
        A[:-1] + b": note\nvendor: x\n\n",
        A.replace(b',"', b',\ndata: "'),
        b"\n\n" + A + b"\n",
    ],
)
def test_what_the_format_allows_passes_untouched(event):
    assert repaired(event + STOP) == event + STOP


@pytest.mark.parametrize("ending", [b"data: [DONE]", b"data: [DONE]\n", b": bye"])
def test_a_ragged_end_after_a_whole_reply_passes_untouched(ending):
    assert repaired(A + chunk(finish="stop") + ending) == A + chunk(finish="stop") + ending


def test_a_raw_line_break_inside_a_string_is_text():
    assert read(chunk("a@: b@c").replace(b"@", b"\n") + STOP).text == "a\n: b\nc"


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_an_event_with_a_line_break_between_its_fields_is_put_on_one_line(line_end):
    broken = B.replace(b'"choices"', line_end + b'"choices"')
    assert repaired(A + broken + STOP) == A + B + STOP


@pytest.mark.parametrize("junk", [b" ", b"  \t", b"\xef\xbb\xbf"])
def test_an_event_behind_spaces_or_a_late_bom_is_not_skipped(junk):
    assert repaired(A + junk + B + STOP) == A + B + STOP


def test_a_comment_behind_a_late_bom_is_a_heartbeat_at_once():
    framer = Framer(1000)
    assert [frame.is_comment for frame in framer.feed(A + b"\xef\xbb\xbf: wait\n")] == [False, True]


def test_chunks_without_a_data_prefix_are_read():
    assert read(A[6:-1] + B[6:-1] + DONE).text == "ab"


def test_a_json_reply_may_hold_blank_lines():
    body = b'\n\n{\n  "x": [\n\n  ],\n  "choices": [\n    {"index": 0, "message": {"content": "a"}}\n\n  ]\n}\n'
    seen = read(body)
    assert seen.text == "a"
    assert seen.error is None
    assert seen.kinds == {"body_mode"}


@pytest.mark.parametrize("filler", [b"x" * 100, b"data: x\n" * 12, b"id: 1\n" * 16, b"\nx" * 50])
def test_an_endless_event_is_refused_as_soon_as_it_passes_the_limit(filler):
    reads = iter([A, b"data: {", *[filler] * 1000])
    assert b'"event_too_large"' in b"".join(wholestream.repair(reads, max_event_bytes=1000))
    assert len(list(reads)) >= 989


def test_the_limit_is_for_each_event_not_each_read():
    assert repaired(A * 50 + STOP, max_event_bytes=200) == A * 50 + STOP


def test_an_event_that_lacks_its_blank_line_survives_an_oversized_next():
    seen = read(A[:-1] + chunk("x" * 2000), max_event_bytes=1000)
    assert seen.text == "a"
    assert type(seen.error) is wholestream.EventTooLargeError


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("spare", range(8))
def test_an_event_just_within_the_limit_passes_without_its_blank_line_too(spare, line_end):
    first = chunk("a" * 50).rstrip() + line_end
    assert read(first + B + STOP, max_event_bytes=len(first) + spare).text == "a" * 50 + "b"


def test_a_json_line_over_the_limit_is_refused_even_if_it_comes_in_one_read():
    line = b'{"text":"%s"}\n' % (b"a" * 400)
    assert b'"event_too_large"' in repaired(line, api="other", max_event_bytes=300)


@pytest.mark.parametrize("size", [1, 99])
def test_a_json_line_that_ends_the_event_before_it_does_not_wait_either(size):
    framer = Framer(99, stands_alone=lambda data: True, is_json_line=lambda line: line == b'{"b":2}')
    body = b'{"a":1}\n{"b":2}\n'
    frames = [frame for start in range(0, len(body), size) for frame in framer.feed(body[start : start + size])]
    assert [frame.raw for frame in frames] == body.splitlines(keepends=True)
