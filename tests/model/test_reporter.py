"""What on-call is told: the outcome, the times, the log and the subscribers."""

import gc
import logging
import time
from contextlib import suppress

import anthropic
import pytest

import wholestream
from tests.support import APIS, DONE, STOP, URL, chunk, create, read_once, replaying, sdk, sdk_loop
from wholestream._model import reporter
from wholestream.testing import FakeServer, FakeStream


@pytest.fixture
def heard():
    gc.collect()  # the streams that other tests have left
    reports = []
    with wholestream.subscribe(reports.append):
        yield reports


@pytest.mark.parametrize("mode", [{}, {"observe": True}, {"resume": 1}], ids=str)
@pytest.mark.parametrize(
    ("faults", "outcome"),
    [([], "whole"), (["length"], "whole"), (["cut"], "cut"), (["dropped"], "dropped"), (["error"], "failed")],
)
def test_the_report_and_the_log_say_how_a_stream_ended(heard, caplog, faults, outcome, mode):
    error = {"error": "invalid_request"} if outcome == "failed" else {}
    with FakeServer(FakeStream("a b", faults=faults, **error)).listen() as url, sdk(url=url) as client:
        sdk_loop(wholestream.wrap(client, **mode), errors=Exception)
    assert [(report.outcome, report.observed) for report in heard] == [(outcome, "observe" in mode)]
    records = [record for record in caplog.records if record.name == "wholestream"]
    lines = [(f"outcome={outcome}" in record.message, "observed=True" in record.message) for record in records]
    assert lines == ([] if outcome == "whole" else [(True, "observe" in mode)])
    assert all(record.outcome == outcome for record in records)


def test_a_read_timeout_and_a_stall_are_timeouts(server, heard, caplog):
    server.serve_and_hang([chunk("a")])
    with sdk(url=server.url, timeout=0.1) as client:
        sdk_loop(wholestream.wrap(client), errors=Exception)
    sdk_loop(wholestream.wrap(replaying(FakeStream("a", faults=["stalled"])), stall_timeout=0.01))
    assert [report.outcome for report in heard] == ["timed_out", "timed_out"]
    assert "TruncatedError from ReadTimeout" in caplog.text


def test_an_unstreamed_reply_has_an_outcome(heard):
    for faults in ([], ["dropped"]):
        with suppress(Exception):
            create(wholestream.wrap(sdk(handler=FakeStream("a", faults=faults).respond)), stream=False)
    assert [report.outcome for report in heard] == ["whole", "dropped"]


@pytest.mark.parametrize("options", [{}, {"resume": 1}, {"observe": True}], ids=str)
@pytest.mark.parametrize(("reads", "outcome"), [(0, "abandoned"), (2, "abandoned"), (3, "whole")])
def test_a_stream_that_is_closed_before_its_finish_reason_is_abandoned(caplog, options, reads, outcome):
    caplog.set_level(logging.INFO, "wholestream")
    client = wholestream.wrap(replaying([chunk("a"), chunk("b"), chunk(finish="stop"), DONE]), **options)
    with create(client) as stream:
        report = wholestream.report_of(stream)
        for _ in range(reads):
            next(stream)
        assert report.outcome is None
        assert report.seconds is None
    assert report.outcome == outcome
    assert report.error is None
    assert ("outcome=abandoned" in caplog.text) == (outcome != "whole")


def test_a_reply_that_resume_has_finished_is_whole(heard):
    server = FakeServer(FakeStream("a", faults=["dropped"]), FakeStream("a b"))
    assert sdk_loop(wholestream.wrap(sdk(handler=server.respond), resume=1)) == ("a b", None)
    assert [(report.outcome, report.attempts) for report in heard] == [("whole", 2)]


@pytest.mark.parametrize("options", [{}, {"resume": 1}], ids=str)
@pytest.mark.anyio
async def test_a_stream_that_is_never_read_ends_when_it_is_collected(options):
    ends = []
    create(wholestream.wrap(replaying([STOP]), on_end=ends.append, **options))
    await create(wholestream.wrap(replaying([STOP], is_async=True), on_end=ends.append, **options))
    gc.collect()
    assert [report.outcome for report in ends] == ["abandoned", "abandoned"]


@pytest.mark.parametrize("options", [{}, {"fix": ["mojibake"]}, {"resume": 1, "hold": "reply"}], ids=str)
@pytest.mark.parametrize("field", ["content", "reasoning"])
def test_the_times_count_from_the_request(monkeypatch, heard, options, field):
    now = [time.monotonic() + 1000]
    for module in (reporter, wholestream._client.transport):
        monkeypatch.setattr(module, "monotonic", lambda: now[0])

    def reads():
        for read in (chunk(role="assistant"), chunk(**{field: "a"}), chunk("b"), STOP):
            now[0] += 1
            yield read

    client = replaying(reads())
    handler = client._client._transport.handler
    client._client._transport.handler = lambda request: now.append(now.pop() + 10) or handler(request)
    sdk_loop(wholestream.wrap(client, **options))
    assert [(round(report.seconds_to_output), round(report.seconds)) for report in heard] == [(12, 14)]


@pytest.mark.parametrize("api", APIS)
def test_only_output_counts_as_output(api):
    reports = [read_once(FakeStream(text, api=api, faults=["cut"]), api=api).reader.report for text in ("", "a")]
    assert [report.seconds_to_output is None for report in reports] == [True, False]


def test_a_subscriber_hears_each_response_once_whatever_the_app_sets(library, caplog):
    gc.collect()
    platform, own = [], []
    with wholestream.wrap_all(subscribe=[lambda report: 1 / 0, platform.append]):
        sdk_loop(replaying([chunk("a"), STOP]))
        list(wholestream.deltas(create(wholestream.wrap(replaying([chunk("a"), STOP]), on_end=own.append))))
        list(wholestream.repair([STOP]))
    list(wholestream.repair([STOP]))
    assert len(platform) == 3
    assert own == platform[1:2]
    assert caplog.text.count("a subscriber raised") == 3


def test_a_subscriber_must_be_a_plain_function():
    async def hear(report): ...

    with pytest.raises(TypeError, match="not async"):
        wholestream.subscribe(hear)


def test_a_stream_of_no_known_api_is_whole_at_its_done(library, heard):
    handler = lambda _: library.Response(200, headers={"content-type": "text/event-stream"}, content=iter([DONE, b""]))  # noqa: E731
    with wholestream.wrap(library.Client(transport=library.MockTransport(handler))).stream("GET", URL) as response:
        next(response.iter_bytes())
    assert [report.outcome for report in heard] == ["whole"]


@pytest.mark.skipif(not hasattr(anthropic, "BetaRefusalFallbackMiddleware"), reason="this SDK has no middleware")
def test_the_report_is_found_behind_anthropics_middleware(heard):
    middleware = [anthropic.BetaRefusalFallbackMiddleware([{"model": "other"}])]
    fake = FakeStream("é", api="messages", faults=["split_bytes"])
    client = wholestream.wrap(sdk("messages", handler=fake.respond, middleware=middleware))
    stream = client.beta.messages.create(model="m", messages=[], max_tokens=9, stream=True)
    assert "wholestream" not in stream.response.extensions
    assert "".join(wholestream.deltas(stream).text()) == "é"
    assert [report is wholestream.report_of(stream) and report.counts for report in heard] == [{"split_character": 1}]


@pytest.mark.parametrize("faults", [[], ["heartbeats"], ["split_bytes"]])
def test_an_observer_warns_when_the_app_stops_at_bytes_that_need_a_repair(caplog, faults):
    sdk_loop(wholestream.wrap(replaying(FakeStream("é a", faults=faults)), observe=True), errors=ValueError)
    assert caplog.text.count("may have crashed") == len(faults)
