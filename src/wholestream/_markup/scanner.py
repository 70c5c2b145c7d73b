"""Read a text that arrives in pieces. A parser is a generator, which yields whenever it needs more of the text."""

import re
from collections.abc import Generator
from functools import cached_property
from typing import TypeVar

_Result = TypeVar("_Result")
Parser = Generator[None, None, _Result]

_LONGEST_CLOSER = 64  # characters
_NOT_SPACE = re.compile(r"\S")
_PART_OF_PATTERN = re.compile(r"(?P<syntax>\(\?[:=]|\{\d+,\d+\}|[()|?])|\[(?:\\.|[^\]])+\]|\\?.", re.DOTALL)
_GROUP_NAME = re.compile(r"\?P<\w+>")


class BrokenMarkup(Exception):
    """The text is not what the grammar needs here."""


class Symbol:
    """A regular expression that can also tell when a text is the start of a match.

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
        """The same pattern, in which the end of the text will do in place of any character."""
        plain = _GROUP_NAME.sub("?:", self.pattern)
        return re.compile(_PART_OF_PATTERN.sub(lambda part: part["syntax"] or rf"(?:{part[0]}|\Z)", plain))


class Scanner:
    """Holds the text that has not been read, and a record of what has."""

    def __init__(self) -> None:
        self.is_over = False  # no more text will come
        self.position = 0  # how many characters have been read
        self._text = ""
        self._at = 0
        self._record: list[str] = []

    def add(self, text: str) -> None:
        self._text, self._at = self._text[self._at :] + text, 0

    @property
    def is_at_end(self) -> bool:
        return self._at == len(self._text)

    # The record.

    def mark(self) -> int:
        return len(self._record)

    def since(self, mark: int) -> str:
        return "".join(self._record[mark:])

    def take_record(self) -> str:
        record, self._record = self._record, []
        return "".join(record)

    # Parser. None of it goes back.

    def peek(self, symbol: Symbol) -> Parser[re.Match[str] | None]:
        while not (found := symbol.whole.match(self._text, self._at)):
            if self.is_over or not symbol.start.match(self._text, self._at):
                return None
            yield
        return found

    def take(self, symbol: Symbol) -> Parser[re.Match[str] | None]:
        if found := (yield from self.peek(symbol)):
            self._read_to(found.end())
        return found

    def need(self, symbol: Symbol) -> Parser[re.Match[str]]:
        """Take a symbol that must come next, after any white space."""
        yield from self.skip_space()
        if found := (yield from self.take(symbol)):
            return found
        raise BrokenMarkup

    def character(self) -> Parser[str]:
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
        """Read a raw text, and the closer that must end it."""
        mark = self.mark()
        while not (found := closer.whole.search(self._text, self._at)):
            self._read_to(len(self._text) - _LONGEST_CLOSER)
            yield from self._wait()
        self._read_to(found.start())
        text = self.since(mark)
        self._read_to(found.end())
        return text

    def _wait(self) -> Parser[None]:
        if self.is_over:
            self._read_to(len(self._text))
            raise BrokenMarkup
        yield

    def _read_to(self, end: int) -> None:
        if end > self._at:
            self._record.append(self._text[self._at : end])
            self.position += end - self._at
            self._at = end
