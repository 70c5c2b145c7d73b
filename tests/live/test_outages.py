"""Outages of a real llama.cpp server under LangGraph, under Ollama's and Google's SDKs, and on HTTP/2."""

import asyncio
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import anyio
import ollama
import pytest
from google import genai

import wholestream
from tests.examples import environment
from tests.live.http2 import serving_http2
from tests.live.processes import serving
from tests.live.test_resume import is_generating
from tests.resume.script import until
from tests.support import read_once
from wholestream.testing import FakeServer, FakeStream

AGENT = Path(__file__).with_name("agent_program.py")
LONG = "one two three four five six"
PATIENCE = 60  # seconds
TIMER = 0.3  # seconds, for `resume_after`
SPARE_KEY = "key-of-the-spare"

# An agent on two real servers.

OPTIONS = """
preset = "agent"

[[rules]]
host = "127.0.0.1"
fallback = [{{ base_url = "{url}/v1", api_key_env = "SPARE_KEY" }}]
"""


def llama(model, name, *more, port=None):
    options = ["-t", "1", "-c", "1024", "-np", "1", "--offline", "--no-webui", "--jinja", "--no-cache-prompt"]
    return serving([os.environ["LLAMA_SERVER"], "-m", str(model), "--alias", name, *options, *more], "/health", port)


@contextmanager
def agent_on(first, second, folder):
    (folder / "options.toml").write_text(OPTIONS.format(url=second.url))
    command = [sys.executable, "-m", "wholestream", "run", "--config", "options.toml", "--", sys.executable, AGENT]
    variables = os.environ | environment(first) | {"SPARE_KEY": SPARE_KEY, "LANGSMITH_TRACING": "false"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, env=variables, cwd=folder, stderr=log, **pipes) as agent,
    ):
        agent.log = (folder / "log").read_text
        try:
            yield agent
        finally:
            agent.kill()


def ask(agent, meanwhile=lambda: None):
    print("Tell me a long story about the sea.", file=agent.stdin, flush=True)
    meanwhile()
    line = agent.stdout.readline()
    assert line, agent.log()
    return json.loads(line)


def test_an_unchanged_agent_finishes_on_the_second_server_and_returns_to_the_first(smol_model, tmp_path):
    def kill_in_mid_reply():
        deadline = time.monotonic() + PATIENCE
        while not is_generating(first.url):
            assert time.monotonic() < deadline, agent.log()
            time.sleep(0.02)
        first.kill()
        first.wait()

    assert "wholestream" not in AGENT.read_text()
    other_words = ("--temp", "2", "--seed", "1")  # so that any of them would show in the second's reply
    with ExitStack() as stack:
        first = stack.enter_context(llama(smol_model, "first", *other_words))
        second = stack.enter_context(llama(smol_model, "second", "--temp", "0", "--api-key", SPARE_KEY))
        agent = stack.enter_context(agent_on(first, second, tmp_path))
        moved = ask(agent, kill_in_mid_reply)
        uncut = ask(agent)
        log_of_the_outage = agent.log()
        stack.enter_context(llama(smol_model, "first", *other_words, port=first.port))
        deadline = time.monotonic() + PATIENCE
        while (returned := ask(agent))["models"] != ["first"]:
            assert time.monotonic() < deadline, agent.log()
        later = ask(agent)
    here, there = (process.url.removeprefix("http://") for process in (first, second))
    assert moved["models"] == ["second"]
    assert moved["text"] == uncut["text"]
    assert moved["text"] != returned["text"]
    assert later["models"] == ["first"]
    assert log_of_the_outage.count(f"leaving m at {here} for m at {there}") == 1
    assert "is back" not in log_of_the_outage
    assert agent.log().count(f"m at {here} is back") == 1
    assert SPARE_KEY not in agent.log()


# The SDKs that have no timeout of their own.

FIRST_KEY, TENANT = "key-of-the-first", "tenant-of-the-first"
AT_THE_SPARE = {  # the path, the query, and the header with the key
    "ollama": ("/spare/api/chat", "", ("authorization", f"Bearer {SPARE_KEY}")),
    "gemini": ("/spare/v1/models/theirs:streamGenerateContent", "alt=sse", ("x-goog-api-key", SPARE_KEY)),
}


def with_ollama(url, is_async, options):
    async def read():
        return "".join([part.message.content async for part in await client.chat(**request)])

    request = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "stream": True}
    headers = {"authorization": f"Bearer {FIRST_KEY}", "x-tenant": TENANT}
    client = wholestream.wrap((ollama.AsyncClient if is_async else ollama.Client)(url, headers=headers), **options)
    return asyncio.run(read()) if is_async else "".join(part.message.content for part in client.chat(**request))


def with_google(url, is_async, options):
    async def read():
        return "".join([chunk.text or "" async for chunk in await client.aio.models.generate_content_stream(**request)])

    request = {"model": "m", "contents": "Hi"}
    settings = {"base_url": url, "headers": {"x-tenant": TENANT}}
    client = wholestream.wrap(genai.Client(api_key=FIRST_KEY, http_options=settings), **options)
    if is_async:
        return asyncio.run(read())
    return "".join(chunk.text or "" for chunk in client.models.generate_content_stream(**request))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("fault", ["no_response", "silent", "refused", "dropped"])
@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize(("api", "read"), [("ollama", with_ollama), ("gemini", with_google)], ids=["ollama", "gemini"])
def test_the_spare_answers_and_gets_only_its_own_key(api, read, is_async, fault):
    fails_at_once = fault in ("refused", "dropped")
    down, spare = FakeServer(FakeStream(LONG, api=api, faults=[fault])), FakeServer(FakeStream("spare", api=api))
    with down.listen() as url, spare.listen() as spare_url:
        fallback = [{"base_url": f"{spare_url}/spare", "api_key": SPARE_KEY, "model": "theirs"}]
        options = {"preset": "agent", "resume_after": PATIENCE if fails_at_once else TIMER, "fallback": fallback}
        assert read(url, is_async, options) == "spare"
    path, query, (header, key) = AT_THE_SPARE[api]
    [moved] = spare.requests
    assert len(down.requests) == (2 if fails_at_once else 1)
    assert moved.url.path == path
    assert moved.url.query == query
    assert moved.headers.get_all(header) == [key]
    for secret in (FIRST_KEY, TENANT):
        assert secret in str(down.requests[0].headers)
        assert secret not in f"{moved.headers}{moved.content}"


# HTTP/2, where the streams of a client share one connection.

WHOLE = FakeStream(LONG)
START = until(WHOLE, " five")
REST = bytes(WHOLE).removeprefix(START)
TIMED = [{"model": "timed", "preset": "agent", "resume_after": TIMER}]  # no further attempt hides harm to a neighbour


@contextmanager
def shared_connection(first_attempt):
    """The model `neighbour` is in mid-reply until `timed` has answered, at its first attempt or at another."""
    has_answered = threading.Event()

    def script(stream):
        if stream.model == "neighbour":
            stream.start()
            stream.send(START)
            has_answered.wait(PATIENCE)
            stream.send(REST, is_last=True)
        elif stream.turn == 0:
            first_attempt(stream, has_answered)
        else:
            stream.start()
            stream.send(bytes(FakeStream("again")), is_last=True)
            has_answered.set()

    with serving_http2(script) as server:
        yield server


def no_head(stream, has_answered):
    pass


def silence(stream, has_answered):
    stream.start()
    stream.send(START)


def heartbeats(stream, has_answered):
    silence(stream, has_answered)
    for _ in range(PATIENCE * 20):
        if has_answered.wait(0.05):
            return
        stream.send(b": ping\n\n")


def late_head(stream, has_answered):
    time.sleep(4 * TIMER)
    stream.start()
    stream.send(START + REST, is_last=True)
    has_answered.set()


def late_rest(stream, has_answered):
    silence(stream, has_answered)
    time.sleep(4 * TIMER)
    stream.send(REST, is_last=True)
    has_answered.set()


def http2_client(kind, server):
    client = kind(base_url=server.url, http1=False, http2=True, timeout=PATIENCE, trust_env=False)
    return wholestream.wrap(client, rules=TIMED)


def stream_of(http, model):
    return http.stream("POST", "/v1/chat/completions", json={"model": model, "messages": [], "stream": True})


def text_in(body):
    seen = read_once([body], api="chat")
    assert seen.error is None
    return seen.text


@pytest.mark.parametrize("order", [["timed", "neighbour"], ["neighbour", "timed"]], ids="-".join)
@pytest.mark.parametrize("first_attempt", [no_head, silence])
@pytest.mark.anyio
async def test_an_async_timer_ends_one_stream_of_a_connection_and_not_another(library, first_attempt, order):
    """The order decides which of the two is reading the socket when the timer fires."""
    bodies = {}

    async def read(model):
        async with stream_of(http, model) as response:
            bodies[model] = await response.aread()

    with shared_connection(first_attempt) as server, anyio.fail_after(PATIENCE / 2):
        async with http2_client(library.AsyncClient, server) as http, anyio.create_task_group() as group:
            for model in order:
                group.start_soon(read, model)
                while model not in server.models:  # noqa: ASYNC110 (the server is in another thread)
                    await anyio.sleep(0.01)
    assert text_in(bodies["timed"]) == "again"
    assert text_in(bodies["neighbour"]) == LONG
    assert sorted(server.models) == ["neighbour", "timed", "timed"]
    assert len(server.connections) == 1


@pytest.mark.parametrize(
    ("first_attempt", "text", "attempts"), [(late_head, LONG, 1), (late_rest, LONG, 1), (heartbeats, "again", 2)]
)
def test_a_sync_timer_fires_only_on_heartbeats_and_harms_no_other_stream(library, first_attempt, text, attempts):
    with (
        shared_connection(first_attempt) as server,
        http2_client(library.Client, server) as http,
        stream_of(http, "neighbour") as neighbour,
        stream_of(http, "timed") as timed,
    ):
        assert text_in(timed.read()) == text
        assert text_in(neighbour.read()) == LONG
    assert server.models == ["neighbour", *["timed"] * attempts]
    assert len(server.connections) == 1
