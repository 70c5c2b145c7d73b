import json

import pytest

import wholestream
from tests.support import (
    APIS,
    SDK_APIS,
    SDK_ERRORS,
    create,
    read,
    read_once,
    replaying,
    sdk,
    sdk_helper,
    sdk_loop,
    whole_text,
)
from wholestream.testing import FakeServer, FakeStream


@pytest.mark.parametrize("api", SDK_APIS)
@pytest.mark.parametrize("faults", [[], ["split_reads"], ["cut"]])
def test_the_stock_sdk_reads_these_without_complaint(api, faults):
    assert sdk_loop(replaying(FakeStream(" héllo\n😀 ", api=api, faults=faults), api), api) == (" héllo\n😀 ", None)


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_the_stock_sdks_helper_accepts_a_healthy_one(api):
    stream = FakeStream("a b", api=api, reasoning="hm", tool_calls=[("f", '{"a": 1}')])
    assert whole_text(sdk_helper(replaying(stream, api), api), api) == "a b"


@pytest.mark.parametrize("api", SDK_APIS)
@pytest.mark.parametrize("fault", ["split_bytes", "split_surrogates", "invalid_bytes", "error"])
def test_each_fault_troubles_the_stock_sdk(api, fault):
    client = replaying(FakeStream("é😀", api=api, faults=[fault]), api)
    assert sdk_loop(client, api, (*SDK_ERRORS, UnicodeDecodeError)) != ("é😀", None)


def test_split_reads_are_single_bytes():
    assert {len(read) for read in FakeStream("é", faults=["split_reads"])} == {1}


@pytest.mark.parametrize(
    ("arguments", "accepted"),
    [
        ({"api": "telnet"}, "chat, completions"),
        ({"faults": "cut"}, "split_reads"),
        ({"cut_after": 2}, "needs one of the faults cut"),
        ({"faults": ["error"], "error": "teapot"}, "overloaded"),
        ({"api": "completions", "reasoning": "x"}, "no reasoning"),
    ],
)
def test_a_bad_argument_is_refused(arguments, accepted):
    with pytest.raises(ValueError, match=accepted):
        FakeStream("a", **arguments)


@pytest.mark.parametrize("api", APIS)
def test_each_outage_is_what_its_name_says(api):
    def ending(fault, **options):
        fake = FakeStream("a b", api=api, faults=[fault])
        seen = read_once(fake, api=api, **options)
        assert seen.text == fake.text or (fault == "loop" and fake.text.startswith(seen.text))
        return getattr(seen.error, "kind", seen.reader.report.outcome)

    assert ending("dropped") == "dropped"
    assert ending("stalled", stall_timeout=0.01) == "timed_out"
    for fault, kind in {"empty": "empty_reply", "loop": "loop", "leaked_call": "leaked_call"}.items():
        assert ending(fault) == "whole"
        assert ending(fault, reject=[kind]) == kind
    assert read(bytes(FakeStream("a", api=api, faults=["length"])), api=api).reply.finish_reason == "length"


@pytest.mark.anyio
@pytest.mark.parametrize(("fault", "error"), [("dropped", "TruncatedError"), ("stalled", "StalledError")])
async def test_an_outage_can_be_read_asynchronously(fault, error):
    with pytest.raises(getattr(wholestream, error)):
        [delta async for delta in wholestream.adeltas(FakeStream("a", faults=[fault]), stall_timeout=0.01)]


@pytest.mark.parametrize("api", APIS)
def test_a_cut_falls_where_it_is_asked_to(api):
    fakes = [FakeStream("a é😀", api=api, faults=["cut", "split_bytes"], cut_after=count) for count in range(12)]
    assert [read_once(fake, api=api).text for fake in fakes] == [fake.text for fake in fakes]
    assert {"", "a", "a \ufffd", "a é😀"} <= {fake.text for fake in fakes}


@pytest.mark.parametrize("api", APIS)
def test_an_error_is_of_the_kind_that_is_asked_for(api):
    kinds = ["overloaded", "rate_limit", "invalid_request"]
    errors = [read_once(FakeStream("a", api=api, faults=["error"], error=kind), api=api).error for kind in kinds]
    assert [(type(error), error.retryable) for error in errors] == [(wholestream.ServerError, r) for r in (1, 1, 0)]


@pytest.mark.parametrize("api", SDK_APIS)
def test_over_a_socket_an_unstreamed_request_gets_json(api):
    server = FakeServer(FakeStream("a é", api=api), FakeStream("", api=api, faults=["error"], error="rate_limit"))
    with server.listen() as url, sdk(api, url=url) as client:
        assert whole_text(create(client, api, stream=False), api) == "a é"
        with pytest.raises(SDK_ERRORS, match="429"):
            create(client, api, stream=False)
    assert json.loads(server.requests[0].content)["model"] == "m"


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_each_turns_calls_have_new_ids(api):
    fake = FakeStream("", api=api, tool_calls=[("f", "{}"), ("g", "{}")])
    for handler in (fake.respond, FakeServer(fake).respond):
        replies = [read_once(create(sdk(api, handler=handler), api)).reply for _ in range(3)]
        assert len({call.id for reply in replies for call in reply.tool_calls}) == 6


def test_leaving_listen_ends_a_stall():
    with sdk() as client:
        with FakeServer(FakeStream("a", faults=["stalled"])).listen() as client.base_url:
            stream = create(client)
        assert read_once(stream).reader.report.outcome == "dropped"
