"""Tell which pieces of `reasoning_details` belong together. The iterators and the SDK's helper both go by this."""

from wholestream._apis.chat.events import TEXTS_OF_A_DETAIL
from wholestream._model.json import Json

_NAMES = ("type", "index", "id")


class Details:
    """Follows one choice's entries. A piece continues the last entry if that holds text, and no name of it differs."""

    def __init__(self) -> None:
        self.count = 0
        self._names: Json = {}
        self._holds_text = False

    def begins_another(self, piece: Json) -> bool:
        continues = self._holds_text and all(piece.get(key) in (None, name) for key, name in self._names.items())
        if not continues:
            self.count += 1
            self._names, self._holds_text = {}, False
        self._names |= {key: piece[key] for key in _NAMES if piece.get(key) is not None}
        self._holds_text |= any(isinstance(piece.get(key), str) for key in TEXTS_OF_A_DETAIL)
        return not continues
