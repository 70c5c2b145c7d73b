"""A reply that ends inside a call's arguments fails by default."""

import pytest

import wholestream
from tests.resume.script import Script
from tests.support import (
    DONE,
    SDK_ERRORS,
    chunk,
    create,
    data,
    read,
    read_once,
    repaired,
    replaying,
    sdk,
    sdk_helper,
    sdk_loop,
    typed,
)
from wholestream.testing import FakeStream

HALF = '{"amount": 1'
WHOLE = '{"amount": 1500}'
SDK_APIS = ["chat", "responses", "messages"]
APIS = [*SDK_APIS, "converse", "cohere", "interactions"]  # those in which arguments come as pieces of text


def paying(api, arguments=HALF, faults=()):
    return FakeStream("", api=api, tool_calls=[("pay", arguments)], faults=faults)


def call(arguments, index=0, **fields):
    function = {"name": "pay", "arguments": arguments}
    return chunk(tool_calls=[{"index": index, "id": f"c{index}", "function": function} | fields])


def error_of(body, api="chat", **options):
    """The error with which `repair` ends a body."""
    reports = []
    repaired(bytes(body), api=api, on_end=reports.append, **options)
    return reports[0].error


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("faults", [[], ["length"]])
def test_half_a_call_fails_after_its_finish_reason(api, faults):
    body = bytes(paying(api, faults=faults))
    error = error_of(body, api)
    assert type(error) is wholestream.TruncatedError
    assert "'pay'" in str(error)
    assert ("raise the token limit" in str(error)) == bool(faults)
    assert error.retryable == (not faults)
    assert read(repaired(body, api=api), api=api).reply == read(body, api=api).reply


def test_a_relay_passes_on_that_asking_again_cannot_help():
    assert read(repaired(bytes(paying("chat", faults=["length"])))).error.retryable is False


@pytest.mark.parametrize("api", SDK_APIS)
@pytest.mark.parametrize("faults", [[], ["length"]])
def test_the_sdks_loop_and_its_helper_raise(api, faults):
    client = wholestream.wrap(replaying(paying(api, faults=faults), api))
    assert "'pay'" in str(sdk_loop(client, api)[1])
    with pytest.raises(SDK_ERRORS, match="'pay'"):
        sdk_helper(client, api)


def test_anthropics_helper_gets_no_message_stop():
    out = repaired(bytes(paying("messages")), api="messages")
    assert b"message_delta" in out
    assert b"message_stop" not in out


def test_the_usage_after_a_chat_finish_reason_goes_out_first():
    usage = data({"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 9}})
    out = repaired(call(HALF) + chunk(finish="length") + usage + DONE)
    assert out.startswith(call(HALF) + chunk(finish="length") + usage + b"event: error")


@pytest.mark.parametrize("api", APIS)
def test_only_a_limit_makes_half_a_call_of_one_without_arguments(api):
    events = [event for event in paying(api, "", ["length"]) if b'"{}"' not in event and b'"input":"' not in event]
    assert "'pay'" in str(error_of(b"".join(events), api))
    assert error_of(paying(api, ""), api) is None


@pytest.mark.parametrize(
    "body",
    [
        call(HALF) + chunk(finish="a_new_reason") + DONE,
        call(HALF) + call(WHOLE, 1) + chunk(finish="tool_calls") + DONE,
        call(HALF) + chunk(finish="stop"),
        call('{"code": "a\nb') + chunk(finish="stop") + DONE,
        call("") + chunk(finish="content_filter") + DONE,
        call("") + chunk(finish="model_length") + DONE,
        call("") + chunk(finish="tool_calls", extra={"native_finish_reason": "max_output_tokens"}) + DONE,
        call("{'amount': 1") + chunk(finish="length") + DONE,
        call('{"ok": True, "amount": 1') + chunk(finish="tool_calls") + DONE,
        call('{}{"amount": 1') + chunk(finish="tool_calls") + DONE,
        call(r'{"amount": 15, "re": "\d[a-z]') + chunk(finish="length") + DONE,
        chunk(function_call={"name": "pay", "arguments": HALF}, finish="function_call") + DONE,
        chunk(tool_calls=[{"index": 0, "id": "a", "custom": {"name": "pay", "input": "rm /t"}}], finish="length"),
    ],
)
def test_other_halves_fail_too(body):
    assert "tool call 'pay'" in str(error_of(body))


@pytest.mark.parametrize(
    "body",
    [
        call("{'amount': 1}") + chunk(finish="tool_calls") + DONE,
        call("{'amount': 1}") + chunk(finish="length") + DONE,
        call("{}") + chunk(finish="length") + DONE,
        call('{"say": "a 5" nail"}') + chunk(finish="tool_calls") + DONE,
        call('{"amount": 1}</tool_call>') + chunk(finish="tool_calls") + DONE,
        call("") + chunk("and then") + chunk(finish="length") + DONE,
        call("") + call(WHOLE, 1) + chunk(finish="length") + DONE,
        call(HALF)
        + chunk(finish="tool_calls")
        + chunk(tool_calls=[{"index": 0, "function": {"arguments": "}"}}])
        + DONE,
        chunk(HALF, finish="length") + DONE,
        chunk(tool_calls=[{"index": 0, "id": "a", "custom": {"name": "sh", "input": "{ ls"}}], finish="tool_calls"),
    ],
)
def test_what_is_not_half_a_call_passes_as_it_came(body):
    assert repaired(body) == body


@pytest.mark.parametrize("reason", ["STOP", "MAX_TOKENS"])
def test_a_gemini_call_whose_last_piece_never_comes_is_half(reason):
    def event(part, **fields):
        return data({"candidates": [{"content": {"parts": [part]}, **fields}]})

    begun, end = (
        event({"functionCall": {"name": "pay", "willContinue": True}}),
        event({"text": ""}, finishReason=reason),
    )
    assert "'pay'" in str(error_of(begun + end, "gemini"))
    assert error_of(begun + event({"functionCall": {}}) + end, "gemini") is None


def test_a_call_that_the_server_runs_is_not_judged():
    body = bytes(paying("messages", faults=["length"])).replace(b'"type":"tool_use"', b'"type":"server_tool_use"')
    assert repaired(body, api="messages") == body


def test_a_stream_that_need_not_end_must_still_end_its_call():
    assert "'pay'" in str(error_of(call(HALF), require_end=False))


@pytest.mark.parametrize("api", APIS)
def test_an_app_can_take_half_a_call(api):
    body = bytes(paying(api, faults=["length"]))
    assert repaired(body, api=api, require_whole_calls=False) == body


def test_an_unstreamed_reply_is_left_alone():
    client = wholestream.wrap(sdk(handler=paying("chat", faults=["length"]).respond))
    assert create(client, stream=False).choices[0].message.tool_calls[0].function.arguments == HALF


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("options", [{"resume": 0}, {"resume": 1}, {"resume": 1, "hold": "reply"}])
@pytest.mark.parametrize("faults", [[], ["length"]])
def test_the_iterators_mark_half_a_call_and_do_not_fail(api, options, faults):
    seen = Script(paying(api, faults=faults)).read(api, **options)
    assert seen.error is None
    assert seen.reader.report.outcome == "whole"
    assert [(call.arguments, call.complete) for call in seen.reply.tool_calls] == [(HALF, False)]


@pytest.mark.parametrize("api", APIS)
def test_reject_wins_where_it_applies(api):
    assert error_of(paying(api), api, reject=["broken_call"]).kind == "broken_call"
    assert type(error_of(paying(api, faults=["length"]), api, reject=["broken_call"])) is wholestream.TruncatedError


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("hold", [None, "reply"])
def test_resume_asks_again_unless_a_limit_was_the_cause(api, hold):
    script = Script(paying(api), paying(api, WHOLE), in_events=True)
    seen = read_once([script.open(api, hold=hold).read()], api=api)
    assert seen.reply.native == read_once(paying(api, WHOLE), api=api).reply.native

    script = Script(paying(api, faults=["length"]), paying(api, WHOLE), in_events=True)
    response = script.open(api, hold=hold)
    seen = read_once([response.read()], api=api)
    assert len(script.requests) == 1
    assert seen.reply.finish_reason == "length"
    assert "'pay'" in str(wholestream.report_of(response).error)


@pytest.mark.parametrize(
    ("ending", "status", "arguments"),
    [("completed", "completed", HALF), ("incomplete", "incomplete", WHOLE), ("incomplete", "completed", WHOLE)],
)
def test_a_responses_call_that_was_left_open_is_not_called_completed(ending, status, arguments):
    item = {"id": "f", "type": "function_call", "call_id": "c", "name": "pay", "arguments": "", "status": "in_progress"}
    body = (
        typed("response.created", response={"id": "r", "status": "in_progress", "output": []})
        + typed("response.output_item.added", output_index=0, item=item)
        + typed("response.function_call_arguments.delta", output_index=0, item_id="f", delta=arguments)
        + typed(f"response.{ending}", response={"id": "r", "status": status, "output": []})
    )
    events = list(create(wholestream.wrap(replaying([body], "responses"), require_whole_calls=False), "responses"))
    items = [event.item for event in events if hasattr(event, "item")] + events[-1].response.output
    assert "completed" not in [item.status for item in items]


@pytest.mark.parametrize("place", [b'"delta":" 1500}"', b'"type":"response.completed"'])
def test_a_responses_call_is_half_if_its_deltas_or_its_final_item_are(place):
    def halved(event):
        return event.replace(b" 1500}", b" 2") if place in event else event

    assert "'pay'" in str(error_of(b"".join(map(halved, paying("responses", WHOLE))), "responses"))


def test_the_iterators_believe_a_routers_note_that_a_limit_has_come():
    body = call("") + chunk(finish="tool_calls", extra={"native_finish_reason": "max_tokens"}) + DONE
    assert not read(body).reply.tool_calls[0].complete


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_call_after_an_early_message_stop_is_judged_when_it_has_ended(is_whole):
    arguments = '{"amount": 1500}' if is_whole else '{"amount": 1'
    start, *rest = FakeStream("", api="messages", tool_calls=[("pay", arguments)])
    out = b"".join(wholestream.repair([start, rest[-1], *rest], api="messages"))
    assert (b"cut off inside the arguments" in out) is not is_whole
