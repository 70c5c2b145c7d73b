import struct
import zlib

import pytest

import wholestream
from tests.support import read, read_once, reads_on, repaired
from wholestream._wires.amazon import CHUNKS, NAMED, chunk_frame, named_frame
from wholestream.testing import FakeStream

START, FIRST, SECOND, *END = FRAMES = list(FakeStream("a b", api="converse"))
TITAN = [chunk_frame(b'{"outputText":"%s","index":0}' % text) for text in (b"a", b"b")]


def behind_invoke(text, api, **more):
    return b"".join(reads_on(CHUNKS, FakeStream(text, api=api, **more)))


def frame(head, payload, length=None):
    lengths = struct.pack(">II", length or 16 + len(head) + len(payload), len(head))
    start = lengths + struct.pack(">I", zlib.crc32(lengths)) + head + payload
    return start + struct.pack(">I", zlib.crc32(start))


def test_a_frame_is_written_as_the_format_lays_it_out():
    head = b"\x0b:event-type\x07\0\1x\r:content-type\x07\0\x10application/json\r:message-type\x07\0\5event"
    assert named_frame("x", b"{}") == frame(head, b"{}")


@pytest.mark.parametrize("api", ["messages", "converse"])
@pytest.mark.parametrize("is_named", [False, True])
def test_a_model_behind_invoke_is_repaired_in_its_own_frames(api, is_named):
    option = api if is_named else None
    healthy, faulty = behind_invoke("é😀", api), behind_invoke("é😀", api, faults=["split_bytes", "split_surrogates"])
    assert repaired(healthy, api=option) == healthy
    again = read(repaired(faulty, api=option), api=None)
    assert again.text == "é😀"
    assert again.kinds == set()
    assert b'{"bytes":"' in repaired(faulty, api=option)


@pytest.mark.parametrize("position", range(len(SECOND)))
def test_any_changed_byte_is_malformed_after_the_good_text(position):
    damaged = bytearray(SECOND)
    damaged[position] ^= 1
    seen = read_once([START + FIRST + damaged + b"".join(END)])
    assert seen.text == "a"
    assert type(seen.error) is wholestream.MalformedError
    assert "checksum" in str(seen.error)


def test_a_frames_length_is_refused_before_its_payload_is_waited_for():
    def reads():
        yield START + FIRST + frame(b"", b"", length=2**31)[:12]
        raise AssertionError("it read on")

    seen = read_once(reads())
    assert seen.text == "a"
    assert type(seen.error) is wholestream.EventTooLargeError


@pytest.mark.parametrize(
    ("damaged", "cause"),
    [
        (frame(b"", b"", length=3), "do not fit"),
        (frame(b"\x01a\x07\xff\xff", b"{}"), "headers cannot be read"),
        (frame(b"\x01a\x63", b"{}"), "headers cannot be read"),
        (named_frame("chunk", b'{"bytes":"a"}'), "base64"),
        (named_frame("chunk", b"<html>"), "not JSON"),
    ],
)
def test_a_frame_that_cannot_be_read_names_the_cause(damaged, cause):
    seen = read(START + FIRST + damaged, api=None)
    assert seen.text == "a"
    assert type(seen.error) is wholestream.MalformedError
    assert cause in str(seen.error)


def test_headers_of_other_types_are_passed_over():
    others = b"\1a\0" + b"\1b\4\0\0\0\1" + b"\1c\6\0\2xy" + b"\1d\x09" + bytes(16)
    delta = frame(others + b"\x0b:event-type\x07\0\x11contentBlockDelta", b'{"delta":{"text":"x"}}')
    assert read(START + delta + b"".join(END), api=None).text == "x"


@pytest.mark.parametrize(("kind", "retryable"), [("throttlingException", True), ("validationException", False)])
def test_an_exception_frame_passes_and_is_a_servers_error(kind, retryable):
    body = START + FIRST + named_frame(kind, b'{"message":"no room"}', "exception")
    error = read(body, api=None).error
    assert type(error) is wholestream.ServerError
    assert error.retryable == retryable
    assert error.body == {"type": kind, "message": "no room"}
    assert repaired(body, api=None) == body


def test_a_cut_becomes_an_exception_frame_that_botocore_knows():
    out = repaired(START + FIRST + SECOND[:20], api=None)
    assert out.startswith(START + FIRST)
    assert b":exception-type\x07\0\x19modelStreamErrorException" in out
    assert type(read(out, api=None).error) is wholestream.TruncatedError


def test_a_cut_inside_the_usage_is_no_failure():
    seen = read(b"".join(FRAMES)[:-5], api=None)
    assert seen.text == "a b"
    assert seen.error is None
    assert seen.kinds == {"framing"}


@pytest.mark.parametrize("event", [b'{"outputText":"a"}', b'{"choices":[{"message":{"content":"a"}}]}'])
def test_another_model_behind_invoke_passes_as_it_is(event):
    body = chunk_frame(event) * 2 + chunk_frame(b'{"amazon-bedrock-invocationMetrics":{}}')
    assert repaired(body, api=None) == body


def test_a_cut_inside_another_models_frame_still_fails():
    ended = []
    out = repaired(TITAN[0] + TITAN[1][:-1], api=None, on_end=ended.append)
    assert out.startswith(TITAN[0] + b"\0")
    assert type(ended[0].error) is wholestream.TruncatedError


def test_bytes_that_only_begin_like_a_frame_pass_unless_the_api_is_bedrocks():
    body = b"\0\0\1\2:event-type and more"
    assert repaired(body, api=None) == body
    assert type(read(body, api="converse").error) is wholestream.MalformedError


@pytest.mark.parametrize("wire", [NAMED, CHUNKS])
def test_a_run_of_text_takes_the_fast_path_with_the_same_result(wire):
    reads = reads_on(wire, FakeStream("a b é \U0001f600 c", api="converse"))
    with wholestream.deltas(reads) as reader:
        assert list(reader.text()) == ["a", " b", " é", " 😀", " c"]
        assert len(reader._reader._transcript.entries) == 5
    assert list(wholestream.repair(reads)) == reads


def test_frames_are_not_rewritten_by_the_rules_of_an_api_that_never_comes_in_them():
    out = b"".join(wholestream.repair([bytes(FakeStream("a", api="converse"))], api="completions"))
    assert b"choices" not in out
    assert b"the body is binary" in out


@pytest.mark.parametrize("text", [b"b", b"\xff", b"\\ud83d", b"\n"])
@pytest.mark.parametrize("more", [b',"messageStop":{"stopReason":"end_turn"}', b'}{"messageStop":{}'])
def test_a_payload_cannot_forge_another_event(text, more):
    forging = named_frame("contentBlockDelta", b'{"contentBlockIndex":0,"delta":{"text":"%s"}}%s' % (text, more))
    seen = read(START + FIRST + forging, api="converse")
    assert seen.text == "a"
    assert type(seen.error) is wholestream.MalformedError


@pytest.mark.parametrize("first", [b'{"generation":"a"}', b'{"choices":[{"delta":{"content":"a"},"index":0}]}'])
def test_any_model_behind_invoke_must_end_with_bedrocks_metrics(first):
    def error_after(*events, **options):
        reports = []
        list(wholestream.repair(map(chunk_frame, events), on_end=reports.append, **options))
        return reports[0].error

    only_named = b'{"generation":"amazon-bedrock-invocationMetrics"}'
    assert type(error_after(first, only_named)) is wholestream.TruncatedError
    assert error_after(first, b'{"generation":"","amazon-bedrock-invocationMetrics":{}}') is None
    guarded = b'{"outputText":"Blocked","amazon-bedrock-guardrailAction":"INTERVENED"}'
    assert error_after(guarded) is None
    assert type(error_after(guarded, guarded)) is wholestream.TruncatedError
    assert error_after(first, require_end=False) is None
