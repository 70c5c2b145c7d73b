import pytest

import wholestream
from tests.resume.script import OVERLOAD, Script, until
from tests.support import APIS, STOP, chunk, read_once, repaired
from wholestream.testing import FakeStream

WITH_REASONING = [api for api in APIS if api != "completions"]
LONG = "one two three four five six"


@pytest.mark.parametrize("api", APIS)
def test_the_app_gets_exactly_the_attempt_that_ends_well(api):
    second = bytes(FakeStream("another", api=api)).replace(b"fake-1", b"fake-2")
    cut = until(FakeStream(LONG, api=api), " five")
    assert Script(cut, (cut, "ReadError"), second).open(api, hold="reply").read() == second


@pytest.mark.parametrize("api", APIS)
def test_if_every_attempt_fails_the_app_gets_the_first_error_alone(api):
    first, longer = (until(FakeStream(LONG, api=api), word) for word in (" two", " six"))
    seen = Script(first, longer).read(api, hold="reply")
    assert seen.text == ""
    assert str(seen.error) == str(Script(first).read(api, resume=0).error)
    out = Script(first, longer).open(api, hold="reply").read()
    assert b"one" not in out.replace(b"done", b"")
    assert b"cut off" in out


@pytest.mark.parametrize("reject", [[], ["broken_call"]])
def test_a_reply_that_a_limit_has_ended_comes_with_its_finish_reason(reject):
    body = bytes(FakeStream("Paying", tool_calls=[("f", '{"a": ')])).replace(b'"tool_calls"}', b'"length"}')
    body = body.replace(b'"finish_reason":"tool_calls"', b'"finish_reason":"length"')
    script = Script(b"", body)
    out = script.open("chat", hold="reply", reject=reject).read()
    assert b"Paying" in out
    assert b'"finish_reason":"length"' in out
    assert len(script.requests) == 2


def test_nothing_is_delivered_before_the_end():
    script = Script(FakeStream(LONG), in_events=True)
    [piece] = script.open("chat", hold="reply").iter_raw()
    assert read_once([piece]).text == LONG


def test_many_heartbeats_do_not_use_up_the_room():
    script = Script(chunk("half") + b":\n\n" * 9000, FakeStream("a"), in_events=True)
    assert script.read("chat", hold="reply", max_event_bytes=50_000).text == "a"


def test_past_the_limit_the_stream_goes_on_live():
    script = Script(FakeStream(LONG, faults=["cut"]), FakeStream("another"), in_events=True)
    seen = script.read("chat", hold="reply", max_event_bytes=500)
    assert seen.text == LONG
    assert type(seen.error) is wholestream.TruncatedError
    assert len(script.requests) == 1


@pytest.mark.parametrize("api", WITH_REASONING)
def test_reasoning_is_held_and_the_answer_is_live(api):
    first, second = FakeStream(LONG, api=api, reasoning=LONG.upper()), FakeStream("b", api=api, reasoning="hm")
    assert Script(until(first, " SIX"), second).open(api, hold="reasoning").read() == bytes(second)
    pieces = list(Script(first, in_events=True).open(api, hold="reasoning").iter_raw())
    assert pieces[:2] == [until(first, "one"), until(first, " two").removeprefix(until(first, "one"))]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("hold", [None, "reply"])
@pytest.mark.parametrize("in_events", [False, True])
def test_an_empty_reply_is_asked_for_again(api, hold, in_events):
    script = Script(FakeStream(" ", api=api), FakeStream("a", api=api), in_events=in_events)
    seen = script.read(api, hold=hold, reject=["empty_reply"])
    assert seen.text == "a"
    assert seen.error is None
    assert seen.kinds == {"resumed"}


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_broken_call_is_asked_for_again_and_never_seen(api):
    first, second = (FakeStream("", api=api, tool_calls=[("f", text)]) for text in ('{"a": ', '{"a": 1}'))
    assert Script(first, second, in_events=True).open(api, reject=["broken_call"]).read() == bytes(second)


def test_a_loop_is_asked_for_again_only_if_none_of_it_was_delivered():
    looping = FakeStream("ab " * 3000)
    assert Script(looping, FakeStream("a")).read("chat", hold="reply", reject=["loop"]).text == "a"
    script = Script(looping)
    assert script.read("chat", {"seed": 1}, prefill=True, reject=["loop"]).error.kind == "loop"
    assert len(script.requests) == 1


def test_a_background_response_is_rejoined_while_it_is_held_and_sent_again_if_that_is_refused():
    whole = FakeStream(LONG, api="responses")
    cut, options = until(whole, " two"), {"hold": "reply", "reject": ["empty_reply"]}
    for later, methods in [([whole], ["POST", "GET"]), ([404, whole], ["POST", "GET", "POST"])]:
        script = Script(cut, *later)
        assert script.open("responses", {"background": True}, **options).read() == bytes(whole)
        assert [request.method for request in script.requests] == methods


def test_a_discarded_attempt_leaves_no_repairs():
    seen = Script(chunk(b"\xff") + OVERLOAD, chunk("a") + STOP).read("chat", hold="reply")
    assert seen.text == "a"
    assert seen.kinds == {"resumed"}


@pytest.mark.parametrize("options", [{"hold": "reply"}, {"resume_within": 9}])
def test_it_needs_resume(options):
    with pytest.raises(ValueError, match="needs resume"):
        repaired(b"", **options)
