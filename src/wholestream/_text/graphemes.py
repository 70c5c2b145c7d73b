"""Hold back the last user-perceived character, which the next delta may extend."""

from collections.abc import Callable
from functools import cache

LONGEST = 256  # code points; the longest emoji has ten


@cache
def splitter() -> Callable[[str], list[str]]:
    try:
        import regex
    except ImportError as error:
        raise ImportError("graphemes=True needs the `regex` package: install wholestream[graphemes]") from error
    return regex.compile(r"\X").findall


class Graphemes:
    """Holds back the last grapheme of a text, which the next text may extend."""

    def __init__(self) -> None:
        self._held = ""

    def push(self, text: str, *, last: bool) -> str:
        out = []
        for start in range(0, len(text), LONGEST):  # `\X` is quadratic in a run of flags
            *whole, self._held = splitter()(self._held + text[start : start + LONGEST])
            out += whole
            if len(self._held) > LONGEST:
                out.append(self._release())
        if last:
            out.append(self._release())
        return "".join(out)

    def _release(self) -> str:
        held, self._held = self._held, ""
        return held
