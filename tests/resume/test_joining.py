import json
import re

import pytest

from tests.corpus import cases
from tests.resume.script import Script, events_of
from tests.support import APIS, DONE, STOP, chunk, data, read_once, summary
from wholestream.testing import FakeStream

TEXT = 'é "quoted"\n' + "word " * 200
ARGUMENTS = json.dumps({"numbers": list(range(100))})


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize("in_events", [False, True])
def test_a_held_reply_is_the_same_in_a_few_events(api, in_events):
    stream = FakeStream(TEXT, api=api, reasoning=TEXT.upper(), tool_calls=[("f", ARGUMENTS)])
    out = Script(stream, in_events=in_events).open(api, hold="reply").read()
    held, live = read_once([out], api=api), read_once([bytes(stream)], api=api)
    assert len(events_of(out)) < 30
    assert held.reply.native == live.reply.native
    assert held.kinds == set()
    assert Script(stream).read(api, hold="reply").reply.native == live.reply.native


@pytest.mark.parametrize("api", ["gemini", "ollama", "converse", "cohere", "interactions"])
def test_in_the_other_apis_a_held_reply_keeps_its_events(api):
    stream = FakeStream(TEXT, api=api)
    assert Script(stream).open(api, hold="reply").read() == bytes(stream)


def test_the_events_of_responses_are_numbered_without_a_gap():
    out = Script(FakeStream(TEXT, api="responses", reasoning=TEXT)).open("responses", hold="reply").read()
    numbers = list(map(int, re.findall(rb'"sequence_number":(\d+)', out)))
    assert numbers == list(range(len(numbers)))


def test_an_event_with_logprobs_stays_as_it_is():
    def with_logprob(token):
        logprobs = {"content": [{"token": token, "logprob": -1.0, "bytes": None, "top_logprobs": []}]}
        choice = {"index": 0, "delta": {"content": token}, "logprobs": logprobs}
        return data({"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]})

    body = chunk("", role="assistant") + b"".join(map(with_logprob, "xyz")) + STOP + DONE
    assert Script(body).open("chat", hold="reply").read() == body


@cases(lambda case: case["stream"] and case["api"] in APIS)
def test_holding_changes_no_reply_that_ends_well(case):
    live = Script(case["body"]).read(case["api"], resume=0)
    held = Script(case["body"]).read(case["api"], resume=1, hold="reply")
    if live.error or any(not call.complete for call in live.reply.tool_calls):
        assert held.error or summary(held.reply) == summary(live.reply)
    else:
        assert summary(held.reply) == summary(live.reply)
