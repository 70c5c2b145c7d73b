"""Mistral's other routes, its seed, and the calls that its server answers itself."""

import pytest

import wholestream
from tests.resume.script import Script
from tests.support import DONE, STOP, chunk, data, read, repaired, responder
from wholestream.testing import FakeStream


def delta(finish=None, **fields):
    return data({"id": "c", "choices": [{"index": 0, "delta": fields, "finish_reason": finish}]})


def call(call_id, name, index=0):
    return {"index": index, "id": call_id, "type": "function", "function": {"name": name, "arguments": "{}"}}


ANSWERED = (
    delta(index=0, role="assistant", tool_calls=[call("a", "search")])
    + delta(index=1, role="tool", tool_call_id="a", content="no ")
    + delta(index=1, content="ferry ")
    + delta(index=1, content="today")
    + delta(index=2, role="assistant", content="There is ")
    + delta(index=2, content="none.")
)


@pytest.mark.parametrize(
    ("path", "fields"),
    [("agents/completions", {"agent_id": "a", "messages": []}), ("fim/completions", {"model": "m", "prompt": ""})],
)
@pytest.mark.parametrize("reads", [[], [chunk("half")]])
def test_a_cut_on_mistrals_other_routes_is_noticed(library, path, fields, reads):
    client = library.Client(transport=library.MockTransport(responder(library, reads)))
    with wholestream.wrap_all():
        response = client.post(f"http://llm.invalid/v1/{path}", json=fields | {"stream": True})
    assert type(wholestream.report_of(response).error) is wholestream.TruncatedError


def test_a_random_seed_allows_a_replay():
    text = "one two three four five six"
    script = Script(FakeStream(text, faults=["cut"]), FakeStream(text + " seven"))
    assert script.read("chat", {"random_seed": 7}).text == text + " seven"


def test_a_call_that_the_server_has_answered_is_not_the_apps():
    seen = read(ANSWERED + STOP)
    assert seen.text == "There is none."
    assert seen.reply.tool_calls == []
    assert seen.reply.finish_reason == "stop"
    assert seen.kinds == set()
    called, result, answer = seen.reply.to_history()
    assert called["tool_calls"][0]["id"] == "a"
    assert result == {"role": "tool", "tool_call_id": "a", "content": "no ferry today"}
    assert answer == {"role": "assistant", "content": "There is none."}


def test_a_later_message_numbers_its_calls_from_zero_again():
    body = ANSWERED + delta("tool_calls", index=2, tool_calls=[call("b", "book")]) + DONE
    assert repaired(body) == body
    assert [(call.id, call.name, call.complete) for call in read(body).reply.tool_calls] == [("b", "book", True)]


def test_a_call_beside_an_answered_one_stays_the_apps():
    body = delta(index=0, tool_calls=[call("a", "search"), call("b", "book", 1)])
    body += delta(index=1, role="tool", tool_call_id="a", content="x") + delta("tool_calls") + DONE
    assert [call.name for call in read(body).reply.tool_calls] == ["book"]


def test_a_reply_in_which_the_server_has_run_a_tool_is_not_asked_for_again():
    script = Script(ANSWERED, ANSWERED + STOP)
    assert type(script.read("chat", hold="reply").error) is wholestream.TruncatedError
    assert len(script.requests) == 1
