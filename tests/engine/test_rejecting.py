import pickle
from unittest.mock import patch

import pytest

import wholestream
from tests.support import (
    APIS,
    DONE,
    SDK_APIS,
    STOP,
    chunk,
    create,
    read,
    read_once,
    repaired,
    replaced,
    replaying,
    sdk,
    sdk_loop,
)
from wholestream._model import payload
from wholestream.testing import FakeStream

ALL = ["empty_reply", "broken_call", "loop"]
WITH_CALLS = [api for api in APIS if api != "completions"]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("text", ["", " \n"])
def test_an_empty_reply_is_reported_and_fails_only_if_it_is_named(api, text):
    body = bytes(FakeStream(text, api=api, reasoning="" if api == "completions" else "hm so"))
    reported, rejected = read(body, api=api), read(body, api=api, reject=["empty_reply"])
    assert reported.kinds == {"empty_reply"}
    assert reported.error is None
    assert repaired(body, api=api) == body
    assert rejected.error.kind == "empty_reply"
    assert rejected.error.retryable is True
    assert rejected.reply == reported.reply


@pytest.mark.parametrize(
    "body",
    [
        chunk(" ") + chunk(" ") + chunk("a") + STOP,
        chunk(refusal="no") + STOP,
        chunk(images=[{"url": "x"}]) + STOP,
        chunk(content=[{"type": "image"}]) + STOP,
        chunk(b"\xc3") + DONE,
        chunk(reasoning="hm", finish="length") + DONE,
        chunk(finish="content_filter") + DONE,
    ],
)
def test_any_output_or_another_ending_is_no_empty_reply(body):
    assert read(body, reject=ALL).error is None


@pytest.mark.parametrize(
    ("api", "normal", "reason"),
    [
        ("converse", b"end_turn", b"malformed_model_output"),
        ("gemini", b"STOP", b"MALFORMED_RESPONSE"),
        ("gemini", b"STOP", b"OTHER"),
        ("gemini", b"STOP", b"MALFORMED_FUNCTION_CALL"),
        ("chat", b'"stop"', b'"tool_calls"'),
        ("chat", b'"stop"', b'"a_new_reason"'),
        ("messages", b"end_turn", b"a_new_reason"),
        ("cohere", b"COMPLETE", b"A_NEW_REASON"),
    ],
)
def test_only_a_limit_or_a_filter_excuses_an_empty_reply(api, normal, reason):
    body = b"".join(replaced(event, normal, reason) for event in FakeStream("", api=api))
    assert read(body, api=api, reject=["empty_reply"]).error.kind == "empty_reply"
    assert read(bytes(FakeStream("", api=api, faults=["length"])), api=api, reject=ALL).error is None


def test_ollamas_answer_to_a_request_that_only_loads_the_model_is_no_empty_reply():
    body = bytes(FakeStream("", api="ollama")).replace(b'"stop"', b'"load"')
    assert read(body, api="ollama", reject=ALL).kinds == set()


@pytest.mark.parametrize("api", WITH_CALLS)
def test_a_healthy_reply_passes_byte_for_byte(api):
    for text in ("", "a b c"):
        body = bytes(FakeStream(text, api=api, reasoning="hm", tool_calls=[("f", '{"a": 1}')]))
        assert repaired(body, api=api, reject=ALL) == body


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_broken_call_raises_in_the_sdks_loop_after_the_text(api):
    client = replaying(FakeStream("so", api=api, tool_calls=[("f", '{"a": ')]), api)
    text, error = sdk_loop(wholestream.wrap(client, reject=["broken_call"]), api)
    assert text == "so"
    assert "broken_call" in str(error)


@pytest.mark.parametrize("api", APIS)
def test_a_loop_ends_the_stream_where_it_is_proved_and_only_if_it_is_named(api):
    stream = FakeStream("Well" + " again" * 2000, api=api)
    for reads in (stream, [bytes(stream)]):
        seen = read_once(reads, reject=["loop"])
        assert seen.error.kind == "loop"
        assert seen.kinds == {"loop"}
        assert len(seen.text) == 4 + 6 * 1366
    assert read_once(stream, reject=["empty_reply"]).kinds == set()


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize("fields", [{"reasoning": "hm " * 3000}, {"tool_calls": [("f", '{"a": [' + "1, " * 3000)]}])
def test_reasoning_and_arguments_can_loop_too(api, fields):
    assert read_once(FakeStream("", api=api, **fields), reject=["loop"]).error.kind == "loop"


def test_channels_are_not_mixed():
    body = b"".join(chunk(" " * 100) + chunk(f"{n}", index=1) + chunk(reasoning=f"{n}") for n in range(6))
    assert read_once([body], reject=["loop"]).error.kind == "loop"
    assert read_once([chunk(" " * 300) + chunk(reasoning=" " * 300) + STOP], reject=["loop"]).error is None


def test_a_loop_closes_the_connection_at_once(server):
    server.serve_and_hang([chunk("a")], chunk(" " * 100))
    with wholestream.wrap(sdk(url=server.url), reject=["loop"]) as client:
        stream = create(client)
        assert read_once(stream).error.kind == "loop"
        assert server.all_closed()


def test_the_kind_survives_a_relay_and_a_pickle():
    error = read(repaired(STOP, reject=ALL)).error
    assert type(error) is wholestream.RejectedError
    assert error.kind == "empty_reply"
    assert pickle.loads(pickle.dumps(wholestream.RejectedError(str(error)))).kind == "empty_reply"


def test_what_waits_for_a_verdict_comes_before_another_error():
    seen = read(chunk(" ") + b"data: oops\n\n", reject=ALL)
    assert seen.text == " "
    assert type(seen.error) is wholestream.MalformedError


@pytest.mark.parametrize("api", SDK_APIS)
def test_plain_text_stays_on_the_fast_path(api):
    stream = FakeStream(" ".join(map(str, range(500))), api=api)
    with patch.object(payload, "_read_strictly", side_effect=payload._read_strictly) as parse:
        assert read_once(stream, reject=ALL).text == stream.text
    assert 0 < parse.call_count < 12


def test_text_on_the_fast_path_does_not_overtake_an_event_that_waits():
    reads = [chunk(reasoning=text) for text in (" ", "\n", "hm")] + [chunk("a"), STOP]
    assert b"".join(wholestream.repair(reads, api="chat", reject=["empty_reply"])) == b"".join(reads)
