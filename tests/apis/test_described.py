"""Ollama's, Converse, Cohere's and Interactions: what they share, and then what is particular to each."""

import json

import pytest

import wholestream
from tests.resume.script import Script, until
from tests.support import DESCRIBED_APIS, DONE, data, read, read_once, repaired, replaced
from wholestream._apis import APIS
from wholestream._testing.writing import frame_of
from wholestream.testing import FakeStream

any_api = pytest.mark.parametrize("api", DESCRIBED_APIS)
CALLS = [("f", '{"a":1}'), ("g", "{}")]


def body_of(api, *events):
    return b"".join(frame_of(event, APIS[api].wire) for event in events)


def changed(stream, old, new):
    return b"".join(replaced(frame, old, new) for frame in stream)


HISTORIES = {
    "ollama": [
        {
            "role": "assistant",
            "content": "a b",
            "thinking": "hm so",
            "tool_calls": [{"id": "call_0", "function": {"index": 0, "name": "f", "arguments": {"a": 1}}}],
        }
    ],
    "converse": [
        {
            "role": "assistant",
            "content": [
                {"reasoningContent": {"reasoningText": {"text": "hm so"}}},
                {"text": "a b"},
                {"toolUse": {"toolUseId": "call_0", "name": "f", "input": {"a": 1}}},
            ],
        }
    ],
    "cohere": [
        {
            "role": "assistant",
            "content": [{"type": "thinking", "thinking": "hm so"}, {"type": "text", "text": "a b"}],
            "tool_calls": [{"id": "call_0", "type": "function", "function": {"name": "f", "arguments": '{"a":1}'}}],
        }
    ],
    "interactions": [
        {"type": "thought", "summary": [{"type": "text", "text": "hm so"}]},
        {"type": "model_output", "content": [{"type": "text", "text": "a b"}]},
        {"type": "function_call", "id": "call_0", "name": "f", "arguments": {"a": 1}},
    ],
}


@any_api
def test_the_history_is_in_the_apis_own_form(api):
    reply = read_once(FakeStream("a b", api=api, reasoning="hm so", tool_calls=CALLS[:1])).reply
    assert reply.to_history() == HISTORIES[api]
    assert reply.finish_reason == "tool_calls"
    assert json.dumps(reply.tool_calls[0].native) in json.dumps(HISTORIES[api])


@any_api
def test_the_native_reply_reads_back_as_the_same_reply(api):
    reply = read_once(FakeStream("a b", api=api, reasoning="hm so", tool_calls=CALLS)).reply
    again = read_once([json.dumps(reply.native).encode()])
    assert again.reply == reply
    assert again.reply.native == reply.native
    assert again.error is None


@pytest.mark.parametrize(
    ("api", "old", "new"),
    [
        ("ollama", b'"prompt_eval_count":0,"eval_count":0', b'"prompt_eval_count":3,"eval_count":5'),
        ("converse", b'"inputTokens":0,"outputTokens":0', b'"inputTokens":3,"outputTokens":5'),
        ("cohere", b'"input_tokens":0,"output_tokens":0', b'"input_tokens":3,"output_tokens":5'),
        ("interactions", b'"completed"}', b'"completed","usage":{"total_input_tokens":3,"total_output_tokens":5}}'),
    ],
)
def test_usage_is_counted(api, old, new):
    usage = read(changed(FakeStream("a", api=api), old, new), api=api).reply.usage
    assert usage.input_tokens == 3
    assert usage.output_tokens == 5


@pytest.mark.parametrize(
    ("api", "old", "new", "reason"),
    [
        ("ollama", b'"stop"', b'"length"', "length"),
        ("ollama", b',"done_reason":"stop"', b"", "stop"),
        ("converse", b"end_turn", b"max_tokens", "length"),
        ("converse", b"end_turn", b"guardrail_intervened", "content_filter"),
        ("cohere", b"COMPLETE", b"MAX_TOKENS", "length"),
        ("interactions", b'"completed"', b'"incomplete"', "length"),
        ("interactions", b'"completed"', b'"requires_continuation"', "requires_continuation"),
    ],
)
def test_an_ending_that_is_no_failure_has_the_common_word(api, old, new, reason):
    seen = read(changed(FakeStream("a", api=api), old, new), api=api)
    assert seen.reply.finish_reason == reason
    assert seen.error is None
    assert seen.kinds == set()


@pytest.mark.parametrize(
    ("api", "old", "new", "retryable"),
    [
        ("cohere", b"COMPLETE", b"ERROR", False),
        ("cohere", b"COMPLETE", b"TIMEOUT", True),
        ("interactions", b'"completed"', b'"failed"', False),
    ],
)
def test_an_ending_that_says_that_the_reply_failed_is_an_error_and_passes_once(api, old, new, retryable):
    body = changed(FakeStream("a", api=api), old, new)
    seen = read(body, api=api)
    assert seen.text == "a"
    assert type(seen.error) is wholestream.ServerError
    assert seen.error.retryable == retryable
    assert body.startswith(repaired(body, api=api))


@pytest.mark.parametrize("api", ["converse", "cohere", "interactions"])
def test_half_a_call_is_reported_and_never_run(api):
    seen = read(bytes(FakeStream("", api=api, tool_calls=[("f", '{"a": 1')])), api=api)
    assert seen.kinds == {"broken_call"}
    with pytest.raises(wholestream.BrokenCallError):
        seen.reply.to_history()


@any_api
def test_two_calls_with_one_id_are_reported(api):
    body = changed(FakeStream("", api=api, tool_calls=CALLS), b"call_1", b"call_0")
    assert read(body, api=api).kinds == {"broken_call"}


@any_api
def test_an_opt_in_fix_gives_up_what_it_holds_before_the_ending(api):
    assert read(bytes(FakeStream("a <", api=api)), api=api, fix=["special_tokens"]).text == "a <"
    assert read(bytes(FakeStream("a </s>", api=api)), api=api, fix=["special_tokens"]).text == "a "


@pytest.mark.parametrize("api", ["ollama", "converse"])
def test_its_events_in_a_relays_own_sse_pass_untouched(api):
    first = next(wholestream.deltas(FakeStream("a", api=api), raw=True)).data
    assert repaired(data(first) + DONE, api=None) == data(first) + DONE


@pytest.mark.parametrize(
    ("api", "request_fields", "is_sent_again"),
    [
        ("converse", {"toolConfig": {"tools": [{"toolSpec": {"name": "f"}}, {"cachePoint": {}}]}}, True),
        ("converse", {"toolConfig": {"tools": [{"systemTool": {"name": "nova_grounding"}}]}}, False),
        ("converse", {"additionalModelRequestFields": {"tools": [{"type": "web_search_20250305"}]}}, False),
        ("interactions", {"tools": [{"type": "function", "name": "f"}]}, True),
        ("interactions", {"tools": [{"type": "code_execution"}]}, False),
        ("interactions", {"agent": "deep-research"}, False),
        ("interactions", {"background": True}, False),
    ],
)
def test_a_request_that_can_act_is_not_sent_again(api, request_fields, is_sent_again):
    script = Script(until(FakeStream("a b", api=api), "a"), FakeStream("c", api=api))
    seen = script.read(api, request_fields, hold="reply")
    assert seen.text == ("c" if is_sent_again else "a")
    assert len(script.requests) == (2 if is_sent_again else 1)


# Ollama.


def test_generate_has_its_texts_at_the_top():
    lines = [{"response": "", "thinking": "hm"}, {"response": "a\ud83d"}, {"response": "\ude00"}]
    body = b"".join(json.dumps({"model": "m", **line, "done": False}).encode() + b"\n" for line in lines)
    seen = read(body + b'{"model":"m","response":"","done":true,"context":[1,2]}\n', api=None)
    assert seen.reply.to_history() == [{"role": "assistant", "content": "a😀", "thinking": "hm"}]
    assert seen.reply.native["response"] == "a😀"
    assert seen.reply.native["context"] == [1, 2]


def test_arguments_that_a_gateway_leaves_as_text_become_an_object():
    healthy = bytes(FakeStream("", api="ollama", tool_calls=CALLS[:1]))
    assert repaired(healthy.replace(b'{"a":1}', rb'"{\"a\":1}"'), api="ollama") == healthy


def test_the_time_in_each_line_does_not_leave_the_fast_path():
    first, *rest = FakeStream("a b c d", api="ollama")
    reads = [first, *(line.replace(b":00Z", b":0%d.25Z" % n) for n, line in enumerate(rest))]
    with wholestream.deltas(reads) as reader:
        assert "".join(reader.text()) == "a b c d"
        assert len(reader._reader._transcript.entries) == 2


# Converse.


def delta(block, **fields):
    return {"contentBlockDelta": {"contentBlockIndex": block, "delta": fields}}


STOP = {"messageStop": {"stopReason": "end_turn"}}


def test_signed_and_redacted_reasoning_and_citations_go_back_as_boto3_takes_them():
    events = [
        delta(0, reasoningContent={"text": "hm"}),
        delta(0, reasoningContent={"signature": "sig"}),
        delta(1, reasoningContent={"redactedContent": "YQ=="}),
        delta(1, reasoningContent={"redactedContent": "Yg=="}),
        delta(2, text="\n\n"),
        delta(3, citation={"title": "t"}),
        delta(3, text="a"),
    ]
    [message] = read(body_of("converse", *events, STOP), api=None).reply.to_history()
    assert message["content"] == [
        {"reasoningContent": {"reasoningText": {"text": "hm", "signature": "sig"}}},
        {"reasoningContent": {"redactedContent": b"ab"}},
        {"citationsContent": {"content": [{"text": "a"}], "citations": [{"title": "t"}]}},
    ]


def test_novas_block_for_every_token_is_one_text_in_the_history():
    [message] = read(body_of("converse", delta(0, text="a"), delta(1, text=" b"), STOP), api=None).reply.to_history()
    assert message["content"] == [{"text": "a b"}]


def test_a_tool_that_bedrock_runs_is_no_call_but_stays_in_the_history():
    call, result = {"toolUseId": "t", "name": "nova_grounding", "type": "server_tool_use"}, {"toolUseId": "t"}
    events = [
        {"contentBlockStart": {"contentBlockIndex": 0, "start": {"toolUse": call}}},
        delta(0, toolUse={"input": '{"q":1}'}),
        {"contentBlockStart": {"contentBlockIndex": 1, "start": {"toolResult": result}}},
        delta(1, toolResult=[{"text": "found"}]),
    ]
    seen = read(body_of("converse", *events, STOP), api=None)
    assert seen.reply.tool_calls == []
    assert seen.reply.finish_reason == "stop"
    assert seen.kinds == set()
    assert seen.reply.to_history()[0]["content"] == [
        {"toolUse": call | {"input": {"q": 1}}},
        {"toolResult": result | {"content": [{"text": "found"}]}},
    ]


def test_an_exception_that_comes_as_an_ordinary_event_fails_the_reply():
    seen = read(body_of("converse", delta(0, text="a"), {"throttlingException": {"message": "slow"}}), api=None)
    assert seen.text == "a"
    assert type(seen.error) is wholestream.ServerError
    assert seen.error.retryable is True


# Cohere.


def test_a_tool_plan_is_reasoning_and_goes_back_under_its_own_name():
    start, *rest = FakeStream("", api="cohere", tool_calls=[("f", "")])
    plan = body_of("cohere", {"type": "tool-plan-delta", "delta": {"message": {"tool_plan": "I will"}}})
    reply = read(start + plan + b"".join(rest), api=None).reply
    [message] = reply.to_history()
    assert reply.reasoning == "I will"
    assert message["tool_plan"] == "I will"
    assert message["tool_calls"][0]["function"] == {"name": "f", "arguments": "{}"}


# Interactions.


def step(index, start, *deltas):
    return [
        {"event_type": "step.start", "index": index, "step": start},
        *({"event_type": "step.delta", "index": index, "delta": one} for one in deltas),
        {"event_type": "step.stop", "index": index},
    ]


COMPLETED = {"event_type": "interaction.completed", "interaction": {"id": "i", "status": "completed"}}


def test_signatures_searches_and_annotations_stay_in_their_steps():
    events = [
        *step(0, {"type": "thought"}, {"type": "thought_signature", "signature": "sig"}),
        *step(1, {"type": "google_search_call", "id": "s"}, {"type": "google_search_call", "arguments": {"q": 1}}),
        *step(
            2,
            {"type": "model_output", "content": [{"type": "text", "text": "a"}]},
            {"type": "text", "text": " b"},
            {"type": "text_annotation_delta", "annotations": [{"url": "u"}]},
        ),
    ]
    reply = read(body_of("interactions", *events, COMPLETED), api=None).reply
    assert reply.text == "a b"
    assert reply.tool_calls == []
    assert reply.id == "i"
    assert reply.to_history() == [
        {"type": "thought", "signature": "sig"},
        {"type": "google_search_call", "id": "s", "arguments": {"q": 1}},
        {"type": "model_output", "content": [{"type": "text", "text": "a b", "annotations": [{"url": "u"}]}]},
    ]


def test_a_call_that_starts_with_its_arguments_has_them():
    events = step(0, {"type": "function_call", "id": "c", "name": "f", "arguments": {"a": 1}})
    reply = read(body_of("interactions", *events, COMPLETED), api=None).reply
    assert reply.tool_calls[0].parse() == {"a": 1}
    assert reply.finish_reason == "tool_calls"


def test_ollamas_last_line_needs_only_its_reason():
    body = bytes(FakeStream("a b", api="ollama")).replace(b'"done":true,', b"")
    assert b'"done":true' not in body
    assert repaired(body, api="ollama") == body
    assert read(body, api="ollama").reply.finish_reason == "stop"


@pytest.mark.parametrize(
    "line", [b'{"error parsing tool call":"a stray comma"}', b'{"errorMessage":"a stray comma","done":true}']
)
def test_ollamas_error_under_another_key_gets_the_key_that_its_sdk_knows(line):
    first, *_ = FakeStream("a b", api="ollama")
    text, error = repaired(first + line + b"\n", api="ollama").splitlines(keepends=True)
    assert text == first
    assert "a stray comma" in json.loads(error)["error"]
