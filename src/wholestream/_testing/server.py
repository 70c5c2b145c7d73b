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
from wholestream._testing.answer import PAUSE, Answer, response_to
from wholestream._testing.fake import FakeStream


class Received(NamedTuple):
    """A request that came over the socket. It has the names of httpx's."""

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
        """A handler, as `FakeStream.respond` is."""
        return response_to(request, self._answer(request, request.url.path, asked_by(request)))

    @contextmanager
    def listen(self) -> Iterator[str]:
        """Serve on a free loopback port, and give the URL, such as `http://127.0.0.1:49152`. Any path will do."""
        with _Listener(self) as listener:
            threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield f"http://127.0.0.1:{listener.server_port}"
            finally:
                listener.stop()

    def _answer(self, request: Any, path: str, asked: Request) -> Answer:
        with self._lock:
            turn = len(self.requests)
            self.requests.append(request)
        return self._streams[min(turn, len(self._streams) - 1)]._answer(path, asked, turn)


class _Listener(ThreadingHTTPServer):
    """Knows its connections, so that none outlives it."""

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
        request = Received(self.command, urlsplit(self.path), self.headers, self._read_body())
        answer = self.server.fake._answer(request, unquote(request.url.path), Request(self.command, request.content))
        self.send_response(answer.status)
        self.send_header("Content-Type", answer.media_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for step in answer.steps():
            if step:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(step), step))
            elif step is None and self.server.is_stopping.wait(PAUSE):
                raise ConnectionAbortedError
        if answer.drops:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _read_body(self) -> bytes:
        self.close_connection |= "Content-Length" not in self.headers  # what may follow is not read
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))
