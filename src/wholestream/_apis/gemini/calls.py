"""Join a function call that Vertex streams in pieces.

The first piece has the name. Each later one has `partialArgs`, which are values with their JSON paths. A piece without
`willContinue` is the last, and may be empty.
"""

import re
from typing import Any

from wholestream._model.json import Json, obj, objects, string

_STEP = re.compile(r"""\.(?P<name>[^.\[]+)|\[(?P<index>\d{1,9})\]|\[(['"])(?P<quoted>(?:\\.|(?!\3)[^\\])*)\3\]""")
_ESCAPED = re.compile(r"\\(.)")
_MOST_STEPS = 200
_ABOUT_THE_PIECES = ("partialArgs", "willContinue")


class _Unplaceable(Exception):
    """A value is missing, or its path does not fit the arguments so far."""


class StreamedCall:
    """The parts that hold one call."""

    def __init__(self) -> None:
        self._parts: list[Json] = []

    def add(self, part: Json) -> bool:
        """Returns whether that was the last."""
        self._parts.append(part)
        return not obj(part["functionCall"]).get("willContinue")

    def joined(self) -> Json | None:
        """The part as it would have come whole, or `None` if its arguments cannot be known."""
        part: Json = {}
        call: Json = {}
        for piece in self._parts:
            part |= piece
            call |= {key: value for key, value in obj(piece["functionCall"]).items() if value or key not in call}
        values = [value for piece in self._parts for value in objects(obj(piece["functionCall"]).get("partialArgs"))]
        try:
            arguments = {"args": _arguments_of(values, obj(call.get("args")))} if values else {}
        except _Unplaceable:
            return None
        whole = {key: value for key, value in call.items() if key not in _ABOUT_THE_PIECES}
        return part | {"functionCall": whole | arguments}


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
    if any("stringValue" in piece for piece in pieces):
        return "".join(string(piece.get("stringValue")) for piece in pieces)
    for key in ("numberValue", "boolValue", "nullValue"):
        if key in pieces[-1]:
            return None if key == "nullValue" else pieces[-1][key]
    raise _Unplaceable


def _steps_of(path: str) -> list[str | int]:
    found = list(_STEP.finditer(path))
    if "$" + "".join(step[0] for step in found) != path or not 0 < len(found) <= _MOST_STEPS:
        raise _Unplaceable
    return [
        int(step["index"]) if step["index"] else step["name"] or _ESCAPED.sub(r"\1", step["quoted"]) for step in found
    ]


def _place(holder: Any, steps: list[str | int], value: Any) -> None:
    step, *rest = steps
    inner: Any = value if not rest else [] if type(rest[0]) is int else {}
    if type(step) is str and type(holder) is dict:
        holder.setdefault(step, inner)
    elif type(step) is int and type(holder) is list and step <= len(holder):
        holder += [inner] if step == len(holder) else []
    else:
        raise _Unplaceable
    if rest:
        _place(holder[step], rest, value)
