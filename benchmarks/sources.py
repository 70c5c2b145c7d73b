"""Two places that a client can get a body from: memory, and a server in another process over a real socket."""

import multiprocessing
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from benchmarks import streams


def events_of(body):
    if body.startswith(b"{"):
        return body.splitlines(keepends=True)
    if not body.startswith(b"\0"):
        return list(filter(None, re.split(rb"(?<=\n\n)|(?<=\r\n\r\n)", body)))
    frames = []
    while body:
        frames.append(body[: int.from_bytes(body[:4])])
        body = body[len(frames[-1]) :]
    return frames


class Memory:
    """Leaves out the network and the library that speaks HTTP, so what we add stands out most."""

    title = "from memory"
    url = "http://bench.invalid"

    def __init__(self):
        self.reads = []

    def serve(self, body):
        self.reads[:] = events_of(body)

    def client(self, library):
        return library.Client(transport=self.transport(library))

    def transport(self, library):
        return streams.respond(library, self.reads)


class Socket:
    """What a user pays. The server writes each event as a chunk of its own, and its time is not counted."""

    title = "over a socket"

    def __enter__(self):
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("forkserver").Process(target=_serve, args=(theirs,), daemon=True)
        self._process.start()
        self.url = f"http://127.0.0.1:{self._pipe.recv()}"
        return self

    def __exit__(self, *exc_info):
        self._process.terminate()
        self._process.join()

    def serve(self, body):
        self._pipe.send(events_of(body))
        self._pipe.recv()

    def client(self, library):
        return library.Client(trust_env=False)

    def transport(self, library):
        return library.HTTPTransport()


def _serve(pipe):
    reads = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.wfile.write(
                b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
            )
            for read in [*reads, b""]:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(read), read))

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *_: None  # a client that hangs up
    Thread(target=server.serve_forever, daemon=True).start()
    pipe.send(server.server_port)
    while True:
        reads[:] = pipe.recv()
        pipe.send(None)
