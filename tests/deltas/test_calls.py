"""Tool calls, as an agent meets them."""

import json

import pytest

import wholestream
from tests.support import DONE, chunk, read, read_once, typed
from wholestream import ToolCallDelta
from wholestream._apis.messages import events as messages
from wholestream._apis.responses import events as responses
from wholestream.testing import FakeStream

AGENT_APIS = pytest.mark.parametrize("api", ["chat", "responses", "messages"])
LIMITS = {
    "chat": (b'"finish_reason":"tool_calls"', b'"finish_reason":"length"'),
    "responses": (b"completed", b"incomplete"),
    "messages": (b'"stop_reason":"tool_use"', b'"stop_reason":"max_tokens"'),
}


def body_of(events):
    return b"".join(typed(event.pop("type"), **event) for event in map(dict, events))


def response_with(*items):
    return body_of(responses.reply_to_events({"id": "r", "object": "response", "output": list(items)}))


def assert_refused(reply):
    assert not reply.tool_calls[-1].complete
    for use in (reply.tool_calls[-1].parse, reply.to_message, reply.to_history):
        with pytest.raises(ValueError, match=r"'delete_files'.*not finished"):
            use()


@AGENT_APIS
def test_a_call_that_is_cut_anywhere_is_never_complete_with_other_arguments(api):
    events = list(FakeStream("", api=api, tool_calls=[("f", "{}"), ("delete_files", '{"under": "/tmp"}')]))
    begun = next(number for number, event in enumerate(events) if b"delete_files" in event)
    assert_refused(read_once(events[: begun + 1]).error.reply)
    for end in range(begun + 1, len(events)):
        first, call = read_once(events[:end]).reply.tool_calls
        assert first.parse() == {}
        assert not call.complete or call.parse() == {"under": "/tmp"}


@AGENT_APIS
def test_a_call_that_a_limit_stops_after_its_name_is_refused(api):
    events = [e for e in FakeStream("", api=api, tool_calls=[("delete_files", "")]) if b"input_json" not in e]
    assert read(b"".join(events), api=api).reply.tool_calls[0].parse() == {}
    assert_refused(read(b"".join(events).replace(*LIMITS[api]), api=api).reply)


@AGENT_APIS
def test_leaving_the_loop_early_leaves_the_call_unfinished(api):
    with wholestream.deltas([bytes(FakeStream("", api=api, tool_calls=[("delete_files", "{}")]))]) as reader:
        next(delta for delta in reader if isinstance(delta, ToolCallDelta))
    assert_refused(reader.reply)


@pytest.mark.parametrize(("arguments", "complete"), [("{}", True), ("", False)])
def test_done_without_a_finish_reason_completes_only_whole_arguments(arguments, complete):
    body = chunk(tool_calls=[{"index": 0, "id": "a", "function": {"name": "f", "arguments": arguments}}]) + DONE
    assert read(body).reply.tool_calls[0].complete is complete


@pytest.mark.parametrize("reason", ["stop", "eos", "end_turn", "stop_sequence", "STOP", "function_call"])
def test_every_normal_ending_completes_a_call_without_arguments(reason):
    body = chunk(tool_calls=[{"index": 0, "id": "a", "function": {"name": "f"}}], finish=reason) + DONE
    assert read(body).reply.tool_calls[0].parse() == {}


@pytest.mark.parametrize("api", ["messages", "converse", "cohere", "interactions"])
def test_arguments_that_follow_their_blocks_stop_are_not_lost(api):
    events = list(FakeStream("", api=api, tool_calls=[("pay", '{"amount":1500}')]))
    at = next(number for number, event in enumerate(events) if b"1500" in event)
    events[at : at + 2] = events[at + 1], events[at]
    assert read(b"".join(events), api=api).reply.tool_calls[0].parse() == {"amount": 1500}


@pytest.mark.parametrize("api", ["converse", "cohere", "interactions"])
def test_a_call_whose_arguments_came_before_its_start_is_refused(api):
    events = list(FakeStream("", api=api, tool_calls=[("delete_files", '{"under":"tmp"}')]))
    at = next(number for number, event in enumerate(events) if b"under" in event)
    events[at - 1 : at + 1] = events[at], events[at - 1]
    seen = read(b"".join(events), api=api)
    assert_refused(seen.reply)
    assert seen.kinds == {"broken_call"}


@AGENT_APIS
def test_arguments_can_be_shown_while_they_stream(api):
    seen = []
    with wholestream.deltas(
        FakeStream("", api=api, tool_calls=[("f", "{}"), ("g", '{"a": "x y", "b": [1]}')])
    ) as reader:
        for delta in reader:
            if isinstance(delta, ToolCallDelta) and delta.index == 1:
                seen.append(reader.reply.tool_calls[delta.index].parse(partial=True))
    assert seen == [{}, {}, {"a": "x"}, {"a": "x y"}, {"a": "x y"}, {"a": "x y", "b": [1]}]


def test_structured_output_can_be_shown_while_it_streams():
    with wholestream.deltas(FakeStream('{"a": "x y"}')) as reader:
        assert [reader.reply.parse(partial=True) for _ in reader.text()] == [{}, {"a": "x"}, {"a": "x y"}]
    assert reader.reply.parse() == {"a": "x y"}
    with pytest.raises(ValueError, match="invalid JSON"):
        wholestream.Reply('{"a": "x').parse()


@pytest.mark.parametrize(
    ("item", "arguments"),
    [
        ({"type": "shell_call", "action": {"commands": ["ls"]}, "environment": None}, {"commands": ["ls"]}),
        ({"type": "local_shell_call", "action": {"command": ["ls"]}}, {"command": ["ls"]}),
        ({"type": "apply_patch_call", "operation": {"path": "a"}}, {"path": "a"}),
        ({"type": "computer_call", "actions": [{"type": "click"}]}, [{"type": "click"}]),
        ({"type": "mcp_approval_request", "name": "f", "arguments": '{"a":1}'}, {"a": 1}),
        ({"type": "tool_search_call", "execution": "client", "arguments": {"q": "a"}}, {"q": "a"}),
        ({"type": "video_read_call", "execution": "client", "video_id": "v"}, {"video_id": "v"}),
    ],
)
def test_every_item_that_the_app_must_answer_is_a_call(item, arguments):
    item |= {"id": "i", "call_id": "c", "status": "completed"}
    reply = read(response_with(item), api="responses").reply
    [call] = reply.tool_calls
    assert call.id == "c"
    assert call.type == item["type"]
    assert call.parse() == arguments
    assert reply.finish_reason == "tool_calls"
    assert reply.to_history() == [item]
    with pytest.raises(ValueError, match=r"to_history\(\)"):
        reply.to_message()


@pytest.mark.parametrize(
    "items",
    [
        [{"type": "shell_call", "call_id": "c", "action": {}, "environment": {"type": "container_reference"}}],
        [{"type": "shell_call", "call_id": "c", "action": {}}, {"type": "shell_call_output", "call_id": "c"}],
        [{"type": "tool_search_call", "execution": "server", "arguments": {}}],
        [{"type": "web_search_call", "id": "w", "action": {}}],
    ],
)
def test_what_the_server_runs_is_no_call(items):
    reply = read(response_with(*items), api="responses").reply
    assert reply.tool_calls == []
    assert reply.finish_reason == "stop"
    assert reply.to_history() == items


def test_a_custom_tools_free_text_goes_back_in_either_form():
    item = {"type": "custom_tool_call", "call_id": "c", "name": "sh", "input": "ls -l", "status": "completed"}
    reply = read(response_with(item), api="responses").reply
    assert reply.to_history() == [item]
    assert reply.to_message()["tool_calls"] == [
        {"id": "c", "type": "custom", "custom": {"name": "sh", "input": "ls -l"}}
    ]


@pytest.mark.parametrize("falls_back", [True, False])
def test_an_incomplete_block_is_refused_unless_a_fallback_replaces_it(falls_back):
    cut = {"type": "tool_use", "id": "a", "name": "delete_files", "input": {"under": "/"}}
    rest = [{"type": "fallback", "to": {"model": "b"}}, {"type": "tool_use", "id": "b", "name": "f", "input": {}}]
    content = [cut, *rest] if falls_back else [cut]
    events = list(messages.reply_to_events({"id": "m", "model": "a", "content": content, "stop_reason": "tool_use"}))
    for event in events:
        if event["type"] == "content_block_stop" and event["index"] == 0:
            event["incomplete"] = True
        elif event.get("index"):
            event["index"] -= 1
    reply = read(body_of(json.loads(json.dumps(events))), api="messages").reply
    if falls_back:
        assert [call.id for call in reply.tool_calls] == ["b"]
        assert reply.model == "b"
        assert reply.to_history() == [{"role": "assistant", "content": rest}]
    else:
        assert_refused(reply)


@pytest.mark.parametrize(
    ("api", "old", "field"),
    [("responses", b'"type":"function_call"', "namespace"), ("messages", b'"type":"tool_use"', "toolset_name")],
)
def test_two_tools_of_one_name_differ_in_their_namespace(api, old, field):
    body = bytes(FakeStream("", api=api, tool_calls=[("delete", '{"id":1}')]))
    (plain,) = read(body, api=api).reply.tool_calls
    (call,) = read(body.replace(old, old + f',"{field}":"crm"'.encode()), api=api).reply.tool_calls
    assert plain.namespace is None
    assert call.namespace == "crm"
    assert call.native[field] == "crm"


@pytest.mark.parametrize(
    ("api", "place"),
    [
        ("chat", lambda native: native["choices"][0]["message"]["tool_calls"]),
        ("responses", lambda native: native["output"]),
        ("messages", lambda native: native["content"]),
        ("gemini", lambda native: native["candidates"][0]["content"]["parts"]),
    ],
)
def test_a_calls_native_form_is_its_place_in_the_native_reply(api, place):
    reply = read(bytes(FakeStream("", api=api, tool_calls=[("f", '{"a": "b c d"}'), ("g", "{}")])), api=api).reply
    assert [call.native for call in reply.tool_calls] == place(reply.native)[-2:]


def test_after_a_fallback_the_first_models_calls_and_thinking_are_left_out():
    def call(kind, call_id):
        return {"type": kind, "id": call_id, "name": "f", "input": {"a": 1}}

    kept = [
        call("server_tool_use", "s1"),
        {"type": "web_search_tool_result", "tool_use_id": "s1"},
        {"type": "text", "text": "So"},
    ]
    declined = [
        {"type": "thinking", "thinking": "hm"},
        call("tool_use", "a"),
        call("server_tool_use", "s2"),
        call("tool_use", ""),
    ]
    after = [{"type": "fallback", "to": {"model": "b"}}, {"type": "thinking", "thinking": "so"}, call("tool_use", "a")]
    events = messages.reply_to_events({"id": "m", "content": kept + declined + after, "stop_reason": "tool_use"})
    seen = read(body_of(json.loads(json.dumps(list(events)))), api="messages")
    assert [call.native for call in seen.reply.tool_calls] == after[-1:]
    assert "broken_call" not in seen.kinds
    assert seen.reply.to_history() == [{"role": "assistant", "content": kept + after}]
    assert seen.reply.native["content"] == kept + declined + after
