"""Show a server's text without letting it act as a terminal escape or a line of a log."""

import re

# Controls, line separators, surrogates, and the marks that reorder text.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _ACTIVE.sub(_escape, text)


def quote(text: str | bytes | None, limit: int = 200) -> str:
    """The start of a text, for a message."""
    if not isinstance(text, str):
        text = (text or b"")[: limit * 4 + 1].decode("utf-8", "surrogateescape")
    return printable(text[:limit]) + ("…" if len(text) > limit else "")


def _escape(found: re.Match[str]) -> str:
    if "\udc80" <= found[0] <= "\udcff":  # an invalid byte, after `surrogateescape`
        return f"\\x{ord(found[0]) - 0xDC00:02x}"
    return found[0].encode("unicode_escape").decode()
