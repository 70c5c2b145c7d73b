"""Tell that a model is repeating itself, and will do so until its token limit.

The limits are wide on purpose: tighter ones stop tables and code. Where a text is cut into pieces makes no difference.
"""

import re

WINDOW = 8192  # so many characters must repeat
LONGEST_UNIT = 1024
MOST_SPACES = 512

_ESCAPE_QUOTE_OR_BREAK = re.compile(r'\\.?|["\n]', re.DOTALL)


class Loops:
    """Watches one text. Each rule knows how far away a loop is at least, so most pieces are only collected."""

    def __init__(self) -> None:
        self._rules = _Repeats(), _Spaces()
        self._pieces: list[str] = []
        self._distance = MOST_SPACES  # characters until a rule must look again

    def collect(self, text: str) -> bool:
        """Take a piece if no loop can end in it. Any other must go to `add`."""
        if len(text) >= self._distance:
            return False
        self._pieces.append(text)
        self._distance -= len(text)
        return True

    def add(self, text: str) -> bool:
        """Returns whether the text has run into a loop."""
        self._pieces.append(text)
        self._distance -= len(text)
        return self._distance <= 0 and self._look()

    def _look(self) -> bool:
        text, start = "".join(self._pieces), 0
        while (step := min(rule.distance for rule in self._rules)) <= len(text) - start:
            if not step:
                return True
            for rule in self._rules:
                rule.add(text[start : start + step])
            start += step
        self._pieces, self._distance = [text[start:]], step - (len(text) - start)
        return False


class _Repeats:
    """The last `WINDOW` characters are one unit, again and again."""

    def __init__(self) -> None:
        self.distance = WINDOW
        self._tail = ""

    def add(self, text: str) -> None:
        self._tail = (self._tail + text)[-WINDOW:]
        self.distance -= len(text)
        if self.distance:
            return
        # If all but so many characters of the window do not repeat, a loop needs more than that many again.
        distance = WINDOW // 2
        while distance and _repeats(self._tail[distance:]):
            distance //= 2
        self.distance = distance or int(not _repeats(self._tail))


def _repeats(text: str) -> bool:
    unit = text.find(text[:-LONGEST_UNIT], 1)
    return unit > 0 and text[unit:] == text[:-unit]


class _Spaces:
    """A JSON grammar always allows white space, and some models never leave it. Inside a string, it is data."""

    def __init__(self) -> None:
        self.distance = MOST_SPACES
        self._first = ""  # character that is not white space
        self._in_string = False
        self._open_escape = ""

    def add(self, text: str) -> None:
        self._follow_strings(text)
        spaces = len(text) - len(text.rstrip())
        self.distance = (self.distance if spaces == len(text) else MOST_SPACES) - spaces
        if self._in_string:
            self.distance = self.distance or 1

    def _follow_strings(self, text: str) -> None:
        """In prose a quote may have no partner, so there a string ends with its line."""
        self._first = self._first or text.lstrip()[:1]
        text, self._open_escape = self._open_escape + text, ""
        for mark in _ESCAPE_QUOTE_OR_BREAK.findall(text):
            if mark == '"':
                self._in_string = not self._in_string
            elif mark == "\n":
                self._in_string &= self._first in ("{", "[")
            elif mark == "\\":
                self._open_escape = mark
