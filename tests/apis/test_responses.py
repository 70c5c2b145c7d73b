import json
import re

import openai
import pytest

import wholestream
from tests.support import create, data, read, read_once, repaired, replaying, sdk_helper, summary, typed
from wholestream import Finish, ServerError, Usage
from wholestream._apis.responses.events import reply_to_events
from wholestream.testing import FakeStream

AGENT = FakeStream("a b", api="responses", reasoning="hm", tool_calls=[("f", "{}"), ("g", '{"a":1}')])


def events_in(body):
    return [json.loads(line) for line in re.findall(rb"^data: (.*)", body, re.MULTILINE)]


WANTED = ("hm", "a b", [("call_0", "f", "{}"), ("call_1", "g", '{"a":1}')], "tool_calls")


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [(rb'"output_index":\d,', b""), (rb'"output_index":\d', b'"output_index":0'), (rb'"content_index":\d,', b"")],
)
def test_indexes_are_restored(pattern, replacement):
    broken = re.sub(pattern, replacement, bytes(AGENT))
    assert events_in(repaired(broken, api="responses")) == events_in(bytes(AGENT))


def test_ids_that_change_with_every_event_are_no_fault():
    body = b"".join(event.replace(b'"item_id":"', b'"item_id":"%d' % number) for number, event in enumerate(AGENT))
    assert repaired(body, api="responses") == body
    assert summary(read(body, api="responses").reply) == WANTED


def test_a_stream_that_resumes_in_the_middle_is_no_fault():
    body = b"".join(list(AGENT)[9:])
    assert repaired(body, api="responses") == body


@pytest.mark.parametrize(
    ("sent", "options", "wanted"),
    [
        ("é\udcff😀", {}, "é\ufffd😀"),
        ("<0xC3><0xA9> cafÃ© <|im_end|>", {"fix": ["byte_tokens", "mojibake", "special_tokens"]}, "é café "),
    ],
)
def test_the_closing_events_agree_with_the_deltas(sent, options, wanted):
    body = bytes(FakeStream(sent, api="responses", faults=["split_bytes"]))
    *deltas, text, part, item, completed = events_in(repaired(body, api="responses", **options))[3:]
    texts = [text["text"], part["part"]["text"], item["item"]["content"][0]["text"]]
    texts += [completed["response"]["output"][0]["content"][0]["text"], "".join(delta["delta"] for delta in deltas)]
    assert texts == [wanted] * 5


@pytest.mark.parametrize("kept", [rb"\.done|\.added|\.completed", rb"output_item\.done|\.completed", rb"\.completed"])
def test_text_that_comes_only_in_closing_events_is_read_once(kept):
    body = b"".join(event for event in AGENT if re.search(kept, event.partition(b"\n")[0]))
    body = re.sub(rb'"sequence_number":\d+,', b"", body)  # with them, it would be a stream that was joined
    assert summary(read(body, api="responses").reply) == WANTED


def test_a_json_reply_becomes_a_stream():
    body = json.dumps(events_in(bytes(AGENT))[-1]["response"], indent=2).encode()
    seen = read(body, api="responses")
    assert summary(seen.reply) == WANTED
    assert seen.kinds == {"body_mode"}
    assert seen.reply.finish_reason == "tool_calls"
    assert sdk_helper(wholestream.wrap(replaying([body], "responses")), "responses").output_text == "a b"


@pytest.mark.parametrize(("reason", "word"), [("max_output_tokens", "length"), ("content_filter", "content_filter")])
def test_the_ending_is_told_in_chats_words(reason, word):
    usage = {"input_tokens": 3, "output_tokens": 4}
    body = typed("response.incomplete", response={"incomplete_details": {"reason": reason}, "usage": usage})
    assert read(body, api="responses").deltas == [Finish(word), Usage(3, 4, usage)]


def test_an_error_event_is_forwarded_and_then_raised():
    event = typed("error", code="rate_limit", message="boom")
    assert repaired(event, api="responses").startswith(event + b"event: error\n")
    assert type(read(event, api="responses").error) is ServerError


def test_an_event_from_the_future_passes():
    first, *rest = AGENT
    body = b"".join([first, typed("response.hologram.delta", delta={"x": 1}), typed("new", a=1), *rest])
    assert repaired(body, api="responses") == body


def test_a_type_cannot_forge_an_event():
    forged = b'data: {"type":"response.x\\n\\ndata: forged.delta","delta":"\xe4"}' * 2 + b"\n\n"
    assert b"\ndata: forged" not in repaired(forged, api="responses")


def test_a_stream_that_is_joined_anywhere_passes_and_repeats_no_text():
    events = list(AGENT)
    for start in range(1, len(events)):
        body = b"".join(events[start:])
        text = "".join(event["delta"] for event in events_in(body) if event["type"] == "response.output_text.delta")
        seen = read_once([body], api="responses")
        assert b"".join(wholestream.repair([body])) == body
        assert seen.kinds == set()
        assert seen.text == text


def test_a_call_without_deltas_is_legal():
    events = [event for event in AGENT if b"arguments.delta" not in event]
    body = re.sub(rb'"sequence_number":\d+,', b"", b"".join(events))
    assert repaired(body, api="responses") == body
    assert summary(read(body, api="responses").reply) == WANTED


def test_a_reasoning_summary_may_differ_from_its_deltas():
    body = bytes(AGENT).replace(b'"delta":"hm"', b'"delta":"um"')
    assert repaired(body, api="responses") == body
    assert read(body, api="responses").kinds == set()


def test_a_keepalive_that_takes_a_number_is_no_break():
    events = [json.loads(re.search(rb"data: (.*)", event)[1]) for event in FakeStream("a b", api="responses")]
    events.insert(4, {"type": "keepalive"})
    events[3]["delta"] = "x"
    seen = read(b"".join(data(event | {"sequence_number": n}) for n, event in enumerate(events)), api="responses")
    assert seen.kinds == {"text_mismatch"}
    assert seen.error is None


def test_a_call_that_is_sent_again_after_its_end_is_one_call():
    events = list(FakeStream("", api="responses", tool_calls=[("f", "{}")]))
    body = b"".join(events[:-1] + events[1:])
    assert summary(read(body, api="responses").reply).calls == [("call_0", "f", "{}")]


def test_arguments_for_a_call_that_is_never_named_are_malformed():
    piece = typed("response.function_call_arguments.delta", item_id="x", output_index=0, delta="{}")
    error = read(piece + typed("response.completed", response={"output": []}), api="responses").error
    assert type(error) is wholestream.MalformedError


def test_a_nested_delta_is_a_channel():
    def output(**texts):
        return typed("response.shell_call_output_content.delta", output_index=0, command_index=0, delta=texts)

    out = repaired(output(stdout="\udcc3") + output(stderr="\udca9") + output(stdout="\udca9"), api="responses")
    assert [event["delta"] for event in events_in(out)[1:4]] == [{"stdout": ""}, {"stderr": "\ufffd"}, {"stdout": "é"}]


def items_in(body, step):
    events = events_in(repaired(body, api="responses"))
    return [event["item"] for event in events if event["type"] == f"response.output_item.{step}"]


def test_reasoning_is_not_taken_for_part_of_a_call_that_was_never_added():
    body = typed("response.function_call_arguments.delta", delta="{") + typed(
        "response.reasoning_text.delta", delta="hm"
    )
    assert [item["type"] for item in items_in(body, "added")] == ["reasoning"]


def test_a_call_that_is_added_after_its_first_delta_is_malformed():
    call = {"type": "function_call", "id": "fc", "call_id": "call_7", "name": "f", "arguments": ""}
    body = typed("response.function_call_arguments.delta", item_id="fc", delta="")
    body += typed("response.output_item.added", item=call) + typed("response.completed", response={})
    assert type(read(body, api="responses").error) is wholestream.MalformedError


def test_an_item_that_is_closed_without_its_type_gets_it():
    body = typed("response.output_item.added", output_index=0, item={"type": "message", "id": "m", "content": []})
    body += typed("response.output_item.done", output_index=0, item={"id": "m", "content": []})
    assert [item["type"] for item in items_in(body, "done")] == ["message"]


def test_text_that_was_held_back_does_not_make_the_numbers_go_down():
    body = typed("response.output_text.delta", sequence_number=0, delta="a\ud83d")
    body += typed("response.in_progress", sequence_number=1) + typed("response.completed", sequence_number=2)
    numbers = [event["sequence_number"] for event in events_in(repaired(body, api="responses"))]
    assert numbers == sorted(numbers)


def test_missing_text_is_delivered_into_a_part_of_its_own_kind():
    message = {"type": "message", "id": "m", "content": []}
    body = typed("response.output_item.added", output_index=0, item=message)
    body += typed("response.content_part.added", output_index=0, content_index=0, part={"type": "audio"})
    body += typed(
        "response.content_part.done", output_index=0, content_index=0, part={"type": "output_text", "text": "hi"}
    )
    events = events_in(repaired(body, api="responses"))
    assert [event["content_index"] for event in events if event.get("delta") == "hi"] == [1]


def test_a_strange_event_that_names_an_item_keeps_its_place():
    body = typed("response.search.started", item_id="ws") + typed("response.in_progress")
    kinds = [event["type"] for event in events_in(repaired(body, api="responses"))]
    assert kinds[:3] == ["response.created", "response.search.started", "response.in_progress"]


def test_a_call_that_was_closed_is_not_added_afterwards():
    call = {"type": "function_call", "id": "fc", "call_id": "call_7", "name": "f", "arguments": "{}"}
    done = typed("response.output_item.done", output_index=0, item=call)
    body = done + typed("response.function_call_arguments.done", output_index=0, arguments="{}") + done
    assert items_in(body, "added") == []


def test_arguments_under_the_index_of_a_message_go_to_the_call_with_their_id():
    call = {"type": "function_call", "id": "fc", "call_id": "call_7", "name": "f", "arguments": ""}
    body = typed("response.output_item.added", output_index=0, item={"type": "message", "id": "m", "content": []})
    body += typed("response.output_item.added", output_index=1, item=call)
    body += typed("response.function_call_arguments.delta", output_index=0, item_id="fc", delta="{}")
    events = events_in(repaired(body, api="responses"))
    assert [event["output_index"] for event in events if event.get("delta") == "{}"] == [1]


@pytest.mark.parametrize("left_out", [[1], [2], [3], [1, 2], [1, 3]])
def test_an_item_that_the_final_output_lacks_is_put_back_in_its_place(left_out):
    *events, final = events_in(bytes(AGENT))
    whole = final["response"]["output"]
    final["response"]["output"] = [item for position, item in enumerate(whole) if position not in left_out]
    out = repaired(b"".join(data(event, event["type"]) for event in [*events, final]), api="responses")
    assert events_in(out)[-1]["response"]["output"] == whole


def test_a_call_that_is_announced_late_has_arguments_for_the_helper_to_append_to():
    call = {"type": "function_call", "id": "fc", "call_id": "call_7", "name": "f"}
    body = typed("response.function_call_arguments.delta", item_id="fc", delta="{}")
    assert items_in(body + typed("response.output_item.done", item=call), "added")[0]["arguments"] == ""


def test_a_part_of_an_unknown_type_is_not_overwritten_with_the_deltas():
    message = {"type": "message", "id": "m", "content": [{"type": "audio"}]}
    body = typed("response.output_text.delta", item_id="m", delta="a")
    assert items_in(body + typed("response.output_item.done", item=message), "done") == [message]


def tool_searches(added_id, done_id):
    """Two at once, as the SDK's helper reads them."""
    items = [
        {"type": "tool_search_call", "id": f"ts_{n}", "execution": "client", "arguments": {"q": n}} for n in (0, 1)
    ]
    added = [item | {"call_id": added_id and f"{added_id}{n}"} for n, item in enumerate(items)]
    done = [item | {"call_id": f"{done_id}{n}", "status": "completed"} for n, item in enumerate(items)]
    events = [typed("response.created", response={"id": "r", "output": []})]
    events += [typed("response.output_item.added", output_index=n, item=item) for n, item in enumerate(added)]
    events += [typed("response.output_item.done", output_index=n, item=item) for n, item in enumerate(done)]
    return [*events, typed("response.completed", response={"id": "r", "output": done})]


@pytest.mark.filterwarnings("ignore:Pydantic serializer")  # openai 1 does not know the item
@pytest.mark.parametrize("provisional", ["call_tmp", None])
def test_a_tool_search_gets_the_call_id_that_it_is_closed_with(provisional):
    events, real = tool_searches(provisional, "call_real"), ["call_real0", "call_real1"]
    assert [item["call_id"] for item in items_in(b"".join(events), "done")] == real
    assert [call.id for call in read(b"".join(events), api="responses").reply.tool_calls] == real
    final = sdk_helper(wholestream.wrap(replaying(events, "responses")), "responses")
    assert [item.call_id for item in final.output] == real


def test_a_tool_search_whose_call_id_stays_passes_unchanged():
    events = tool_searches("call", "call")
    assert repaired(b"".join(events), api="responses") == b"".join(events)
    assert list(wholestream.repair(events, api="responses")) == events


def read_messages(*messages):
    output = [
        {"type": "message", "id": f"m{n}", "content": [{"type": "output_text", "text": text}], **fields}
        for n, (text, fields) in enumerate(messages)
    ]
    events = reply_to_events({"id": "r", "object": "response", "output": output}, cut=list)
    return read(b"".join(map(data, events)), api="responses").reply


def test_only_the_root_agents_text_is_the_answer():
    reply = read_messages(("notes", {"agent": {"agent_name": "/root/a"}}), ("yes", {"agent": {"agent_name": "/root"}}))
    assert reply.text == "yes"
    assert len(reply.to_history()) == 2


def test_commentary_is_shown_but_not_parsed():
    reply = read_messages(("Let me see. ", {"phase": "commentary"}), ('{"a":1}', {"phase": "final_answer"}))
    assert reply.text == 'Let me see. {"a":1}'
    assert reply.parse() == {"a": 1}
    assert read_messages(("Let me see.", {"phase": "commentary"})).parse(partial=True) == {}


def call_stated(deltas, closed, final):
    def item(arguments):
        return {"type": "function_call", "id": "f", "call_id": "c", "name": "go", "arguments": arguments}

    events = [
        typed("response.created", response={"id": "r", "output": []}),
        typed("response.output_item.added", output_index=0, item=item("")),
        *(typed("response.function_call_arguments.delta", output_index=0, item_id="f", delta=one) for one in deltas),
        typed("response.output_item.done", output_index=0, item=item(closed) | {"status": "completed"}),
        typed("response.completed", response={"id": "r", "output": [item(final)]}),
    ]
    return read(b"".join(events), api="responses")


@pytest.mark.parametrize(("closed", "final"), [('{"a":2}', '{"a":2}'), ('{"a":1}', '{"a":2}')])
def test_a_call_whose_arguments_are_stated_in_two_ways_cannot_be_run(closed, final):
    seen = call_stated(['{"a":1}'], closed, final)
    assert seen.kinds == {"text_mismatch"}
    assert seen.reply.tool_calls[0].complete is False


@pytest.mark.parametrize(("deltas", "closed"), [([], ""), (['{"a":2}'], '{"a":2}')])
def test_arguments_may_come_only_in_the_final_event_or_be_written_anew_there(deltas, closed):
    assert call_stated(deltas, closed, '{"a": 2}').reply.tool_calls[0].parse() == {"a": 2}


def without_opening(first):
    text = {"type": "output_text", "text": "Hi", "annotations": []}
    item = {"id": "msg_real", "type": "message", "role": "assistant", "status": "completed", "content": [text]}
    final = {"id": "resp_real", "status": "completed", "output": [item]}
    return [*first, typed("response.output_text.delta", delta="Hi"), typed("response.completed", response=final)]


@pytest.mark.parametrize(
    "first",
    [[], [typed("response.in_progress")], [typed("response.created", response={"id": "", "output": []})]],
)
def test_an_id_that_we_supply_never_replaces_the_servers(first):
    client = wholestream.wrap(replaying(without_opening(first), "responses"))
    final = list(create(client, "responses"))[-1].response
    assert final.id == "resp_real"
    assert final.output[0].id == "msg_real"
    assert read_once(create(client, "responses")).reply.id == "resp_real"
    assert sdk_helper(client, "responses").output_text == "Hi"


@pytest.mark.anyio
async def test_the_async_helper_is_known_too():
    client = wholestream.wrap(replaying(without_opening([]), "responses", is_async=True))
    async with client.responses.stream(model="m", input="") as stream:
        assert (await stream.get_final_response()).output_text == "Hi"


@pytest.mark.skipif(openai.__version__.startswith("1."), reason="this SDK cannot join a response")
def test_the_helper_is_known_when_it_joins_a_response():
    client = wholestream.wrap(replaying(without_opening([]), "responses"))
    with client.responses.stream(response_id="resp_real") as stream:
        assert stream.get_final_response().output_text == "Hi"


def test_a_closing_event_with_only_an_id_closes_the_item_that_has_had_none():
    created, *_, completed = FakeStream("a", api="responses")
    item = {"id": "msg_0", "content": [{"type": "output_text", "text": "a"}]}
    delta, done = typed("response.output_text.delta", delta="a"), typed("response.output_item.done", item=item)
    events = events_in(repaired(created + delta + done + completed, api="responses"))
    [closing] = [event for event in events if event["type"] == "response.output_item.done"]
    assert closing["output_index"] == 0
    assert closing["item"]["type"] == "message"


@pytest.mark.parametrize("overtaken", range(1, len(list(AGENT)) - 1))
def test_what_the_final_event_has_overtaken_goes_out_once(overtaken):
    *others, completed = AGENT
    body = b"".join([*others[:-overtaken], completed, *others[-overtaken:]])
    events = events_in(repaired(body, api="responses"))
    closed = [event["item"] for event in events if event["type"] == "response.output_item.done"]
    assert [item["name"] for item in closed if item["type"] == "function_call"] == ["f", "g"]
    assert "".join(event["delta"] for event in events if event["type"] == "response.output_text.delta") == "a b"
    assert summary(read(body, api="responses").reply)[1:] == WANTED[1:]


def test_a_known_id_counts_for_more_than_the_index_of_a_closed_item():
    def call(name, arguments):
        return {"id": name, "type": "function_call", "call_id": name, "name": name, "arguments": arguments}

    created, *_ = FakeStream("", api="responses")
    body = created + typed("response.output_item.done", output_index=0, item=call("f", "{}"))
    body += typed("response.output_item.added", item=call("g", ""))
    body += typed("response.function_call_arguments.delta", output_index=0, item_id="g", delta='{"a":1}')
    delta = events_in(repaired(body, api="responses", require_end=False))[-1]
    assert delta["delta"] == '{"a":1}'
    assert delta["output_index"] == 1


def test_a_final_item_whose_type_is_no_text_still_closes_its_call():
    _, *others, _, completed = FakeStream("", api="responses", tool_calls=[("f", "{}")])  # joined late, and left open
    body = b"".join(others) + completed.replace(b'"type":"function_call"', b'"type":[1]').replace(b'"id":"fc_0",', b"")
    assert [call.name for call in read(body, api="responses").reply.tool_calls] == ["f"]
