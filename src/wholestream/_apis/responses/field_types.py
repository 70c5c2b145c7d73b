"""Give every field of a Responses event that carries the reply its right type. `_apis/field_types.py` says why."""

from wholestream._apis.edit import Edit
from wholestream._apis.field_types import arguments_in, object_in, objects_in, text_in
from wholestream._apis.responses.events import STEMS, TEXTS, new_part
from wholestream._model.json import Json, string


def check_event(edit: Edit, stem: str, step: str) -> None:
    event = edit.event
    if step == "delta" and type(event.get("delta")) is str:
        return
    if stem in TEXTS:
        key = "delta" if step == "delta" else TEXTS[stem].key
        _check_text(edit, event, key, stem)
    elif stem == "output_item":
        _check_item(edit, object_in(edit, event, "item"))
    elif "part" in event and stem in ("content_part", "reasoning_summary_part"):
        _check_holder(edit, object_in(edit, event, "part"))
    elif step in ("created", "completed", "incomplete", "done") and not stem:
        response = object_in(edit, event, "response")
        for item in objects_in(edit, response, "output"):
            _check_item(edit, item)


def _check_item(edit: Edit, item: Json) -> None:
    kind = item.get("type")
    if kind == "message" and string(item.get("content")):  # as in a request, where that is legal
        edit.put_right(item, "content", [new_part("output_text", item["content"])])
    if kind in ("message", "reasoning"):
        for key in ("content", "summary"):
            for part in objects_in(edit, item, key):
                _check_holder(edit, part)
    elif kind in ("function_call", "custom_tool_call"):
        text_in(edit, item, "name")
        _check_holder(edit, item)


def _check_holder(edit: Edit, holder: Json) -> None:
    """Check the text of a part or of a call."""
    if stem := STEMS.get(string(holder.get("type"))):
        _check_text(edit, holder, TEXTS[stem].key, stem)


def _check_text(edit: Edit, holder: Json, key: str, stem: str) -> None:
    if type(holder.get(key)) is str:
        return
    if stem == "function_call_arguments":
        arguments_in(edit, holder, key)
    else:
        text_in(edit, holder, key)
