"""What every API checks in a tool call."""

import json

import pytest

import wholestream
from tests.support import DONE, chunk, data, helper_summary, read, repaired, replaying
from wholestream.testing import FakeStream

WITH_CALLS = ["chat", "responses", "messages", "gemini"]
FIX = {"fix": ["tool_calls"]}


def calling(api, *arguments):
    return bytes(FakeStream("", api=api, tool_calls=[("f", text) for text in arguments]))


@pytest.mark.parametrize("api", WITH_CALLS)
@pytest.mark.parametrize("arguments", ["[1]", '"a"', "7"])
def test_arguments_that_are_no_object_are_a_broken_call(api, arguments):
    body = calling(api, arguments)
    assert read(body, api=api).kinds == {"broken_call"}
    assert repaired(body, api=api) == body


@pytest.mark.parametrize("api", WITH_CALLS)
def test_two_calls_with_one_id_are_broken_until_the_fix_gives_the_second_its_own(api):
    body = calling(api, '{"a":1}', '{"a":2}').replace(b"call_1", b"call_0")
    assert read(body, api=api).kinds == {"broken_call"}
    fixed = read(body, api=api, **FIX)
    first, second = fixed.reply.tool_calls
    assert first.id == "call_0"
    assert second.parse() == {"a": 2}
    assert "broken_call" not in fixed.kinds
    history = json.dumps(fixed.reply.to_history())
    assert history.count('"call_0"') == 1
    assert history.count(f'"{second.id}"') == 1
    if api != "gemini":
        client = wholestream.wrap(replaying([body], api), **FIX)
        assert helper_summary(client, api)[1] == [["f", {"a": 1}], ["f", {"a": 2}]]


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_the_fix_gives_empty_arguments_as_an_object(api):
    reply = read(calling(api, "", '{"a":1}'), api=api, **FIX).reply
    assert [call.arguments for call in reply.tool_calls] == ["{}", '{"a":1}']
    assert '"arguments": ""' not in json.dumps(reply.native)


@pytest.mark.parametrize(("reason", "arguments"), [("tool_calls", "{}"), ("length", "")])
def test_only_a_normal_finish_shows_that_a_call_has_no_arguments(reason, arguments):
    body = chunk(tool_calls=[{"index": 0, "id": "a", "function": {"name": "f"}}], finish=reason) + DONE
    assert read(body, **FIX).reply.tool_calls[0].arguments == arguments


@pytest.mark.parametrize(
    ("api", "body"),
    [
        ("chat", chunk("a", finish="stop", extra={"native_finish_reason": "MALFORMED_FUNCTION_CALL"})),
        ("chat", chunk("a", finish="malformed_function_call")),
        ("messages", bytes(FakeStream("a", api="messages")).replace(b"end_turn", b"MALFORMED_FUNCTION_CALL")),
        ("gemini", data({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]})),
    ],
)
def test_a_finish_reason_can_say_that_a_call_has_failed(api, body):
    assert read(body, api=api).kinds == {"broken_call"}
