"""Whole requests in Ollama's, Bedrock's, Cohere's and Interactions' own formats, each beside its stock SDK."""

import statistics
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import anthropic
import boto3
import cohere
import httpx
import httpx2
import ollama
from botocore.awsrequest import AWSResponse
from botocore.config import Config
from google import genai

import wholestream
from benchmarks import streams
from benchmarks.sources import Memory, Socket, events_of
from wholestream._wires.amazon import CHUNKS
from wholestream.testing import FakeStream

ROUNDS = 15
HI = [{"role": "user", "content": "Hi"}]
KEYS = {"aws_access_key_id": "none", "aws_secret_access_key": "none"}
REAL_OLLAMA = Path(__file__).parent / "ollama-story.ndjson"  # from Ollama 0.24.0 with SmolLM2-135M-Instruct
TEXT = "".join(streams.WORDS * 3)


def boto(source, prepare):
    def answer(request, **_):
        body = SimpleNamespace(stream=lambda: iter(source.reads), close=lambda: None)
        return AWSResponse(request.url, 200, {}, body)

    client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=source.url, config=Config(proxies={}), **KEYS)
    if isinstance(source, Memory):
        client.meta.events.register("before-send", answer)
    return prepare(client)


def with_ollama(source, prepare):
    client = prepare(ollama.Client(source.url, transport=source.transport(httpx)))
    return lambda: client.chat("m", HI, stream=True)


def with_converse(source, prepare):
    client = boto(source, prepare)
    return lambda: client.converse_stream(modelId="m", messages=[])["stream"]


def with_invoke(source, prepare):
    client = boto(source, prepare)
    return lambda: client.invoke_model_with_response_stream(modelId="m", body=b'{"anthropic_version":"v"}')["body"]


def with_anthropic(source, prepare):
    keys = {"aws_access_key": "none", "aws_secret_key": "none", "aws_region": "us-east-1"}
    client = prepare(anthropic.AnthropicBedrock(base_url=source.url, http_client=source.client(httpx2), **keys))
    return lambda: client.messages.create(model="m", max_tokens=9, messages=HI, stream=True)


def with_cohere(source, prepare):
    client = prepare(cohere.ClientV2(api_key="none", base_url=source.url, httpx_client=source.client(httpx)))
    return lambda: client.chat_stream(model="m", messages=HI)


def with_google(source, prepare):
    settings = {"base_url": source.url, "httpx_client": source.client(httpx)}
    client = prepare(genai.Client(api_key="none", http_options=settings))
    return lambda: client.interactions.create(model="m", input="Hi", stream=True)


_MESSAGES = FakeStream(TEXT, api="messages")
CLAUDE = b"".join(_MESSAGES._streamed(_MESSAGES._events, CHUNKS).reads)
ROWS = {  # by title: how its recordings' names begin, what they hold, the body to use without any, and its SDK
    "Ollama, JSON lines": ("ollama", b"", REAL_OLLAMA.read_bytes(), with_ollama),
    "Converse, boto3": ("converse", b"", bytes(FakeStream(TEXT, api="converse")), with_converse),
    "invoke, boto3": ("invoke", b"", CLAUDE, with_invoke),
    "invoke, AnthropicBedrock": ("invoke", b"eyJ0eXBlIjoibWVzc2FnZV9zdGFy", CLAUDE, with_anthropic),  # message_start
    "Cohere": ("cohere", b"", bytes(FakeStream(TEXT, api="cohere")), with_cohere),
    "Interactions": ("interactions", b"", bytes(FakeStream(TEXT, api="interactions")), with_google),
}


def milliseconds(ask):
    start = time.process_time()
    for _ in ask():
        pass
    return (time.process_time() - start) * 1e3


def measure(connect, source, bodies):
    """The mean of each body's best time, stock and wrapped. A body whose reply has failed is left out."""
    best, readers = [], (connect(source, lambda client: client), connect(source, wholestream.wrap))
    for body in bodies:
        source.serve(body)
        with suppress(wholestream.ServerError):
            rounds = [list(map(milliseconds, readers)) for _ in range(ROUNDS)]
            best.append([min(column) for column in zip(*rounds, strict=True)])
    return map(statistics.mean, zip(*best, strict=True))


def main(folder=None):
    """A recording in `folder` is named for its format, as `converse-1.bin` is."""
    print(
        f"\nWhole requests on the other wires, {f'from {folder.name}' if folder else 'one body each'}: mean ms of CPU"
    )
    with Socket() as socket:
        for title, (prefix, sign, own, connect) in ROWS.items():
            found = [path.read_bytes() for path in sorted(folder.glob(f"{prefix}-*"))] if folder else [own]
            if not (bodies := [body for body in found if sign in body]):
                continue
            print(f"  {title}: {len(bodies)}, median {statistics.median(map(len, map(events_of, bodies))):.0f} events")
            for source in (socket, Memory()):
                stock, wrapped = measure(connect, source, bodies)
                print(f"    {source.title}: {stock:.2f}, wrap adds {wrapped - stock:.2f} ({wrapped / stock - 1:.0%})")
