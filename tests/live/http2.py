"""A server for HTTP/2 without TLS. It has no flow control, so it suits only small bodies."""

import json
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import DataReceived, StreamEnded
from h2.exceptions import ProtocolError


@contextmanager
def serving_http2(script):
    """`script` gets each request's `Stream`, in a thread of its own."""
    with ThreadingTCPServer(("127.0.0.1", 0), _Connection) as server:
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        server.script, server.connections, server.models = script, [], []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
            for connection in server.connections:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)


class Stream:
    """One request. `turn` is how many have asked for its model before it."""

    def __init__(self, connection, number, model, turn):
        self._connection, self._number = connection, number
        self.model, self.turn = model, turn

    def start(self):
        with self._connection.sending() as h2:
            h2.send_headers(self._number, [(":status", "200"), ("content-type", "text/event-stream")])

    def send(self, data, *, is_last=False):
        with self._connection.sending() as h2:
            h2.send_data(self._number, data, end_stream=is_last)


class _Connection(BaseRequestHandler):
    def setup(self):
        self._h2, self._lock = H2Connection(H2Configuration(client_side=False)), threading.Lock()
        self._bodies = {}
        self.server.connections.append(self.request)

    @contextmanager
    def sending(self):
        with self._lock:
            yield self._h2
            self.request.sendall(self._h2.data_to_send())

    def handle(self):
        with suppress(OSError):  # a client may hang up at any time
            with self.sending() as h2:
                h2.initiate_connection()
            while data := self.request.recv(65536):
                with self.sending() as h2:
                    events = h2.receive_data(data)
                for event in events:
                    self._take(event)

    def _take(self, event):
        if isinstance(event, DataReceived):
            self._bodies[event.stream_id] = self._bodies.get(event.stream_id, b"") + event.data
        elif isinstance(event, StreamEnded):
            model = json.loads(self._bodies.pop(event.stream_id))["model"]
            stream = Stream(self, event.stream_id, model, self.server.models.count(model))
            self.server.models.append(model)
            threading.Thread(target=self._answer, args=[stream], daemon=True).start()

    def _answer(self, stream):
        with suppress(OSError, ProtocolError):  # the client has left the connection, or the stream
            self.server.script(stream)
