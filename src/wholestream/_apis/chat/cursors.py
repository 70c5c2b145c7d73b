"""Tell where one message of a choice, or one entry of its `reasoning_details`, ends and the next begins.

Chat has no event that opens or closes either. All who join their pieces go by the cursors here, and so agree.
"""

import msgspec

from wholestream._apis.chat.chunks import TEXTS_OF_A_DETAIL
from wholestream._model.json import Json, is_index, string

LONGEST_CALL_ID = 1000  # characters that are kept of one
_NAMES_OF_A_DETAIL = ("type", "index", "id")


def begins_result(delta: Json) -> bool:
    """Whether a delta holds the result of a tool that the server has run itself."""
    if not delta.get("tool_call_id") or delta.get("tool_calls"):
        return False
    if role := delta.get("role"):
        return bool(role == "tool")
    return is_index(delta.get("index"))


class MessageCursor(msgspec.Struct):
    """Which message of a choice its latest delta belongs to.

    A choice has several where the server runs a tool itself, as Mistral does for a connector. The stream then holds the
    assistant's call, a `tool` message that answers it, and the assistant's next message. Mistral names each delta's
    message in `index`. Without that, only the roles tell the messages apart.
    """

    number: int = 0
    answered_id: str = ""  # if the message is a tool's result, the id of its call
    _index: object = None  # the server's, of that result

    def follow(self, delta: Json) -> None:
        if begins_result(delta):
            call_id = string(delta["tool_call_id"])[:LONGEST_CALL_ID]
            if call_id != self.answered_id:
                self.number += 1
            self.answered_id = call_id
            index = delta.get("index")
            self._index = index if is_index(index) else None
        elif self.answered_id and not self._continues_result(delta):
            self.number += 1
            self.answered_id = ""

    def _continues_result(self, delta: Json) -> bool:
        if delta.get("role") == "assistant" or delta.get("tool_calls"):
            return False
        if not any(delta.values()):
            return True
        return self._index is not None and delta.get("index") == self._index


class DetailCursor:
    """Which entry of a choice's `reasoning_details` its latest piece belongs to."""

    def __init__(self) -> None:
        self.count = 0  # of the entries so far
        self._names: Json = {}
        self._holds_text = False

    def begins_another(self, piece: Json) -> bool:
        """Follow a piece, and return whether it begins an entry."""
        is_new = not self._continues_entry(piece)
        if is_new:
            self.count += 1
            self._names = {}
            self._holds_text = False
        for key in _NAMES_OF_A_DETAIL:
            if piece.get(key) is not None:
                self._names[key] = piece[key]
        if any(isinstance(piece.get(key), str) for key in TEXTS_OF_A_DETAIL):
            self._holds_text = True
        return is_new

    def _continues_entry(self, piece: Json) -> bool:
        """A piece continues the last entry if that holds text, and none of their names differ."""
        return self._holds_text and all(piece.get(key) in (None, name) for key, name in self._names.items())
