"""Tell the many shapes of heartbeat from data that matters."""

import re
from typing import Any

from wholestream._model.frame import Frame
from wholestream._wires.sse import SSE

_WORD = re.compile(r"\W{0,3}(?:ping|pong|keep[-_ ]?alive|heart[-_ ]?beat|noop)\W{0,3}", re.IGNORECASE)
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


def is_heartbeat_frame(frame: Frame) -> bool:
    read = SSE.read(frame)
    return is_heartbeat(read.values[0] if read.values else read.unreadable, frame.name)
