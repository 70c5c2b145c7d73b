import sys

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

import wholestream
from tests.invariants import cut_at
from tests.support import STOP, chunk, read_once
from wholestream import Finish, ReasoningDelta, TextDelta
from wholestream._text import graphemes

POINTS = st.lists(st.integers(0, 99), max_size=12)


@pytest.mark.parametrize(
    ("sent", "reasoning", "text"),
    [
        ("<think>1 << 2 </thin </think>a <think>b</think>", "1 << 2 </thin ", "a <think>b</think>"),
        ("\n<think>\nhm\n</think>\n\na", "\nhm\n", "\n\n\na"),
        ("<thinker>", "", "<thinker>"),
        (" <thi", "", " <thi"),
    ],
)
@given(points=POINTS)
def test_only_a_leading_think_block_is_reasoning(sent, reasoning, text, points):
    reply = read_once([*map(chunk, cut_at(sent, points)), STOP], think_tags=True).reply
    assert reply.reasoning == reasoning
    assert reply.text == text


@given(
    st.lists(st.sampled_from(["👨‍👩‍👧", "🇯🇵", "e\u0301", "\u1112\u1161\u11ab", "👍🏽", "a", "\r\n"]), max_size=8),
    POINTS,
)
def test_no_delta_ends_inside_a_grapheme(characters, points):
    seen = read_once([*map(chunk, cut_at("".join(characters), points)), STOP], graphemes=True)
    assert [found for delta in seen.deltas[:-1] for found in regex.findall(r"\X", delta.text)] == characters


def test_the_end_of_the_reasoning_comes_before_the_answer():
    seen = read_once([chunk("<think>hm</think>ok"), STOP], think_tags=True, graphemes=True)
    assert seen.deltas == [ReasoningDelta("h"), ReasoningDelta("m"), TextDelta("o"), TextDelta("k"), Finish("stop")]


def test_held_text_comes_out_before_an_error():
    assert read_once([chunk("<thi")], think_tags=True, graphemes=True).error.reply.text == "<thi"


def test_endless_combining_marks_are_not_held_without_bound():
    seen = read_once([chunk("e"), *[chunk("\u0301" * 10)] * 100, STOP], graphemes=True)
    assert seen.text == "e" + "\u0301" * 1000
    assert max(len(delta.text) for delta in seen.deltas[:-1]) <= graphemes.LONGEST + 10


def test_a_missing_extra_is_named(monkeypatch):
    graphemes.splitter.cache_clear()
    monkeypatch.setitem(sys.modules, "regex", None)
    with pytest.raises(ImportError, match=r"\[graphemes\]"):
        wholestream.deltas([], graphemes=True)


@pytest.mark.parametrize(
    ("reads", "wanted"),
    [
        ([chunk("h"), chunk("m</th"), chunk("ink>a")], ("hm", "a")),
        ([chunk("<think>hm</think>a")], ("hm", "a")),
        ([chunk("never closed")], ("never closed", "")),
        ([chunk(reasoning="hm"), chunk("a")], ("hm", "a")),
    ],
)
def test_an_implicit_think_block_needs_no_opening_tag(reads, wanted):
    reply = read_once([*reads, STOP], think_tags="implicit").reply
    reasoning, text = wanted
    assert reply.reasoning == reasoning
    assert reply.text == text
