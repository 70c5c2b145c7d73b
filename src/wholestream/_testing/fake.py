"""`FakeStream`: a healthy reply, with faults put in.

The reply is made in three steps, and each has its own faults: what the model says (`ReplyScript`), the events that say
it, and the reads that carry those (`FakeResponse`).
"""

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
from wholestream._testing.events import EVENTS, ReplyScript
from wholestream._testing.faults import ERRORS, STRUCTURE_FAULTS, ErrorName, FaultName
from wholestream._testing.response import AsyncFakeReads, FakeResponse, as_httpx_response, reads_of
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

_BREAKS = ("cut", "error", "dropped", "stalled", "silent")
_INVALID_BYTE = "\udcff"  # written as the byte 0xFF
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
        cut_after: How many events come before `cut`, `error`, `dropped`, `stalled` or `silent`. By default, all but
            the ending.
        error: Which error the fault `error` or `refused` is: `server_error` (500), `overloaded` (503),
            `rate_limit` (429) or `invalid_request` (400).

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
        self._api = APIS[api]
        self._faults = frozenset(faults)
        self._script = _with_faults(ReplyScript(text, reasoning, tool_calls), self._faults)
        self._cut_after = cut_after
        self._error = ERRORS[error]
        self._turns = count()
        self._events = self._events_of(self._script)
        if cut_after is None:
            self.text = self._script.text.replace(_INVALID_BYTE, "\ufffd")
        else:
            self.text = self._text_sent()

    def __iter__(self) -> Iterator[bytes]:
        return reads_of(self._streamed(self._events, self._api.wire))

    def __aiter__(self) -> AsyncIterator[bytes]:
        return AsyncFakeReads(self._streamed(self._events, self._api.wire))

    def __bytes__(self) -> bytes:
        return b"".join(self._streamed(self._events, self._api.wire).reads)

    def respond(self, request: Any) -> Any:
        """A handler for `MockTransport` or pytest-httpx's `add_callback`: httpx or httpx2, sync or async."""
        response = self._response_for(request.url.path, asked_by(request), next(self._turns))
        return as_httpx_response(request, response)

    def _response_for(self, path: str, asked: Request, turn: int) -> FakeResponse:
        if "no_response" in self._faults:
            return FakeResponse(None, "", [], goes_silent=True)
        if "refused" in self._faults:
            return self._refusal()
        script = self._script._replace(turn=turn)
        wire = self._api.wire
        if route := self._route_of(path):
            if not _asks_for_stream(route, asked):
                return self._unstreamed(script)
            wire = route.wire  # behind Bedrock's `invoke`, Messages and Converse come on another wire than their own
        if turn > 0 and script.tool_calls:  # the calls need new ids
            return self._streamed(self._events_of(script), wire)
        return self._streamed(self._events, wire)

    def _route_of(self, path: str) -> Route | None:
        for match in matches_of(path):
            if match.api is self._api:
                return match.route
        return None

    @property
    def _is_broken_off(self) -> bool:
        return not self._faults.isdisjoint(_BREAKS)

    def _events_of(self, script: ReplyScript) -> list[Json]:
        events = list(EVENTS[self._api.name](script, self._cut))
        for name, fault in STRUCTURE_FAULTS.items():
            if name in self._faults:
                events = fault.apply(events)
        while self._is_broken_off and events and _ends_something(events[-1]):
            events.pop()
        return events[: self._cut_after]

    def _streamed(self, events: list[Json], wire: Wire) -> FakeResponse:
        frames = [frame_of(event, wire) for event in events]
        if "error" in self._faults:
            frames.append(error_frame(self._error, self._api, wire))
        if not self._is_broken_off and self._api.name in DONE:
            frames.append(DONE[self._api.name])
        if "heartbeats" in self._faults:
            frames = _each_after(HEARTBEATS[wire], frames)
        return self._sent(wire.media_type, frames, KEEP_ALIVE[wire])

    def _refusal(self) -> FakeResponse:
        return FakeResponse(self._error.status, "application/json", [data_of(error_body(self._error, self._api))])

    def _unstreamed(self, script: ReplyScript) -> FakeResponse:
        if "error" in self._faults:
            return self._refusal()
        events = EVENTS[self._api.name](script, in_one_piece)
        body = data_of(self._api.reply_of(events))
        if self._is_broken_off:
            body = body[: len(body) // 2]
        return self._sent("application/json", [body], heartbeat=b" ")

    def _sent(self, media_type: str, reads: list[bytes], heartbeat: bytes) -> FakeResponse:
        """A response with the faults of the connection. The heartbeat is used only if it stalls."""
        if "split_reads" in self._faults:
            reads = [bytes([byte]) for byte in b"".join(reads)]
        if "stalled" not in self._faults:
            heartbeat = b""
        drops = "dropped" in self._faults
        return FakeResponse(200, media_type, reads, drops, heartbeat, goes_silent="silent" in self._faults)

    def _text_sent(self) -> str:
        """The text in the events before the cut, as a protected client reads it."""
        translator = self._api.translator()
        text = ""
        for event in self._events:
            for delta in translator.translate(event):
                if isinstance(delta, TextDelta):
                    text += delta.text
        # Writing the text and reading it back joins the characters that `_cut` has split.
        read_back = payload.first_object(data_of({"text": text}))
        return well_formed(read_back["text"])

    def _cut(self, text: str) -> Iterator[str]:
        """Cut a text after each word, and inside each character that a fault splits."""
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
        """The pieces that a character is sent in: its UTF-16 escapes, its UTF-8 bytes, or only itself."""
        if "split_surrogates" in self._faults and character > "\uffff":
            digits = character.encode("utf-16-be").hex()
            return [f"{BACKSLASH}u{digits[:4]}", f"{BACKSLASH}u{digits[4:]}"]
        if "split_bytes" in self._faults:
            encoded = character.encode("utf-8", "surrogateescape")
            return list(encoded.decode("ascii", "surrogateescape"))  # one escape for each byte beyond ASCII
        return [character]


def _check(api: str, faults: Collection[str], cut_after: int | None, error: str) -> None:
    if api not in EVENTS:
        raise ValueError(f"api must be one of {', '.join(EVENTS)}, not {api!r}")
    if any(fault not in ALL_FAULTS for fault in faults):
        raise ValueError(f"faults must be a list of names from {', '.join(ALL_FAULTS)}, not {faults!r}")
    for name, fault in STRUCTURE_FAULTS.items():
        if name in faults and api not in fault.apis:
            raise ValueError(f"the fault {name} happens only in {' and '.join(fault.apis)}")
    breaks_off = any(fault in _BREAKS for fault in faults)
    if cut_after is not None and (type(cut_after) is not int or not breaks_off):
        raise ValueError(f"cut_after must be a number of events, and needs one of the faults {', '.join(_BREAKS)}")
    if error not in ERRORS or (error != "server_error" and "error" not in faults and "refused" not in faults):
        raise ValueError(f"error must be one of {', '.join(ERRORS)}, and needs the fault error or refused")


def _with_faults(script: ReplyScript, faults: Collection[str]) -> ReplyScript:
    """Put in the faults that lie in what the model says."""
    text = script.text
    calls = script.tool_calls
    if "empty" in faults:
        text = ""
        calls = ()
    if "leaked_call" in faults:
        text += _as_markup(calls)
        calls = ()
    if "loop" in faults:
        unit = " " + (text[-100:] or "And again.")
        text += unit * (WINDOW // len(unit) + 100)
    if "invalid_bytes" in faults:
        middle = len(text) // 2
        text = text[:middle] + _INVALID_BYTE + text[middle:]
    is_at_limit = "length" in faults or "loop" in faults
    return ReplyScript(text, script.reasoning, calls, is_at_limit)


def _as_markup(calls: Sequence[tuple[str, str]]) -> str:
    """Calls as a model writes them in its text. Without any, one is made up."""
    if not calls:
        calls = [("lookup", "{}")]
    markup = ""
    for name, arguments in calls:
        markup += f'<tool_call>\n{{"name": {write(name)}, "arguments": {arguments or "{}"}}}\n</tool_call>'
    return markup


def _each_after(heartbeat: bytes, frames: list[bytes]) -> list[bytes]:
    reads = []
    for frame in frames:
        reads += [heartbeat, frame]
    return reads


def _asks_for_stream(route: Route, asked: Request) -> bool:
    if route.streams == "never":
        return False
    if route.streams == "always" or not asked:  # a test that sends no body gets the stream
        return True
    streams_by_default = route.streams == "by default"
    return bool(asked.get("stream", streams_by_default))


def _ends_something(event: Json) -> bool:
    """Whether an event, of any API, closes a text, a block or the reply."""
    if "candidates" in event:
        return "finishReason" in event["candidates"][0]
    if "choices" in event:
        return bool(event["choices"][0]["finish_reason"])
    if event.get("done"):
        return True
    first_key = next(iter(event))  # which names an event in Converse
    name: str = event.get("type") or event.get("event_type") or first_key
    return name.endswith(_ENDINGS)
