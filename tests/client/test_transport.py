import gzip
import threading
from importlib.util import find_spec

import anyio
import openai
import pytest

import wholestream
from tests.support import SDK_APIS, SSE, STOP, URL, chunk, create, library_of, responder, sdk, sdk_loop, text_of
from wholestream.testing import FakeStream

BROKEN = FakeStream("héllo 😀", faults=["split_bytes"])


def test_the_transports_are_the_librarys_own_kind(library):
    binding = getattr(wholestream, library.__name__)
    assert isinstance(binding.Transport(), library.BaseTransport)
    assert isinstance(binding.AsyncTransport(), library.AsyncBaseTransport)
    with pytest.raises(TypeError, match="handle_request"):
        binding.Transport(library.AsyncHTTPTransport())


def test_the_default_inner_transport_reaches_a_server(library, server):
    server.serve(BROKEN)
    with library.Client(transport=getattr(wholestream, library.__name__).Transport()) as client:
        assert "😀" in client.post(f"{server.url}/v1/chat/completions").content.decode()
    assert server.all_closed()


def test_it_works_under_each_librarys_pytest_plugin(library, request):
    if not find_spec(f"pytest_{library.__name__}"):
        pytest.skip("this version of the library has no plugin here")
    request.getfixturevalue(f"{library.__name__}_mock").add_callback(BROKEN.respond)
    with wholestream.wrap(library.Client()) as client:
        assert "😀" in client.post(URL).content.decode()


@pytest.mark.anyio
async def test_a_gzip_body_is_mended(library, server):
    server.serve([gzip.compress(bytes(BROKEN))], headers=SSE | {"content-encoding": "gzip", "x-request-id": "7"})
    with wholestream.wrap(library.Client()) as client:
        responses = [client.post(f"{server.url}/v1/chat/completions")]
    async with wholestream.wrap(library.AsyncClient()) as client:
        responses.append(await client.post(f"{server.url}/v1/chat/completions"))
    for response in responses:
        assert "😀" in response.content.decode()
        assert "content-encoding" not in response.headers
        assert response.headers["x-request-id"] == "7"
        assert response.http_version == "HTTP/1.1"


def test_the_request_is_not_changed(server):
    server.serve([STOP])
    with sdk(url=server.url) as stock, wholestream.wrap(sdk(url=server.url), fix=["parse_error"]) as wrapped:
        sdk_loop(stock), sdk_loop(wrapped)
    first, second = ((request.path, request.json, request.headers.items()) for request in server.requests)
    assert first == second


@pytest.mark.anyio
async def test_async_requests_reuse_a_connection_as_they_do_unwrapped(server):
    async def connections(prepare):
        server.connections.clear()
        async with prepare(sdk(url=server.url, is_async=True)) as client:
            for _ in range(5):
                assert "".join([text_of(event) async for event in await create(client)]) == "a"
        return len(server.connections)

    server.serve([chunk("a"), STOP])
    sdk_drains = find_spec("openai._streaming_cleanup")  # older ones close the connection at [DONE]
    assert await connections(wholestream.wrap) == (1 if sdk_drains else await connections(lambda client: client))


def test_leaving_early_closes_the_connection(server):
    server.serve_and_hang([chunk("a")])
    with wholestream.wrap(sdk(url=server.url)) as client:
        with create(client) as stream:
            next(stream)
        assert server.all_closed()


def test_an_exception_in_on_repair_reaches_the_app_and_closes_the_connection(library, server):
    server.serve_and_hang([chunk(b"\xff")])
    with wholestream.wrap(library.Client(), on_repair=lambda repair: 1 / 0) as client:
        response = client.send(client.build_request("POST", f"{server.url}/chat/completions"), stream=True)
        with pytest.raises(ZeroDivisionError):
            response.read()
        assert server.all_closed()


@pytest.mark.anyio
@pytest.mark.parametrize("how", ["leaving", "cancelling", "on_repair"])
async def test_an_async_stream_closes_its_connection_on(how, library, server):
    server.serve_and_hang([chunk(b"\xff")])
    raised = None
    async with wholestream.wrap(library.AsyncClient(), on_repair=lambda repair: 1 / (how != "on_repair")) as client:
        with anyio.CancelScope() as scope:
            try:
                async with client.stream("POST", f"{server.url}/chat/completions") as response:
                    async for _ in response.stream:
                        if how == "leaving":
                            break
                        scope.cancel()
            except ZeroDivisionError:
                raised = "on_repair"
        assert (raised or ("cancelling" if scope.cancelled_caught else "leaving")) == how
        assert await anyio.to_thread.run_sync(server.all_closed)


@pytest.mark.parametrize("ending", ["die", "reset"])
def test_a_lost_connection_gives_the_text_and_then_the_usual_error(server, ending):
    got_text = threading.Event()

    def script(exchange):
        exchange.start()
        exchange.send(chunk(b"a\xe4\xbd"))
        got_text.wait(10)  # a reset would discard what the client has not read
        getattr(exchange, ending)()

    server.script, text = script, ""
    with wholestream.wrap(sdk(url=server.url, max_retries=2)) as client:
        stream = create(client)
        with pytest.raises((openai.APIConnectionError, library_of("chat").TransportError)):  # noqa: PT012
            for event in stream:
                text += text_of(event)
                got_text.set()
        assert server.all_closed()
    assert text == "a\ufffd"
    assert len(server.requests) == 1
    assert type(wholestream.report_of(stream).error) is wholestream.TruncatedError


def test_a_stall_gives_the_text_and_then_an_error(server):
    server.serve_and_hang([chunk("a")], heartbeat=b": ping\n\n")
    with wholestream.wrap(sdk(url=server.url, max_retries=2), stall_timeout=0.1) as client:
        text, error = sdk_loop(client)
        assert server.all_closed()
    assert text == "a"
    assert error.body["code"] == "stalled"
    assert len(server.requests) == 1


def test_timeouts_retries_and_http_errors_are_as_they_are_unwrapped(server):
    def outcomes(prepare):
        errors = (openai.APIError, library_of("chat").TransportError)
        with prepare(sdk(url=server.url, max_retries=1, timeout=0.3)) as client:
            server.requests.clear()
            server.serve([b'{"error":{"message":"slow down"}}'], status=429, headers={"retry-after-ms": "1"})
            refused = sdk_loop(client, errors=errors)
            server.serve_and_hang([chunk("a")])
            silent = sdk_loop(client, errors=errors)
        return {"refused": repr(refused), "silent": repr(silent), "requests": len(server.requests)}

    wrapped = outcomes(wholestream.wrap)
    assert wrapped == outcomes(lambda client: client)
    assert "RateLimitError" in wrapped["refused"]
    assert "Timeout" in wrapped["silent"]
    assert wrapped["requests"] == 3


@pytest.mark.parametrize(
    ("method", "path", "status", "media"),
    [
        ("GET", "/v1/files/1/content", 200, "application/octet-stream"),
        ("POST", "/v1/embeddings", 200, "application/json"),
        ("GET", "/v1/chat/completions", 200, "application/json"),
        ("POST", "/v1/chat/completions", 503, "text/event-stream"),
        ("POST", "/v1/messages", 200, "image/png"),
    ],
)
def test_a_response_that_is_not_ours_is_returned_unread(library, method, path, status, media):
    reads = iter([b"{\xff", b"rest"])
    inner = responder(library, reads, status, {"content-type": media})(None)
    transport = getattr(wholestream, library.__name__).Transport(library.MockTransport(lambda _: inner))
    assert transport.handle_request(library.Request(method, f"http://llm.invalid{path}")) is inner
    assert next(reads) == b"{\xff"


def test_another_services_messages_are_not_taken_for_a_cut_reply(library):
    body = b'event: message\ndata: {"jsonrpc":"2.0"}\n\n'
    with wholestream.wrap(library.Client(transport=library.MockTransport(responder(library, [body])))) as client:
        assert client.post("http://mcp.invalid/messages", json={"method": "ping"}).content == body


@pytest.mark.parametrize("encoding", ["compress", "gzip, x-custom", "dcb"])
@pytest.mark.parametrize("status", [200, 500])
def test_a_body_in_an_encoding_that_the_library_does_not_undo_passes_untouched(library, encoding, status):
    body = gzip.compress(b"\x1f\x9d\xff\xfe")
    handler = responder(library, [body], status, SSE | {"content-encoding": encoding})
    client = wholestream.wrap(library.Client(transport=library.MockTransport(handler)), fix=["parse_error"])
    with client.stream("POST", URL, json={"stream": True}) as response:
        assert b"".join(response.iter_raw()) == body
        assert response.headers["content-encoding"] == encoding


@pytest.mark.parametrize("api", SDK_APIS)
@pytest.mark.parametrize("status", [307, 308])
@pytest.mark.parametrize("body", [b"", b'{"id":"cut'])
def test_a_redirected_request_still_counts_as_streamed(server, api, status, body):
    def script(exchange):
        if exchange.path.startswith("/moved"):
            exchange.reply([body], headers=SSE if body else {})
        else:
            exchange.reply([], status, {"location": f"/moved{exchange.path}"})

    server.script = script
    http = library_of(api).Client(follow_redirects=True, trust_env=False)
    with wholestream.wrap(sdk(api, url=server.url, http_client=http)) as client:
        assert "cut off" in str(sdk_loop(client, api)[1])


def test_when_the_request_cannot_be_read_the_content_type_tells(library, server):
    server.serve([chunk("half")])
    with wholestream.wrap(library.Client(trust_env=False)) as client:
        url, headers = f"{server.url}/v1/chat/completions", {"content-length": "15"}
        response = client.post(url, content=iter([b'{"stream":true}']), headers=headers)
    assert type(wholestream.report_of(response).error) is wholestream.TruncatedError
