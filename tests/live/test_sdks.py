"""Each SDK against each fault, sync and async, over a real socket. The manual's table is checked against this one."""

import asyncio
import inspect
import json
import os
import re
from functools import partial

import pytest

import wholestream
from tests.examples import ROOT, TEXT
from tests.live.amazon import bedrock, converse_text
from tests.support import data, reads_on
from wholestream._apis import match_for
from wholestream._model.request import Request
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
OWN_WORDS_FOR_A_CUT = ("ended before a finish_reason", "missing messageStop")  # LiteLLM's, and langchain-aws's


def chat_text(chunk):
    return "".join(choice.delta.content or "" for choice in chunk.choices or [])


def messages_text(event):
    return event.delta.text if event.type == "content_block_delta" else ""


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

    return client, lambda: client.messages.create(model="m", messages=HI, max_tokens=9, stream=True), messages_text


def anthropic_on_bedrock(url, is_async):
    import anthropic

    client = (anthropic.AsyncAnthropicBedrock if is_async else anthropic.AnthropicBedrock)(base_url=url, max_retries=0)
    return client, lambda: client.messages.create(model="m", messages=HI, max_tokens=9, stream=True), messages_text


def boto_converse(url, is_async):
    client = bedrock(url)
    return client, lambda: client.converse_stream(modelId="m", messages=[])["stream"], converse_text


def boto_invoke(body, text_of):
    def connect(url, is_async):
        client = bedrock(url)
        return (
            client,
            lambda: client.invoke_model_with_response_stream(modelId="m", body=json.dumps(body))["body"],
            lambda event: text_of(json.loads(event["chunk"]["bytes"])),
        )

    return connect


def ollama_chat(url, is_async):
    import ollama

    client = (ollama.AsyncClient if is_async else ollama.Client)(host=url)
    return client, lambda: client.chat("m", HI, stream=True), lambda part: part.message.content


def cohere_chat(url, is_async):
    import cohere

    def text(event):
        return event.delta.message.content.text if event.type == "content-delta" else ""

    client = (cohere.AsyncClientV2 if is_async else cohere.ClientV2)(api_key=KEY, base_url=url)
    return client, lambda: client.chat_stream(model="m", messages=HI), text


def google_interactions(url, is_async):
    from google import genai

    def text(event):
        return event.delta.text if event.event_type == "step.delta" else ""

    client = genai.Client(api_key=KEY, http_options={"base_url": url})
    interactions = client.aio.interactions if is_async else client.interactions
    return client, lambda: interactions.create(model="m", input="Hi", stream=True), text


def google(url, is_async):
    from google import genai

    client = genai.Client(api_key=KEY, http_options={"base_url": url})
    models = client.aio.models if is_async else client.models
    return client, lambda: models.generate_content_stream(model="m", contents="Hi"), lambda chunk: chunk.text or ""


def mistral(package, name, **settings):
    def connect(url, is_async):
        client = getattr(__import__(package, fromlist=[name]), name)(server_url=url, **settings)
        ask = client.chat.stream_async if is_async else client.chat.stream
        return client, lambda: ask(model="m", messages=HI), lambda event: chat_text(event.data)

    return connect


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
        model, key = ("converse/amazon.nova-pro-v1:0", None) if route == "bedrock" else ("m", KEY)
        return (
            None,
            lambda: ask(f"{route}/{model}", HI, stream=True, api_base=url, api_key=key, max_tokens=9),
            chat_text,
        )

    return connect


def langchain(package, name):
    def connect(url, is_async):
        own = {"model": "amazon.nova-pro-v1:0"} if package == "langchain_aws" else {"model": "m", "api_key": KEY}
        model = getattr(__import__(package), name)(base_url=url, max_retries=0, **own)
        return None, lambda: (model.astream if is_async else model.stream)("Hi"), lambda chunk: str(chunk.text)

    return connect


SDKS = {
    "OpenAI": stainless("openai", "OpenAI"),
    "Anthropic on Vertex": anthropic_on_vertex,
    "Anthropic on Bedrock": anthropic_on_bedrock,
    "boto3, Converse": boto_converse,
    "boto3, Claude's `invoke`": boto_invoke({"anthropic_version": "v"}, lambda e: e.get("delta", {}).get("text", "")),
    "boto3, Nova's `invoke`": boto_invoke({"messages": []}, converse_text),
    "google-genai": google,
    "google-genai, Interactions": google_interactions,
    "Ollama": ollama_chat,
    "Cohere": cohere_chat,
    "Groq": stainless("groq", "Groq"),
    "Together": stainless("together", "Together"),
    "Cerebras": stainless("cerebras.cloud.sdk", "Cerebras", warm_tcp_connection=False),
    "Mistral": mistral("mistralai.client", "Mistral", api_key=KEY),
    "Mistral on Azure": mistral("mistralai.azure.client", "MistralAzure", api_key=KEY),
    "Mistral on Vertex": mistral("mistralai.gcp.client", "MistralGCP", access_token=KEY, project_id="p"),
    "Hugging Face": hugging_face,
}
LITELLM_ROUTES = ("openai", "hosted_vllm", "anthropic", "gemini", "ollama_chat", "bedrock")
FRAMEWORKS = {
    **{f"LiteLLM, `{route}/`": litellm_route(route) for route in LITELLM_ROUTES},
    "LangChain, OpenAI": langchain("langchain_openai", "ChatOpenAI"),
    "LangChain, Anthropic": langchain("langchain_anthropic", "ChatAnthropic"),
    "LangChain, Google": langchain("langchain_google_genai", "ChatGoogleGenerativeAI"),
    "LangChain, Ollama": langchain("langchain_ollama", "ChatOllama"),
    "LangChain, Bedrock": langchain("langchain_aws", "ChatBedrockConverse"),
}


def serve(server, faults, text=TEXT, then=None):
    """Answer in the API that is asked for. `then` is a healthy text for each request after the first."""
    streams = []

    def script(exchange):
        match = match_for(exchange.path.partition("?")[0], Request("POST", json.dumps(exchange.json).encode()))
        if not match:  # LiteLLM asks Ollama about the model
            return exchange.reply_json({})
        api, wire = match.api.name, match.route.wire
        streams.append(FakeStream(then, api=api) if then and streams else FakeStream(text, api=api, faults=faults))
        # Cerebras cannot parse a chunk without a fingerprint.
        reads = [
            r.replace(b'"created":1,', b'"created":1,"system_fingerprint":"f",') for r in reads_on(wire, streams[-1])
        ]
        return exchange.reply(reads, headers={"content-type": wire.media_type})

    server.script = script
    return FakeStream(text, faults=faults).text


def read(connect, url, is_async, prepare=lambda client: client):
    pieces = []

    async def run():
        client, ask, text_of = connect(url, is_async)
        prepare(client)
        stream = ask()
        stream = await stream if inspect.isawaitable(stream) else stream
        if is_async and hasattr(stream, "__aiter__"):  # boto3 has no async side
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
        says_cut = faults == ["cut"] and any(is_right(result, text, own) for own in OWN_WORDS_FOR_A_CUT)
        cells.append("right" if is_right(result, text, words) or says_cut else "crash" if result[1] else "**wrong**")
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


def test_the_manual_names_the_versions_that_the_table_is_for():
    page, pinned = (ROOT / "docs/sdks.md").read_text(encoding="utf-8"), (ROOT / "requirements/live.txt").read_text()
    named = re.findall(r"`([\w-]+)` (\d+\.\d+\.\d+)", page)
    assert len(named) >= 15
    assert [(name, number) for name, number in named if f"{name}=={number}\n" not in pinned] == []


def read_deltas(connect, url, is_async, prepare=lambda client: client, **views):
    """The deltas, the iterator, and the error."""
    seen = []

    async def run():
        client, ask, _ = connect(url, is_async)
        prepare(client)
        stream = ask()
        stream = await stream if inspect.isawaitable(stream) else stream
        try:
            if is_async and hasattr(stream, "__aiter__"):
                async with wholestream.adeltas(stream, **views) as reader:
                    async for delta in reader:
                        seen.append(delta)
            else:
                with wholestream.deltas(stream, **views) as reader:
                    seen.extend(reader)
        except wholestream.StreamError as error:
            return seen, reader, error
        return seen, reader, None

    return asyncio.run(run())


WITH_STREAMS = SDKS | {name: connect for name, connect in FRAMEWORKS.items() if name.startswith("LiteLLM")}


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("name", WITH_STREAMS)
def test_deltas_takes_the_stream_of_a_client_that_is_not_wrapped(server, name, is_async):
    text = serve(server, [])
    _, reader, error = read_deltas(WITH_STREAMS[name], server.url, is_async)
    assert reader.reply.text == text
    assert reader.reply.finish_reason == "stop"
    assert error is None
    assert reader.report.counts == {}
    assert text in json.dumps(reader.reply.to_history(), ensure_ascii=False)


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize(("fault", "kind"), [("cut", wholestream.TruncatedError), ("error", wholestream.ServerError)])
@pytest.mark.parametrize("name", WITH_STREAMS)
def test_deltas_gives_a_wrapped_clients_report_and_error(server, name, fault, kind, is_async):
    text, reports = serve(server, [fault, "invalid_bytes"]), []
    with wholestream.wrap_all(on_end=reports.append):
        _, reader, error = read_deltas(WITH_STREAMS[name], server.url, is_async)
    assert type(error) is kind
    assert error.reply.text == text
    assert reader.report.counts["invalid_bytes"] == 1
    assert [report is reader.report for report in reports] == [True]


@pytest.mark.parametrize("name", ["Ollama", "Cohere", "google-genai", "google-genai, Interactions", "boto3, Converse"])
@pytest.mark.parametrize(("fault", "kind"), [("cut", wholestream.TruncatedError), ("error", wholestream.ServerError)])
def test_deltas_finds_a_failure_under_a_client_that_is_not_wrapped(server, name, fault, kind):
    text = serve(server, [fault])
    _, _, error = read_deltas(SDKS[name], server.url, False)
    assert type(error) is kind
    assert error.reply.text == text
    assert FAULTS["cut" if fault == "cut" else "error in a 200"][1] in str(error)


def test_what_an_sdk_raises_in_place_of_a_stream_reaches_the_app_as_it_is(server):
    import ollama

    server.script = lambda exchange: exchange.reply_json({"error": "model not found"}, 404)
    with pytest.raises(ollama.ResponseError, match="model not found"):
        read_deltas(ollama_chat, server.url, False)


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize(
    "name", [name for name in SDKS if name != "google-genai"]
)  # that keeps its own copy of the reply
def test_a_reply_restarts_under_any_sdk(server, name, is_async):
    serve(server, ["cut"], "one two three four five", then="another text")
    wrap = partial(wholestream.wrap, resume=1)
    seen, reader, error = read_deltas(SDKS[name], server.url, is_async, wrap, restarts=True)
    [restart] = [delta for delta in seen if isinstance(delta, wholestream.Restart)]
    assert restart.error.reply.text == "one two three four five"
    assert reader.reply.text == "another text"
    assert error is None


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("name", SDKS | FRAMEWORKS)
def test_a_held_reply_is_finished_under_any_client(server, name, is_async):
    serve(server, ["cut"], then="another text")
    with wholestream.wrap_all(resume=1, hold="reply"):
        assert read((SDKS | FRAMEWORKS)[name], server.url, is_async) == ("another text", None)


@pytest.mark.parametrize(("name", "kind"), [("Cohere", "message-end"), ("google-genai, Interactions", "error")])
def test_an_sdk_that_only_yields_an_error_event_gets_it_and_then_raises(server, name, kind):
    serve(server, ["error"])
    client, ask, _ = SDKS[name](server.url, False)
    wholestream.wrap(client)
    events = []
    with pytest.raises(wholestream.ServerError, match="out of memory"):
        events.extend(ask())
    assert (getattr(events[-1], "type", None) or events[-1].event_type) == kind


def test_ollamas_sdk_gets_line_separators_escaped(server):
    text = serve(server, [], "a b\x85c")
    assert read(ollama_chat, server.url, False)[1] is not None
    assert read(ollama_chat, server.url, False, wholestream.wrap) == (text, None)


def test_deltas_follows_an_interaction_that_googles_sdk_continues(server):
    first = bytes(FakeStream("a", api="interactions"))
    paused = first.replace(b'"completed"', b'"requires_continuation","continuation_token":"t"')
    answers = [[paused], FakeStream(" b", api="interactions")]
    server.script = lambda exchange: exchange.reply(answers[len(server.requests) - 1])
    _, reader, error = read_deltas(google_interactions, server.url, False, wholestream.wrap)
    assert reader.reply.text == "a b"
    assert reader.reply.finish_reason == "stop"
    assert error is None


def test_googles_sdk_still_asks_again_when_a_continuation_comes_back_empty(server):
    def says(text, **fields):
        return data({"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, **fields}]})

    answers = [[says("a", finishReason="CONTINUATION", continuationToken="dG9r")], [], [says("b", finishReason="STOP")]]
    server.script = lambda exchange: exchange.reply(answers[len(server.requests) - 1])
    assert read(google, server.url, False, wholestream.wrap) == ("ab", None)
