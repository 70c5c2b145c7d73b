"""Write a fake's events on each wire. Unlike a wire's own writer, this leaves ill-formed text as it is."""

import json

from wholestream._apis.api import Api
from wholestream._model.json import Json
from wholestream._wires.amazon import CHUNKS, NAMED, chunk_frame, named_frame
from wholestream._wires.lines import LINES
from wholestream._wires.sse import SSE
from wholestream._wires.wire import Wire

BACKSLASH = "\udbff"  # stands for the start of a JSON escape; no well-formed text holds it
HEARTBEATS = {
    SSE: b"event: keepalive\ndata: keepalive\n\n",
    LINES: b"\n",
    NAMED: named_frame("ping", b"{}"),
    CHUNKS: chunk_frame(b'{"type":"ping"}'),
}
DONE = {  # by API
    "chat": b"data: [DONE]\n\n",
    "completions": b"data: [DONE]\n\n",
    "cohere": b"data: [DONE]\n\n",
    "interactions": b"event: done\ndata: [DONE]\n\n",
}


def frame_of(event: Json, wire: Wire) -> bytes:
    if wire is LINES:
        return _data_of(event) + b"\n"
    if wire is CHUNKS:
        return chunk_frame(_data_of(event))
    if wire is NAMED:
        [(key, fields)] = event.items()
        return named_frame(key, _data_of(fields))
    name = event.get("type") or event.get("event_type")
    return (f"event: {name}\n".encode() if name else b"") + b"data: %s\n\n" % _data_of(event)


def error_frame(message: str, api: Api, wire: Wire) -> bytes:
    """A failure of the server's, as this API spells it."""
    if wire in (NAMED, CHUNKS):
        return named_frame("internalServerException", _data_of({"message": message}), "exception")
    events: dict[str, Json] = {
        "gemini": {"error": {"code": 500, "message": message, "status": "INTERNAL"}},
        "ollama": {"error": message},
        "cohere": {"type": "message-end", "delta": {"finish_reason": "ERROR", "error": message}},
        "interactions": {"error": {"message": message, "code": "api_error"}, "event_type": "error"},
    }
    usual = {"type": "error", "error": {"type": "server_error", "message": message}}
    return frame_of(events.get(api.name, usual), wire)


def _data_of(value: Json) -> bytes:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.replace(BACKSLASH, "\\").encode("utf-8", "surrogateescape")
