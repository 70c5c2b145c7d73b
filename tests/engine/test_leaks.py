import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import wholestream
from tests.examples import ROOT
from tests.markup.writing import DIALECTS
from tests.support import (
    APIS,
    DONE,
    LIBRARIES,
    STOP,
    chunk,
    create,
    headers_at,
    helper_summary,
    read,
    read_once,
    replaying,
    responder,
    sdk,
    sdk_helper,
    sdk_loop,
    typed,
)
from wholestream._model import payload
from wholestream.testing import FakeServer, FakeStream

CASES = json.loads((ROOT / "tests/cases/leaks.json").read_text(encoding="utf-8"))
PATHS = {"chat": "/v1/chat/completions", "messages": "/v1/messages", "ollama": "/api/chat"}
FUNCTION = {"name": "f", "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}}}
MARKUP = DIALECTS["qwen"]([("f", {"n": 1})])
FIX = {"fix": ["leaked_calls"]}
http = LIBRARIES[0]


def tools_for(api, functions=(FUNCTION,)):
    if api == "messages":
        return [{"name": function["name"], "input_schema": function["parameters"]} for function in functions]
    return [{"type": "function", "function": function} for function in functions]


def relayed(reads, api="chat", request=(), **options):
    """The body that a wrapped client gets, and its report."""
    fields = {"model": "m", "messages": [], "max_tokens": 9, "stream": True, "tools": tools_for(api)} | dict(request)
    headers = headers_at(PATHS[api]) if fields["stream"] else {"content-type": "application/json"}
    with http.Client(transport=http.MockTransport(responder(http, reads, headers=headers))) as client:
        response = wholestream.wrap(client, **FIX | options).post(f"http://llm.invalid{PATHS[api]}", json=fields)
    return response.content, wholestream.report_of(response)


def calls_of(reply):
    return [[call.name, call.parse()] for call in reply.tool_calls]


@pytest.mark.parametrize("api", PATHS)
@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "finish" not in case])
def test_a_case_becomes_its_calls_or_passes_byte_for_byte(name, api, streams):
    case = CASES[name]
    texts = ("", case["output"]) if "field" in case else (case["output"], "")
    stream = FakeStream(texts[0], reasoning=texts[1], api=api)
    reads = list(stream) if streams else [json.dumps(read_once(stream).reply.native).encode()]
    request = {"tools": tools_for(api, case["tools"]), "tool_choice": case.get("tool_choice"), "stream": streams}
    request["messages"] = [{"role": "user", "content": case.get("prompt", "Hi")}]

    body, report = relayed(reads, api, request)
    assert relayed([b"".join(reads)], api, request)[0] == body
    if "calls" not in case:
        assert body == b"".join(reads)
        return
    seen = read(body, api=api)
    assert seen.text == case["text"]
    assert calls_of(seen.reply) == case["calls"]
    assert seen.reply.finish_reason == "tool_calls"
    assert "<" not in seen.reply.reasoning
    assert seen.kinds - {"body_mode"} == set()
    assert report.counts == {"leaked_calls": 1}
    assert len({call.id for call in seen.reply.tool_calls} - {""}) == len(case["calls"])


@pytest.mark.parametrize("api", PATHS)
@given(st.lists(st.sampled_from([*'<>[]{}"` \n', "<tool_call>", "<function=f>", "[TOOL_CALLS]", "name", "a b"])))
def test_text_without_a_call_passes_byte_for_byte(api, pieces):
    stream = FakeStream("".join(pieces), api=api, faults=["heartbeats"])
    assert relayed(stream, api)[0] == relayed(stream, api, fix=[])[0]


@pytest.mark.parametrize("api", ["chat", "messages"])
@pytest.mark.parametrize("prose", ["", "\n\n", "One moment.\n"])
def test_the_helper_gets_an_ordinary_call_and_no_empty_block(api, prose):
    client = wholestream.wrap(replaying(FakeStream(prose + MARKUP, api=api, reasoning="hm"), api), **FIX)
    request = {"extra_body": {"tools": tools_for(api)}}
    assert helper_summary(client, api, **request) == (prose.lstrip(), [["f", {"n": 1}]])
    final = sdk_helper(client, api, **request)
    if api == "messages":
        kinds = ["thinking", *["text"] * bool(prose.strip()), "tool_use"]
        assert final.stop_reason == "tool_use"
        assert [block.type for block in final.content] == kinds
    else:
        assert final.choices[0].finish_reason == "tool_calls"


def test_prose_is_delivered_at_once_and_is_not_parsed(monkeypatch):
    sent, parsed, read_json = [], [], payload._read_strictly
    monkeypatch.setattr(payload, "_read_strictly", lambda data: parsed.append(data) or read_json(data))
    words = ["a", " b", " <", "c>", *[" d"] * 50]

    def reads():
        for word in words:
            sent.append(word)
            yield chunk(word)
        yield STOP

    stream = create(wholestream.wrap(replaying(reads()), **FIX), tools=tools_for("chat"))
    assert [len(sent) for _ in stream][:5] == [1, 2, 4, 4, 5]
    assert len(parsed) < 5


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        (chunk(MARKUP, finish="length") + DONE, ["leaked_call"]),
        (chunk(MARKUP) + DONE, ["leaked_call"]),
        (
            chunk(MARKUP) + chunk(tool_calls=[{"index": 0, "id": "a", "function": {"name": "f"}}]) + STOP,
            ["leaked_call"],
        ),
        (
            chunk(tool_calls=[{"index": 0, "id": "a", "function": {"name": "f"}}]) + chunk(MARKUP) + STOP,
            ["leaked_call"],
        ),
        (chunk(reasoning=MARKUP) + chunk("No.") + STOP, []),
        (chunk("No.") + chunk(reasoning=MARKUP) + STOP, []),
        (chunk(MARKUP, finish="stop") + chunk(" is how.") + DONE, ["leaked_call"]),
    ],
)
def test_markup_stays_unless_it_is_the_normal_end_of_a_reply_without_a_call(body, kinds):
    out, report = relayed([body])
    assert out == body
    assert list(report.counts) == kinds


def test_a_cut_delivers_the_held_markup_before_its_error():
    seen = read(relayed(FakeStream(MARKUP, faults=["cut"]))[0])
    assert seen.text == MARKUP
    assert seen.reply.tool_calls == []
    assert type(seen.error) is wholestream.TruncatedError


def test_past_the_limit_the_markup_goes_out_as_text():
    stream = FakeStream(MARKUP)
    body, report = relayed(stream, max_event_bytes=400)
    assert body == bytes(stream)
    assert report.counts == {"leaked_call": 1}


def test_a_finish_reason_that_announces_the_call_is_no_longer_a_broken_call():
    body, report = relayed([chunk("So. " + MARKUP, finish="tool_calls") + DONE], reject=["broken_call"])
    assert read(body).text == "So. "
    assert calls_of(read(body).reply) == [["f", {"n": 1}]]
    assert report.counts == {"leaked_calls": 1}
    assert report.error is None


def test_each_choice_is_judged_apart():
    body = chunk(MARKUP[:9]) + chunk("Hi", index=1) + chunk(MARKUP[9:]) + chunk(index=1, finish="stop") + STOP
    replies = read(relayed([body], request={"n": 2})[0]).reader.replies
    assert [(reply.text, len(reply.tool_calls), reply.finish_reason) for reply in replies] == [
        ("", 1, "tool_calls"),
        ("Hi", 0, "stop"),
    ]


def test_signed_reasoning_keeps_its_markup():
    *opening, stop, delta, end = FakeStream("", reasoning=MARKUP, api="messages")
    signature = typed("content_block_delta", index=0, delta={"type": "signature_delta", "signature": "s"})
    reply = read(relayed([*opening, signature, stop, delta, end], "messages")[0], api="messages").reply
    assert reply.reasoning == MARKUP
    assert calls_of(reply) == [["f", {"n": 1}]]


def test_a_call_keeps_the_models_id_unless_the_conversation_has_it():
    def id_of(dialect, *messages):
        body, _ = relayed(FakeStream(DIALECTS[dialect]([("f", {})])), request={"messages": messages})
        return read(body).reply.tool_calls[0].id

    earlier = {"role": "tool", "tool_call_id": "functions.f:0", "content": ""}
    assert id_of("kimi") == "functions.f:0"
    assert id_of("kimi", earlier)[:5] == "call_"
    assert len(id_of("mistral")) == 9
    assert id_of("qwen") != id_of("qwen", earlier)


@pytest.mark.parametrize("api", APIS)
def test_reject_looks_in_every_api_and_loses_no_text(api):
    body = bytes(FakeStream("So. " + MARKUP, api=api))
    seen = read(body, api=api, reject=["leaked_call", "empty_reply"])
    assert seen.text == "So. " + MARKUP
    assert seen.error.kind == "leaked_call"
    assert seen.kinds == {"leaked_call"}
    assert read(body, api=api).kinds == set()


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_resume_asks_again_for_a_reply_that_is_only_markup(api):
    server = FakeServer(FakeStream(MARKUP, api=api), FakeStream("Fine.", api=api))
    client = wholestream.wrap(sdk(api, handler=server.respond), resume=1, reject=["leaked_call"])
    assert sdk_loop(client, api) == ("Fine.", None)


def test_markup_that_has_become_a_call_is_not_rejected():
    body, report = relayed(FakeStream("", reasoning=MARKUP), reject=["leaked_call", "empty_reply"])
    assert calls_of(read(body).reply) == [["f", {"n": 1}]]
    assert report.error is None


def delivered_after(reads, **options):
    """For each chunk that the app gets, how many reads had been made."""
    sent = []
    client = wholestream.wrap(replaying(sent.append(read) or read for read in reads), **FIX | options)
    return [len(sent) for _ in create(client, tools=tools_for("chat"))]


def test_what_one_channel_holds_goes_out_when_the_other_speaks():
    assert delivered_after([chunk(reasoning="a <"), chunk("b"), chunk("c"), STOP]) == [2, 2, 3, 4]


def test_prose_that_has_gone_out_does_not_count_towards_the_limit():
    reads = [*(chunk(f"a{n} <b> ") for n in range(50)), chunk(MARKUP[:20]), chunk(MARKUP[20:]), STOP]
    assert relayed(reads, max_event_bytes=1000)[1].counts == {"leaked_calls": 1}


def test_calls_that_the_model_gave_one_id_get_two():
    body, _ = relayed(FakeStream(DIALECTS["kimi"]([("f", {})] * 2)))
    assert len({call.id for call in read(body).reply.tool_calls}) == 2


def test_a_finish_reason_in_every_chunk_comes_once_after_the_calls():
    body, _ = relayed([chunk(MARKUP[:20], finish="stop"), chunk(MARKUP[20:], finish="stop"), DONE])
    assert [delta.reason for delta in read(body).deltas if isinstance(delta, wholestream.Finish)] == ["tool_calls"]


def test_a_rejected_reply_keeps_the_events_that_a_later_stage_held():
    reads = [chunk("```\n" + MARKUP), chunk(finish="stop"), DONE]
    assert relayed(reads, reject=["leaked_call"])[0].startswith(reads[0] + reads[1])


UNREAD = [
    'to=functions.f json\n{"n": 1}',
    "<|tool_call_start|>[f(n=1)]<|tool_call_end|>",
    "<tool_use>f</tool_use>" + " It is done." * 40,
    MARKUP + "\n<tool_response>1</tool_response>\nIt is done.",
]
REAL_CALL = chunk(tool_calls=[{"index": 0, "id": "a", "function": {"name": "f", "arguments": "{}"}}])


@pytest.mark.parametrize("text", UNREAD, ids=range(4))
@pytest.mark.parametrize("fix", [[], ["leaked_calls"]])
@pytest.mark.parametrize("prose", ["", "One moment. "])
def test_markup_that_names_a_tool_and_is_not_converted_is_rejected_however_it_is_cut(text, fix, prose):
    for reads in [chunk(prose + text)], map(chunk, prose + text):
        body, report = relayed([*reads, STOP], fix=fix, reject=["leaked_call"])
        assert read(body).text == prose + text
        assert report.error.kind == "leaked_call"


@pytest.mark.parametrize(
    ("body", "is_rejected"),
    [
        (chunk(reasoning=UNREAD[0]), True),
        (chunk(reasoning=UNREAD[0]) + chunk("No."), False),
        (chunk("So. ") + chunk(UNREAD[0]) + chunk(reasoning="Hm."), True),
        (chunk(UNREAD[0]) + REAL_CALL, False),
    ],
)
def test_a_name_in_markup_is_no_leak_beside_a_real_call_or_in_a_draft(body, is_rejected):
    _, report = relayed([body + STOP], reject=["leaked_call"])
    assert (report.error is not None) is is_rejected


@pytest.mark.parametrize("text", UNREAD, ids=range(4))
def test_resume_asks_again_for_a_reply_that_begins_with_markup_that_no_parser_reads(text):
    server = FakeServer(FakeStream(text), FakeStream("Fine."))
    client = wholestream.wrap(sdk("chat", handler=server.respond), resume=1, reject=["leaked_call"])
    chunks = create(client, tools=tools_for("chat"))
    assert "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices) == "Fine."


@pytest.mark.parametrize(("first", "second"), [("to", " be"), ("<h1", ">"), ("[1", "]."), ("<think", ">")])
def test_an_ordinary_beginning_waits_only_while_it_could_be_a_marker(first, second):
    reads = [chunk(first), chunk(second), chunk(" a"), STOP]
    assert delivered_after(reads, reject=["leaked_call"]) == [2, 2, 3, 4]
