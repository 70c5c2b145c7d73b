"""Chat's `to_history()`."""

import dataclasses

import pytest

import wholestream
from tests.support import STOP, chunk, read

FUNCTION = {"name": "f", "arguments": "{}"}
CALL = {"id": "a", "type": "function", "function": FUNCTION}
WITH_CALL = chunk(tool_calls=[{"index": 0, **CALL}])
THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}


def message_of(body, reasoning=None, **options):
    (message,) = read(body + STOP, **options).reply.to_history(reasoning)
    return message


@pytest.mark.parametrize("name", ["reasoning_content", "reasoning", "thinking", "reasoning_text"])
@pytest.mark.parametrize(
    ("call", "reasoning", "goes_back"),
    [(WITH_CALL, None, True), (b"", None, False), (b"", True, True), (WITH_CALL, False, False)],
)
def test_reasoning_goes_back_under_its_own_name(name, call, reasoning, goes_back):
    message = message_of(b"".join(chunk(**{name: piece}) for piece in "hmm") + chunk("a") + call, reasoning)
    expected = {"role": "assistant", "content": "a"} | ({"tool_calls": [CALL]} if call else {})
    assert message == expected | ({name: "hmm"} if goes_back else {})


def test_a_vendors_fields_survive_and_what_a_request_may_not_hold_does_not():
    pieces = [
        {"index": 0, "id": "a", "function": {"name": "f", "arguments": "", "seal": "1"}, "unset": None},
        *({"index": 0, "function": {"arguments": text}} for text in "{ "),
        {"index": 0, "function": {"arguments": "}"}, "signature": "2"},
    ]
    body = chunk("a", annotations=[{"url": "u"}], channel="final", token_id=7) + chunk(opaque={"seal": "3"})
    call = CALL | {"function": {"name": "f", "arguments": "{ }", "seal": "1"}, "signature": "2"}
    reply = read(body + b"".join(chunk(tool_calls=[piece]) for piece in pieces) + STOP).reply
    assert reply.to_history() == [{"role": "assistant", "content": "a", "opaque": {"seal": "3"}, "tool_calls": [call]}]
    assert reply.tool_calls[0].native == call
    assert reply.to_message().keys() == {"role", "content", "tool_calls"}


def test_signed_thinking_is_joined_and_goes_back_unless_it_is_refused():
    def block(thinking, **fields):
        return {"type": "thinking", "thinking": thinking, **fields}

    sealed = {"type": "redacted_thinking", "data": "x"}
    pieces = [block("h"), block("m"), block("", signature="1"), sealed, block("so"), block("", signature="2")]
    body = b"".join(chunk(thinking_blocks=[piece]) for piece in pieces) + chunk("a")
    assert message_of(body)["thinking_blocks"] == [block("hm", signature="1"), sealed, block("so", signature="2")]
    assert message_of(body, reasoning=False) == {"role": "assistant", "content": "a"}


def test_thinking_that_came_as_a_part_goes_back_as_a_part():
    body = chunk([THINKING]) + chunk("a") + chunk("b")
    assert message_of(body)["content"] == [THINKING, {"type": "text", "text": "ab"}]
    assert message_of(body, reasoning=False)["content"] == "ab"


def test_a_think_block_goes_back_in_the_text_with_a_call():
    body = chunk("<think>hm</think>a")
    assert message_of(body + WITH_CALL, think_tags=True)["content"] == "<think>hm</think>a"
    assert message_of(body, think_tags=True)["content"] == "a"


def test_audio_goes_back_by_its_id():
    assert message_of(chunk(audio={"id": "au", "transcript": "a", "data": "AAAA"}))["audio"] == {"id": "au"}


def test_a_legacy_call_goes_back_in_its_own_form():
    assert message_of(chunk(function_call=FUNCTION)) == {
        "role": "assistant",
        "content": None,
        "function_call": FUNCTION,
    }


def test_a_broken_call_is_refused_with_the_reply_and_can_be_left_out():
    reply = read(
        chunk("a", tool_calls=[{"index": 0, "id": "a", "function": {"name": "f", "arguments": "{"}}]) + STOP
    ).reply
    with pytest.raises(wholestream.BrokenCallError) as raised:
        reply.to_history()
    assert raised.value.reply is reply
    assert dataclasses.replace(reply, tool_calls=[]).to_history() == [{"role": "assistant", "content": "a"}]
