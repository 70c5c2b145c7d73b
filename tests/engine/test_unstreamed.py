import json

import pytest

import wholestream
from tests.support import DONE, SSE, STOP, URL, chunk, create, data, responder, sdk

JSON = {"content-type": "application/json"}


def reply(content, **choice):
    return data({"choices": [{"index": 0, "message": {"content": content}, "finish_reason": "stop", **choice}]})[6:-2]


def fetch(library, body, headers=JSON, **options):
    transport = library.MockTransport(responder(library, [body[:9], body[9:]], headers=headers))
    with wholestream.wrap(library.Client(transport=transport), **options) as client:
        return client.post(URL, json={"model": "m", "messages": []})


def test_invalid_bytes_give_the_same_text_as_in_a_stream(library):
    response = fetch(library, reply("Hi \udce5\udce5\udcbf there"), strict=True)
    assert response.json()["choices"][0]["message"]["content"] == "Hi \ufffd\ufffd there"
    assert wholestream.report_of(response).counts == {"invalid_bytes": 1}


def test_the_servers_own_replacement_is_reported_and_left(library):
    response = fetch(library, b"\n " + reply("a\ufffd"))
    assert response.content == b"\n " + reply("a\ufffd")
    assert wholestream.report_of(response).counts == {"server_replacement": 1}


def test_evidence_and_fixes_apply(library):
    logprobs = {"content": [{"bytes": [228, 189]}, {"bytes": [160]}, {"bytes": list(b"</s>")}]}
    response = fetch(library, reply("\ufffd\ufffd</s>", logprobs=logprobs), fix=["special_tokens"])
    assert response.json()["choices"][0]["message"]["content"] == "你"


@pytest.mark.parametrize("headers", [JSON, SSE])
def test_done_after_the_reply_is_dropped(library, headers):
    assert fetch(library, reply("a") + b"\n\n" + DONE, headers).json() == json.loads(reply("a"))


@pytest.mark.parametrize(
    "body", [b"", b"<html>\xff", reply("a\udcff")[:-3], b'{"a":' * 100_000, reply("\udcff" * 2000)]
)
def test_a_body_that_is_unreadable_or_too_large_passes_as_it_is(library, body):
    assert fetch(library, body, max_event_bytes=1000 if b"\xff\xff" in body else 10**6).content == body


def test_events_are_mended_even_if_none_were_asked_for(library):
    assert fetch(library, chunk(b"\xff") + STOP, SSE).content == chunk("\ufffd") + STOP


def test_an_exception_in_on_repair_does_not_make_the_sdk_pay_twice(server, caplog):
    server.serve([reply("a\udcff")], headers=JSON)
    with wholestream.wrap(sdk(url=server.url, max_retries=2), on_repair=lambda repair: 1 / 0) as client:
        assert create(client, stream=False).choices[0].message.content == "a\ufffd"
    assert len(server.requests) == 1
    assert "ZeroDivisionError" in caplog.text


def with_length(library, body, **response):
    headers = JSON | {"content-length": str(len(body))}
    return library.MockTransport(responder(library, [body[:9], body[9:]], headers=headers, **response))


@pytest.mark.parametrize("text", ["Hi", "Hi \udce5"])
@pytest.mark.parametrize("fix", [[], ["leaked_calls"]])
def test_a_replys_length_is_right_before_its_body_is_read(library, text, fix):
    client = wholestream.wrap(library.Client(transport=with_length(library, reply(text))), fix=fix)
    with client.stream("POST", URL, json={"messages": []}) as response:
        length = response.headers["content-length"]
        assert length == str(len(response.read()))


@pytest.mark.anyio
async def test_an_async_reply_keeps_its_length(library):
    client = wholestream.wrap(library.AsyncClient(transport=with_length(library, reply("Hi"))))
    response = await client.post(URL, json={"messages": []})
    assert response.headers["content-length"] == str(len(reply("Hi")))


def test_a_drop_in_a_reply_with_a_length_is_raised_where_the_body_is_read(library):
    client = wholestream.wrap(library.Client(transport=with_length(library, reply("Hi"), drop=True)))
    with client.stream("POST", URL, json={"messages": []}) as response, pytest.raises(library.ReadError):
        response.read()
