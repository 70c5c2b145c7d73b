"""Each way to read a reply's text."""

import httpx_sse

import wholestream
from benchmarks.streams import REQUEST, URL


def sdk_loop(client):
    stream = client.chat.completions.create(stream=True, **REQUEST)
    return "".join([chunk.choices[0].delta.content or "" for chunk in stream])


async def async_sdk_loop(client):
    stream = await client.chat.completions.create(stream=True, **REQUEST)
    return "".join([chunk.choices[0].delta.content or "" async for chunk in stream])


def sdk_helper(client):
    with client.chat.completions.stream(**REQUEST) as stream:
        return "".join([event.delta for event in stream if event.type == "content.delta"])


def sse(client, loads):
    with httpx_sse.connect_sse(client, "POST", URL) as source:
        events = source.iter_sse()
        return "".join(
            [loads(e.data)["choices"][0]["delta"].get("content") or "" for e in events if e.data != "[DONE]"]
        )


async def async_sse(client, loads):
    async with httpx_sse.aconnect_sse(client, "POST", URL) as source:
        events = source.aiter_sse()
        return "".join(
            [loads(e.data)["choices"][0]["delta"].get("content") or "" async for e in events if e.data != "[DONE]"]
        )


def deltas(client):
    with wholestream.deltas(client.chat.completions.create(stream=True, **REQUEST)) as reader:
        return "".join(reader.text())


async def adeltas(client):
    async with wholestream.adeltas(await client.chat.completions.create(stream=True, **REQUEST)) as reader:
        return "".join([text async for text in reader.text()])
