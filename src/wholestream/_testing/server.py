"""`FakeServer`: a fake for each request in turn, in this process or on a socket."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

from wholestream._client.exchange import asked_by
from wholestream._model.request import Request
from wholestream._testing.fake import FakeStream
from wholestream._testing.response import LONGEST_STALL, PAUSE, FakeResponse, as_httpx_response


class ReceivedRequest(NamedTuple):
    """A request that came over the socket. Its fields have the same names as those of an httpx request."""

    method: str
    url: SplitResult
    headers: Message
    content: bytes


class FakeServer:
    """Answers each request with the next of its streams, and with the last one from then on.

    Attributes:
        requests: The requests that it has had. Each has `method`, `url.path`, `headers` and `content`.
    """

    def __init__(self, first: FakeStream, *later: FakeStream) -> None:
        self._streams = (first, *later)
        self._lock = threading.Lock()
        self.requests: list[Any] = []

    def respond(self, request: Any) -> Any:
        """A handler for `MockTransport` or pytest-httpx's `add_callback`: httpx or httpx2, sync or async."""
        response = self._response_for(request, request.url.path, asked_by(request))
        return as_httpx_response(request, response)

    @contextmanager
    def listen(self) -> Iterator[str]:
        """Serve on a free loopback port, and give the URL, such as `http://127.0.0.1:49152`. Any path will do."""
        with _Listener(self) as listener:
            threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield f"http://127.0.0.1:{listener.server_port}"
            finally:
                listener.stop()

    def _response_for(self, request: Any, path: str, asked: Request) -> FakeResponse:
        with self._lock:
            turn = len(self.requests)
            self.requests.append(request)
        stream = self._streams[min(turn, len(self._streams) - 1)]
        return stream._response_for(path, asked, turn)


class _Listener(ThreadingHTTPServer):
    """An HTTP server that knows its connections, so that none outlives it."""

    request_queue_size = 128

    def __init__(self, fake: FakeServer) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.fake = fake
        self.connections: set[socket.socket] = set()
        self.is_stopping = threading.Event()

    def stop(self) -> None:
        self.is_stopping.set()
        self.shutdown()
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    """Sends each read as a chunk. Without the last chunk, a client sees that the connection was dropped."""

    server: _Listener
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(OSError):  # a client may hang up at any time
            super().handle()
        self.server.connections.discard(self.connection)

    def do_POST(self) -> None:
        request = ReceivedRequest(self.command, urlsplit(self.path), self.headers, self._read_body())
        asked = Request(self.command, request.content)
        response = self.server.fake._response_for(request, unquote(request.url.path), asked)
        if response.status is None:
            self._stay_silent()
            return
        self.send_response(response.status)
        self.send_header("Content-Type", response.media_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for step in response.steps():
            if step is None:
                if self.server.is_stopping.wait(PAUSE):
                    raise ConnectionAbortedError
            elif step:  # an empty chunk would end the body
                self.wfile.write(b"%x\r\n%s\r\n" % (len(step), step))
        if response.goes_silent:
            self._stay_silent()
        elif response.drops:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def _stay_silent(self) -> None:
        """Until the client leaves, or the server stops."""
        self.close_connection = True
        self.connection.settimeout(LONGEST_STALL)
        self.connection.recv(1)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _read_body(self) -> bytes:
        if "Content-Length" not in self.headers:
            self.close_connection = True  # a body may follow, and it would be taken for the next request
            return b""
        return self.rfile.read(int(self.headers["Content-Length"]))
