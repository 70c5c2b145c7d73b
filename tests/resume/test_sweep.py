"""Cut a reply everywhere, in every way. The app gets that reply, or a true start of one and then the error."""

import itertools

import pytest

from tests.resume.script import OVERLOAD, Script, events_of
from tests.support import APIS, DESCRIBED_APIS, read_once, replaced, summary
from wholestream.testing import FakeStream

pytestmark = [pytest.mark.slow, pytest.mark.sweep]

GREEDY = {"temperature": 0} | {key: {"temperature": 0} for key in ("options", "inferenceConfig", "generation_config")}
WAYS = [None, "ReadError", "ReadTimeout"]


def reply_of(api, text="a é b", **more):
    parts = {} if api == "completions" else {"reasoning": "hm so", "tool_calls": [("f", '{"a": 1}')]}
    return bytes(FakeStream(text, api=api, **parts | more))


def cuts(body):
    """Inside an event the ways take turns, since there they differ only in the error. Between events, all are tried."""
    ways = itertools.cycle(WAYS)
    yield from ((body[:end], next(ways)) for end in range(len(body)))
    for end in [0, *itertools.accumulate(map(len, events_of(body)))][:-2]:
        yield from ((body[:end], way) for way in WAYS)
        if b"data: " in body:
            yield body[:end] + OVERLOAD, None


@pytest.mark.parametrize("api", ["chat", "completions", "messages", *DESCRIBED_APIS])
def test_with_a_repeatable_server_the_result_is_the_uncut_reply(api):
    body = reply_of(api)
    wanted = summary(read_once([body]).reply)
    for cut in cuts(body):
        script = Script(cut, body.replace(b"fake-1", b"fake-2"))
        seen = script.read(api, GREEDY)
        assert summary(seen.reply) == wanted, cut
        assert seen.error is None, cut
        assert seen.reader.report.attempts == len(script.requests) <= 2


def test_a_background_response_is_rejoined_wherever_it_is_cut():
    body = reply_of("responses")
    events, wanted = events_of(body), summary(read_once([body]).reply)

    def rest(request):
        after = int(request.url.params.get("starting_after", -1))
        assert (request.method, request.url.path) == (
            ("GET", "/v1/responses/fake-1") if after >= 0 else ("POST", "/v1/responses")
        )
        return b"".join(events[after + 1 :])

    for cut in cuts(body):
        if not cut[0].endswith(OVERLOAD):
            seen = Script(cut, rest).read("responses", {"background": True})
            assert summary(seen.reply) == wanted, cut
            assert seen.error is None, cut
            assert seen.kinds - {"resumed", "framing"} == set(), cut


@pytest.mark.parametrize("api", APIS)
def test_with_a_server_that_answers_differently_the_app_gets_one_reply_or_its_start(api):
    first, second = (
        reply_of(api),
        b"".join(replaced(e, b"call_0", b"call_9") for e in events_of(reply_of(api, "a x b"))),
    )
    replies = [summary(read_once([body]).reply) for body in (first, second)]
    for cut in itertools.islice(cuts(first), 0, None, 5):
        script = Script(cut, second)
        seen = script.read(api, {"seed": 1})
        reasoning, text, calls, _ = got = summary(seen.reply)
        if seen.error:
            assert replies[0][0].startswith(reasoning), cut
            assert replies[0][1].startswith(text), cut
            assert [call[0] for call in calls] in ([], ["call_0"])
        else:
            assert got in replies, cut
        assert len(script.requests) <= 2  # one mismatch ends replays
