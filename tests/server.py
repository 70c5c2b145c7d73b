"""A real HTTP/1.1 server on loopback, which a test scripts, and which counts its connections."""

import copy
import json
import select
import socket
import struct
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import SSE

PATIENCE = 10  # seconds; only a failing test waits this long


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.append(1)
        self.server.open.add(self.connection)
        try:
            with suppress(OSError):
                super().handle()
        finally:
            self.server.open.discard(self.connection)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.json = {}
        with suppress(ValueError):
            self.json = json.loads(body)
        if self.server.requests is not None:
            self.server.requests.append(copy.copy(self))  # it serves all requests of its connection
        self.server.script(self)

    do_GET = do_POST

    def start(self, status=200, headers=SSE):
        self.send_response(status)
        for name, value in {**headers, "transfer-encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()

    def send(self, *reads):
        for read in filter(None, reads):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(read), read))

    def end(self):
        self.wfile.write(b"0\r\n\r\n")

    def reply(self, reads, status=200, headers=SSE):
        self.start(status, headers)
        self.send(*reads)
        self.end()

    def reply_json(self, value, status=200):
        self.reply([json.dumps(value).encode()], status, {"content-type": "application/json"})

    def hang(self, heartbeat=b""):
        """Stay until the client leaves."""
        self.close_connection = True
        deadline = time.monotonic() + 2 * PATIENCE
        while time.monotonic() < deadline and not select.select([self.connection], [], [], 0.02)[0]:
            self.send(heartbeat)
        self.server.outwaited |= time.monotonic() >= deadline

    def die(self):
        self.close_connection = True

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()
        self.close_connection = True

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.connections, self.open = [], [], set()
        self.script = None
        self.outwaited = False  # a client never left
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def serve(self, reads, **response):
        self.script = lambda exchange: exchange.reply(reads, **response)

    def serve_and_hang(self, reads, heartbeat=b""):
        def script(exchange):
            exchange.start()
            exchange.send(*reads)
            exchange.hang(heartbeat)

        self.script = script

    def all_closed(self):
        deadline = time.monotonic() + PATIENCE
        while self.open and time.monotonic() < deadline:
            time.sleep(0.005)
        return not self.open

    def __exit__(self, *exc_info):
        self.shutdown()
        self.server_close()
