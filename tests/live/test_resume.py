"""`resume` on real llama.cpp and Ollama servers, with a small model that really talks, behind a proxy that cuts."""

import json
import os
import threading
import time
from contextlib import ExitStack
from urllib.request import Request, urlopen

import pytest

import wholestream
from tests.live.processes import serving
from tests.support import create, read_once, sdk

QUESTION = "Tell me about the sea in two sentences."
CUT_AFTER = 14  # events


@pytest.fixture(scope="module")
def command(smol_model):
    options = ["-t", "1", "-c", "1024", "-np", "1", "--offline", "--no-webui", "--jinja", "--no-cache-prompt"]
    return [os.environ["LLAMA_SERVER"], "-m", str(smol_model), *options]


@pytest.fixture(scope="module")
def llama(command):
    with serving(command, "/health") as process:
        yield process.url


def cut_first_stream(server, upstream, after=CUT_AFTER):
    def script(exchange):
        request = Request(
            upstream + exchange.path, json.dumps(exchange.json).encode(), {"content-type": "application/json"}
        )
        with urlopen(request, timeout=120) as response:
            events = response.read().split(b"\n\n")
        kept = [*events[:after], b""] if len(server.requests) == 1 else events
        exchange.reply([b"\n\n".join(kept)], headers={"content-type": response.headers["content-type"]})

    server.script = script


def ask(client, api, **sampling):
    prompt = {"prompt": "The sea is"} if api == "completions" else {"messages": [{"role": "user", "content": QUESTION}]}
    return create(client, api, **prompt, max_tokens=40, extra_body=sampling)


@pytest.mark.parametrize("api", ["chat", "completions", "messages"])
def test_a_replay_at_temperature_0_gives_the_uncut_text(llama, server, api):
    cut_first_stream(server, llama)
    with sdk(api, url=llama) as direct, wholestream.wrap(sdk(api, url=server.url), resume=1) as client:
        uncut, resumed = (read_once(ask(one, api, temperature=0)) for one in (direct, client))
    assert resumed.text == uncut.text
    assert resumed.error is None
    assert resumed.reader.report.attempts == 2


@pytest.mark.parametrize("api", ["chat", "completions", "messages"])
def test_prefill_finishes_sampled_text(llama, server, api):
    cut_first_stream(server, llama)
    with wholestream.wrap(sdk(api, url=server.url), resume=6, prefill=True) as client:
        seen = read_once(ask(client, api, temperature=0.8, top_k=2))
    last = server.requests[-1].json
    given = last["prompt"].removeprefix("The sea is") if api == "completions" else last["messages"][-1]["content"]
    assert seen.error is None
    assert seen.text.startswith(given)
    assert seen.text.count(given) == 1
    assert seen.text[len(given)].isspace()


def test_a_server_that_starts_over_is_not_spliced(command, server):
    with serving([*command, "--no-prefill-assistant"], "/health") as process:
        cut_first_stream(server, process.url)
        with wholestream.wrap(sdk(url=server.url), resume=3, prefill=True) as client:
            seen = read_once(ask(client, "chat", temperature=0.8))
    # This build starts over unless it is also told to continue, and the probe must find that out.
    prefills = [request.json for request in server.requests[1:] if request.json["max_tokens"] > 1]
    assert all(request.get("continue_final_message") for request in prefills)
    assert seen.error or seen.text.count(prefills[-1]["messages"][-1]["content"]) == 1


def test_a_server_that_is_killed_and_started_again_finishes_the_reply(command):
    with ExitStack() as stack:
        process = stack.enter_context(serving(command, "/health"))
        client = stack.enter_context(wholestream.wrap(sdk(url=process.url), resume=8))
        with sdk(url=process.url) as direct:  # llama.cpp may close a connection just as it is used again
            uncut = read_once(ask(direct, "chat", temperature=0)).text
        reader = wholestream.deltas(ask(client, "chat", temperature=0))
        start = next(reader.text())
        process.kill()
        process.wait()
        restart = threading.Thread(target=stack.enter_context, args=[serving(command, "/health", port=process.port)])
        restart.start()
        text = start + "".join(reader.text())
        restart.join()
    assert text == uncut
    assert reader.report.attempts > 1


def test_with_hold_a_sampled_reply_is_whole_although_its_server_is_killed(command):
    def kill_and_restart():
        while not is_generating(process.url):
            time.sleep(0.02)
        process.kill()
        process.wait()
        time.sleep(3)  # longer than `resume=2` would wait by itself
        stack.enter_context(serving(command, "/health", port=process.port))

    with ExitStack() as stack:
        process = stack.enter_context(serving(command, "/health"))
        client = stack.enter_context(wholestream.wrap(sdk(url=process.url), resume=2, resume_within=60, hold="reply"))
        stream = ask(client, "chat", temperature=0.8, ignore_eos=True)
        restart = threading.Thread(target=kill_and_restart)
        restart.start()
        chunks = list(stream)
        restart.join()
    assert {chunk.id for chunk in chunks} == {chunks[0].id}
    assert chunks[-1].choices[0].finish_reason == "length"
    assert chunks[-1].timings["predicted_n"] == 40
    assert wholestream.report_of(stream).attempts > 3


def is_generating(url):
    with urlopen(f"{url}/slots") as response:
        return any(token["n_decoded"] > 2 for slot in json.load(response) for token in slot.get("next_token", []))


@pytest.mark.parametrize(("model", "fits"), [("m", True), ("small", False)])
def test_ollama_is_prefilled_only_while_the_question_stays_in_its_context(ollama_server, server, model, fits):
    question = "The sea is deep and wide, and full of fish. " * 8 + "Now write a long story about it."
    request = {"model": model, "messages": [{"role": "user", "content": question}], "max_tokens": 60}
    cut_first_stream(server, ollama_server.url, after=30)
    with wholestream.wrap(sdk(url=server.url), resume=4, prefill=True) as client:
        seen = read_once(create(client, **request, temperature=0.01, stream_options={"include_usage": True}))
    prefills = [request.json for request in server.requests[1:] if request.json["max_tokens"] > 1]
    counts = [
        request for request in server.requests if request.json["max_tokens"] == 1 and question in str(request.json)
    ]
    assert bool(prefills) == fits
    assert (seen.error is None) == fits
    assert len(counts) >= 2
    assert not fits or seen.reply.usage.output_tokens == 60
