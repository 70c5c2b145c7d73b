"""Each SDK against each fault, sync and async, over a real socket. The manual's table is checked against this one."""

import asyncio
import inspect
import logging
import os

import pytest

import wholestream
from tests.examples import ROOT, TEXT
from tests.support import data
from wholestream._apis import api_of_path
from wholestream.testing import FakeStream

os.environ |= {"LITELLM_LOCAL_MODEL_COST_MAP": "true", "HF_HUB_DISABLE_TELEMETRY": "1", "LANGSMITH_TRACING": "false"}
pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks warn of much, wrapped or not

KEY, HI = "fake-key", [{"role": "user", "content": "Hi"}]
FAULTS = {  # by column: the fake's faults, and words of the error that must follow the text
    "healthy": ([], None),
    "invalid bytes": (["invalid_bytes"], None),
    "split pair": (["split_surrogates"], None),
    "heartbeat": (["heartbeats"], None),
    "cut": (["cut"], "cut off"),
    "error in a 200": (["error"], "out of memory"),
}


def chat_text(chunk):
    return "".join(choice.delta.content or "" for choice in chunk.choices or [])


def stainless(package, name, **settings):
    def connect(url, is_async):
        kind = getattr(__import__(package, fromlist=[name]), "Async" * is_async + name)
        client = kind(api_key=KEY, base_url=url, max_retries=0, **settings)
        return client, lambda: client.chat.completions.create(model="m", messages=HI, stream=True), chat_text

    return connect


def anthropic_on_vertex(url, is_async):
    import anthropic

    kind = anthropic.AsyncAnthropicVertex if is_async else anthropic.AnthropicVertex
    client = kind(region="r", project_id="p", access_token=KEY, base_url=url, max_retries=0)

    def text(event):
        return event.delta.text if event.type == "content_block_delta" else ""

    return client, lambda: client.messages.create(model="m", messages=HI, max_tokens=9, stream=True), text


def google(url, is_async):
    from google import genai

    client = genai.Client(api_key=KEY, http_options={"base_url": url})
    models = client.aio.models if is_async else client.models
    return client, lambda: models.generate_content_stream(model="m", contents="Hi"), lambda chunk: chunk.text or ""


def mistral(url, is_async):
    from mistralai.client import Mistral

    client = Mistral(api_key=KEY, server_url=url)
    ask = client.chat.stream_async if is_async else client.chat.stream
    return client, lambda: ask(model="m", messages=HI), lambda event: chat_text(event.data)


def hugging_face(url, is_async):
    import huggingface_hub as hub

    client = (hub.AsyncInferenceClient if is_async else hub.InferenceClient)(base_url=f"{url}/v1", api_key=KEY)
    return client, lambda: client.chat_completion(HI, model="m", stream=True), chat_text


def litellm_route(route):
    def connect(url, is_async):
        import litellm

        litellm.telemetry = False
        litellm.in_memory_llm_clients_cache.flush_cache()  # each test has an event loop of its own
        ask = litellm.acompletion if is_async else litellm.completion
        return None, lambda: ask(f"{route}/m", HI, stream=True, api_base=url, api_key=KEY, max_tokens=9), chat_text

    return connect


def langchain(package, name):
    def connect(url, is_async):
        model = getattr(__import__(package), name)(model="m", api_key=KEY, base_url=url, max_retries=0)
        return None, lambda: (model.astream if is_async else model.stream)("Hi"), lambda chunk: str(chunk.text)

    return connect


SDKS = {
    "OpenAI": stainless("openai", "OpenAI"),
    "Anthropic on Vertex": anthropic_on_vertex,
    "google-genai": google,
    "Groq": stainless("groq", "Groq"),
    "Together": stainless("together", "Together"),
    "Cerebras": stainless("cerebras.cloud.sdk", "Cerebras", warm_tcp_connection=False),
    "Mistral": mistral,
    "Hugging Face": hugging_face,
}
FRAMEWORKS = {
    **{f"LiteLLM, `{route}/`": litellm_route(route) for route in ("openai", "hosted_vllm", "anthropic", "gemini")},
    "LangChain, OpenAI": langchain("langchain_openai", "ChatOpenAI"),
    "LangChain, Anthropic": langchain("langchain_anthropic", "ChatAnthropic"),
    "LangChain, Google": langchain("langchain_google_genai", "ChatGoogleGenerativeAI"),
}


def serve(server, faults, text=TEXT):
    def script(exchange):
        api = api_of_path(exchange.path.partition("?")[0]).name
        stream = FakeStream(text, api=api, faults=faults)  # Cerebras cannot parse a chunk without a fingerprint
        exchange.reply(read.replace(b'"created":1,', b'"created":1,"system_fingerprint":"f",') for read in stream)

    server.script = script
    return FakeStream(text, faults=faults).text


def read(connect, url, is_async, prepare=lambda client: client):
    pieces = []

    async def run():
        client, ask, text_of = connect(url, is_async)
        prepare(client)
        stream = ask()
        stream = await stream if inspect.isawaitable(stream) else stream
        if is_async:
            async for chunk in stream:
                pieces.append(text_of(chunk))
        else:
            for chunk in stream:
                pieces.append(text_of(chunk))

    try:
        asyncio.run(run())
    except Exception as error:
        return "".join(pieces), str(error)
    return "".join(pieces), None


def is_right(result, text, words):
    return result[0] == text and (result[1] is None if words is None else words in (result[1] or ""))


@pytest.fixture(autouse=True)
def fresh_hugging_face_session():
    import huggingface_hub

    huggingface_hub.close_session()


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", SDKS)
def test_wrap_gives_the_whole_reply_or_the_text_and_then_the_error(server, name, fault, is_async):
    text = serve(server, FAULTS[fault][0])
    result = read(SDKS[name], server.url, is_async, wholestream.wrap)
    assert is_right(result, text, FAULTS[fault][1]), result


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", SDKS | FRAMEWORKS)
def test_so_does_wrap_all(server, name, fault, is_async):
    text = serve(server, FAULTS[fault][0])
    with wholestream.wrap_all():
        result = read((SDKS | FRAMEWORKS)[name], server.url, is_async)
    assert is_right(result, text, FAULTS[fault][1]), result


@pytest.mark.parametrize("name", SDKS | FRAMEWORKS)
def test_the_manual_says_what_each_does_alone(server, name):
    cells = []
    for faults, words in FAULTS.values():
        text = serve(server, faults)
        result = read((SDKS | FRAMEWORKS)[name], server.url, False)
        cells.append("right" if is_right(result, text, words) else "crash" if result[1] else "**wrong**")
    assert f"| {name} | {' | '.join(cells)} |" in (ROOT / "docs/sdks.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_hugging_face_gets_line_separators_escaped(server, is_async):
    text = serve(server, [], "a\u2028b\x85c")
    assert read(hugging_face, server.url, is_async)[1] is not None
    assert read(hugging_face, server.url, is_async, wholestream.wrap) == (text, None)


def test_a_google_client_made_under_wrap_all_works_after_undo(server):
    text = serve(server, [])
    with wholestream.wrap_all():
        made = google(server.url, True)
    assert read(lambda url, is_async: made, server.url, True) == (text, None)


def test_a_client_that_cannot_be_protected_is_warned_of(server, caplog):
    import anthropic

    client = anthropic.AnthropicBedrock(aws_region="r", aws_access_key=KEY, aws_secret_key=KEY, base_url=server.url)
    with caplog.at_level(logging.WARNING, "wholestream"):
        wholestream.wrap(client)
    assert "cannot protect" in caplog.text


def test_googles_sdk_still_asks_again_when_a_continuation_comes_back_empty(server):
    def says(text, **fields):
        return data({"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, **fields}]})

    answers = [[says("a", finishReason="CONTINUATION", continuationToken="dG9r")], [], [says("b", finishReason="STOP")]]
    server.script = lambda exchange: exchange.reply(answers[len(server.requests) - 1])
    assert read(google, server.url, False, wholestream.wrap) == ("ab", None)
