"""`make bench-outages`: what an app gets when its server fails, with four ways to call it.

In each cell a primary server fails in one way, a spare is healthy, and one request is streamed. Each cell has its own
servers on 127.0.0.1 and its own client. All four systems are async, since some of the peers' features work only there,
and each has the same patience of 1.5 s:

- The OpenAI SDK has it as `timeout`, and keeps its two retries. It has no way to name a spare.
- LangChain has `with_fallbacks` over two `ChatOpenAI` models, read with `astream`. Each has it as `timeout` and
  `stream_chunk_timeout`. The primary has `max_retries=0`, as LangChain's guide to fallbacks advises.
- LiteLLM's `Router` has it as `timeout`, `stream_timeout` and `stream_ttft_timeout`, and keeps its two retries. It has
  the spare in `fallbacks` and `context_window_fallbacks`. `enable_mid_stream_fallback_continuation`, which is off by
  default, is on. That needs a model that takes a prefill, so the spare does, and finishes the primary's text exactly.
- wholestream wraps the same client as in the first column, with `preset="agent"`, the spare as `fallback`, and the
  patience as `resume_after`. That preset holds the reply until it is whole, while the other three pass it on live.

LangChain's `astream` falls back only before the first chunk. An app that needs no live text can call `ainvoke`, which
also falls back after an exception in mid-reply. That is not in the table.

A cell says what the app got:

- "whole": exactly one server's whole reply, within 20 s. Only this counts as holding.
- "half, no error": the start of a reply, and then a normal end.
- "mixed": any other text, and a normal end.
- "empty": nothing, and a normal end.
- "error": an exception, with or without some text before it.
- "hangs": no end within 20 s.
"""

import asyncio
import json
import logging
import os
import platform
import socket
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from typing import NamedTuple

# LiteLLM reads these when it is imported. Nothing may be fetched from another host, or sent to one.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "true"
os.environ["LANGSMITH_TRACING_V2"] = "false"  # of LangSmith's four switches, this one wins
os.environ["OTEL_SDK_DISABLED"] = "true"
os.environ["NO_PROXY"] = "127.0.0.1"
os.environ["no_proxy"] = "127.0.0.1"

import litellm
from langchain_openai import ChatOpenAI
from openai import AsyncOpenAI

import wholestream
from wholestream.testing import FakeServer, FakeStream

PATIENCE = 1.5  # seconds
DEADLINE = 20  # seconds, which is enough for three timeouts, the waits between them, and then the spare

MESSAGES = [{"role": "user", "content": "How do I get to Oslo?"}]
TOOL = {"type": "function", "function": {"name": "book", "parameters": {"type": "object"}}}

PRIMARY_TEXT = "Take the night train north and change at the border."
SPARE_TEXT = "A ferry leaves every morning and arrives before dark."
PRIMARY_ARGUMENTS = '{"by": "train", "to": "Oslo", "seats": 2}'
SPARE_ARGUMENTS = '{"by": "ferry", "to": "Oslo", "seats": 2}'
WHOLE_REPLIES = (PRIMARY_TEXT, SPARE_TEXT, PRIMARY_ARGUMENTS, SPARE_ARGUMENTS)
HALFWAY = 5  # events


# The servers. Each is a context manager that gives its URL.


def fake(*streams):
    return FakeServer(*streams).listen


def failing(fault, **options):
    return fake(FakeStream(PRIMARY_TEXT, faults=[fault], **options))


@contextmanager
def closed_port():
    """A port that is bound, so that nothing else can take it, but on which nothing listens."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"


@contextmanager
def serve(answer):
    """A server for what `FakeServer` cannot say. `answer` takes a request's JSON, and gives a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, body = answer(request)
            self.send_response(status)
            self.send_header("Content-Type", "text/event-stream" if status == 200 else "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def spare_answer(request):
    if request.get("tools"):
        return 200, bytes(FakeStream("", tool_calls=[("book", SPARE_ARGUMENTS)]))
    last = request["messages"][-1]
    if last["role"] == "assistant":  # a prefill
        return 200, bytes(FakeStream(PRIMARY_TEXT.removeprefix(last["content"])))
    return 200, bytes(FakeStream(SPARE_TEXT))


def unreadable_event(request):
    """A whole stream, except that one event stops in the middle of its JSON."""
    events = list(FakeStream(PRIMARY_TEXT))
    event = events[HALFWAY]
    events[HALFWAY] = event[: len(event) // 2] + b"\n\n"
    return 200, b"".join(events)


def full_context(request):
    """OpenAI's own error."""
    error = {
        "message": "This model's maximum context length is 128 tokens. However, your messages resulted in 150 tokens.",
        "type": "invalid_request_error",
        "param": "messages",
        "code": "context_length_exceeded",
    }
    return 400, json.dumps({"error": error}).encode()


class Outage(NamedTuple):
    name: str
    primary: object  # called, it gives a new server
    has_tools: bool = False


def outages():
    """The rows. They are built anew for each system, since a `FakeServer` counts its requests."""
    refusal = FakeStream(PRIMARY_TEXT, faults=["refused"])
    half_a_call = FakeStream("", tool_calls=[("book", PRIMARY_ARGUMENTS)], faults=["cut"], cut_after=HALFWAY)
    return [
        Outage("429, always", failing("refused", error="rate_limit")),
        Outage("500, once", fake(refusal, FakeStream(PRIMARY_TEXT))),
        Outage("503, always", failing("refused", error="overloaded")),
        Outage("Connection refused", closed_port),
        Outage("No response", failing("no_response")),
        Outage("Only heartbeats", failing("stalled", cut_after=0)),
        Outage("A cut in the reply", failing("cut", cut_after=HALFWAY)),
        Outage("A dropped connection", failing("dropped", cut_after=HALFWAY)),
        Outage("Silence in the reply", failing("silent", cut_after=HALFWAY)),
        Outage("An error in the reply", failing("error", cut_after=HALFWAY)),
        Outage("An unreadable event", partial(serve, unreadable_event)),
        Outage("An empty reply", failing("empty")),
        Outage("A full context", partial(serve, full_context)),
        Outage("Half a tool call", fake(half_a_call), has_tools=True),
    ]


# The systems. Each streams one request, and returns the text and the calls' arguments that the app got.


async def read_chunks(stream):
    received = ""
    async for chunk in stream:
        for choice in chunk.choices:
            received += choice.delta.content or ""
            for call in choice.delta.tool_calls or []:
                received += call.function.arguments or ""
    return received


async def with_sdk(primary, spare, options):
    async with AsyncOpenAI(base_url=primary, api_key="none", timeout=PATIENCE) as client:
        stream = await client.chat.completions.create(model="primary", messages=MESSAGES, stream=True, **options)
        return await read_chunks(stream)


async def with_langchain(primary, spare, options):
    settings = {"api_key": "none", "timeout": PATIENCE, "stream_chunk_timeout": PATIENCE}
    first = ChatOpenAI(model="primary", base_url=primary, max_retries=0, **settings)
    second = ChatOpenAI(model="spare", base_url=spare, **settings)
    received = ""
    async for chunk in first.with_fallbacks([second]).astream(MESSAGES, **options):
        received += chunk.text
        for call in chunk.tool_call_chunks:
            received += call["args"] or ""
    return received


def deployment(name, url):
    return {
        "model_name": name,
        "litellm_params": {
            "model": f"openai/{name}",
            "api_base": url,
            "api_key": "none",
            "stream_ttft_timeout": PATIENCE,
        },
        "model_info": {"supports_assistant_prefill": True},
    }


async def with_litellm(primary, spare, options):
    router = litellm.Router(
        model_list=[deployment("primary", primary), deployment("spare", spare)],
        fallbacks=[{"primary": ["spare"]}],
        context_window_fallbacks=[{"primary": ["spare"]}],
        enable_mid_stream_fallback_continuation=True,
        timeout=PATIENCE,
        stream_timeout=PATIENCE,
    )
    stream = await router.acompletion(model="primary", messages=list(MESSAGES), stream=True, **options)
    return await read_chunks(stream)


async def with_wholestream(primary, spare, options):
    fallback = [{"base_url": spare, "model": "spare"}]
    async with AsyncOpenAI(base_url=primary, api_key="none", timeout=PATIENCE) as client:
        wholestream.wrap(client, preset="agent", resume_after=PATIENCE, fallback=fallback)
        stream = await client.chat.completions.create(model="primary", messages=MESSAGES, stream=True, **options)
        return await read_chunks(stream)


SYSTEMS = {
    "OpenAI SDK": with_sdk,
    "LangChain fallbacks": with_langchain,
    "LiteLLM Router": with_litellm,
    "wholestream": with_wholestream,
}


# The table.


def verdict(received):
    if received in WHOLE_REPLIES:
        return "whole"
    if not received:
        return "empty"
    if any(reply.startswith(received) for reply in WHOLE_REPLIES):
        return "half, no error"
    return "mixed"


async def outcome(system, outage):
    options = {"tools": [TOOL]} if outage.has_tools else {}
    with outage.primary() as primary, serve(spare_answer) as spare:
        request = asyncio.create_task(system(primary, spare, options))
        await asyncio.wait([request], timeout=DEADLINE)
        if not request.done():
            request.cancel()
            await asyncio.wait([request])
            return "hangs"
    if request.exception():
        return "error"
    return verdict(request.result())


async def check_set_up(name, system):
    """With no outage a system must get the reply, or its column would only show a mistake of ours."""
    text = Outage("text", fake(FakeStream(PRIMARY_TEXT)))
    call = Outage("call", fake(FakeStream("", tool_calls=[("book", PRIMARY_ARGUMENTS)])), has_tools=True)
    await outcome(system, text)  # the first request imports so much that its timers may fire
    for healthy in (text, call):
        got = await outcome(system, healthy)
        if got != "whole":
            raise RuntimeError(f"{name} does not get a healthy server's {healthy.name}: {got}")


async def measure(system):
    """A column. A slow cell mostly waits, so the next starts beside it. All at once, they would delay each other."""
    cells = []
    for outage in outages():
        cell = asyncio.create_task(outcome(system, outage))
        cells.append(cell)
        await asyncio.wait([cell], timeout=0.5)
    return await asyncio.gather(*cells)


def print_row(cells):
    print("| " + " | ".join(cells) + " |")


async def main():
    litellm.telemetry = False
    litellm.suppress_debug_info = True
    logging.disable(logging.CRITICAL)  # each failure would be logged, and all of them are meant

    columns = []
    for name, system in SYSTEMS.items():
        await check_set_up(name, system)
        columns.append(await measure(system))

    packages = ("openai", "langchain-core", "langchain-openai", "litellm")
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    print(f"Python {platform.python_version()}, {versions}\n")
    print_row(["The outage", *SYSTEMS])
    print_row(["---"] * (1 + len(SYSTEMS)))
    for outage, *cells in zip(outages(), *columns, strict=True):
        print_row([outage.name, *cells])
    print_row(["Rows that hold", *(f"{column.count('whole')} of {len(column)}" for column in columns)])


if __name__ == "__main__":
    asyncio.run(main())
