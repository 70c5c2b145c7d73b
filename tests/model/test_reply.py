import pytest

import wholestream
from tests.support import STOP, chunk, create, read, sdk
from wholestream import Reply, ToolCall
from wholestream.testing import FakeStream


def call(arguments, **fields):
    return chunk(tool_calls=[{"index": 0, "id": "a", "function": {"name": "f", "arguments": arguments}, **fields}])


def test_the_message_goes_back_through_the_sdk_in_a_tool_calling_loop(server):
    turns = iter(
        [FakeStream("", tool_calls=[("weather", '{"city":"서울"}')], faults=["split_bytes"]), FakeStream("Sunny")]
    )
    server.script = lambda exchange: exchange.reply(next(turns))
    history = [{"role": "user", "content": "Weather?"}]
    with sdk(url=server.url) as client:
        while history[-1]["role"] != "assistant":
            with wholestream.deltas(create(client, messages=history)) as reader:
                list(reader)
            history.append(reader.reply.to_message())
            history += [
                {"role": "tool", "tool_call_id": c.id, "content": c.parse()["city"]} for c in reader.reply.tool_calls
            ]
    function = {"name": "weather", "arguments": '{"city":"서울"}'}
    assert server.requests[1].json["messages"][1:] == [
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "call_0", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "call_0", "content": "서울"},
    ]
    assert history[-1] == {"role": "assistant", "content": "Sunny"}


def test_vendor_fields_go_back():
    signature, sealed = {"google": {"thought_signature": "s"}}, {"type": "reasoning.encrypted", "data": "x"}
    pieces = [{"text": "h", "signature": ""}, {"text": "m"}, {"text": "m"}, {"signature": "sig"}]
    body = b"".join(
        chunk(reasoning=piece.get("text"), reasoning_details=[{"type": "reasoning.text", "index": 0, **piece}])
        for piece in pieces
    )
    message = read(
        body + chunk(reasoning_details=[sealed] * 2) + call("{}", extra_content=signature) + STOP
    ).reply.to_message()
    assert message["reasoning_details"] == [
        {"type": "reasoning.text", "index": 0, "text": "hmm", "signature": "sig"},
        sealed,
        sealed,
    ]
    assert message["tool_calls"][0]["extra_content"] == signature


def test_a_refusal_goes_back():
    assert read(chunk(refusal="no") + STOP).reply.to_message() == {"role": "assistant", "content": "", "refusal": "no"}


@pytest.mark.parametrize("body", [call('{"a":') + STOP, call(""), call("") + chunk(finish="length")])
def test_an_incomplete_call_is_refused_by_name(body):
    with pytest.raises(ValueError, match="tool call 'f'"):
        read(body).reply.to_message()


@pytest.mark.parametrize(
    ("arguments", "parsed", "sent"),
    [
        ("", {}, "{}"),
        (r'{"\ud83d": ["a\ude00"]}', {"\ufffd": ["a\ufffd"]}, '{"\ufffd": ["a\ufffd"]}'),
        (r'{"a":  "\ud83d\ude00\\ud83d"}', {"a": "😀\\ud83d"}, r'{"a":  "\ud83d\ude00\\ud83d"}'),
        ('{"a": "\n"}', {"a": "\n"}, r'{"a": "\n"}'),
    ],
)
def test_arguments_are_parsed_and_sent_back_well_formed(arguments, parsed, sent):
    tool_call = ToolCall("a", "f", arguments)
    assert tool_call.parse() == parsed
    assert Reply(tool_calls=[tool_call]).to_message()["tool_calls"][0]["function"]["arguments"] == sent


def test_deeply_nested_arguments_are_a_value_error():
    with pytest.raises(ValueError, match="tool call 'f'"):
        ToolCall("a", "f", "[" * 200_000).parse()
