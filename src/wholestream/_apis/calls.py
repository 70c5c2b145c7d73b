"""What every API checks in a tool call."""

import hashlib

from wholestream._model.json import write
from wholestream._model.limits import KeptText, check_room
from wholestream._text.arguments import is_json

_FAILED_CALLS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "MALFORMED_TOOL_USE")


class CallIds:
    """The ids of one reply's calls. The next request cannot answer two calls that share one."""

    def __init__(self) -> None:
        self._hashes: set[int] = set()

    def claim(self, call_id: object) -> bool:
        """Whether this is an id, and no earlier call has it."""
        if not call_id or hash(str(call_id)) in self._hashes:
            return False
        check_room(self._hashes, "tool calls")
        self._hashes.add(hash(str(call_id)))
        return True


def has_broken_arguments(arguments: KeptText | str) -> bool:
    """A tool takes a JSON object, or no arguments at all. Arguments that were too long to keep are not judged."""
    text = arguments if isinstance(arguments, str) else arguments.get()
    text = (text or "").lstrip()
    return bool(text) and not (text.startswith("{") and is_json(text))


def is_failed_call(reason: object) -> bool:
    """Whether a finish reason is Gemini's or Bedrock's for a call that the model got wrong. Routers pass it on."""
    return type(reason) is str and reason.upper() in _FAILED_CALLS


def made_up_id(*origin: object) -> str:
    """An id for a call that has none. It follows from the reply and the call, so reading them again gives the same."""
    return "call_" + hashlib.sha256(write(origin).encode("utf-8", "replace")).hexdigest()[:24]
