import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wholestream._text.loops import Loops


def prose(length, seed=0):
    return "".join(random.Random(seed).choices("abcdefgh ,", k=length))


def found_at(text, size):
    """The end of the piece in which a loop is found."""
    loops = Loops()
    return next((end for end in range(size, len(text) + size, size) if loops.add(text[end - size : end])), None)


@given(st.integers(0, 9000), st.integers(1, 1024), st.integers(1, 20000))
def test_a_loop_is_found_as_soon_as_it_is_long_enough_however_it_is_cut(lead, unit, size):
    start = prose(lead) + "!"
    loop = ((prose(unit - 1, 1) + "x") * 8192)[:8192]
    assert found_at(start + loop + "!" + prose(9000), size) == -(-len(start + loop) // size) * size
    assert found_at(start + loop[:-1] + "!" + prose(9000), size) is None


def test_a_longer_unit_is_no_loop():
    assert found_at(prose(1025) * 30, 5) is None


@pytest.mark.parametrize("size", [1, 7, 5000])
@pytest.mark.parametrize(
    ("text", "is_loop"),
    [
        ('{"a": 1,' + " \n\t\r" * 128 + "}", True),
        ('{"a": 1,' + " " * 511 + "}", False),
        ('{"a": "' + " \n" * 900 + '"}', False),
        ('{"a": "\\"' + " " * 900 + '"}', False),
        ('{"a": "\\\\"' + " " * 900, True),
        ('Here it is:\n{"a": "' + " " * 900 + '"}', False),
        ('A 5" nail.' + "\n" * 512, True),
    ],
)
def test_white_space_is_a_loop_only_outside_a_json_string(text, is_loop, size):
    assert (found_at(text, size) is not None) == is_loop
