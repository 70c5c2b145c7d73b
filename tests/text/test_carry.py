import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.invariants import cut_at
from tests.support import STOP, chunk, read, read_once, repaired
from wholestream._text.carry import Carry

BYTES = st.lists(st.binary(max_size=3) | st.text(max_size=3).map(str.encode), max_size=10).map(b"".join)
POINTS = st.lists(st.integers(0, 5000), max_size=12)


def pushed(*pieces):
    notes = []
    carry = Carry(notes.append)
    return [*(carry.push(piece, last=False) for piece in pieces), carry.push("", last=True)], notes


@given(BYTES, POINTS, POINTS)
def test_text_equals_the_lenient_decoding_of_all_the_bytes(content, between_events, between_reads):
    body = b"".join(map(chunk, cut_at(content, between_events))) + STOP
    assert read_once(cut_at(body, between_reads)).text == content.decode("utf-8", "replace")


@given(BYTES, POINTS)
def test_no_whole_character_is_held_back(content, points):
    carry, sent, out = Carry(lambda kind: None), b"", ""
    for piece in cut_at(content, points):
        sent += piece
        out += carry.push(piece.decode("utf-8", "surrogateescape"), last=False)
        assert out.replace("\ufffd", "") == sent.decode("utf-8", "replace").replace("\ufffd", "")


@given(st.lists(st.sampled_from("a\ud83d\ude00\ud83e\udd14"), max_size=8).map("".join), POINTS)
def test_utf16_halves_are_joined_wherever_they_are_cut(halves, points):
    body = b"".join(map(chunk, cut_at(halves, points))) + STOP
    assert read_once([body]).text == halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def test_text_after_an_invalid_sequence_flows_at_once():
    assert pushed("a\udce4", "b", "c") == (["a", "\ufffdb", "c", ""], ["invalid_bytes"])


def test_bytes_held_at_the_end_are_given_up():
    assert pushed("a\udcf0\udc9f") == (["a", "\ufffd"], ["invalid_bytes"])


def test_a_split_replacement_character_is_the_servers_own():
    assert pushed("\udcef", "\udcbf\udcbd") == (["", "\ufffd", ""], ["split_character", "server_replacement"])


@pytest.mark.parametrize("pieces", [["\ud83d", "\udc80"], ["\ud83d\udc80"]])
def test_a_raw_byte_never_completes_a_utf16_pair(pieces):
    assert read(b"".join(map(chunk, pieces)) + STOP).text == "\ufffd\ufffd"


def test_a_rewritten_event_keeps_line_separators_escaped():
    assert len(repaired(chunk("\u2028\x85\udcff") + STOP).decode().splitlines()) == 6
