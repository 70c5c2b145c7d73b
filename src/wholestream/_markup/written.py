"""A call as the model wrote it, and what every parser gives."""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from wholestream._markup.scanner import BrokenMarkup, Parser, Scanner, Symbol


class RawValue(NamedTuple):
    """A value that was written without quotes, so that only the tool's schema can tell its type."""

    text: str
    is_json: bool | None = None  # only DSML and Kimi K3 say whether it is


class RawElement(NamedTuple):
    """A value that was written as a tag. It holds a raw text, or else the members of an object or a list."""

    key: str
    text: str
    children: list["RawElement"]


class WrittenCall(NamedTuple):
    """One call, which has not been judged yet."""

    name: str
    arguments: dict[str, Any]
    source: str  # its markup, without any wrapper
    id: str = ""


NameCallback = Callable[[str], None]  # takes a call's name, and may raise `BrokenMarkup` to stop the parser


class Dialect(Protocol):
    """One way to write calls."""

    @property
    def start(self) -> Symbol:
        """What a call begins with. It is long enough that prose does not have it by chance."""

    def read(self, text: Scanner, start: re.Match[str], note_name: NameCallback) -> Parser[list[WrittenCall]]:
        """Read the calls that follow `start`, and give each name to `note_name` as soon as it is known.

        Raises:
            BrokenMarkup: The text does not go on in this dialect.
        """


def json_in(text: str) -> Any:
    """Decode JSON that may have raw line breaks in its strings, as models write them."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        raise BrokenMarkup from None
