import pytest

import wholestream
from tests.support import read, repaired
from wholestream.testing import FakeStream

FIRST, SECOND, DONE = FakeStream("a b", api="ollama")


@pytest.mark.parametrize("body", [FIRST + SECOND + DONE, (FIRST + DONE).replace(b"\n", b"\r\n"), FIRST + DONE.strip()])
@pytest.mark.parametrize("api", ["ollama", None])
def test_a_healthy_body_passes_byte_for_byte(body, api):
    assert repaired(body, api=api) == body
    assert read(body, api=api).kinds == set()


def test_blank_lines_and_a_bom_are_left_out_since_the_sdk_parses_every_line():
    assert repaired(b"\xef\xbb\xbf" + FIRST + b"\n \r\n" + SECOND + DONE, api=None) == FIRST + SECOND + DONE


def test_glued_lines_are_taken_apart():
    assert repaired(FIRST.strip() + SECOND + DONE, api="ollama") == FIRST + SECOND + DONE


def test_the_error_gets_a_line_of_its_own_after_a_line_without_its_end():
    first, error = repaired(FIRST.strip(), api="ollama").splitlines(keepends=True)
    assert first == FIRST
    assert error.startswith(b'{"error":"the stream was cut off')


def test_an_error_that_a_relay_wrote_keeps_its_class():
    assert type(read(repaired(FIRST, api="ollama"), api="ollama").error) is wholestream.TruncatedError


def test_a_line_past_the_limit_is_refused_before_it_ends():
    def reads():
        yield FIRST
        yield from [b"x" * 100] * 4
        raise AssertionError("it read on")

    with pytest.raises(wholestream.EventTooLargeError) as raised:
        list(wholestream.deltas(reads(), max_event_bytes=300))
    assert raised.value.reply.text == "a"


def test_lines_of_another_service_pass_as_they_are():
    body = b'{"status":"pulling"}\n{"status":"success"}\n'
    assert repaired(body, api=None) == body
