"""Server-sent events, as servers really write them."""

from wholestream._model.events import Event
from wholestream._wires.sse.fields import GLUE, parse, parse_usual
from wholestream._wires.sse.framer import Framer
from wholestream._wires.wire import Wire


def _write(event: Event) -> bytes:
    if event.kind in ("heartbeat", "muted"):
        return b": heartbeat\n"  # it keeps a relay's connection alive, and with no blank line it is no event to any SDK
    name = b"event: %s\n" % event.name if event.name else b""
    # The other fields come last, since a comment before the data would stand on its own.
    lines = b"%sdata: %s\n%s\n" % (name, event.data, event.extras)
    return lines if lines.isascii() else lines.decode("utf-8", "replace").encode()


SSE = Wire(
    media_type="text/event-stream",
    framer=Framer,
    frame_of=parse,
    usual_frame=parse_usual,
    glue=GLUE,
    write_anew=_write,
    allows_template=lambda raw: raw.endswith(b"\n"),  # after a CR, the framer must watch for its LF
)
