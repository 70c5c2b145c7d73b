import pytest

from tests.support import read
from wholestream._text.arguments import ArgumentsOnce, is_half_json
from wholestream.testing import FakeStream


@pytest.mark.parametrize(
    ("pieces", "wanted"),
    [
        (['{"a"', ":1}", '{"a":1}'], '{"a":1}'),
        (['{"a":1}', '\n{"a": 1}', '{"a":1}'], '{"a":1}'),
        (['{"a', '{"a":', '{"a":1}'], '{"a":1}'),
        (["{}", '{"a', '{"a":1}'], '{"a":1}'),
        (["{}", '{"a"', ":1}"], '{"a":1}'),
        (['{"a":', '{"a":', "1}}"], '{"a":{"a":1}}'),
        (['{"a":1}', '{"a":2}'], '{"a":1}{"a":2}'),
        (['{"a":1}', '{"a":true}'], '{"a":1}{"a":true}'),
        (['{"a":1}', '{"a"'], '{"a":1}{"a"'),
        ([], ""),
    ],
)
def test_arguments_change_only_if_they_plainly_repeat_themselves(pieces, wanted):
    notes = []
    once = ArgumentsOnce(notes.append, 100)
    assert [once.push(piece, last=False) for piece in pieces] == [""] * len(pieces)
    assert once.push("", last=True) == wanted
    assert bool(notes) == (wanted != "".join(pieces))


def test_arguments_past_the_limit_flow():
    once = ArgumentsOnce(pytest.fail, 3)
    assert [once.push(piece, last=False) for piece in ("{}", "{}", "{}")] == ["", "{}{}", "{}"]


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_the_fix_works_in_every_api(api):
    body = bytes(FakeStream("", api=api, tool_calls=[("f", '{"a": 1} {"a": 1}')] * 2))
    body = body.replace(b'"call_0"', b'""').replace(b'"call_1"', b"null")
    assert read(body, api=api).kinds == {"broken_call"}
    seen = read(body, api=api, fix=["tool_calls"])
    assert seen.kinds - {"structure"} == {"tool_calls"}
    assert [call.arguments for call in seen.reply.tool_calls] == ['{"a": 1}'] * 2
    assert len({call.id for call in seen.reply.tool_calls} - {""}) == 2


def test_held_arguments_come_before_an_error():
    seen = read(bytes(FakeStream("", tool_calls=[("f", '{"a": 1')], faults=["cut"])), fix=["tool_calls"])
    assert seen.error.reply.tool_calls[0].arguments == '{"a": 1'


def test_every_start_of_a_json_value_is_half_json():
    whole = '{"a": [1.5e3, -2, true, null], "b": "raw\nbreak \\ud83d \\u00e9 \\\\", "c": {}}'
    assert [end for end in range(1, len(whole)) if not is_half_json(whole[:end])] == []


@pytest.mark.parametrize("text", ["", " ", "{}", "7", "{'a': 1}", '{"a": 1,}', '{"a": 1}}', "pay(1)", '{"a": 1} {'])
def test_what_is_whole_or_can_never_be_json_is_not_half_json(text):
    assert not is_half_json(text)
