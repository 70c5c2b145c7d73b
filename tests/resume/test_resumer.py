import itertools
import logging
import sys
from unittest.mock import patch

import pytest

import wholestream
from tests.resume.script import OVERLOAD, Script, until
from tests.support import (
    APIS,
    DONE,
    SDK_APIS,
    SSE_APIS,
    STOP,
    chunk,
    create,
    data,
    read_once,
    replaying,
    summary,
    typed,
)
from wholestream._model import payload
from wholestream.testing import FakeStream

TEXT = "one two three four five six"
WHOLE = FakeStream(TEXT)
CUT = until(WHOLE, " five")
GREEDY = {"temperature": 0}


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("prefill", [False, True])
def test_without_a_fault_the_bytes_are_the_same(api, prefill):
    more = {} if api == "completions" else {"reasoning": "hm", "tool_calls": [("f", "{}")]}
    first, between = (b": hi\r\n\r\n", b": ping\n\n") if api in SSE_APIS else (b"", b"")
    body = first + between.join(FakeStream(TEXT, api=api, **more))
    out = Script(body).open(api, prefill=prefill).read()
    assert out == Script(body).open(api, resume=0).read()
    assert out == body or api == "gemini"  # its SDK cannot read a comment


def test_only_opening_events_and_calls_wait():
    events = list(FakeStream("a b", tool_calls=[("f", "{}")]))
    script = Script()
    response = script.library.Response(200, headers={"content-type": "text/event-stream"}, content=iter(events))
    transport = getattr(wholestream, script.library.__name__).Transport(
        script.library.MockTransport(lambda _: response), resume=1
    )
    request = script.library.Request("POST", "http://llm.invalid/chat/completions", json={"stream": True})
    pieces = [b"".join(events[:2]), events[2], b"".join(events[3:6]), events[6]]
    assert list(transport.handle_request(request).iter_raw()) == pieces


def test_a_retry_gives_the_ids_of_the_attempt_that_speaks():
    for api in SSE_APIS:
        opening = until(FakeStream("a", api=api), "a").rpartition(b"data:")[0].rpartition(b"\n\n")[0]
        seen = Script(opening, bytes(FakeStream("a", api=api)).replace(b"fake-1", b"fake-2")).read(api)
        assert seen.text == "a"
        assert seen.reply.id == "fake-2"


def test_a_replay_keeps_the_first_id_and_role_however_it_is_cut_into_events(caplog):
    again = chunk("one two thr", role="assistant") + chunk("ee four five s", role="assistant") + chunk("ix") + STOP
    repairs = []
    with caplog.at_level(logging.INFO, "wholestream"):
        response = Script(CUT, again).open("chat", GREEDY, on_repair=repairs.append)
        out = response.read()
    assert read_once([out]).text == TEXT
    assert out.count(b"assistant") == 1
    assert b'"id":"c"' not in out
    assert [repair.kind for repair in repairs] == ["resumed"]
    assert wholestream.report_of(response).attempts == 2
    assert "replay" in caplog.text


def test_half_a_character_is_given_up_only_after_the_last_attempt():
    cut = chunk(b"a\xc3")
    assert Script(cut, chunk("aé") + STOP).read("chat").text == "aé"
    assert Script(cut, 503).read("chat").text == "a\ufffd"


@pytest.mark.parametrize("first", [CUT, (CUT, "ReadError"), CUT + OVERLOAD])
def test_if_every_attempt_fails_the_app_gets_all_the_good_text_and_the_first_error(first):
    script = Script(first, 503, (until(WHOLE, " six"), "ReadTimeout"), chunk("one") + data({"error": {"code": 500}}))
    seen, alone = script.read("chat", GREEDY), Script(first).read("chat", resume=0)
    assert seen.text == TEXT
    assert repr(seen.error) == repr(alone.error)
    assert len(script.requests) == 4


def test_a_held_call_comes_before_the_error():
    cut = FakeStream("", tool_calls=[("f", '{"a": 1')], faults=["cut"])
    [call] = Script(cut, 503).read("chat").error.reply.tool_calls
    assert call.arguments == '{"a": 1'
    assert call.complete is False


@pytest.mark.parametrize(
    ("first", "request_fields"),
    [
        (CUT, {}),
        (chunk("a") + b"data: oops\n\n", GREEDY),
        (data({"error": {"code": 400, "message": "bad"}}), GREEDY),
        (chunk("a", finish="length") + DONE, GREEDY),
        (b"", {"tools": [{"type": "web_search"}]}),
        (b"", {"mcp_servers": [{}]}),
    ],
)
def test_what_cannot_safely_be_cured_is_not_sent_again(first, request_fields):
    script = Script(first, WHOLE)
    script.read("chat", request_fields)
    assert len(script.requests) == 1


def test_a_responses_reply_that_has_begun_is_not_replayed():
    script = Script(until(FakeStream("a b", api="responses"), "a"), FakeStream("a b", api="responses"))
    assert type(script.read("responses", GREEDY).error) is wholestream.TruncatedError
    assert len(script.requests) == 1


def test_a_rejoin_that_starts_over_repeats_nothing():
    whole = FakeStream(TEXT, api="responses")
    cut = until(whole, " two") + typed("keepalive", sequence_number=99)
    script = Script(cut, 503, whole)
    seen = script.read("responses", {"background": True, "tools": [{"type": "web_search"}]})
    assert seen.text == TEXT
    assert seen.error is None
    assert script.requests[2].url.params["starting_after"] == "4"


@pytest.mark.parametrize(
    "change", [(b'"signature":"one"', b'"signature":"two"'), (b'"thinking":"hm"', b'"thinking":"hm, no"')]
)
def test_signatures_and_blocks_are_never_mixed(change):
    events = list(FakeStream("a b", api="messages", reasoning="hm"))
    events.insert(3, typed("content_block_delta", index=0, delta={"type": "signature_delta", "signature": "one"}))
    seen = Script(until(events, "a"), b"".join(events).replace(*change)).read("messages", GREEDY)
    assert summary(seen.reply) == ("hm", "a", [], None)
    assert type(seen.error) is wholestream.TruncatedError


def test_a_replay_that_ends_early_is_discarded():
    seen = Script(CUT, FakeStream("one two")).read("chat", GREEDY)
    assert seen.reply.finish_reason is None
    assert type(seen.error) is wholestream.TruncatedError


def test_each_choice_is_matched():
    first = chunk("a") + chunk("x", index=1) + chunk(finish="stop")
    again = chunk("xy", index=1) + chunk("a", finish="stop") + chunk(index=1, finish="stop") + DONE
    seen = Script(first, again).read("chat", GREEDY | {"n": 2})
    assert [reply.text for reply in seen.reader.replies] == ["a", "xy"]
    assert seen.error is None


@pytest.mark.parametrize("read", [wholestream.repair, wholestream.arepair, wholestream.deltas, wholestream.adeltas])
def test_what_cannot_send_a_request_refuses_the_option(read):
    with pytest.raises(TypeError, match=r"cannot send.*wrap\(\)"):
        read(WHOLE, resume=1)


def test_prefill_needs_resume():
    with pytest.raises(ValueError, match="needs resume"):
        Script().open("chat", resume=0, prefill=True)


def test_a_rejoined_body_may_lack_its_last_blank_line():
    whole = FakeStream(TEXT, api="responses")
    cut = until(whole, " two")
    seen = Script(cut, bytes(whole).removeprefix(cut).rstrip()).read("responses", {"background": True})
    assert seen.text == TEXT
    assert seen.error is None
    assert seen.kinds == {"resumed", "framing"}


def test_the_repairs_of_a_discarded_attempt_are_not_reported():
    call = {"index": 0, "id": "a", "function": {"name": "f", "arguments": '{"a": "\udcff'}}
    repairs = []
    seen = Script(chunk(tool_calls=[call]), WHOLE).read("chat", on_repair=repairs.append)
    assert seen.text == TEXT
    assert [repair.kind for repair in repairs] == ["resumed"]
    assert seen.reader.report.repairs == repairs


def test_a_replay_counts_each_split_character_once():
    whole = FakeStream("é one é two é", faults=["split_bytes"])
    seen = Script(until(whole, " two"), whole).read("chat", GREEDY)
    assert seen.text == whole.text
    assert seen.reader.report.counts == {"split_character": 3, "resumed": 1}


def test_a_replay_matches_arguments_that_the_fast_path_took():
    *events, done = FakeStream("", tool_calls=[("f", "[1, 2, 3, 4, 5]")])
    first = b"".join(events) + chunk("x", index=1)
    again = first + chunk(index=1, finish="stop") + done
    assert Script(first, again).read("chat", GREEDY | {"n": 2}).error is None
    assert Script(first, again.replace(b" 4,", b" 9,")).read("chat", GREEDY | {"n": 2}).error is not None


@pytest.mark.parametrize("api", SDK_APIS)
@pytest.mark.parametrize("prefill", [False, True])
def test_an_event_is_parsed_once_and_plain_text_not_at_all(api, prefill):
    script = Script(FakeStream("word " * 500, api=api))
    with patch.object(payload, "read", side_effect=payload.read) as parse:
        assert script.read(api, prefill=prefill).text == "word " * 500
    parsed = [call.args[0] for call in parse.call_args_list if call.args[0].startswith(b"{")]
    assert len(set(parsed)) == len(parsed) < 12


def test_the_work_on_heartbeats_before_the_first_output_is_linear():
    def lines_run(heartbeats):
        reads, lines = [b": ping\n\n"] * heartbeats + list(WHOLE), itertools.count()
        client = wholestream.wrap(replaying(reads), resume=1)

        def trace(*_):
            next(lines)
            return trace

        stream, before = create(client), sys.gettrace()
        sys.settrace(trace)
        try:
            assert read_once(stream).text == TEXT
        finally:
            sys.settrace(before)
        return next(lines)

    assert lines_run(1000) < 11 * lines_run(100)
