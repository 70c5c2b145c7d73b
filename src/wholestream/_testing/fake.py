"""A healthy stream's events, with faults put in."""

import json
import re
import sys
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from typing import Any, Literal

from wholestream._model.json import Json
from wholestream._testing.events import EVENTS, Script
from wholestream._testing.faults import STRUCTURE_FAULTS

FAULTS = ("split_reads", "split_bytes", "split_surrogates", "invalid_bytes", "heartbeats", "cut", "error")
ALL_FAULTS = (*FAULTS, *STRUCTURE_FAULTS)

_BACKSLASH = "\udbff"  # stands for the start of a JSON escape; no well-formed text holds it
_INVALID_BYTE = "\udcff"
_WORD = re.compile(r"\s*\S+|\s+")
_HEARTBEAT = b"event: keepalive\ndata: keepalive\n\n"
_ERROR = {"type": "error", "error": {"type": "server_error", "message": "out of memory"}}
_GOOGLE_ERROR = {"error": {"code": 500, "message": "out of memory", "status": "INTERNAL"}}


class FakeStream:
    """The body of a streamed reply, with faults. Iterate it, sync or async, for its reads; `bytes()` joins them.

    Args:
        text: The answer. It is sent a word an event.
        api: `chat`, `completions`, `responses`, `messages` or `gemini`.
        faults: Names from the manual's table of faults, such as `split_bytes` and `cut`.
        reasoning: Reasoning, sent before the answer.
        tool_calls: A name and JSON arguments for each call, sent after the answer.

    Attributes:
        text: The answer that a protected client gets.
    """

    def __init__(
        self,
        text: str,
        *,
        api: Literal["chat", "completions", "responses", "messages", "gemini"] = "chat",
        faults: Collection[str] = (),
        reasoning: str = "",
        tool_calls: Sequence[tuple[str, str]] = (),
    ) -> None:
        if api not in EVENTS:
            raise ValueError(f"api must be one of {', '.join(EVENTS)}, not {api!r}")
        if any(fault not in ALL_FAULTS for fault in faults):
            raise ValueError(f"faults must be a list of names from {', '.join(ALL_FAULTS)}, not {faults!r}")
        self._faults = frozenset(faults)
        if "invalid_bytes" in faults:
            text = text[: len(text) // 2] + _INVALID_BYTE + text[len(text) // 2 :]
        self.text = text.replace(_INVALID_BYTE, "\ufffd")

        events = list(EVENTS[api](Script(text, reasoning, tool_calls), self._cut))
        for name, fault in STRUCTURE_FAULTS.items():
            if name in faults and api not in fault.apis:
                raise ValueError(f"the fault {name} happens only in {' and '.join(fault.apis)}")
            events = fault.apply(events) if name in faults else events
        broken_off = self._faults & {"cut", "error"}
        while broken_off and events and _ends_something(events[-1]):
            events.pop()
        self._events = [
            _encode(event) for event in events + [_GOOGLE_ERROR if api == "gemini" else _ERROR] * ("error" in faults)
        ]
        if not broken_off and api in ("chat", "completions"):
            self._events.append(b"data: [DONE]\n\n")

    def __iter__(self) -> Iterator[bytes]:
        for event in self._events:
            for read in (_HEARTBEAT, event) if "heartbeats" in self._faults else (event,):
                yield from (read[i : i + 1] for i in range(len(read))) if "split_reads" in self._faults else (read,)

    def __aiter__(self) -> AsyncIterator[bytes]:
        return _AsyncReads(iter(self))

    def __bytes__(self) -> bytes:
        return b"".join(self)

    def respond(self, request: Any) -> Any:
        """A handler for `MockTransport` or pytest-httpx's `add_callback`: httpx or httpx2, sync or async."""
        library = sys.modules[type(request).__module__.partition(".")[0]]
        methods = {"__iter__": lambda _: iter(self), "__aiter__": lambda _: aiter(self)}
        body = type("Body", (library.SyncByteStream, library.AsyncByteStream), methods)
        return library.Response(200, headers={"content-type": "text/event-stream"}, stream=body())

    def _cut(self, text: str) -> Iterator[str]:
        for word in _WORD.findall(text):
            piece = ""
            for character in word:
                first, *rest = self._units(character)
                piece += first
                for unit in rest:
                    yield piece
                    piece = unit
            yield piece

    def _units(self, character: str) -> list[str]:
        if "split_surrogates" in self._faults and character > "\uffff":
            return [f"{_BACKSLASH}u{half}" for half in character.encode("utf-16-be").hex(" ", 2).split()]
        if "split_bytes" in self._faults:
            return list(character.encode("utf-8", "surrogateescape").decode("ascii", "surrogateescape"))
        return [character]


class FakeServer:
    """Answers each request with the next of its streams, and with the last one from then on. Use it to test `resume`.

    Attributes:
        requests: The requests that it has had.
    """

    def __init__(self, first: FakeStream, *later: FakeStream) -> None:
        self._streams = (first, *later)
        self.requests: list[Any] = []

    def respond(self, request: Any) -> Any:
        """A handler, as `FakeStream.respond` is."""
        self.requests.append(request)
        return self._streams[min(len(self.requests), len(self._streams)) - 1].respond(request)


class _AsyncReads:
    """Not a generator, which trio would warn of when a test leaves the stream early."""

    def __init__(self, reads: Iterator[bytes]) -> None:
        self._reads = reads

    def __aiter__(self) -> "_AsyncReads":
        return self

    async def __anext__(self) -> bytes:
        for read in self._reads:
            return read
        raise StopAsyncIteration


def _ends_something(event: Json) -> bool:
    if "candidates" in event:
        return "finishReason" in event["candidates"][0]
    if "choices" in event:
        return bool(event["choices"][0]["finish_reason"])
    return bool(event["type"].endswith((".done", ".completed", "_stop", "message_delta")))


def _encode(event: Json) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    data = json.dumps(event, ensure_ascii=False, separators=(",", ":")).replace(_BACKSLASH, "\\")
    return f"{name}data: {data}\n\n".encode("utf-8", "surrogateescape")
