"""Tell the many shapes of heartbeat from data that matters, and keep from the SDK those that would crash it.

The OpenAI SDK parses the data of every event as JSON, and hands the result to the app as a chunk.
"""

import re
from typing import Any

from wholestream._apis.quirks import Quirks
from wholestream._model.events import Event
from wholestream._model.frame import Frame
from wholestream._wires.wire import Wire

_WORD = re.compile(r"\W{0,3}(?:response\.)?(?:ping|pong|keep[-_ ]?alive|heart[-_ ]?beat|noop)\W{0,3}", re.IGNORECASE)
_WORD_AND_TIME = re.compile(rf"{_WORD.pattern}[\d\s:.+TZ-]*", re.IGNORECASE)
_TITLES = ("event", "object", "kind", "op", "action", "status", "message", "msg", "comment", "data")


def is_heartbeat(value: Any, name: bytes) -> bool:
    """`value` is JSON that is neither an error nor an event of the API, or else text that is not JSON."""
    if isinstance(value, str) and value.startswith("{"):
        return False
    if not value or isinstance(value, int | float) or _WORD.fullmatch(name.decode("latin-1")):
        return True
    if isinstance(value, dict):
        # In another field, the word may be a token of the reply. An event with a type is what that type says.
        words = [value["type"]] if "type" in value else [*value, *map(value.get, _TITLES)]
        return any(isinstance(word, str) and _WORD.fullmatch(word) for word in words)
    return isinstance(value, str) and bool(_WORD_AND_TIME.fullmatch(value))


def is_heartbeat_data(data: bytes, name: bytes, wire: Wire) -> bool:
    """Whether some data that has not been parsed is a heartbeat."""
    read = wire.read(data)
    return is_heartbeat(read.values[0] if read.values else read.unreadable, name)


def stand_in_for(frame: Frame, value: Any, quirks: Quirks, has_opened: bool, needs_its_end: bool) -> Event | None:
    """What goes out in a heartbeat's place, unless it can go out itself.

    `needs_its_end` says that the frame is cut, and that an event of ours follows, which must not be glued to it.
    """
    survives = quirks.survives(frame, value, has_opened=has_opened)
    if quirks.reads_only_json and not survives:
        return Event("muted", b"")
    if frame.cut:
        if not needs_its_end:
            return None
        return Event("heartbeat", b"" if quirks.reads_only_json else None)
    if survives or frame.is_comment:
        return None
    return Event("muted", b"" if frame.raw.isspace() else None)
