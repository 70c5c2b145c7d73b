import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from docs.recipes.vllm_token_ids import vocabulary
from tests.invariants import cut_at
from tests.support import HARD_TEXTS, STOP, chunk, read, read_once


def told(text, *tokens, field="content"):
    entries = [{"token": "", "logprob": 0, "bytes": list(token)} for token in tokens]
    return chunk(**{field: text}, extra={"logprobs": {"content": entries}})


@pytest.mark.parametrize("text", HARD_TEXTS)
@pytest.mark.parametrize("tokens_an_event", [1, 2, 3])
def test_token_ids_recover_what_a_server_decoded_token_by_token(tokenizer, text, tokens_an_event):
    ids = tokenizer.encode(text).ids
    batches = [ids[start : start + tokens_an_event] for start in range(0, len(ids), tokens_an_event)]
    body = b"".join(chunk(tokenizer.decode(batch), extra={"token_ids": batch}) for batch in batches) + STOP
    assert "\ufffd" in read(body).text
    seen = read(body, token_bytes=vocabulary(json.loads(tokenizer.to_str())).get, strict=True)
    assert seen.text == text
    assert seen.kinds == {"recovered_character"}


@given(st.text("a 你好😀é", max_size=8), st.lists(st.integers(0, 99), max_size=10), st.integers(1, 3))
def test_logprob_bytes_recover_any_cut(text, points, size):
    tokens = [token for token in cut_at(text.encode(), points) if token]
    batches = [tokens[start : start + size] for start in range(0, len(tokens), size)]
    events = [told("".join(token.decode("utf-8", "replace") for token in batch), *batch) for batch in batches]
    assert read_once([*events, STOP]).text == text


@pytest.mark.parametrize(
    ("events", "text"),
    [
        ([told("\ufffd\ufffd", b"\xe4\xbd"), told("\ufffd", b"\xa0")], "你"),
        ([told("", b"\xe4\xbd"), told("\ufffd", b"\xa0")], "你"),
        ([told("\ufffd", b"\xe4\xbd"), told("", b"\xa0")], "你"),
        ([told("\ufffd", b"\xe4"), told("", b"\xbd"), told("你", b"\xa0")], "你"),
        ([told("\ufffd你", b"</think>", b"\xe4\xbd", b"\xa0")], "你"),
        ([told("\ufffd", b"\xe4\xbd"), told("你\ufffd", b"\xa0\xe5"), told("好", b"\xa5\xbd")], "你好"),
    ],
)
def test_each_careless_decoding_is_recovered(events, text):
    seen = read(b"".join(events) + STOP)
    assert seen.text == text
    assert seen.kinds == {"recovered_character"}


@pytest.mark.parametrize("tokens_an_event", [1, 2, 3, 9])
@pytest.mark.parametrize("bytes_before_cut", [1, 2])
def test_sparkinfers_stray_replacement_before_the_whole_character_is_dropped(bytes_before_cut, tokens_an_event):
    """Built from the report in entrius/gittensor#1732 and #1734, not a recording. It does not say where tokens end."""

    def halves(character):
        data = character.encode()
        return [("\ufffd", data[:bytes_before_cut]), (character, data[bytes_before_cut:])]

    pieces = [("between", b"between"), (" **", b" **"), *halves("⌈"), ("m/", b"m/"), ("2", b"2"), *halves("⌉")]
    pieces.append(("**", b"**"))
    assert "".join(text for text, _ in pieces) == "between **\ufffd⌈m/2\ufffd⌉**"

    body = b""
    for start in range(0, len(pieces), tokens_an_event):
        texts, tokens = zip(*pieces[start : start + tokens_an_event], strict=True)
        body += told("".join(texts), *tokens)
    seen = read(body + STOP, strict=True)
    assert seen.text == "between **⌈m/2⌉**"
    assert seen.kinds == {"recovered_character"}


@pytest.mark.parametrize(
    ("events", "text"),
    [
        ([told("\ufffd", "你".encode())], "\ufffd"),
        ([told("a\ufffd", b"b\xe4\xbd"), told("\ufffd", b"\xff")], "a\ufffd\ufffd"),
        ([told("\ufffd", b"\xe4\xbd"), chunk("x"), told("\ufffd", b"\xa0")], "\ufffdx\ufffd"),
        ([told("\ufffd\ufffd", b"\xe4\xbd")], "\ufffd\ufffd"),
        ([told("\ufffd", [999]), told("\ufffd", ["x"])], "\ufffd\ufffd"),
    ],
)
def test_evidence_that_explains_nothing_changes_nothing(events, text):
    seen = read(b"".join(events) + STOP)
    assert seen.text == text
    assert seen.kinds == {"server_replacement"}


def test_a_withheld_character_goes_back_to_its_own_channel():
    seen = read(told("hm\ufffd", b"hm\xe4", field="reasoning") + told("ok", b"</think>", b"ok") + STOP)
    assert seen.reply.reasoning == "hm\ufffd"
    assert seen.text == "ok"


def test_a_withheld_character_comes_out_before_an_error():
    seen = read(told("a\ufffd", b"a\xe4"))
    assert seen.text == "a\ufffd"
    assert type(seen.error).__name__ == "TruncatedError"


def test_a_token_that_the_vocabulary_lacks_is_no_evidence():
    assert read(chunk("\ufffd", extra={"token_ids": [7]}) + STOP, token_bytes={}.__getitem__).text == "\ufffd"
