"""Server-sent events, as servers really write them."""

from wholestream._model.events import Event
from wholestream._wires.sse.fields import GLUE, parse, parse_usual
from wholestream._wires.sse.framer import Framer
from wholestream._wires.wire import Wire


def _write(event: Event) -> bytes:
    if event.kind in ("heartbeat", "muted"):
        return b": heartbeat\n"  # it keeps a relay's connection alive, and with no blank line it is no event to any SDK
    head = b"event: %s\n%s" % (event.name, event.extras) if event.name else event.extras
    return b"%sdata: %s\n\n" % (head.decode("utf-8", "replace").encode(), event.data)


SSE = Wire(
    media_type="text/event-stream",
    framer=Framer,
    frame_of=parse,
    usual_frame=parse_usual,
    glue=GLUE,
    write_anew=_write,
    allows_template=lambda raw: raw.endswith(b"\n"),  # after a CR, the framer must watch for its LF
)
