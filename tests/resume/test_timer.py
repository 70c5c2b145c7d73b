"""`resume_after` without a clock: each heartbeat here takes a second."""

import pytest

import wholestream
from tests.resume.script import Script, events_of, until
from tests.support import LIBRARIES, SSE
from wholestream.testing import FakeStream

HTTP = LIBRARIES[-1]
WHOLE = FakeStream("one two three four five six")
PING = b": ping\n\n"


class SlowScript(Script):
    def __init__(self, time, *answers):
        super().__init__(*answers)
        self._time = time

    def __call__(self, request):
        self.requests.append(request)
        self.times.append(self._time.now)
        body = self.answers[min(len(self.requests), len(self.answers)) - 1]
        return HTTP.Response(200, headers=SSE, content=self._reads(body))

    def _reads(self, body):
        for event in events_of(bytes(body)):
            self._time.now += event == PING
            yield event


def pausing(seconds, after=" five"):
    start = until(WHOLE, after)
    return start + PING * seconds + bytes(WHOLE).removeprefix(start)


def test_it_doubles_and_never_fires_on_the_last_attempt(time):
    script = SlowScript(time, pausing(100))
    seen = script.read("chat", resume=2, resume_after=10, hold="reply")
    assert seen.text == WHOLE.text
    assert [entry.error and str(entry.error) for entry in seen.reader.report.attempt_log] == [
        "the server sent nothing of the reply for 10 s (resume_after)",
        "the server sent nothing of the reply for 20 s (resume_after)",
        None,
    ]


@pytest.mark.parametrize("fields", [{}, {"temperature": 0}])
def test_it_does_not_fire_once_live_text_has_gone_out(time, fields):
    script = SlowScript(time, pausing(100))
    assert script.read("chat", fields, resume_after=10).text == WHOLE.text
    assert len(script.requests) == 1


def test_it_does_where_the_reply_can_restart(time):
    seen = SlowScript(time, pausing(100), FakeStream("new")).read("chat", restarts=True, resume_after=10)
    assert seen.reply.text == "new"
    [restart] = [delta for delta in seen.deltas if type(delta) is wholestream.Restart]
    assert type(restart.error) is wholestream.StalledError


def test_it_does_not_fire_for_a_request_that_can_act(time):
    script = SlowScript(time, PING * 100 + bytes(WHOLE))
    assert script.read("chat", {"tools": [{"type": "web_search"}]}, resume_after=10).text == WHOLE.text
    assert len(script.requests) == 1


def test_progress_resets_it(time):
    script = SlowScript(time, (PING * 4).join(WHOLE))
    assert script.read("chat", resume_after=10, hold="reply").text == WHOLE.text
    assert len(script.requests) == 1


def test_a_slow_reader_does_not_count(time):
    script = SlowScript(time, pausing(2))
    with wholestream.deltas(script.open("chat", resume_after=10), restarts=True) as deltas:
        for _ in deltas:
            time.now += 100
    assert len(script.requests) == 1


def test_it_does_not_fire_once_resume_within_has_passed(time):
    events = list(WHOLE)
    script = SlowScript(time, b"", (PING * 4).join(events[:5]) + PING * 50 + b"".join(events[5:]))
    assert script.read("chat", resume_after=5, resume_within=15, hold="reply").text == WHOLE.text
    assert len(script.requests) == 2


def test_a_slow_target_gets_a_last_attempt_with_no_timer_if_the_others_fail(time):
    cut = until(WHOLE, " five")
    script = SlowScript(time, pausing(100), cut, cut, cut, pausing(100))
    seen = script.read("chat", resume=2, resume_after=10, hold="reply", fallback=[{"model": "spare"}])
    assert seen.text == WHOLE.text
    assert [body["model"] for body in script.bodies] == ["m", "spare", "spare", "spare", "m"]


def test_it_gets_only_one(time):
    cut = until(WHOLE, " five")
    script = SlowScript(time, pausing(100), cut)
    seen = script.read("chat", resume=2, resume_after=10, hold="reply", fallback=[{"model": "spare"}])
    assert type(seen.error) is wholestream.StalledError
    assert [body["model"] for body in script.bodies] == ["m", "spare", "spare", "spare", "m"]
