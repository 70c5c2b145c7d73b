"""Check the type of each field that carries the reply.

A token such as `20` may come as a number (the case `replies/text-is-a-number`), arguments as an object
(`test_arguments_that_come_as_an_object_are_read`), or a list without its brackets. The SDKs pass such a value on, and
then the app crashes or skips it. Here it is read if its meaning is certain, and reported. Otherwise the event is
refused, since skipping it would lose some of the reply in silence.

Each function returns the field's value, which is empty if the field is absent or null.
"""

from math import isfinite
from typing import Any

from wholestream._apis.edit import Edit
from wholestream._model.errors import MalformedError
from wholestream._model.json import Json, write
from wholestream._text.printable import quote


def text_in(edit: Edit, holder: Json, key: str) -> str:
    """The text in a field. A number, or a list of strings, becomes the text that it stands for."""
    value = holder.get(key)
    if type(value) is str:
        return value
    if value is None:
        return ""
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
    """The arguments in a field. They are JSON text, so any other value is one that was parsed on the way."""
    value = holder.get(key)
    if type(value) is str:
        return value
    if value is None:
        return ""
    text = write(value)
    edit.put_right(holder, key, text)
    return text


def object_in(edit: Edit, holder: Json, key: str) -> Json:
    """The object in a field. A list of one object becomes that object."""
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
    """The list of objects in a field. A lone object becomes a list, and empty entries of another type are left out."""
    value = holder.get(key)
    if value is None:
        return []
    if type(value) is list:
        for entry in value:  # this runs for every event, and is faster than `all`
            if type(entry) is not dict:
                break
        else:
            return value

    sent = value if type(value) is list else [value]
    entries = []
    for entry in sent:
        if entry in (None, "", [], {}):
            continue
        if type(entry) is not dict:
            raise wrong_type(key, value)
        entries.append(entry)
    edit.put_right(holder, key, entries)
    return entries


def wrong_type(key: str, value: Any) -> MalformedError:
    return MalformedError(f"an event cannot be read: its {key} field holds {quote(write(value))}")
