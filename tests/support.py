"""Ways to write an event by hand, and to read a body through each entry point."""

import json
import re
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from typing import NamedTuple

import anthropic
import openai

import wholestream
from wholestream._apis import matches_of
from wholestream._wires.amazon import named_frame

LIBRARIES = [import_module(name) for name in ("httpx", "httpx2") if find_spec(name)]
SDK_APIS = ["chat", "completions", "responses", "messages"]  # those that the openai and anthropic packages speak
DESCRIBED_APIS = ["ollama", "converse", "cohere", "interactions"]
APIS = [*SDK_APIS, "gemini", *DESCRIBED_APIS]
SSE_APIS = [api for api in APIS if api not in ("ollama", "converse")]
REQUESTS = {
    "chat": {"model": "m", "messages": []},
    "completions": {"model": "m", "prompt": ""},
    "responses": {"model": "m", "input": ""},
    "messages": {"model": "m", "messages": [], "max_tokens": 9},
}
SDK_ERRORS = (openai.APIError, anthropic.APIError)
SSE = {"content-type": "text/event-stream"}
URL = "http://llm.invalid/v1/chat/completions"
HARD_TEXTS = ["삼성전자는 안녕하세요 말했다", "鬱蒼的森林里有哈哈大笑的人", "👨‍👩‍👧 🇯🇵 héllo 😀😀"]
DONE = b"data: [DONE]\n\n"


def data(value, name=None):
    """An event. U+DC80..U+DCFF go out as raw bytes, and other surrogates as escapes."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    escaped = "".join(f"\\u{ord(c):04x}" if "\ud800" <= c <= "\udc7f" or "\udd00" <= c <= "\udfff" else c for c in text)
    return (f"event: {name}\n" * bool(name) + f"data: {escaped}\n\n").encode("utf-8", "surrogateescape")


def typed(kind, **fields):
    return data({"type": kind, **fields}, kind)


def chunk(content=None, *, index=0, finish=None, extra=None, **delta):
    if content is not None:
        delta["content"] = content.decode("ascii", "surrogateescape") if isinstance(content, bytes) else content
    choice = {"index": index, "delta": delta, "finish_reason": finish, **(extra or {})}
    return data({"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]})


STOP = chunk(finish="stop") + DONE


def replaced(frame, old, new):
    """A frame of any wire with a change in its data. Amazon's gets new lengths and checksums."""
    if not frame.startswith(b"\0"):
        return frame.replace(old, new)
    name = re.search(rb":event-type\x07..([a-zA-Z]+)", frame, re.DOTALL)[1].decode()
    return named_frame(name, frame[12 + int.from_bytes(frame[4:8]) : -4].replace(old, new))


def reads_on(wire, fake):
    return fake._streamed(fake._events, wire).reads


def headers_at(path):
    """Those of a stream that is asked for there."""
    matches = matches_of(path.partition("?")[0])
    return {"content-type": matches[-1].route.wire.media_type} if matches else SSE


def api_at(path):
    return matches_of(path.partition("?")[0])[-1].api.name


def bytewise(body):
    return [body[i : i + 1] for i in range(len(body))]


def repaired(body, **options):
    """The output of `repair`, which must not depend on the cuts."""
    options.setdefault("api", "chat")
    cuts = ([body], body.splitlines(keepends=True), bytewise(body))
    whole, *others = (b"".join(wholestream.repair(reads, **options)) for reads in cuts)
    assert others == [whole, whole]
    return whole


def read_once(reads, **options):
    seen, error = [], None
    with wholestream.deltas(reads, **options) as reader:
        try:
            seen.extend(reader)
        except wholestream.StreamError as raised:
            error = raised
    kinds = set(reader.report.counts)
    return SimpleNamespace(
        deltas=seen, reply=reader.reply, text=reader.reply.text, error=error, kinds=kinds, reader=reader
    )


def read(body, **options):
    """What `deltas` makes of a body, which must not depend on the cuts."""
    options.setdefault("api", "chat")
    whole, other = read_once([body], **options), read_once(bytewise(body), **options)
    assert whole.deltas == other.deltas
    assert repr(whole.error) == repr(other.error)
    assert whole.kinds == other.kinds
    return whole


class Summary(NamedTuple):
    reasoning: str
    text: str
    calls: list
    finish_reason: str | None


def summary(reply):
    calls = [(call.id, call.name, call.arguments) for call in reply.tool_calls]
    return Summary(reply.reasoning, reply.text, calls, reply.finish_reason)


def responder(library, reads, status=200, headers=SSE, drop=False):
    """A handler for a mock transport, sync or async."""

    def produce():
        yield from reads
        if drop:
            raise library.ReadError("connection reset")

    class Body(library.SyncByteStream, library.AsyncByteStream):
        def __init__(self):
            self._reads = produce()

        def __iter__(self):
            return self._reads

        def __aiter__(self):
            return self

        async def __anext__(self):
            for piece in self._reads:
                return piece
            raise StopAsyncIteration

    return lambda _: library.Response(status, headers=headers, stream=Body())


def library_of(api):
    """The HTTP library under the installed SDK."""
    client = (anthropic if api == "messages" else openai).DefaultHttpxClient
    return next(library for library in LIBRARIES if issubclass(client, library.Client))


def sdk(api="chat", *, handler=None, url="http://llm.invalid", is_async=False, **settings):
    library = library_of(api)
    transport = handler and library.MockTransport(handler)
    http = (library.AsyncClient if is_async else library.Client)(transport=transport, trust_env=False)
    settings = {"api_key": "none", "max_retries": 0, "http_client": http} | settings
    if api == "messages":
        return (anthropic.AsyncAnthropic if is_async else anthropic.Anthropic)(base_url=url, **settings)
    return (openai.AsyncOpenAI if is_async else openai.OpenAI)(base_url=f"{url}/v1", **settings)


def replaying(reads, api="chat", *, is_async=False, **response):
    return sdk(api, handler=responder(library_of(api), reads, **response), is_async=is_async)


def resource(client, api):
    return client.chat.completions if api == "chat" else getattr(client, api)


def create(client, api="chat", **request):
    return resource(client, api).create(**REQUESTS[api] | {"stream": True} | request)


def text_of(event, api="chat"):
    """The answer's text in one of the SDK's events, as an app would take it."""
    if api == "chat":
        contents = [choice.delta.content or "" for choice in event.choices if choice.index == 0]
        return "".join(c if isinstance(c, str) else "".join(part["text"] for part in c) for c in contents)
    if api == "completions":
        return "".join(choice.text for choice in event.choices)
    if api == "responses":
        return event.delta if event.type == "response.output_text.delta" else ""
    return getattr(event.delta, "text", None) or "" if event.type == "content_block_delta" else ""


def whole_text(reply, api):
    if api == "messages":
        return "".join(block.text for block in reply.content if block.type == "text")
    if api == "responses":
        return reply.output_text
    return (reply.choices[0].message.content or "") if api == "chat" else reply.choices[0].text


def sdk_loop(client, api="chat", errors=SDK_ERRORS, **request):
    """The text that the SDK's own loop gets, and the error that ends it."""
    return read_loop(lambda: create(client, api, **request), api, errors)


def read_loop(send, api, errors):
    text = ""
    try:
        with send() as stream:
            for event in stream:
                text += text_of(event, api)
    except errors as error:
        return text, error
    return text, None


def sdk_helper(client, api, **request):
    final = {"chat": "get_final_completion", "responses": "get_final_response", "messages": "get_final_message"}
    helpers = resource(client, api)
    if not hasattr(helpers, "stream"):  # openai 1 keeps chat's under `beta`
        helpers = client.beta.chat.completions
    with helpers.stream(**REQUESTS[api] | request) as stream:
        return getattr(stream, final[api])()


def helper_summary(client, api, **request):
    """The text that the SDK's helper reaches, and each call's name and parsed arguments."""
    final = sdk_helper(client, api, **request)
    if api == "messages":
        return whole_text(final, api), [
            [block.name, block.input] for block in final.content if block.type == "tool_use"
        ]
    if api == "chat":
        assert final.choices[0].message.role == "assistant"
        calls = [call.function for call in final.choices[0].message.tool_calls or []]
    else:
        calls = [item for item in final.output if item.type == "function_call"]
    return whole_text(final, api), [[call.name, json.loads(call.arguments or "{}")] for call in calls]


def holds(ours, theirs):
    if isinstance(theirs, dict) and theirs:
        return all(holds((ours or {}).get(key), value) for key, value in theirs.items())
    if isinstance(theirs, list) and theirs:
        return len(ours) == len(theirs) and all(map(holds, ours, theirs))
    return not theirs or ours == theirs
