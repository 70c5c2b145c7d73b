"""Check the type of each field that carries the reply.

Gateways parse a token such as `20` into a number, send arguments as an object, or leave the brackets off a list. The
SDKs pass such a value on, and then the app crashes or skips it. Here it is read if its meaning is certain, and
reported. Otherwise the event is refused, since skipping it would lose some of the reply in silence.

Each function returns the field's value, which is empty if the field is absent or null.
"""

from math import isfinite
from typing import Any

from wholestream._apis.edit import Edit
from wholestream._model.errors import MalformedError
from wholestream._model.json import Json, write
from wholestream._text.printable import quote


def text_in(edit: Edit, holder: Json, key: str) -> str:
    value = holder.get(key)
    if type(value) is str or value is None:
        return value or ""
    if type(value) is int or (type(value) is float and isfinite(value)):
        text = write(value)
    elif type(value) is list and all(type(piece) is str for piece in value):
        text = "".join(value)
    elif value == {}:
        text = ""
    else:
        raise wrong_type(key, value)
    edit.put_right(holder, key, text)
    return text


def arguments_in(edit: Edit, holder: Json, key: str) -> str:
    """Arguments are JSON text, so any other value is one that was parsed on the way."""
    value = holder.get(key)
    if type(value) is str or value is None:
        return value or ""
    text = write(value)
    edit.put_right(holder, key, text)
    return text


def object_in(edit: Edit, holder: Json, key: str) -> Json:
    value = holder.get(key)
    if type(value) is dict:
        return value
    if type(value) is list and len(value) == 1 and type(value[0]) is dict:
        edit.put_right(holder, key, value[0])
        return value[0]
    if value is not None and value not in ("", []):
        raise wrong_type(key, value)
    return {}


def objects_in(edit: Edit, holder: Json, key: str) -> list[Json]:
    value = holder.get(key)
    if type(value) is list:
        for entry in value:
            if type(entry) is not dict:
                break
        else:
            return value
    elif value is None:
        return []
    sent = value if type(value) is list else [value]
    if not all(type(entry) is dict or entry in (None, "", []) for entry in sent):
        raise wrong_type(key, value)
    entries = [entry for entry in sent if type(entry) is dict and entry]
    edit.put_right(holder, key, entries)
    return entries


def wrong_type(key: str, value: Any) -> MalformedError:
    return MalformedError(f"an event cannot be read: its {key} field holds {quote(write(value))}")
