import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wholestream import BrokenCallError, Reply, StreamError, ToolCall

STRINGS = st.text(st.sampled_from('a\n\t"\\é😀{],: \x00\ud83d'), max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | STRINGS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(STRINGS, inner, max_size=3),
    max_leaves=6,
)


@given(VALUES, st.booleans(), st.sampled_from([None, 1]))
def test_no_start_of_what_parse_takes_makes_a_partial_parse_raise(value, is_ascii, indent):
    text = json.dumps(["\n", value, value], ensure_ascii=is_ascii, indent=indent).replace('"\\n"', '"\n"')
    for whole in (text, json.dumps(value)):
        parsed = Reply(whole).parse()
        starts = [Reply(whole[:length]).parse(partial=True) for length in range(len(whole) + 1)]
        assert repr(starts[-1]) == repr(parsed)


@pytest.mark.parametrize(
    ("start", "parsed"),
    [
        ('{"code": "a\nb', {"code": "a\nb"}),
        ('{"code": "a\nb\\u00', {"code": "a\nb"}),
        ('{"code": "a\nb\\ud83d', {"code": "a\nb"}),
        ('{"code": "a\nb", "n": [1, tr', {"code": "a\nb", "n": [1]}),
        ('{"code": "a\nb", "ne', {"code": "a\nb"}),
        ("[" * 300, json.loads("[" * 300 + "]" * 300)),
    ],
)
def test_a_partial_parse_gives_what_has_arrived(start, parsed):
    assert ToolCall("a", "f", start, complete=False).parse(partial=True) == parsed


@pytest.mark.parametrize("text", ["Sure, here it is", '{"a": "\n", "b": oops', '"\n" and', '["\n"] 1'])
def test_what_can_never_be_json_still_raises(text):
    with pytest.raises(BrokenCallError) as raised:
        ToolCall("a", "f", text).parse(partial=True)
    assert isinstance(raised.value, ValueError)
    assert isinstance(raised.value, StreamError)
