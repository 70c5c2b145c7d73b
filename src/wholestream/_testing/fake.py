"""A healthy stream's events, with faults put in."""

import re
import sys
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from typing import Any

from wholestream._apis import APIS, matches_of
from wholestream._model.json import Json
from wholestream._model.options import KnownApi
from wholestream._testing.events import EVENTS, Script
from wholestream._testing.faults import STRUCTURE_FAULTS
from wholestream._testing.writing import BACKSLASH, DONE, HEARTBEATS, error_frame, frame_of
from wholestream._wires.wire import Wire

FAULTS = ("split_reads", "split_bytes", "split_surrogates", "invalid_bytes", "heartbeats", "cut", "error")
ALL_FAULTS = (*FAULTS, *STRUCTURE_FAULTS)

_INVALID_BYTE = "\udcff"
_ENDINGS = (".done", ".completed", "_stop", "message_delta", "-end", ".stop", "Stop", "metadata")  # of events' names
_WORD = re.compile(r"\s*\S+|\s+")


class FakeStream:
    """The body of a streamed reply, with faults. Iterate it, sync or async, for its reads; `bytes()` joins them.

    Args:
        text: The answer. It is sent a word an event.
        api: Any that the option `api` takes, but for `other`.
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
        api: KnownApi = "chat",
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
        while self._is_broken_off and events and _ends_something(events[-1]):
            events.pop()
        self._api, self._events = APIS[api], events

    def __iter__(self) -> Iterator[bytes]:
        return self._reads(self._api.wire)

    def __aiter__(self) -> AsyncIterator[bytes]:
        return _AsyncReads(iter(self))

    def __bytes__(self) -> bytes:
        return b"".join(self)

    def respond(self, request: Any) -> Any:
        """A handler for `MockTransport` or pytest-httpx's `add_callback`: httpx or httpx2, sync or async."""
        library = sys.modules[type(request).__module__.partition(".")[0]]
        wire = self._wire_for(request.url.path)
        methods = {"__iter__": lambda _: self._reads(wire), "__aiter__": lambda _: _AsyncReads(self._reads(wire))}
        body = type("Body", (library.SyncByteStream, library.AsyncByteStream), methods)
        return library.Response(200, headers={"content-type": wire.media_type}, stream=body())

    @property
    def _is_broken_off(self) -> bool:
        return bool(self._faults & {"cut", "error"})

    def _wire_for(self, path: str) -> Wire:
        """Behind Bedrock's `invoke`, Messages and Converse events come in another form than their own."""
        return next((match.route.wire for match in matches_of(path) if match.api is self._api), self._api.wire)

    def _reads(self, wire: Wire) -> Iterator[bytes]:
        frames = [frame_of(event, wire) for event in self._events]
        if "error" in self._faults:
            frames.append(error_frame("out of memory", self._api, wire))
        if not self._is_broken_off and self._api.name in DONE:
            frames.append(DONE[self._api.name])
        for frame in frames:
            for read in (HEARTBEATS[wire], frame) if "heartbeats" in self._faults else (frame,):
                yield from (read[i : i + 1] for i in range(len(read))) if "split_reads" in self._faults else (read,)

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
            return [f"{BACKSLASH}u{half}" for half in character.encode("utf-16-be").hex(" ", 2).split()]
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
    name = event.get("type") or event.get("event_type") or next(iter(event))
    return bool(event.get("done") or name.endswith(_ENDINGS))
