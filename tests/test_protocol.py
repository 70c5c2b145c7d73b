"""The sixth promise: whatever happens to its events, a stream goes out legal, or says that it is damaged."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import wholestream
from tests import invariants
from tests.effort import tries
from tests.support import APIS, DONE, SSE_APIS, create, helper_summary, read_once, replaying, sdk_loop, summary
from wholestream.testing import FakeStream

WORDS = st.lists(st.sampled_from(["the", "ferry", "é😀", "ha", "ha"]), max_size=4).map(" ".join)
CALLS = st.lists(st.sampled_from([("f", '{"a": 1, "b": "x y"}'), ("g", "{}")]), max_size=2)
DAMAGE = st.tuples(st.sampled_from(["drop", "repeat", "swap", "cut", "cut and end"]), st.integers(0, 99))
HOLDS_TEXT = re.compile(
    rb'"(?:content|reasoning_content|text|thinking|partial_json|arguments|input)":"[^"]|summary_text.delta'
)


@st.composite
def replies(draw, api):
    more = {} if api == "completions" else {"reasoning": draw(WORDS), "tool_calls": draw(CALLS)}
    return FakeStream(draw(WORDS), api=api, **more)


def damaged(events, how, at, done=DONE):
    at %= len(events)
    before, event, after = events[:at], events[at], events[at + 1 :]
    reads = {"drop": before + after, "repeat": [*before, event, event, *after], "cut": before}
    reads["swap"] = [*before, *after[:1], event, *after[1:]]
    return reads.get(how, [*before, done]), event


def leaves_no_proof(api, how, event):
    """The cases that docs/limits.md lists."""
    if how == "cut and end":
        return api in ("chat", "completions")
    if how == "cut":
        return False
    if api in ("gemini", "ollama"):  # a call is one event
        return b"functionCall" in event or b"tool_calls" in event or bool(HOLDS_TEXT.search(event))
    return b"summary_text.delta" in event if api == "responses" else bool(HOLDS_TEXT.search(event))


def content_of(reply):
    return summary(reply)._replace(finish_reason=None)


@pytest.mark.parametrize("api", APIS)
@tries(250)
@given(st.data(), DAMAGE)
def test_damage_gives_the_right_reply_a_report_or_an_error(api, data, damage):
    events = list(data.draw(replies(api)))
    reads, event = damaged(events, *damage, done=DONE * (api in SSE_APIS))
    seen = read_once(reads, api=api)
    is_flagged = seen.error or seen.kinds & {"text_mismatch", "broken_call"}
    is_right = content_of(seen.reply) == content_of(read_once(events, api=api).reply)
    assert is_right or is_flagged or leaves_no_proof(api, damage[0], event)
    invariants.check(b"".join(reads), [damage[1] * 7], api=api)


def calls_in(native):
    """The arguments of each call in a native reply, wherever its API keeps them."""
    if isinstance(native, list):
        return [arguments for entry in native for arguments in calls_in(entry)]
    if not isinstance(native, dict):
        return []
    if "name" not in native:
        return calls_in(list(native.values()))
    arguments = next(native[key] for key in ("arguments", "input", "args") if key in native)
    return [json.loads(arguments) if isinstance(arguments, str) else arguments]


@pytest.mark.parametrize("api", [api for api in APIS if api != "completions"])
def test_when_two_events_are_swapped_the_deltas_the_native_reply_and_the_report_agree(api):
    events = list(FakeStream("so", api=api, tool_calls=[("f", '{"a": 1}'), ("g", '{"b":2}')]))
    for at in range(len(events) - 1):
        seen = read_once(damaged(events, "swap", at)[0], api=api)
        if seen.error or seen.kinds & {"text_mismatch", "broken_call"}:
            continue
        arguments = [call.parse() for call in seen.reply.tool_calls]
        assert arguments == calls_in(seen.reply.native), f"events {at} and {at + 1}"
        assert sorted(map(str, arguments)) == ["{'a': 1}", "{'b': 2}"], f"events {at} and {at + 1}"


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@tries(150)
@given(st.data(), DAMAGE)
def test_the_loop_the_helper_and_the_iterators_reach_the_same_reply(api, data, damage):
    reads, _ = damaged(list(data.draw(replies(api))), *damage)
    seen, client = read_once(create(replaying(reads, api), api)), wholestream.wrap(replaying(reads, api))
    text, error = sdk_loop(client, api)
    has_half_call = "inside the arguments" in str(error)  # the iterators mark it instead
    assert text == seen.text
    assert (error is None or has_half_call) == (seen.error is None)
    if not (seen.error or "broken_call" in seen.kinds) and seen.reply.finish_reason:
        calls = [[call.name, json.loads(call.arguments or "{}")] for call in seen.reply.tool_calls]
        assert helper_summary(client, api) == (seen.text, calls)


@pytest.mark.parametrize(
    ("api", "fault", "kind"),
    [
        ("chat", "repeated_role", "chunk_shape"),
        ("chat", "repeated_name", "structure"),
        ("messages", "missing_start", "structure"),
        ("responses", "missing_start", "structure"),
        ("responses", "empty_output", "structure"),
        ("responses", "changing_ids", "structure"),
    ],
)
def test_a_fake_fault_is_cured_for_the_helper(api, fault, kind):
    repairs = []
    stream = FakeStream("a b", api=api, reasoning="hm", tool_calls=[("f", '{"a": 1}')], faults=[fault])
    client = wholestream.wrap(replaying(stream, api), on_repair=repairs.append)
    assert helper_summary(client, api) == ("a b", [["f", {"a": 1}]])
    assert {repair.kind for repair in repairs} == {kind}


@pytest.mark.parametrize(
    ("api", "fault", "error"),
    [("chat", "aborted", wholestream.ServerError), ("responses", "lost_delta", wholestream.MalformedError)],
)
def test_a_fake_fault_is_an_error(api, fault, error):
    assert type(read_once(FakeStream("a b c", api=api, faults=[fault])).error) is error


def test_a_fake_fault_that_the_api_cannot_have_is_refused():
    with pytest.raises(ValueError, match="only in responses"):
        FakeStream("a", faults=["empty_output"])


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_past_the_limit_the_checks_stop_and_memory_stays_bounded(api, peak_memory):
    events = list(FakeStream("", api=api, tool_calls=[("f", "[1, 2")]))
    at = next(number for number, event in enumerate(events) if b'"[1,"' in event)
    piece = re.sub(rb'"sequence_number":\d+,', b"", events[at]).replace(b'"[1,"', b'"%s"' % (b"x" * 1000))

    def reads():
        yield from events[:at]
        yield from (piece for _ in range(5000))
        yield from events[at:]

    repairs = []
    pieces = wholestream.repair(reads(), max_event_bytes=100_000, on_repair=repairs.append)
    assert peak_memory(lambda: sum(map(len, pieces))) < 500_000
    assert "text_mismatch" not in [repair.kind for repair in repairs]
