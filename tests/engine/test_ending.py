"""Once the reply is whole, nothing that the connection does is an error, or keeps a reader waiting."""

import pytest

import wholestream
from tests.resume.script import Script
from tests.support import APIS, DONE, SDK_APIS, chunk, create, data, read, read_once, replaying, sdk, sdk_loop, typed
from wholestream._engine import ending, engine
from wholestream.testing import FakeStream


def whole_but_for_done(api):
    return bytes(FakeStream("a", api=api)).removesuffix(DONE)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("error", ["ReadError", "ReadTimeout", "RemoteProtocolError"])
@pytest.mark.parametrize("resume", [0, 1])
def test_a_drop_after_a_whole_reply_is_no_error(api, error, resume):
    script = Script((whole_but_for_done(api), error))
    assert script.open(api, resume=resume).read() == whole_but_for_done(api)
    assert len(script.requests) == 1


@pytest.mark.parametrize(("error", "options"), [("DecodingError", {}), ("ReadError", {"observe": True})])
@pytest.mark.parametrize("resume", [0, 1])
def test_another_exception_or_one_under_observe_still_reaches_the_app(error, options, resume):
    script = Script((whole_but_for_done("chat"), error))
    with pytest.raises(getattr(script.library, error)):
        script.open("chat", resume=resume, **options).read()


@pytest.mark.parametrize("api", SDK_APIS)
@pytest.mark.parametrize("heartbeat", [b": ping\n\n", typed("ping"), b"\n"])
def test_heartbeats_after_the_final_event_keep_no_reader_waiting(api, heartbeat):
    reads = iter([*FakeStream("a", api=api), *[heartbeat] * 1000])
    assert b"".join(wholestream.repair(reads)).startswith(bytes(FakeStream("a", api=api)))
    assert len(list(reads)) > 900


def test_one_slow_heartbeat_after_the_final_event_is_enough(monkeypatch):
    now = [0.0]
    for module in (ending, engine):
        monkeypatch.setattr(module, "monotonic", lambda: now[0])

    def reads():
        yield from FakeStream("a", api="messages")
        while True:
            now[0] += 15
            yield typed("ping")

    assert read_once(reads()).error is None
    assert now[0] == 15


@pytest.mark.parametrize("api", ["responses", "messages"])
@pytest.mark.parametrize("resume", [0, 1])
def test_the_sdks_loop_ends_though_the_server_goes_on_with_heartbeats(api, resume, server):
    server.serve_and_hang(FakeStream("a", api=api), b": ping\n\n")
    with wholestream.wrap(sdk(api, url=server.url), resume=resume) as client:
        assert sdk_loop(client, api) == ("a", None)
        assert read_once(create(client, api)).error is None
    assert not server.outwaited


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_junk_after_the_final_event_is_no_failure(api):
    seen = read(bytes(FakeStream("a", api=api)) + b"data: {bye\n\n", api=api)
    assert seen.text == "a"
    assert seen.error is None
    assert seen.kinds == {"framing"}


USAGE = data({"choices": [], "usage": {"prompt_tokens": 1, "completion_tokens": 2}})


@pytest.mark.parametrize(
    ("reads", "is_asked", "counts"),
    [
        ([chunk("a", finish="stop")], True, {"missing_usage": 1}),
        ([chunk("a"), USAGE, chunk(finish="stop")], True, {"missing_usage": 1}),
        ([chunk("a", finish="stop"), USAGE[:30]], True, {"missing_usage": 1, "framing": 1}),
        ([chunk("a", finish="stop"), USAGE], True, {}),
        ([chunk("a", finish="stop"), DONE], True, {}),
        ([chunk("a", finish="stop")], False, {}),
    ],
)
def test_usage_that_was_asked_for_and_is_lost_with_the_connection_is_reported(reads, is_asked, counts):
    reports = []
    client = wholestream.wrap(replaying(reads, drop=True), on_end=reports.append)
    assert sdk_loop(client, stream_options={"include_usage": is_asked}) == ("a", None)
    assert reports[0].counts == counts
