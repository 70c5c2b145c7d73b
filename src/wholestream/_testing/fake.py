"""A healthy reply, with faults put in."""

import re
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from itertools import count
from typing import Any, get_args

from wholestream._apis import APIS, matches_of
from wholestream._apis.api import Route, in_one_piece
from wholestream._client.exchange import asked_by
from wholestream._model import payload
from wholestream._model.deltas import TextDelta
from wholestream._model.json import Json, write
from wholestream._model.options import KnownApi
from wholestream._model.request import Request
from wholestream._testing.answer import Answer, AsyncReads, reads_of, response_to
from wholestream._testing.events import EVENTS, Script
from wholestream._testing.faults import ERRORS, STRUCTURE_FAULTS, ErrorName, FaultName
from wholestream._testing.writing import (
    BACKSLASH,
    DONE,
    HEARTBEATS,
    KEEP_ALIVE,
    data_of,
    error_body,
    error_frame,
    frame_of,
)
from wholestream._text.carry import well_formed
from wholestream._text.loops import WINDOW
from wholestream._wires.wire import Wire

ALL_FAULTS = get_args(FaultName)

_BREAKS = ("cut", "error", "dropped", "stalled")
_INVALID_BYTE = "\udcff"
_ENDINGS = (".done", ".completed", ".incomplete", "_stop", "message_delta", "-end", ".stop", "Stop", "metadata")
_WORD = re.compile(r"\s*\S+|\s+")


class FakeStream:
    """The body of a streamed reply, with faults. Iterate it, sync or async, for its reads; `bytes()` joins them.

    Args:
        text: The answer. It is sent a word an event.
        api: Any that the option `api` takes, but for `other`.
        faults: Names from the manual's table of faults, such as `split_bytes` and `cut`.
        reasoning: Reasoning, sent before the answer.
        tool_calls: A name and JSON arguments for each call, sent after the answer.
        cut_after: How many events come before `cut`, `error`, `dropped` or `stalled`. By default, all but the ending.
        error: Which error the fault `error` is: `server_error`, `overloaded`, `rate_limit` or `invalid_request`.

    Attributes:
        text: The answer that a protected client gets.
    """

    def __init__(
        self,
        text: str,
        *,
        api: KnownApi = "chat",
        faults: Collection[FaultName] = (),
        reasoning: str = "",
        tool_calls: Sequence[tuple[str, str]] = (),
        cut_after: int | None = None,
        error: ErrorName = "server_error",
    ) -> None:
        _check(api, faults, cut_after, error)
        self._api, self._faults = APIS[api], frozenset(faults)
        self._script = _with_faults(Script(text, reasoning, tool_calls), self._faults)
        self._cut_after, self._error = cut_after, ERRORS[error]
        self._turns = count()
        self._events = self._events_of(self._script)
        self.text = self._script.text.replace(_INVALID_BYTE, "\ufffd") if cut_after is None else self._text_sent()

    def __iter__(self) -> Iterator[bytes]:
        return reads_of(self._streamed(self._events, self._api.wire))

    def __aiter__(self) -> AsyncIterator[bytes]:
        return AsyncReads(self._streamed(self._events, self._api.wire))

    def __bytes__(self) -> bytes:
        return b"".join(self._streamed(self._events, self._api.wire).reads)

    def respond(self, request: Any) -> Any:
        """A handler for `MockTransport` or pytest-httpx's `add_callback`: httpx or httpx2, sync or async."""
        return response_to(request, self._answer(request.url.path, asked_by(request), next(self._turns)))

    def _answer(self, path: str, asked: Request, turn: int) -> Answer:
        """Behind Bedrock's `invoke`, Messages and Converse events come on another wire than their own."""
        script = self._script._replace(turn=turn)
        route = next((match.route for match in matches_of(path) if match.api is self._api), None)
        if route and not _asks_for_stream(route, asked):
            return self._unstreamed(script)
        events = self._events_of(script) if turn and script.tool_calls else self._events
        return self._streamed(events, route.wire if route else self._api.wire)

    @property
    def _is_broken_off(self) -> bool:
        return not self._faults.isdisjoint(_BREAKS)

    def _events_of(self, script: Script) -> list[Json]:
        events = list(EVENTS[self._api.name](script, self._cut))
        for name, fault in STRUCTURE_FAULTS.items():
            events = fault.apply(events) if name in self._faults else events
        while self._is_broken_off and events and _ends_something(events[-1]):
            events.pop()
        return events[: self._cut_after]

    def _streamed(self, events: list[Json], wire: Wire) -> Answer:
        frames = [frame_of(event, wire) for event in events]
        if "error" in self._faults:
            frames.append(error_frame(self._error, self._api, wire))
        if not self._is_broken_off and self._api.name in DONE:
            frames.append(DONE[self._api.name])
        if "heartbeats" in self._faults:
            frames = [read for frame in frames for read in (HEARTBEATS[wire], frame)]
        return self._sent(wire.media_type, frames, KEEP_ALIVE[wire])

    def _unstreamed(self, script: Script) -> Answer:
        if "error" in self._faults:
            return Answer(self._error.status, "application/json", [data_of(error_body(self._error, self._api))])
        body = data_of(self._api.reply_of(EVENTS[self._api.name](script, in_one_piece)))
        return self._sent("application/json", [body[: len(body) // 2] if self._is_broken_off else body], b" ")

    def _sent(self, media_type: str, reads: list[bytes], heartbeat: bytes) -> Answer:
        if "split_reads" in self._faults:
            reads = [bytes([byte]) for read in reads for byte in read]
        stalls = "stalled" in self._faults
        return Answer(200, media_type, reads, "dropped" in self._faults, heartbeat if stalls else b"")

    def _text_sent(self) -> str:
        translator = self._api.translator()
        sent = [delta for event in self._events for delta in translator.translate(event)]
        text = "".join(delta.text for delta in sent if isinstance(delta, TextDelta))
        return well_formed(payload.first_object(data_of({"text": text}))["text"])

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


def _check(api: str, faults: Collection[str], cut_after: int | None, error: str) -> None:
    if api not in EVENTS:
        raise ValueError(f"api must be one of {', '.join(EVENTS)}, not {api!r}")
    if any(fault not in ALL_FAULTS for fault in faults):
        raise ValueError(f"faults must be a list of names from {', '.join(ALL_FAULTS)}, not {faults!r}")
    for name, fault in STRUCTURE_FAULTS.items():
        if name in faults and api not in fault.apis:
            raise ValueError(f"the fault {name} happens only in {' and '.join(fault.apis)}")
    if cut_after is not None and not (type(cut_after) is int and any(fault in _BREAKS for fault in faults)):
        raise ValueError(f"cut_after must be a number of events, and needs one of the faults {', '.join(_BREAKS)}")
    if error not in ERRORS or (error != "server_error" and "error" not in faults):
        raise ValueError(f"error must be one of {', '.join(ERRORS)}, and needs the fault error")


def _with_faults(script: Script, faults: Collection[str]) -> Script:
    """Those in what the model says."""
    text, reasoning, calls, *_ = script
    if "empty" in faults:
        text, calls = "", ()
    if "leaked_call" in faults:
        for name, arguments in calls or [("lookup", "{}")]:
            text += f'<tool_call>\n{{"name": {write(name)}, "arguments": {arguments or "{}"}}}\n</tool_call>'
        calls = ()
    if "loop" in faults:
        unit = " " + (text[-100:] or "And again.")
        text += unit * (WINDOW // len(unit) + 100)
    if "invalid_bytes" in faults:
        text = text[: len(text) // 2] + _INVALID_BYTE + text[len(text) // 2 :]
    return Script(text, reasoning, calls, is_at_limit="length" in faults or "loop" in faults)


def _asks_for_stream(route: Route, asked: Request) -> bool:
    if route.streams in ("always", "never"):
        return route.streams == "always"
    return not asked or bool(asked.get("stream", route.streams == "by default"))


def _ends_something(event: Json) -> bool:
    if "candidates" in event:
        return "finishReason" in event["candidates"][0]
    if "choices" in event:
        return bool(event["choices"][0]["finish_reason"])
    name = event.get("type") or event.get("event_type") or next(iter(event))
    return bool(event.get("done") or name.endswith(_ENDINGS))
