"""Help to join the events of a described API's blocks, for its native form."""

import json
from typing import Any

from wholestream._model.json import Json, is_index, string


def index_in(holder: Json, key: str = "index") -> int:
    index = holder.get(key)
    return index if is_index(index) else 0


def joined(pieces: list[Json], key: str) -> str:
    return "".join(string(piece.get(key)) for piece in pieces)


def parsed(arguments: str) -> Any:
    """Arguments that are not JSON stay text, as far as they came. An object in their place would be invented."""
    try:
        return json.loads(arguments.strip() or "{}", strict=False)
    except (ValueError, RecursionError):
        return arguments
