"""The quotation marks of any language, and which of them closes which."""

import unicodedata
from itertools import chain

# Unicode has « and “ as initial and final punctuation, but 「 and „ as opening and closing, among the brackets. So
# every bracket outside ASCII counts as a quotation mark.
_OPENING = ("Pi", "Ps")
_CLOSING = ("Pf", "Pe")
# All characters of those categories lie in these ranges. To ask about every character would slow the import.
_RANGES = (range(0xA0, 0x100), range(0xF3A, 0xF3E), range(0x169B, 0x169D), range(0x2000, 0x3020), range(0xFD3E, 0xFF64))
_OF_OTHER_CATEGORIES = "\"'＂＇❛❜❝❞"

# A mark closes the one whose code comes before its own, except for these. German writes „so“ and »so«, Swedish ”so”.
_CLOSES = {
    '"': '"“„',
    "“": "„",
    "”": '“„‟⹂”"',
    "'": "'‘",
    "‘": "‚",
    "’": "‘‚‛’'",
    "«": "»",
    "»": "«»",
    "‹": "›",
    "›": "‹›",
    "〟": "〝",
    "＂": "＂",
    "＇": "＇",
    "］": "［",
    "｝": "｛",
}

MARKS = _OF_OTHER_CATEGORIES + "".join(
    mark for mark in map(chr, chain(*_RANGES)) if unicodedata.category(mark) in _OPENING + _CLOSING
)


def closed_by(mark: str) -> str:
    """The marks whose quotation this one ends."""
    if mark in _CLOSES:
        return _CLOSES[mark]
    if _always_opens(mark):
        return ""
    return chr(ord(mark) - 1)


def opens(mark: str, before: str, after: str) -> bool:
    """Whether a mark that closes nothing begins a quotation. `before` and `after` are the characters beside it."""
    if _always_opens(mark):
        return True
    if mark in '"＂':  # after a digit, it may well mean inches
        return not (before.isalnum() or before in "_.,!?")
    if unicodedata.category(mark) == "Pe":
        return False
    # The others also stand in `Settings » Billing`, in `the '90s` and in `the users' files`.
    begins_word = before.isspace() or before in ":：(["
    return begins_word and not (after.isspace() or after.isdigit())


def _always_opens(mark: str) -> bool:
    return unicodedata.category(mark) in _OPENING or mark in "❛❝"
