"""A real Ollama in its own format, through its own SDK and LangChain."""

import json
import os
import signal
from contextlib import nullcontext
from pathlib import Path
from urllib.request import Request, urlopen

import ollama
import pytest
from langchain_ollama import ChatOllama

import wholestream

pytestmark = pytest.mark.filterwarnings("ignore")
STORY = [{"role": "user", "content": "Write a very long story about the sea."}]


def with_sdk(url, tokens):
    options = {"temperature": 0, "num_predict": tokens}
    return (part.message.content for part in ollama.Client(host=url).chat("m", STORY, stream=True, options=options))


def with_langchain(url, tokens):
    return (
        chunk.text for chunk in ChatOllama(model="m", base_url=url, temperature=0, num_predict=tokens).stream(STORY)
    )


def cut_first_stream(server, upstream):
    """A proxy ends the first body after ten lines, as if it were whole."""

    def script(exchange):
        with urlopen(Request(upstream + exchange.path, json.dumps(exchange.json).encode()), timeout=120) as response:
            lines = response.readlines()
        exchange.reply(lines[:10] if len(server.requests) == 1 else lines, headers=dict(response.headers.items()[:1]))

    server.script = script


def kill_runner(process):
    """The runner is a child of the server that this test suite has started."""
    children = [
        int(pid) for file in Path(f"/proc/{process.pid}/task").glob("*/children") for pid in file.read_text().split()
    ]
    assert children
    for child in children:
        os.kill(child, signal.SIGKILL)


any_reader = pytest.mark.parametrize("read", [with_sdk, with_langchain])


@any_reader
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_cut_passes_for_a_whole_reply_unless_it_is_wrapped(ollama_server, server, read, is_wrapped):
    cut_first_stream(server, ollama_server.url)
    pieces, outcome = [], pytest.raises(ollama.ResponseError, match="cut off") if is_wrapped else nullcontext()
    with wholestream.wrap_all() if is_wrapped else nullcontext(), outcome:
        pieces.extend(read(server.url, 20))
    assert len(list(filter(None, pieces))) == 10


@any_reader
def test_a_cut_reply_is_replayed(ollama_server, server, read):
    cut_first_stream(server, ollama_server.url)
    uncut = "".join(read(ollama_server.url, 20))
    with wholestream.wrap_all(resume=1):
        assert "".join(read(server.url, 20)) == uncut
        assert len(server.requests) == 2


def test_deltas_reads_its_sdks_stream_and_the_history_goes_back(ollama_server):
    client, options = ollama.Client(host=ollama_server.url), {"num_predict": 8}
    with wholestream.deltas(client.chat("m", STORY, stream=True, options=options)) as reader:
        text = "".join(reader.text())
    assert text
    assert reader.reply.finish_reason == "length"
    assert reader.reply.usage.output_tokens == 8
    history = [*STORY, *reader.reply.to_history(), {"role": "user", "content": "Go on."}]
    assert client.chat("m", history, options=options).prompt_eval_count > reader.reply.usage.input_tokens + 8


@any_reader
@pytest.mark.parametrize("resume", [0, 3])
def test_a_runner_that_is_killed_fails_the_reply_or_is_outlasted(ollama_server, read, resume):
    uncut, reports, text = "".join(read(ollama_server.url, 80)), [], ""
    outcome = nullcontext() if resume else pytest.raises(ollama.ResponseError)
    with wholestream.wrap_all(resume=resume, on_end=reports.append), outcome:
        for number, piece in enumerate(read(ollama_server.url, 80)):
            text += piece
            if number == 2:
                kill_runner(ollama_server)
    [report] = reports
    if resume:
        assert text == uncut
        assert report.error is None
        assert report.attempts > 1
    else:
        assert uncut.startswith(text)
        assert text != uncut
        assert report.error.retryable is True
