"""What the commands share in their output."""

import json
from typing import Any

from wholestream._text.printable import quote


class CommandError(Exception):
    """The command could not do its job. The message is one line, and says why."""


def print_json(verdict: dict[str, Any]) -> None:
    print(json.dumps(verdict, indent=2))  # ASCII, so that no text in it can act on a terminal


def shown(text: str, limit: int = 200) -> str:
    """A text in quotation marks, shortened and safe to print."""
    return f'"{quote(text, limit)}"'


def plural(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun}s"
