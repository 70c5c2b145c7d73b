"""Give every field of a chat delta that carries the reply its right type. `_apis/field_types.py` says why."""

from wholestream._apis.chat.chunks import TEXT_FIELDS, USUAL_REASONING_FIELDS
from wholestream._apis.edit import Edit
from wholestream._apis.field_types import arguments_in, object_in, objects_in, text_in, wrong_type
from wholestream._model.json import Json


def has_only_text(delta: Json) -> bool:
    """Whether a delta holds nothing but strings under the usual names. Any other field is null or empty text."""
    for key, value in delta.items():
        if value is None:
            continue
        if type(value) is not str:
            return False
        if value and key not in TEXT_FIELDS:
            return False
    return True


def check_delta(edit: Edit, delta: Json) -> None:
    """Put right each field whose meaning is certain, and raise `MalformedError` on any other of a wrong type."""
    _check_content(edit, delta)
    for key in (*USUAL_REASONING_FIELDS, "refusal"):
        if delta.get(key) is not False:  # that says only that there is none
            text_in(edit, delta, key)
    for piece in objects_in(edit, delta, "tool_calls"):
        if type(piece.get("id")) is int:
            text_in(edit, piece, "id")
        _check_function(edit, object_in(edit, piece, "function"))
        custom = object_in(edit, piece, "custom")
        text_in(edit, custom, "name")
        text_in(edit, custom, "input")
    _check_function(edit, object_in(edit, delta, "function_call"))
    text_in(edit, object_in(edit, delta, "audio"), "transcript")
    for detail in objects_in(edit, delta, "reasoning_details"):
        text_in(edit, detail, "text")
        if type(detail.get("summary")) is not list:  # a list is the form of the Responses API, and passes
            text_in(edit, detail, "summary")


def _check_content(edit: Edit, delta: Json) -> None:
    """Check `content`, which is a text, or at Mistral and Databricks a list of parts."""
    content = delta.get("content")
    if type(content) is dict and content.keys() == {"type", "text"} and content["type"] == "text":
        edit.put_right(delta, "content", text_in(edit, content, "text"))
    elif type(content) is list and not any(type(part) is str for part in content):
        for part in objects_in(edit, delta, "content"):
            text_in(edit, part, "text")
            if part.keys().isdisjoint(("type", "thinking", "text")):
                raise wrong_type("content", part)
    else:
        text_in(edit, delta, "content")


def _check_function(edit: Edit, function: Json) -> None:
    text_in(edit, function, "name")
    arguments_in(edit, function, "arguments")
