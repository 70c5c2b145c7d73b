"""Rules that depend on what was asked, and streams that hold more than one reply."""

import itertools
import re

import pytest

import wholestream
from tests.resume.script import Script
from tests.support import read
from wholestream.testing import FakeStream


def counting_chunks(api):
    numbers = itertools.count(1)
    return re.sub(rb'"index":0', lambda _: b'"index":%d' % next(numbers), bytes(FakeStream("a b c", api=api)))


@pytest.mark.parametrize("api", ["chat", "completions", "gemini"])
def test_if_one_choice_was_asked_for_every_chunk_is_of_choice_0(api):
    seen = Script(counting_chunks(api)).read(api, resume=0)
    assert seen.text == "a b c"
    assert seen.error is None
    assert seen.kinds == {"structure"}
    assert len(seen.reader.replies) == 1


@pytest.mark.parametrize(
    ("api", "asked"),
    [
        ("chat", {"n": 5}),
        ("completions", {"prompt": ["a", "b"]}),
        ("gemini", {"generationConfig": {"candidateCount": 5}}),
    ],
)
def test_if_several_were_asked_for_the_indexes_stay(api, asked):
    assert Script(counting_chunks(api)).open(api, asked, resume=0, require_end=False).read() == counting_chunks(api)


def test_a_post_that_has_lost_its_first_events_is_not_taken_for_a_joined_stream():
    events = list(FakeStream("a b c", api="responses"))
    for start in (1, 2, 3, 6, 9):
        assert Script(b"".join(events[start:])).read("responses", resume=0).text == "a b c"
    assert type(Script(b"".join(events[4:])).read("responses", resume=0).error) is wholestream.MalformedError


@pytest.mark.parametrize("api", ["responses", "messages"])
@pytest.mark.parametrize("kept", [5, None])
def test_a_second_reply_is_malformed_even_under_the_same_id(api, kept):
    events = list(FakeStream("a b", api=api))
    seen = read(b"".join(events[:kept] + events), api=api)
    assert seen.text == "a b"
    assert type(seen.error) is wholestream.MalformedError


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_an_opening_event_that_is_repeated_before_any_output_is_harmless(api):
    first, *rest = FakeStream("a b", api=api)
    assert read(b"".join([first, first, *rest]), api=api).error is None
