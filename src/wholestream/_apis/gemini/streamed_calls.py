"""Join a function call that Vertex streams in pieces.

The first piece has the name. Each later one has `partialArgs`, which are values with their JSON paths. A piece without
`willContinue` is the last, and may be empty.
"""

import re
from typing import Any

from wholestream._apis.choices.native import keep_latest
from wholestream._model.json import Json, obj, objects, string

# One step of a JSON path: `.name`, `[0]` or `['name']`.
_STEP = re.compile(r"""\.(?P<name>[^.\[]+)|\[(?P<index>\d{1,9})\]|\[(['"])(?P<quoted>(?:\\.|(?!\3)[^\\])*)\3\]""")
_ESCAPED = re.compile(r"\\(.)")
_MOST_STEPS = 200
_ABOUT_THE_PIECES = ("partialArgs", "willContinue")


class _UnplaceableError(Exception):
    """A value is missing, or its path does not fit the arguments so far."""


class StreamedCall:
    """The parts that hold one call."""

    def __init__(self) -> None:
        self._parts: list[Json] = []

    def add(self, part: Json) -> bool:
        """Add a part, and return whether it was the call's last."""
        self._parts.append(part)
        return not obj(part["functionCall"]).get("willContinue")

    def joined(self) -> Json | None:
        """The part as it would have come whole, or `None` if its arguments cannot be known."""
        whole_part: Json = {}
        call: Json = {}
        values: list[Json] = []
        for part in self._parts:
            piece = obj(part["functionCall"])
            whole_part |= part
            keep_latest(call, piece)
            values += objects(piece.get("partialArgs"))
        for key in _ABOUT_THE_PIECES:
            call.pop(key, None)
        if values:
            try:
                call["args"] = _arguments_of(values, obj(call.get("args")))
            except _UnplaceableError:
                return None
        return whole_part | {"functionCall": call}


def begins_call(part: Json) -> bool:
    return bool(obj(part.get("functionCall")).get("name"))


def continues_call(part: Json) -> bool:
    return type(part.get("functionCall")) is dict and not begins_call(part)


def _arguments_of(values: list[Json], given: Json) -> Json:
    by_path: dict[str, list[Json]] = {}
    for value in values:
        by_path.setdefault(string(value.get("jsonPath")), []).append(value)
    arguments: Json = {}
    for path, pieces in by_path.items():
        _place(arguments, _steps_of(path), _value_of(pieces))
    return given | arguments


def _value_of(pieces: list[Json]) -> Any:
    """The value at one path. Only a string comes in several pieces."""
    if any("stringValue" in piece for piece in pieces):
        return "".join(string(piece.get("stringValue")) for piece in pieces)
    last = pieces[-1]
    if "numberValue" in last:
        return last["numberValue"]
    if "boolValue" in last:
        return last["boolValue"]
    if "nullValue" in last:
        return None
    raise _UnplaceableError


def _steps_of(path: str) -> list[str | int]:
    """The keys and indexes that a path such as `$.a[0]` follows."""
    matches = list(_STEP.finditer(path))
    understood = "$" + "".join(match[0] for match in matches)
    if understood != path or not 0 < len(matches) <= _MOST_STEPS:
        raise _UnplaceableError
    return [_step_of(match) for match in matches]


def _step_of(match: re.Match[str]) -> str | int:
    if match["index"]:
        return int(match["index"])
    if match["name"]:
        return match["name"]
    return _ESCAPED.sub(r"\1", match["quoted"])


def _place(holder: Any, steps: list[str | int], value: Any) -> None:
    """Put a value at the end of some steps, and make the objects and lists on the way to it."""
    step, *rest = steps
    if not rest:
        inner = value
    elif type(rest[0]) is int:
        inner = []
    else:
        inner = {}

    if type(step) is str and type(holder) is dict:
        holder.setdefault(step, inner)
    elif type(step) is int and type(holder) is list and step <= len(holder):
        if step == len(holder):
            holder.append(inner)
    else:
        raise _UnplaceableError
    if rest:
        _place(holder[step], rest, value)
