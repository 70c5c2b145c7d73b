from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.invariants import cut_at
from tests.support import STOP, chunk, read, read_once, repaired
from wholestream._text.special_tokens import SpecialTokens

# Model-written sentences, chosen for letters that stand beside quotes, dashes and no-break spaces.
GOOD_TEXT = Path(__file__).with_name("good_text.txt").read_text(encoding="utf-8").splitlines()


def through(fix, pieces):
    seen = read_once([b"".join(map(chunk, pieces)) + STOP], fix=[fix])
    return seen.text, seen.kinds


def fixed(fix, text):
    """The result, which must be the same whole and a character an event."""
    assert through(fix, text) == through(fix, [text])
    return through(fix, [text])


def as_windows_1252(text):
    return "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in text.encode())


@pytest.mark.parametrize(
    ("sent", "wanted"),
    [
        ("<0xE4><0xBD><0xA0>好", "你好"),
        ("a<0x0A>b", "a\nb"),
        ("<0xf0><0x9f><0x98><0x80>", "😀"),
        ("<0xFF><0xC3><0xA9><0xE4>", "<0xFF>é<0xE4>"),
    ],
)
def test_byte_token_names_become_their_character(sent, wanted):
    assert fixed("byte_tokens", sent) == (wanted, {"byte_tokens"})


@pytest.mark.parametrize("text", ["<0xE4> is a byte", "<0xZZ>", "1 <0", "a<0xE4><0xB"])
def test_names_that_make_no_character_stay(text):
    assert fixed("byte_tokens", text) == (text, set())


def test_byte_tokens_cannot_break_the_json_of_arguments():
    call = {"index": 0, "id": "a", "function": {"name": "f", "arguments": '{"a":"<0x22><0xC3><0xA9>"}'}}
    assert read(chunk(tool_calls=[call]) + STOP, fix=["byte_tokens"]).reply.tool_calls[0].parse() == {"a": "<0x22>é"}


@pytest.mark.parametrize("garble", [as_windows_1252, lambda text: text.encode().decode("latin-1")])
@pytest.mark.parametrize(
    "text", ["café à São", "it’s 😀", "关于你好", "Über Größe", "Привет", "안녕", "voilà !", "«a»"]
)
def test_mojibake_is_undone(text, garble):
    assert fixed("mojibake", garble(text)) == (text, {"mojibake"})


@pytest.mark.parametrize("text", GOOD_TEXT)
def test_good_text_is_not_taken_for_mojibake(text):
    assert fixed("mojibake", text) == (text, set())
    for word in text.split(" "):
        assert fixed("mojibake", word) == (word, set())


@pytest.mark.parametrize(("sent", "wanted"), [("a<|im_end|>", "a"), ("a <|eot_id|></s>", "a "), ("a<eos>\n", "a\n")])
def test_a_stop_token_at_the_end_is_dropped(sent, wanted):
    assert fixed("special_tokens", sent) == (wanted, {"special_tokens"})


@pytest.mark.parametrize("text", ["<|im_end|> ends a turn", "a <|im_", "a<|im_end|><", "1 < 2"])
def test_a_stop_token_before_more_text_stays(text):
    assert fixed("special_tokens", text) == (text, set())


def test_a_run_of_stop_tokens_is_not_held_without_bound():
    fix = SpecialTokens(lambda kind: None)
    for _ in range(100):
        fix.push("</s>", last=False)
    assert fix.held == "</s>" * 8


@pytest.mark.parametrize("fix", ["byte_tokens", "mojibake", "special_tokens"])
def test_only_an_ambiguous_suffix_is_held(fix):
    assert read(chunk("a < b, 中") + chunk("!") + STOP, fix=[fix]).deltas[0].text == "a < b, 中"


PARTS = [
    "<0xE4>",
    "<0xBD>",
    "<0xA0>",
    "<0x",
    "<",
    "</s>",
    "<|im_end|>",
    " ",
    "a",
    "A",
    "Ã",
    "©",
    "å",
    "…",
    "³",
    "“",
    "é",
]


@pytest.mark.parametrize("fix", ["byte_tokens", "mojibake", "special_tokens"])
@given(st.lists(st.sampled_from(PARTS), max_size=14).map("".join), st.lists(st.integers(0, 99), max_size=8))
def test_a_fix_gives_the_same_result_at_any_cut(fix, text, points):
    assert through(fix, cut_at(text, points)) == through(fix, [text])


def test_line_separators_are_escaped_on_request():
    body = chunk("w") * 3 + chunk("a\u2028b\x85") + STOP
    assert repaired(body) == body
    assert repaired(body, fix=["line_separators"]) == body.replace("\u2028b\x85".encode(), rb"\u2028b\u0085")
