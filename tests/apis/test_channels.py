import pytest

import wholestream
from tests.support import STOP, chunk, read, read_once, repaired, typed
from wholestream._model.limits import MOST_OF_A_KIND


def test_half_a_character_never_leaks_into_another_channel():
    call = {"index": 0, "id": "a", "function": {"name": "f", "arguments": "\udca0"}}
    body = (
        chunk(reasoning="\udce4\udcbd") + chunk(b"\xa0") + chunk(index=1, reasoning="\udca0") + chunk(tool_calls=[call])
    )
    first, second = read(body + STOP).reader.replies
    assert [first.reasoning, first.text, first.tool_calls[0].arguments, second.reasoning] == ["\ufffd"] * 4


def test_held_text_comes_before_the_event_that_ends_it():
    assert repaired(chunk(b"a\xe4") + STOP) == chunk("a") + chunk("\ufffd") + STOP


def test_one_choice_finishing_leaves_anothers_bytes_held():
    body = chunk(b"\xc3", index=1) + chunk(finish="stop") + chunk(b"\xa9", index=1, finish="stop")
    assert read(body).reader.replies[1].text == "é"


def test_reasoning_under_both_names_is_given_up_once():
    assert read(chunk(reasoning="a\udce4", reasoning_content="a\udce4") + STOP).reply.reasoning == "a\ufffd"


@pytest.mark.parametrize(
    "delta",
    [
        lambda text: {"content": [{"type": "text", "text": text}]},
        lambda text: {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]},
        lambda text: {"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": text}]},
        lambda text: {"function_call": {"arguments": text}},
        lambda text: {"audio": {"transcript": text}},
    ],
)
def test_every_place_for_text_is_a_channel(delta):
    out = repaired(chunk(**delta("a\udcc3")) + chunk(**delta("\udca9\udcc3")) + STOP).decode()
    assert out.count("é") == 1
    assert out.count("\ufffd") == 1


@pytest.mark.slow
@pytest.mark.sweep
@pytest.mark.parametrize(
    ("api", "event"),
    [
        ("chat", lambda n: chunk(index=n)),
        ("chat", lambda n: chunk(tool_calls=[{"index": n}])),
        ("messages", lambda n: typed("content_block_delta", index=n, delta={"text": "\udce4"})),
        ("responses", lambda n: typed("response.output_item.added", item={"id": str(n)})),
        (
            "responses",
            lambda n: typed("response.audio.transcript.delta", item_id=str(n), output_index=None, delta="\udce4"),
        ),
    ],
)
def test_too_many_channels_are_refused_by_name(api, event):
    events = iter(range(MOST_OF_A_KIND * 2))
    error = read_once(map(event, events), api=api).error
    assert type(error) is wholestream.MalformedError
    assert f"more than {MOST_OF_A_KIND}" in str(error)
    assert next(events) == MOST_OF_A_KIND + 1


def test_an_ill_formed_id_is_mended_in_our_own_events_too():
    body = chunk(b"\xe4").replace(b'"id":"c"', b'"id":"\xff"')
    assert repaired(body).count('"id":"\ufffd"'.encode()) == 2
