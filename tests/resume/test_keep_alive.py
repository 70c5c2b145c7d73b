from itertools import pairwise

import pytest

from tests.resume.script import Script, events_of, until
from tests.support import LIBRARIES, headers_at, read_once, summary
from wholestream.testing import FakeStream

HTTP = LIBRARIES[-1]
TEXT = "word " * 30 + "end"
WITH_SIGNS = ["chat", "completions", "responses", "messages", "gemini", "ollama"]


def slowly(time, *bodies, library=HTTP):
    """A server that takes two seconds for each event."""
    answers = iter(bodies)

    def reads(body):
        for event in events_of(bytes(body)):
            time.now += 2
            yield event

    def answer(request):
        return library.Response(200, headers=headers_at(request.url.path), content=reads(next(answers)))

    return answer


def pieces_and_gap(time, response):
    times, pieces = [time.now], []
    for piece in response.iter_raw():
        pieces.append(piece)
        times.append(time.now)
    return pieces, max(later - earlier for earlier, later in pairwise(times))


class SlowScript(Script):
    def __call__(self, request):
        return self.answers[0](request)


@pytest.mark.parametrize("api", WITH_SIGNS)
def test_a_held_reply_shows_signs_of_life_over_all_its_attempts(api, time):
    whole = FakeStream(TEXT, api=api)
    server = slowly(time, until(whole, " end"), bytes(whole).replace(b"fake-1", b"fake-2"))
    pieces, gap = pieces_and_gap(time, SlowScript(server).open(api, hold="reply"))
    assert gap <= 12  # an attempt's opening events are no progress
    assert not any(b"word" in piece for piece in pieces[:-1])
    seen = read_once(pieces, api=api)
    assert seen.text == TEXT
    assert seen.error is None


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize("text", ["", "Look"])
def test_so_does_a_long_call_without_hold(api, text, time):
    whole = FakeStream(text, api=api, tool_calls=[("f", str(list(range(30))))])
    pieces, gap = pieces_and_gap(time, SlowScript(slowly(time, whole)).open(api))
    assert gap <= 10
    assert summary(read_once(pieces).reply) == summary(read_once(whole).reply)


def test_nothing_is_sent_for_heartbeats(time):
    first, *rest = FakeStream("a")
    body = first + b": wait\n\n" * 20 + b"".join(rest)
    pieces = list(SlowScript(slowly(time, body)).open("chat", hold="reply").iter_raw())
    assert len(pieces) <= 2


def test_an_iterator_gets_the_ids_of_the_attempt_that_gives_the_reply(time):
    whole = FakeStream(TEXT, api="messages")
    server = slowly(time, until(whole, " end"), bytes(whole).replace(b"fake-1", b"fake-2"))
    assert SlowScript(server).read("messages", hold="reply").reply.id == "fake-2"
