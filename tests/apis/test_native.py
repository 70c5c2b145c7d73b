"""`Reply.native` and `to_history()`, in every API."""

import dataclasses
import json
import pickle
from base64 import b64encode

import pytest

import wholestream
from tests.corpus import CASES
from tests.support import APIS, STOP, chunk, data, holds, read, read_once, replaying, sdk_helper, typed
from wholestream.testing import FakeStream

CAPTURES = [
    name
    for name, case in CASES.items()
    if name.startswith(("servers", "vllm")) and case["api"] in ("responses", "messages") and "raises" not in case
]


def block(index, start, *deltas):
    events = [typed("content_block_delta", index=index, delta=delta) for delta in deltas]
    return [
        typed("content_block_start", index=index, content_block=start),
        *events,
        typed("content_block_stop", index=index),
    ]


@pytest.mark.parametrize("name", CAPTURES)
def test_native_holds_what_the_sdks_helper_reaches(name):
    api, body = CASES[name]["api"], CASES[name]["body"]
    final = sdk_helper(wholestream.wrap(replaying([body], api)), api).to_dict(mode="json", warnings=False)
    reply = read_once([body], api=api).reply
    assert holds(reply.native, final | {"usage": None})  # older helpers miss the counts that come last
    assert reply.id == final["id"]
    assert reply.model == final["model"]


def test_a_chat_reply_keeps_every_choice_and_field():
    def audio(raw, text):
        return chunk(audio={"id": "au", "data": b64encode(raw).decode(), "transcript": text})

    body = [
        *(chunk(reasoning=word, channel="analysis") for word in "abc"),
        *(chunk(word, extra={"logprobs": {"content": [{"token": word}]}}) for word in "de"),
        *(chunk(annotations=[{"url": url}], vendor_text=url) for url in "fg"),
        audio(b"1", "h"),
        audio(b"2", "i"),
        chunk("j", index=1, finish="length"),
        data({"choices": [], "usage": {"prompt_tokens": 1}, "citations": ["k"]}),
        STOP,
    ]
    message = {"role": "assistant", "content": "de", "reasoning": "abc", "channel": "analysis", "vendor_text": "fg"}
    message |= {"annotations": [{"url": "f"}, {"url": "g"}], "audio": {"id": "au", "data": "MTI=", "transcript": "hi"}}
    logprobs = {"content": [{"token": "d"}, {"token": "e"}]}
    assert read(b"".join(body)).reply.native == {
        "id": "c",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "usage": {"prompt_tokens": 1},
        "citations": ["k"],
        "choices": [
            {"index": 0, "finish_reason": "stop", "logprobs": logprobs, "message": message},
            {"index": 1, "finish_reason": "length", "message": {"role": "assistant", "content": "j"}},
        ],
    }


def test_a_messages_history_keeps_signatures_citations_and_the_servers_tools_in_order():
    usage = {"input_tokens": 1, "cache_read_input_tokens": 9, "output_tokens": 0}
    thoughts = [{"type": "thinking_delta", "thinking": word} for word in "abc"]
    body = [
        typed("message_start", message={"id": "m", "content": [], "usage": usage}),
        *block(0, {"type": "thinking", "thinking": ""}, *thoughts, {"type": "signature_delta", "signature": "s"}),
        *block(1, {"type": "redacted_thinking", "data": "x"}),
        *block(
            2,
            {"type": "server_tool_use", "input": {}},
            *({"type": "input_json_delta", "partial_json": c} for c in '{"q":1}'),
        ),
        *block(3, {"type": "text", "text": ""}),
        *block(4, {"type": "text", "text": "d"}, {"type": "citations_delta", "citation": {"n": 1}}),
        typed("message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 5, "input_tokens": None}),
    ]
    reply = read(b"".join(body), api="messages").reply
    content = [
        {"type": "thinking", "thinking": "abc", "signature": "s"},
        {"type": "redacted_thinking", "data": "x"},
        {"type": "server_tool_use", "input": {"q": 1}},
        {"type": "text", "text": "d", "citations": [{"n": 1}]},
    ]
    assert reply.to_history() == [{"role": "assistant", "content": content}]
    assert reply.native["usage"] == reply.usage.raw == usage | {"output_tokens": 5}


def test_a_replayed_delta_is_in_the_message_but_is_not_shown_again():
    deltas = [
        typed("content_block_delta", index=0, delta={"type": "text_delta", "text": t}, replayed=t != "z")
        for t in "abcz"
    ]
    reply = read(b"".join(deltas) + typed("message_stop"), api="messages").reply
    assert reply.text == "z"
    assert reply.native["content"][0]["text"] == "abcz"


@pytest.mark.parametrize("api", APIS)
def test_a_reply_is_a_snapshot_even_of_a_stream_that_is_cut(api):
    with wholestream.deltas(FakeStream("aa bb cc dd ee", api=api, faults=["cut"])) as reader:
        replies = []
        with pytest.raises(wholestream.TruncatedError):  # noqa: PT012
            for _ in reader.text():
                replies.append(reader.reply)
    for reply in replies:
        assert f'"{reply.text}"' in json.dumps(reply.native)
        assert f'"{reply.text}"' in json.dumps(reply.to_history())


def test_a_reply_is_still_a_plain_dataclass():
    reply = read(chunk("a", reasoning_details=[{"type": "reasoning.encrypted", "data": "x"}]) + STOP).reply
    assert reply == wholestream.Reply("a", finish_reason="stop")
    assert json.loads(json.dumps(dataclasses.asdict(reply)))["id"] == "c"
    assert "reasoning_details" in dataclasses.replace(reply, text="b").to_message()
    assert pickle.loads(pickle.dumps(reply)).native == reply.native


def test_a_responses_history_has_no_field_that_only_output_may_have():
    item = {"id": "s", "type": "shell_call_output", "output": [{"stdout": "a"}]}
    sent = item | {"created_by": "system", "output": [{"stdout": "a", "created_by": "system"}]}
    reply = read(typed("response.completed", response={"id": "r", "output": [sent]}), api="responses").reply
    assert reply.to_history() == [item]
    assert reply.native["output"] == [sent]


def test_an_images_annotations_go_back_to_interactions_inside_the_image():
    image, annotations = {"type": "image", "data": "AA=="}, [{"type": "url_citation", "url": "u"}]
    events = [
        {"event_type": "step.delta", "index": 0, "delta": image},
        {
            "event_type": "step.delta",
            "index": 0,
            "delta": {"type": "image_annotation_delta", "annotations": annotations},
        },
        {"event_type": "interaction.completed", "interaction": {"status": "completed"}},
    ]
    reply = read(b"".join(map(data, events)), api="interactions").reply
    assert reply.to_history() == [{"type": "model_output", "content": [image | {"annotations": annotations}]}]
