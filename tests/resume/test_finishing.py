"""Cut each capture at every event, and answer the next request with another text. The app ends up with that one."""

import pytest

import wholestream
from tests.corpus import CASES
from tests.resume.script import PATHS, events_of
from tests.support import APIS, LIBRARIES, REQUESTS, headers_at, read_once, responder, summary
from wholestream import Restart, TextDelta
from wholestream.testing import FakeStream

pytestmark = [pytest.mark.slow, pytest.mark.sweep]

HTTP = LIBRARIES[-1]
OTHER = "Quite another text."


def captures(api):
    """Those of real servers, and a composed reply with all that one can hold."""
    more = {} if api == "completions" else {"reasoning": "hm so", "tool_calls": [("f", '{"a": 1}')]}
    yield bytes(FakeStream("one two three four five", api=api, **more))
    for name, case in CASES.items():
        if name.startswith(("servers/", "vllm/")) and case["api"] == api and case["stream"] and "status" not in case:
            yield case["body"]


def cuts(api):
    for body in captures(api):
        events = events_of(body)
        for end in range(len(events)):
            if isinstance(read_once(events[:end], api=api).error, wholestream.TruncatedError):
                yield events[:end]


def arguments(api, first, is_async, **options):
    """A client that gets the cut reply and then the other, and the request to send with it."""
    second = bytes(FakeStream(OTHER, api=api))
    answers = iter(
        [responder(HTTP, reads, headers=headers_at(f"/{PATHS[api]}")) for reads in (first, events_of(second))]
    )
    client = (HTTP.AsyncClient if is_async else HTTP.Client)(transport=HTTP.MockTransport(lambda r: next(answers)(r)))
    body = REQUESTS.get(api, {"model": "m", "messages": [], "contents": [], "input": ""}) | {"stream": True, "n": 2}
    return (
        wholestream.wrap(client, resume=1, **options),
        {"url": f"http://llm.invalid/{PATHS[api]}", "json": body},
        second,
    )


def native_of(body, api):
    """A held reply has its runs joined, so its bytes differ."""
    seen = read_once([body], api=api)
    assert seen.error is None
    return seen.reply.native


def screen_after(deltas):
    screen = ""
    for delta in deltas:
        screen = "" if isinstance(delta, Restart) else screen + (delta.text if isinstance(delta, TextDelta) else "")
    return screen


@pytest.mark.parametrize("api", APIS)
def test_a_sync_app_gets_the_second_reply(api):
    for cut in cuts(api):
        client, request, second = arguments(api, cut, False, hold="reply")
        assert native_of(client.post(**request).content, api) == native_of(second, api)

        client, request, _ = arguments(api, cut, False)
        with client.stream("POST", **request) as response:
            seen = read_once(response, restarts=True)
        assert screen_after(seen.deltas) == OTHER
        assert summary(seen.reply) == ("", OTHER, [], "stop")
        assert seen.error is None


@pytest.mark.parametrize("api", APIS)
@pytest.mark.anyio
async def test_an_async_app_gets_the_second_reply(api):
    for cut in cuts(api):
        client, request, second = arguments(api, cut, True, hold="reply")
        assert native_of((await client.post(**request)).content, api) == native_of(second, api)

        client, request, _ = arguments(api, cut, True)
        async with client.stream("POST", **request) as response:
            assert screen_after([delta async for delta in wholestream.adeltas(response, restarts=True)]) == OTHER
