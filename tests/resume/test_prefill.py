import json
import threading

import pytest

import wholestream
from tests.resume.script import Script, until
from tests.support import DONE, LIBRARIES, chunk, data, read_once, summary
from wholestream.testing import FakeStream

TEXT = "one two three four five six"
WHOLE = FakeStream(TEXT)
CUT = until(WHOLE, " five")


class Model:
    """A server with a tokenizer of words, which continues a prefill with ` five six` unless it is told otherwise."""

    def __init__(self, api, rest=" five six", *, starts_over=False, echoes=False, needs=None):
        self.api, self.rest, self.starts_over, self.echoes, self.needs = api, rest, starts_over, echoes, needs

    def __call__(self, request):
        body = json.loads(request.content)
        if self.api == "completions":
            given = body["prompt"].removeprefix("Hi")
        else:
            given = body["messages"][-1]["content"] if body["messages"][-1]["role"] == "assistant" else ""
        starts_over = self.starts_over or (self.needs and not body.get(self.needs))
        text = given * (self.echoes is True or (self.echoes == "unstreamed" and not body["stream"])) + self.rest
        if body["stream"]:
            return FakeStream("Sure! one two" if starts_over else text, api=self.api)
        asked = 0 if self.api == "completions" else len(body["messages"][0]["content"].split())
        tokens = 2 + asked + len(given.split()) + 6 * bool(starts_over and given)
        choice = {"text": text, "message": {"content": text}}
        return {
            "choices": [choice],
            "content": [{"text": text}],
            "usage": {"prompt_tokens": tokens, "input_tokens": tokens},
        }


@pytest.mark.parametrize("api", ["chat", "completions", "messages"])
@pytest.mark.parametrize("echoes", [False, True, "unstreamed"])
def test_prefill_continues_from_the_last_whole_word(api, echoes):
    script = Script(until(FakeStream("one two three four fi", api=api), " fi"), Model(api, echoes=echoes))
    seen = script.read(api, {"max_tokens": 50}, prefill=True)
    assert seen.text == TEXT
    assert seen.error is None
    assert seen.reader.report.attempts == 2
    assert script.bodies[-1]["max_tokens"] == 46
    assert [body["max_tokens"] for body in script.bodies[1:3]] == [1, 1]
    assert 'one two three four"' in script.requests[-1].content.decode()


def test_prefill_asks_in_the_form_that_the_server_needs():
    script = Script(CUT, Model("chat", needs="continue_final_message"))
    assert script.read("chat", prefill=True).text == TEXT
    assert len(script.requests) == 7


@pytest.mark.parametrize("model", [Model("chat", starts_over=True), Model("chat", "teen"), Model("chat", ""), 400])
def test_a_seam_that_may_be_wrong_is_never_made(model):
    seen = Script(CUT, model).read("chat", prefill=True)
    assert seen.text == "one two three four five"
    assert type(seen.error) is wholestream.TruncatedError


@pytest.mark.parametrize(
    ("pieces", "prefilled", "rest"),
    [
        (["one", " two", " three", " four\n\n"], "one two three four", "\n\nfive"),
        (["你", "好", "世", "界"], "你好世界", "！"),
        (["one", " two", " three", " fo", "ur fi"], "one two three", " four five"),
    ],
)
def test_what_follows_the_seam_is_owed(pieces, prefilled, rest):
    script = Script(b"".join(map(chunk, pieces)), Model("chat", rest))
    assert script.read("chat", prefill=True).text == prefilled + rest
    assert script.bodies[-1]["messages"][-1]["content"] == prefilled


@pytest.mark.parametrize(
    ("request_fields", "headers"),
    [
        ({"n": 2}, None),
        ({"logprobs": True}, None),
        ({"response_format": {"type": "json_object"}}, None),
        ({"regex": "a+"}, None),
        ({"ebnf": "root ::= a"}, None),
        ({}, {"digest": "x"}),
    ],
)
def test_there_is_no_prefill_for_some_requests(request_fields, headers):
    script = Script(CUT, Model("chat"))
    script.read("chat", request_fields, headers=headers, prefill=True)
    assert len(script.requests) == 1


@pytest.mark.parametrize("api", ["chat", "completions", "messages"])
def test_with_no_tokens_left_no_ending_is_invented(api):
    seen = Script(until(FakeStream(TEXT, api=api), " five"), Model(api)).read(api, {"max_tokens": 4}, prefill=True)
    assert summary(seen.reply) == ("", "one two three four five", [], None)
    assert type(seen.error) is wholestream.TruncatedError


def test_after_a_prefill_the_usage_counts_the_prefilled_text_as_output():
    def counting(request):
        answer = Model("chat")(request)
        usage = data({"choices": [], "usage": {"prompt_tokens": 14, "completion_tokens": 2}})
        return answer if isinstance(answer, dict) else bytes(answer).replace(DONE, usage + DONE)

    seen = Script(CUT, counting).read("chat", prefill=True)
    assert seen.text == TEXT
    assert seen.reply.usage.input_tokens == 10
    assert seen.reply.usage.output_tokens == 6


def test_an_idempotency_key_goes_only_with_the_body_that_it_was_made_for():
    script = Script(CUT, Model("chat"))
    script.read("chat", headers={"idempotency-key": "k"}, prefill=True)
    assert [request.headers.get("idempotency-key") for request in script.requests] == ["k", *[None] * 5]

    script = Script(b"", WHOLE)
    script.read("chat", headers={"idempotency-key": "k"})
    assert [request.headers.get("idempotency-key") for request in script.requests] == ["k", "k"]


@pytest.mark.parametrize("pieces", [["one two three", " four", " fi"], "one two three four fi"])
def test_the_server_counts_the_tokens_however_the_text_was_cut_into_events(pieces):
    script = Script(b"".join(map(chunk, pieces)), Model("chat"))
    assert script.read("chat", {"max_tokens": 10}, prefill=True).text == TEXT
    assert script.bodies[-1]["max_tokens"] == 6


@pytest.mark.parametrize("question", ["What is the dose?", "How much of it should I take every day?"])
def test_there_is_no_prefill_where_it_would_push_the_question_out_of_the_context(question):
    def model(request):  # its words are two tokens each, so the count can rise although the question is gone
        answer = Model("chat")(request)
        asked, *given = (message["content"].split() for message in json.loads(request.content)["messages"])
        prefilled = 2 * len(given[0]) - 1 if given else 0
        kept = 0 if len(asked) + prefilled > 22 else len(asked)
        return answer | {"usage": {"prompt_tokens": kept + prefilled}} if isinstance(answer, dict) else answer

    script = Script(b"".join(chunk(" a") + chunk("b") for _ in range(12)), model)
    seen = script.read("chat", {"messages": [{"role": "user", "content": question}]}, prefill=True)
    assert seen.text == " ab" * 12
    assert type(seen.error) is wholestream.TruncatedError
    assert not any(body["stream"] for body in script.bodies[1:])


def test_with_a_seed_a_replay_comes_first():
    script = Script(CUT, WHOLE)
    assert script.read("chat", {"seed": 1}, prefill=True).text == TEXT
    assert len(script.requests) == 2
    assert Script(CUT, FakeStream("no"), Model("chat")).read("chat", {"seed": 1}, prefill=True).text == TEXT


@pytest.mark.parametrize(
    ("answer", "is_remembered"),
    [(400, True), (401, False), (404, False), (LIBRARIES[-1].Response(200, text="<html>"), False)],
)
def test_only_the_servers_own_answer_to_a_probe_is_remembered(answer, is_remembered):
    script = Script(CUT, answer, CUT, Model("chat"))
    assert script.read("chat", resume=1, prefill=True).error
    assert (script.read("chat", resume=1, prefill=True).error is not None) == is_remembered


def test_streams_that_are_cut_at_once_share_one_probe():
    all_cut = threading.Barrier(20)

    def model(request):
        threading.Event().wait(0.02)
        return Model("chat")(request)

    def finish(response):
        all_cut.wait()
        texts.append(read_once(response).text)

    script, texts = Script(*[CUT] * 20, model), []
    threads = [threading.Thread(target=finish, args=[script.open("chat", prefill=True)]) for _ in range(20)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert texts == [TEXT] * 20
    assert sum(body["messages"][0]["content"] == "Hi" for body in script.bodies) == 2
