"""Write a fake's events on each wire. Unlike a wire's own writer, this leaves ill-formed text as it is."""

import json

from wholestream._apis.api import Api
from wholestream._model.json import Json
from wholestream._testing.faults import ErrorWording
from wholestream._wires.amazon import CHUNKS, NAMED, chunk_frame, named_frame
from wholestream._wires.lines import LINES
from wholestream._wires.sse import SSE
from wholestream._wires.wire import Wire

BACKSLASH = "\udbff"  # stands for the start of a JSON escape; no well-formed text holds it
HEARTBEATS = {  # for the fault of that name
    SSE: b"event: keepalive\ndata: keepalive\n\n",
    LINES: b"\n",
    NAMED: named_frame("ping", b"{}"),
    CHUNKS: chunk_frame(b'{"type":"ping"}'),
}
KEEP_ALIVE = HEARTBEATS | {SSE: b": keep-alive\n\n"}  # for a stall, since every SDK reads past these
DONE = {  # by API
    "chat": b"data: [DONE]\n\n",
    "completions": b"data: [DONE]\n\n",
    "cohere": b"data: [DONE]\n\n",
    "interactions": b"event: done\ndata: [DONE]\n\n",
}


def frame_of(event: Json, wire: Wire) -> bytes:
    if wire is LINES:
        return data_of(event) + b"\n"
    if wire is CHUNKS:
        return chunk_frame(data_of(event))
    if wire is NAMED:
        [(key, fields)] = event.items()
        return named_frame(key, data_of(fields))
    frame = b"data: %s\n\n" % data_of(event)
    if name := event.get("type") or event.get("event_type"):
        return f"event: {name}\n".encode() + frame
    return frame


def error_frame(error: ErrorWording, api: Api, wire: Wire) -> bytes:
    """A failure of the server's, as this API spells it in a stream."""
    if wire in (NAMED, CHUNKS):
        return named_frame(error.amazon_exception, data_of({"message": error.message}), "exception")
    if api.name == "cohere":
        return frame_of({"type": "message-end", "delta": {"finish_reason": "ERROR", "error": error.message}}, wire)
    return frame_of(error_body(error, api), wire)


def error_body(error: ErrorWording, api: Api) -> Json:
    if api.name == "gemini":
        return {"error": {"code": error.status, "message": error.message, "status": error.google_status}}
    if api.name == "ollama":
        return {"error": error.message}
    if api.name == "converse":
        return {"message": error.message}
    if api.name == "interactions":
        return {"error": {"message": error.message, "code": error.type}, "event_type": "error"}
    return {"type": "error", "error": {"type": error.type, "message": error.message}}


def data_of(value: Json) -> bytes:
    """JSON in which each `BACKSLASH` has become a real one, and each escaped byte is raw again."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.replace(BACKSLASH, "\\").encode("utf-8", "surrogateescape")
