"""The five promises, over every API, with faults in combination."""

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wholestream
from tests import invariants, mutations
from tests.corpus import CASES
from tests.effort import tries
from tests.support import APIS, SDK_APIS, create, read_once, replaying, sdk_loop
from wholestream.testing import FakeStream

FAULTS = ("split_reads", "split_bytes", "split_surrogates", "invalid_bytes", "heartbeats", "cut", "error")


TEXTS = st.lists(
    st.sampled_from(["é", "你", "😀", "💀", " ", "\n", "\u2028", "data: [DONE]", '"\\']) | st.text(max_size=3),
    max_size=8,
)
TEXTS = TEXTS.map(lambda parts: "".join(parts).replace("\ufffd", ""))
POINTS = st.lists(st.integers(0, 20_000), max_size=10)
any_api = pytest.mark.parametrize("api", APIS)


@st.composite
def streams(draw, api, faults=FAULTS):
    chosen = draw(st.sets(st.sampled_from(faults))) if faults else set()
    more = (
        {}
        if api == "completions"
        else {"reasoning": draw(TEXTS), "tool_calls": [("f", '{"a":"é😀"}')] * draw(st.integers(0, 2))}
    )
    return FakeStream(draw(TEXTS), api=api, faults=chosen, **more), chosen, more


@any_api
@given(st.data(), POINTS)
def test_the_reply_is_whole_or_ends_in_an_error_after_its_text(api, data, points):
    stream, faults, more = data.draw(streams(api))
    seen = read_once(invariants.cut_at(bytes(stream), points), api=api)
    assert seen.text == stream.text
    assert seen.reply.reasoning == more.get("reasoning", "")
    assert [(call.name, call.arguments) for call in seen.reply.tool_calls] == more.get("tool_calls", [])
    failure = wholestream.ServerError if "error" in faults else wholestream.TruncatedError if "cut" in faults else None
    assert (seen.error and type(seen.error)) is failure
    assert ("invalid_bytes" in seen.kinds) == ("invalid_bytes" in faults)


@any_api
@given(st.data())
def test_a_healthy_stream_passes_byte_for_byte_and_at_once(api, data):
    stream, *_ = data.draw(streams(api, faults=()))
    repairs = []
    assert list(wholestream.repair(stream, on_repair=repairs.append)) == list(stream)
    assert {repair.kind for repair in repairs} <= {"empty_reply"}


@any_api
@tries(40)
@given(st.data(), POINTS)
def test_cuts_do_not_matter_and_a_second_repair_changes_nothing(api, data, points):
    invariants.check(bytes(data.draw(streams(api))[0]), points, api=api)


@any_api
@given(st.data(), st.integers(0, 20_000))
def test_a_body_cut_anywhere_never_passes_for_a_whole_reply(api, data, end):
    stream, *_ = data.draw(streams(api, faults=["split_bytes", "heartbeats"]))
    body = bytes(stream)
    seen = read_once([body[: end % len(body)]], api=api)
    assert stream.text.startswith(seen.text.removesuffix("\ufffd"))
    assert type(seen.error) is wholestream.TruncatedError or (seen.text == stream.text and seen.reply.finish_reason)


@any_api
@pytest.mark.parametrize("backend", ["asyncio", "trio"])
@tries(20)
@given(st.data())
def test_async_equals_sync(api, backend, data):
    stream, *_ = data.draw(streams(api, faults=FAULTS[1:]))

    async def read():
        seen = []
        async with wholestream.adeltas(stream, api=api) as reader:
            try:
                async for delta in reader:
                    seen.append(delta)
            except wholestream.StreamError as error:
                return [piece async for piece in wholestream.arepair(stream, api=api)], (repr(seen), type(error))
        return [piece async for piece in wholestream.arepair(stream, api=api)], (repr(seen), None)

    assert anyio.run(read, backend=backend) == (
        list(wholestream.repair(stream, api=api)),
        invariants.outcome(stream, api=api),
    )


@pytest.mark.parametrize("api", SDK_APIS)
@tries(25)
@given(st.data())
def test_the_iterators_agree_with_the_wrapped_sdk(api, data):
    client = wholestream.wrap(replaying(data.draw(streams(api, faults=FAULTS[1:]))[0], api))
    (text, error), seen = sdk_loop(client, api), read_once(create(client, api))
    assert text == seen.text
    assert (error is None) == (seen.error is None)


@tries(400)
@given(
    st.sampled_from(sorted(name for name in CASES if name.endswith(".sse"))), st.randoms(use_true_random=True), POINTS
)
def test_json_of_any_shape_gives_only_the_documented_errors(name, random, points):
    body = CASES[name]["body"]
    for _ in range(3):
        body = mutations.mutate(body, random)
    invariants.check(body, points, api=CASES[name]["api"])
