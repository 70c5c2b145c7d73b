"""The bodies that are read, and clients that serve them from memory."""

import random

import httpx
import httpx2
import openai

WORDS = [" The", " quick", " 你好", " fox", " 😀", " jumps", " 세계", " over", " café", "."]
REQUEST = {"model": "m", "messages": [], "tools": [{"type": "function", "function": {"name": "f"}}]}
URL = "http://bench.invalid/v1/chat/completions"
HEADERS = {"content-type": "text/event-stream"}
_TEMPLATE = (
    b'data: {"id":"chatcmpl-B9MHDbslfkBeAs8l4bebGdFOJ6PeG","object":"chat.completion.chunk","created":1741570283,'
    b'"model":"bench-2024-08-06","system_fingerprint":"fp_fc9f1d7035",'
    b'"choices":[{"index":0,"delta":{%s},"logprobs":null,"finish_reason":%s}]}\n\n'
)
START = _TEMPLATE % (b'"role":"assistant","content":""', b"null")
END = [_TEMPLATE % (b"", b'"stop"'), b"data: [DONE]\n\n"]


def event(text):
    return _TEMPLATE % (b'"content":"%s"' % text, b"null")


def healthy(count):
    """The reads of a stream, one event each, and its text."""
    words = random.Random(0).choices(WORDS, k=count)  # in a fixed order they would be a loop
    return [START, *(event(word.encode()) for word in words), *END], "".join(words)


def padded(reads):
    """The same events with OpenAI's `obfuscation`, which differs in each."""
    return [read.replace(b"}]}\n", b'}],"obfuscation":"%x"}\n' % (n * 7919)) for n, read in enumerate(reads)]


def numbered(reads):
    """The same events with another `created` in each, so that every one must be parsed."""
    return [read.replace(b"1741570283", b"%d" % (1741570283 + n)) for n, read in enumerate(reads)]


def faulty(count):
    """Every event holds half a character."""
    return [START, *[event(b"\xe4\xbd"), event(b"\xa0")] * (count // 2), *END], "你" * (count // 2)


def with_calls(count):
    call = b'"tool_calls":[{"index":%d,"id":"call_%d","type":"function","function":{"name":"f","arguments":"{}"}}]'
    return [START, *(_TEMPLATE % (call % (index, index), b"null") for index in range(count)), *END]


def with_choices(count):
    reads = [START, event(b"word"), END[0]]
    return [*(read.replace(b'"index":0', b'"index":%d' % index) for index in range(count) for read in reads), END[1]]


def respond(library, reads):
    class Body(library.SyncByteStream, library.AsyncByteStream):
        def __init__(self):
            self._reads = iter(reads)  # once only: after [DONE] the SDK iterates again, to drain it

        def __iter__(self):
            yield from self._reads

        async def __aiter__(self):
            for read in self._reads:
                yield read

    return library.MockTransport(lambda _: library.Response(200, headers=HEADERS, stream=Body()))


def sdk(reads):
    return openai.OpenAI(api_key="none", http_client=httpx2.Client(transport=respond(httpx2, reads)))


def async_sdk(reads):
    return openai.AsyncOpenAI(api_key="none", http_client=httpx2.AsyncClient(transport=respond(httpx2, reads)))


def bare(reads):
    return httpx.Client(transport=respond(httpx, reads))


def async_bare(reads):
    return httpx.AsyncClient(transport=respond(httpx, reads))
