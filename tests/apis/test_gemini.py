import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import wholestream
from tests import invariants, mutations
from tests.effort import tries
from tests.resume.script import Script
from tests.support import DONE, data, read, read_once, repaired, responder, summary
from wholestream import Finish
from wholestream.testing import FakeStream

URL = "http://llm.invalid/v1beta/models/flash:streamGenerateContent?alt=sse&key=secret"


def event(*parts, **fields):
    return data({"candidates": [{"content": {"role": "model", "parts": list(parts)}, **fields}]})


def agent(faults=()):
    return FakeStream("a é😀", api="gemini", reasoning="hm so", tool_calls=[("f", '{"a":1}')], faults=faults)


@tries(200)
@given(st.randoms(use_true_random=True))
def test_json_of_any_shape_gives_only_the_documented_errors(random):
    body = bytes(agent(["split_bytes"]))
    for _ in range(3):
        body = mutations.mutate(body, random)
    invariants.check(body, [77], api="gemini")


def test_a_healthy_stream_passes_and_nothing_but_json_reaches_the_sdk():
    first, *rest = agent()
    assert (
        repaired(b"".join([first, b": ping\n\n", b"data:\n\n", *rest, DONE]), api="gemini").split()
        == bytes(agent()).split()
    )


def test_a_heartbeat_in_a_cut_event_does_not_become_a_comment():
    [error] = repaired(b'data: {}{"candi', api="gemini").strip().splitlines()
    assert json.loads(error.removeprefix(b"data: "))["error"]["reason"] == "truncated"


def test_a_warning_that_would_look_like_a_failure_without_its_name_is_left_out():
    healthy = bytes(FakeStream("a b", api="gemini"))
    assert repaired(b'event: warning\ndata: {"code":429,"message":"retrying"}\n\n' + healthy, api="gemini") == healthy


def test_a_blocked_prompt_is_an_ending():
    seen = read(data({"promptFeedback": {"blockReason": "SAFETY"}}), api="gemini")
    assert seen.deltas == [Finish("content_filter")]
    assert seen.error is None
    assert seen.reply.to_history() == []


def test_the_history_keeps_each_signature_on_its_own_part():
    call, signed = (
        {"functionCall": {"name": "f", "args": {}}, "thoughtSignature": "A"},
        {"text": "", "thoughtSignature": "B"},
    )
    body = event({"text": "a"}) + event({"text": "b"}, call) + event(signed, finishReason="STOP")
    assert read(body, api="gemini").reply.to_history() == [{"role": "model", "parts": [{"text": "ab"}, call, signed]}]


def test_a_cut_is_told_in_googles_form(library):
    client = wholestream.wrap(
        library.Client(transport=library.MockTransport(responder(library, [event({"text": "a"})])))
    )
    response = client.post(URL, json={"contents": []})
    error = json.loads(response.text.rpartition("\n\ndata: ")[2])
    assert list(error) == ["error"]
    assert error["error"]["code"] == 502
    assert wholestream.report_of(response).model == "flash"
    assert type(read_once([response.content]).error) is wholestream.TruncatedError


def test_an_unstreamed_reply_is_repaired(library):
    handler = responder(library, [event({"text": "a\udcff"})[6:]], headers={"content-type": "application/json"})
    response = wholestream.wrap(library.Client(transport=library.MockTransport(handler))).post(
        "http://llm.invalid/v1/models/flash:generateContent", json={"contents": []}
    )
    assert response.json()["candidates"][0]["content"]["parts"] == [{"text": "a\ufffd"}]


def test_a_cut_reply_is_replayed():
    body = bytes(agent())
    for end in range(0, len(body), 7):
        seen = Script(body[:end], body).read("gemini", {"generationConfig": {"temperature": 0}})
        assert summary(seen.reply) == summary(read_once([body]).reply)
        assert seen.error is None


@pytest.mark.parametrize(
    "part", [{"text": "b"}, {"executableCode": {"code": "1"}}, {"codeExecutionResult": {"output": "1"}}]
)
def test_content_after_stop_opens_the_reply_again(part):
    body = event({"text": "a"}, finishReason="STOP") + event(part)
    assert type(read(body, api="gemini").error) is wholestream.TruncatedError
    assert read(body + event(finishReason="STOP"), api="gemini").error is None


def test_a_call_after_stop_changes_the_finish_reason():
    body = event({"text": "a"}, finishReason="STOP") + event({"functionCall": {"name": "f"}}, finishReason="STOP")
    assert read(body, api="gemini").reply.finish_reason == "tool_calls"


def test_an_empty_continuation_raises_and_sends_no_error_event():
    with pytest.raises(wholestream.TruncatedError):
        Script(b"").open("gemini", {"continuationToken": "dG9r"}, resume=0).read()
    assert b'"reason":"truncated"' in Script(b"").open("gemini", resume=0).read()


def piece(path, **value):
    return event({"functionCall": {"partialArgs": [{"jsonPath": path, **value}], "willContinue": True}})


BEGIN = event({"functionCall": {"name": "f", "willContinue": True}, "thoughtSignature": "s"})
END = event({"functionCall": {}})
FINISH = event({"text": ""}, finishReason="STOP")


def test_arguments_that_come_in_pieces_are_joined():
    pieces = [
        piece("$.to.city", stringValue="Ob", willContinue=True),
        piece("$.to.city", stringValue="an"),
        piece("$.seats[0].row", numberValue=3),
        piece("$.seats[1]", nullValue="NULL_VALUE"),
        piece("$['a.b']", boolValue=False),
    ]
    seen = read(b"".join([BEGIN, *pieces, END, event({"functionCall": {"name": "g"}}), FINISH]), api="gemini")
    arguments = {"to": {"city": "Oban"}, "seats": [{"row": 3}, None], "a.b": False}
    assert [call.parse() for call in seen.reply.tool_calls] == [arguments, {}]
    assert seen.kinds == set()
    parts = [
        {"functionCall": {"name": "f", "args": arguments}, "thoughtSignature": "s"},
        {"functionCall": {"name": "g"}},
    ]
    assert seen.reply.to_history() == [{"role": "model", "parts": parts}]


@pytest.mark.parametrize(
    "rest", [piece("$.a", numberValue=1), piece("$.a[9]", numberValue=1) + END, piece("a", numberValue=1) + END]
)
def test_a_call_whose_pieces_do_not_make_its_arguments_is_not_complete(rest):
    assert [call.complete for call in read(BEGIN + rest + FINISH, api="gemini").reply.tool_calls] == [False]


def test_grounding_citations_and_logprobs_are_joined():
    def described(n):
        grounding = {"groundingChunks": [{"uri": n}], "webSearchQueries": ["q"]}
        logprobs = {"chosenCandidates": [{"token": "a"}], "logProbabilitySum": -1}
        return event(
            {"text": "a"}, groundingMetadata=grounding, citationMetadata={"citations": [n]}, logprobsResult=logprobs
        )

    (candidate,) = read(described(1) + described(2) + FINISH, api="gemini").reply.native["candidates"]
    assert candidate["groundingMetadata"] == {"groundingChunks": [{"uri": 1}, {"uri": 2}], "webSearchQueries": ["q"]}
    assert candidate["citationMetadata"] == {"citations": [1, 2]}
    assert candidate["logprobsResult"] == {"chosenCandidates": [{"token": "a"}] * 2, "logProbabilitySum": -2}


@pytest.mark.parametrize("reason", ["IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"])
def test_an_image_filter_is_a_content_filter(reason):
    assert read(event(finishReason=reason), api="gemini").deltas == [Finish("content_filter")]


def test_calls_obey_the_limit():
    event = {"candidates": [{"content": {"parts": [{"functionCall": {"name": "f"}}] * 16_385}, "finishReason": "STOP"}]}
    assert "more than 16384 tool calls" in str(read_once([data(event)], api="gemini").error)


@pytest.mark.parametrize(("url", "outcome"), [(URL, "failed"), (URL.replace("alt=sse&", ""), None)])
def test_plain_json_is_read_only_if_events_were_asked_for(library, url, outcome):
    def answer(request):
        return library.Response(200, json={"error": {"code": 503, "message": "overloaded"}})

    reports = []
    client = library.Client(transport=library.MockTransport(answer))
    wholestream.wrap(client, api="gemini", on_end=reports.append).post(url, json={"contents": []})
    assert [report.outcome for report in reports] == ([outcome] if outcome else [])
