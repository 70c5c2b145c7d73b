"""Tell the messages of one choice apart, where the server runs a tool itself and streams its result.

Mistral does so for a connector. The stream then holds the assistant's call, a `tool` message that answers it, and the
assistant's next message. Each delta names its message in `index`. Some agent servers do the same without that.
"""

import msgspec

from wholestream._model.json import Json, is_index, string


def begins_result(delta: Json) -> bool:
    if not delta.get("tool_call_id") or delta.get("tool_calls"):
        return False
    return delta.get("role") == "tool" or (not delta.get("role") and is_index(delta.get("index")))


class MessageCursor(msgspec.Struct):
    """Which message of a choice its latest delta belongs to."""

    number: int = 0
    answered_id: str = ""  # if the message is a tool's result, the id of its call
    _index: object = None  # the server's, of that result

    def follow(self, delta: Json) -> None:
        if begins_result(delta):
            call_id = string(delta["tool_call_id"])[:1000]
            if call_id != self.answered_id:
                self.number += 1
            self.answered_id = call_id
            self._index = delta.get("index") if is_index(delta.get("index")) else None
        elif self.answered_id and not self._continues_result(delta):
            self.number += 1
            self.answered_id = ""

    def _continues_result(self, delta: Json) -> bool:
        if delta.get("role") == "assistant" or delta.get("tool_calls"):
            return False
        is_empty = not any(delta.values())
        return is_empty or (self._index is not None and delta.get("index") == self._index)
