"""Server-sent events, as servers really write them."""

import re

from wholestream._model import payload
from wholestream._model.frame import Frame
from wholestream._model.payload import Payload
from wholestream._wires.sse.fields import parse
from wholestream._wires.sse.framer import Framer
from wholestream._wires.wire import Wire

# A gateway that drops line breaks leaves the next event's fields in this one's data.
_GLUE = payload.Glue(
    between_values=re.compile(r"(?:\s+|data:|(?:event:|id:|retry:|:).*?(?=data:|\n|\Z))*+"),
    end_of_scalar=re.compile(r"[ \t]*(?:data:|\n|\Z)"),
)


def _read(frame: Frame) -> Payload:
    first = payload.read(frame.data or b"", _GLUE)
    if first.unreadable and frame.stray:  # after a raw line break, the rest of the JSON looks like other fields
        whole = payload.read(frame.raw.partition(b"data:")[2].rstrip(), _GLUE)
        if not whole.unreadable:
            whole.is_sound, whole.flawed = False, True
            return whole
    return first


def _write(name: bytes, data: bytes, extras: bytes) -> bytes:
    head = b"event: %s\n%s" % (name, extras) if name else extras
    return b"%sdata: %s\n\n" % (head.decode("utf-8", "replace").encode(), data)


SSE = Wire(
    media_type="text/event-stream",
    framer=Framer,
    frame_of=parse,
    read=_read,
    write=_write,
    heartbeat=b": heartbeat\n",  # with a blank line after it, the OpenAI SDK could take it for an event
    allows_template=lambda raw: raw.endswith(b"\n"),  # after a CR, the framer must watch for its LF
)
