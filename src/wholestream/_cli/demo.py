"""`wholestream demo`: read a faulty local server with the stock SDK and with a wrapped one."""

import threading
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec

from wholestream._cli.output import Unable, shown
from wholestream._client.wrap import wrap
from wholestream._model.options import Options
from wholestream._model.report import Repair
from wholestream._testing.fake import FakeStream
from wholestream._text.printable import quote

if TYPE_CHECKING:
    import openai

_RESUMED = "A reply is cut, and resume=1 finishes it"
_HELD = 'A sampled reply is cut, and with hold="reply" the app sees only the next one'
_LEAKED = 'A tool call comes as text, and fix=["leaked_calls"] makes it a call'
_OPTIONS: dict[str, Options] = {
    _RESUMED: {"resume": 1},
    _HELD: {"resume": 1, "hold": "reply"},
    _LEAKED: {"fix": ["leaked_calls"]},
}
_TOOLS: Any = [{"type": "function", "function": {"name": "find_ferry", "parameters": {"type": "object"}}}]
_WHOLE = FakeStream("The dose is 15 mg a day.")
_REPLIES = {
    "A healthy reply, cut inside characters between reads": FakeStream("héllo 😀", faults=["split_reads"]),
    "A character's bytes are spread over events": FakeStream("héllo 😀", faults=["split_bytes"]),
    "An emoji's UTF-16 halves are in two events": FakeStream("héllo 😀", faults=["split_surrogates"]),
    "One byte is invalid": FakeStream("Hi  there!", faults=["invalid_bytes"]),
    "The gateway sends heartbeats": FakeStream("still here", faults=["heartbeats"]),
    "The reply is cut off": FakeStream("The safe dose is 1", faults=["cut"]),
    "The server shuts down, and says so only in the finish reason": FakeStream("Take two of", faults=["aborted"]),
    "Every chunk repeats the role, and the SDK's helper reads them": FakeStream("Hi there", faults=["repeated_role"]),
    _RESUMED: FakeStream("The dose is 1", faults=["cut"]),
    _HELD: FakeStream("Each day you should take 1", faults=["cut"]),
    _LEAKED: FakeStream('<tool_call>{"name": "find_ferry", "arguments": {"port": "Oban"}}</tool_call>'),
}


class _FaultyServer(BaseHTTPRequestHandler):
    """Sends the reply that the request's model names."""

    turns: ClassVar[dict[str, Iterator[FakeStream]]] = {}

    def do_POST(self) -> None:
        request = msgspec.json.decode(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        with suppress(ConnectionError):  # the stock SDK hangs up when it crashes
            self.wfile.writelines(next(self.turns[request["model"]]))

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def _serving() -> Iterator[str]:
    # The stock SDK and the wrapped one each get the faulty reply. Only a third request gets a whole one.
    _FaultyServer.turns = {title: iter([reply, reply, _WHOLE]) for title, reply in _REPLIES.items()}
    with ThreadingHTTPServer(("127.0.0.1", 0), _FaultyServer) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def run(args: Namespace) -> int:
    try:
        import openai
    except ImportError:
        raise Unable("the demo needs the OpenAI SDK: install wholestream with its [openai] extra") from None

    def client(url: str) -> openai.OpenAI:
        http = openai.DefaultHttpxClient(trust_env=False)  # a proxy cannot reach our loopback
        return openai.OpenAI(base_url=url, api_key="none", max_retries=0, http_client=http)

    repairs: list[Repair] = []
    with _serving() as url, client(url) as stock, client(url) as wrapped:
        print(f"A faulty server is at {url}. Each reply is read by openai {openai.__version__}, twice.")
        for title in _REPLIES:
            wrap(wrapped, **_OPTIONS.get(title, Options()) | Options(on_repair=repairs.append))
            print(f"\n{title}\n  stock:    {_read(stock, title)}\n  wrapped:  {_read(wrapped, title)}")
            counts = Counter(repair.kind for repair in repairs)
            print(f"  repairs:  {', '.join(f'{count} {kind}' for kind, count in counts.items()) or 'none'}")
            repairs.clear()
    return 0


def _read(client: "openai.OpenAI", title: str) -> str:
    return _read_with_helper(client, title) if "helper" in title else _read_in_loop(client, title)


def _read_with_helper(client: "openai.OpenAI", title: str) -> str:
    chat: Any = client.chat if hasattr(client.chat.completions, "stream") else client.beta.chat  # as in openai 1
    with chat.completions.stream(model=title, messages=[]) as stream:
        message = stream.get_final_completion().choices[0].message
    return f"{shown(message.content)}, with the role {shown(message.role)}"


def _read_in_loop(client: "openai.OpenAI", title: str) -> str:
    """The loop that every app has."""
    text = calls = ""
    create = client.chat.completions.create
    try:
        with create(model=title, messages=[], tools=_TOOLS, temperature=0, stream=True) as stream:
            for chunk in stream:
                delta = chunk.choices[0].delta
                text += delta.content or ""
                for function in (call.function for call in delta.tool_calls or () if call.function):
                    calls += f", and the call {function.name}({function.arguments})"
        text.encode()  # as the next request would
    except Exception as error:
        return f"{shown(text)}, then {type(error).__name__}: {quote(str(error).partition('. ')[0])}"
    return shown(text) + calls
