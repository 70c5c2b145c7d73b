"""Read a text that arrives in pieces. A parser is a generator, which yields whenever it needs more of the text."""

import re
from collections.abc import Generator
from functools import cached_property
from typing import TypeVar

_Result = TypeVar("_Result")
Parser = Generator[None, None, _Result]  # its caller gets the result with `yield from`

_LONGEST_CLOSER = 64  # characters
_NOT_SPACE = re.compile(r"\S")
_PART_OF_PATTERN = re.compile(r"(?P<syntax>\(\?[:=]|\{\d+,\d+\}|[()|?])|\[(?:\\.|[^\]])+\]|\\?.", re.DOTALL)
_GROUP_NAME = re.compile(r"\?P<\w+>")


class BrokenMarkup(Exception):
    """The text is not what the grammar needs here."""


class Symbol:
    """A tag or other piece of markup, as a regular expression that can also tell when a text is the start of one.

    Its repeats must be bounded, and it must end with something that it requires. Then where the text is cut makes no
    difference, and little has to be read again. It may use classes, groups, `|`, `?`, `{m,n}` and `(?=`.
    """

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern

    @classmethod
    def any_of(cls, *symbols: "Symbol") -> "Symbol":
        return cls("|".join(_GROUP_NAME.sub("?:", symbol.pattern) for symbol in symbols))

    @cached_property
    def whole(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    @cached_property
    def start(self) -> re.Pattern[str]:
        """A pattern that also matches a symbol which is cut off: the end of the text will do for any character."""
        plain = _GROUP_NAME.sub("?:", self.pattern)
        return re.compile(_PART_OF_PATTERN.sub(_or_end_of_text, plain))


def _or_end_of_text(part: re.Match[str]) -> str:
    if part["syntax"]:
        return part[0]
    return rf"(?:{part[0]}|\Z)"


class Scanner:
    """Holds the text that has not been read, and a record of what has."""

    def __init__(self) -> None:
        self.is_over = False  # no more text will come
        self.position = 0  # how many characters have been read
        self._text = ""
        self._at = 0  # where in `_text` the unread part begins
        self._record: list[str] = []

    @classmethod
    def of_whole(cls, text: str, start: int) -> "Scanner":
        """A scanner for a finished text, from some place on. It makes no copy."""
        scanner = cls()
        scanner.is_over = True
        scanner._text = text
        scanner._at = start
        return scanner

    def add(self, text: str) -> None:
        self._text = self._text[self._at :] + text
        self._at = 0

    @property
    def is_at_end(self) -> bool:
        return self._at == len(self._text)

    # The record.

    def mark(self) -> int:
        """The present place in the record, for `since`. It holds until the record is taken."""
        return len(self._record)

    def since(self, mark: int) -> str:
        return "".join(self._record[mark:])

    def take_record(self) -> str:
        """Return what has been read since the last call, and forget it."""
        record = "".join(self._record)
        self._record = []
        return record

    # The steps that parsers are made of. Each waits for as much text as it needs, and none goes back.

    def peek(self, symbol: Symbol) -> Parser[re.Match[str] | None]:
        """The symbol if it comes next, which stays unread."""
        while not (found := symbol.whole.match(self._text, self._at)):
            if self.is_over or not symbol.start.match(self._text, self._at):
                return None
            yield
        return found

    def take(self, symbol: Symbol) -> Parser[re.Match[str] | None]:
        """Read the symbol if it comes next."""
        found = yield from self.peek(symbol)
        if found:
            self._read_to(found.end())
        return found

    def need(self, symbol: Symbol) -> Parser[re.Match[str]]:
        """Take a symbol that must come next, after any white space."""
        yield from self.skip_space()
        found = yield from self.take(symbol)
        if found is None:
            raise BrokenMarkup
        return found

    def character(self) -> Parser[str]:
        """Read one character, which must come."""
        while self.is_at_end:
            yield from self._wait()
        self._read_to(self._at + 1)
        return self._record[-1]

    def skip_space(self) -> Parser[None]:
        return self.skip_to(_NOT_SPACE)

    def skip_to(self, character: re.Pattern[str]) -> Parser[None]:
        """Read up to such a character, or to the end."""
        while not (found := character.search(self._text, self._at)):
            self._read_to(len(self._text))
            if self.is_over:
                return
            yield
        self._read_to(found.start())

    def until(self, closer: Symbol) -> Parser[str]:
        """Read a raw text and the closer that must end it, and return the text."""
        mark = self.mark()
        while not (found := closer.whole.search(self._text, self._at)):
            self._read_to(len(self._text) - _LONGEST_CLOSER)  # the rest may be the start of the closer
            yield from self._wait()
        self._read_to(found.start())
        text = self.since(mark)
        self._read_to(found.end())
        return text

    def _wait(self) -> Parser[None]:
        """Wait for more text, which must come."""
        if self.is_over:
            self._read_to(len(self._text))
            raise BrokenMarkup
        yield

    def _read_to(self, end: int) -> None:
        if end > self._at:
            self._record.append(self._text[self._at : end])
            self.position += end - self._at
            self._at = end
