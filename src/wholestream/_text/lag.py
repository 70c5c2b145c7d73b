"""Notice when a server's text lags behind its tokens, as vLLM's does while it watches for a stop string."""

import codecs

from wholestream._text.carry import REPLACEMENT

_LONGEST_LAG = 256  # characters


class Lag:
    """Follows the text that one choice's tokens have spelled, and that the server has not sent yet."""

    def __init__(self) -> None:
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._unsent = ""

    def explains(self, text: str, tokens: list[bytes]) -> bool:
        """Whether a U+FFFD in this text is one that earlier tokens really spelled."""
        earlier = self._unsent
        spelled = earlier + self._decode(b"".join(tokens))
        start = spelled.find(text)
        self._unsent = spelled[start + len(text) :][-_LONGEST_LAG:] if start >= 0 else ""
        return start >= 0 and REPLACEMENT in earlier[start : start + len(text)]
