"""Whichever field is given another type, no text or argument is lost or made up in silence."""

import json

import pytest

import wholestream
from tests.support import (
    APIS,
    DONE,
    SSE_APIS,
    STOP,
    chunk,
    data,
    helper_summary,
    read,
    read_once,
    repaired,
    replaced,
    replaying,
    summary,
)
from wholestream._apis import APIS as ALL_APIS
from wholestream._testing.writing import frame_of
from wholestream.testing import FakeStream

CALL = ("f", '{"a": 1, "b": "x y"}')
OTHER_VALUES = [True, 0, 20, 1.5, "x", ["x"], [1], [[1]], {"x": 1}, [{"x": 1}]]


def reply_of(api):
    return FakeStream(
        "one 2 three", api=api, **({} if api == "completions" else {"reasoning": "hm so", "tool_calls": [CALL]})
    )


def events_of(stream):
    return [item.data for item in wholestream.deltas(stream, raw=True) if isinstance(item, wholestream.RawEvent)]


def framed(events, names, api):
    if api in SSE_APIS:
        return [*map(data, events, names), DONE]
    return [frame_of(event, ALL_APIS[api].wire) for event in events]


def places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from places(value)


def words_of(reply):
    """What the model wrote, which leaves out the ids of calls and the reason for the end."""
    reasoning, text, calls, _ = summary(reply)
    return reasoning, text, [(name, arguments) for _, name, arguments in calls]


@pytest.mark.slow
@pytest.mark.sweep
@pytest.mark.parametrize("api", APIS)
def test_a_field_of_another_type_gives_the_same_reply_a_report_or_an_error(api):
    events, right = events_of(reply_of(api)), words_of(read_once(reply_of(api)).reply)
    names = [event.get("type") for event in events]
    for holder, key in [place for event in events for place in places(event)]:
        sent = holder[key]
        if api in ("gemini", "ollama") and key in (
            "a",
            "b",
            "thought",
        ):  # in arguments any type is legal, and a flag is no text
            continue
        for value in [*OTHER_VALUES, [sent], json.dumps(sent)]:
            if type(value) is not type(sent):
                holder[key] = value
                seen = read_once(framed(events, names, api), api=api)
                assert words_of(seen.reply) == right or seen.error or seen.kinds, (holder, key)
        holder[key] = sent


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize("sent", [b"2", b'[" ","2"]'])
def test_text_whose_meaning_is_certain_reaches_the_helper(api, sent):
    body = (
        bytes(FakeStream("one 2", api=api))
        .replace(b'" 2"', sent)
        .replace(b'"one"', b'"one "' if sent == b"2" else b'"one"')
    )
    assert helper_summary(wholestream.wrap(replaying([body], api)), api) == ("one 2", [])
    assert read(body, api=api).kinds == {"structure"}


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("sent", [b"true", b'{"n":2}', b"[2]"])
def test_text_whose_meaning_is_not_certain_is_malformed_after_the_good_text(api, sent):
    reads = FakeStream("one 2 three", api=api)
    seen = read(b"".join(replaced(frame, b'" 2"', sent) for frame in reads), api=api)
    assert seen.text == "one"
    assert type(seen.error) is wholestream.MalformedError
    assert sent.decode() in str(seen.error)


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_arguments_that_come_as_an_object_are_read(api):
    body = bytes(FakeStream("", api=api, tool_calls=[("f", '{"a":1}')])).replace(b'"{\\"a\\":1}"', b'{"a":1}')
    assert [call.parse() for call in read(body, api=api).reply.tool_calls] == [{"a": 1}]
    assert helper_summary(wholestream.wrap(replaying([body], api)), api) == ("", [["f", {"a": 1}]])


@pytest.mark.parametrize("delta", [{"reasoning": False}, {"tool_calls": []}, {"content": []}, {"audio": {}}])
def test_a_field_that_says_nothing_passes(delta):
    body = chunk("a") + chunk(**delta) + STOP
    assert repaired(body) == body
