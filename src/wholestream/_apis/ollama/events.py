"""The shape of Ollama's lines. Chat has its texts in a `message`, and generate has them at the top."""

import re
from functools import partial

from wholestream._apis.described.blocks import parsed
from wholestream._apis.described.contents import CallStart, Contents, Text
from wholestream._apis.edit import Edit
from wholestream._apis.field_types import object_in, objects_in, text_in
from wholestream._model.json import Json, copy_fields, obj, string, write

_ERROR_KEY = re.compile(r"err(?:or|\b|_)|exception|fail", re.IGNORECASE)


def recognises(event: Json) -> bool:
    has_reply = type(event.get("message")) is dict or type(event.get("response")) is str
    return has_reply and (type(event.get("done")) is bool or is_last(event)) and "model" in event


def is_event(event: Json) -> bool:
    return _has_reply(event) or (("done" in event or "done_reason" in event) and not is_error(event))


def _has_reply(event: Json) -> bool:
    return "response" in event or type(event.get("message")) is dict


def is_last(event: Json) -> bool:
    """A gateway may leave `done` out of the line that has the reason."""
    if event.get("done") is None:
        return bool(event.get("done_reason"))
    return bool(event["done"])


def is_error(event: Json) -> bool:
    """The SDK knows only the key `error`, and crashes on a line such as `{"error parsing tool call": …}`."""
    return not _has_reply(event) and any(value and _ERROR_KEY.search(key) for key, value in event.items())


def is_reply(value: Json) -> bool:
    return is_last(value) and recognises(value)


def texts_in(event: Json) -> list[Text]:
    if message := obj(event.get("message")):
        return [(message, "thinking", "reasoning"), (message, "content", "text")]
    return [(event, "thinking", "reasoning"), (event, "response", "text")]


def contents_of(edit: Edit) -> Contents:
    event, contents = edit.event, Contents()
    if not is_event(event):
        return contents
    message = object_in(edit, event, "message")
    for holder, key, kind in texts_in(event):
        if holder.get(key) not in (None, ""):
            wrap = partial(_line, copy_fields(event, "model", "created_at"), bool(message), key)
            contents.add_text(edit, (holder, key, kind), 0, f"message.{key}" if message else key, wrap)
    contents.calls = [_call_of(edit, call) for call in objects_in(edit, message, "tool_calls")]
    if image := message.get("images") or event.get("image"):
        contents.other, contents.has_media = {"image": image}, True
    if is_last(event):
        contents.reason, contents.is_final = string(event.get("done_reason")) or "stop", True
        contents.usage = {key: value for key, value in event.items() if key.endswith(("_count", "_duration"))}
    contents.model = string(event.get("model"))
    return contents


def _call_of(edit: Edit, call: Json) -> CallStart:
    """A call comes whole. A gateway may leave its arguments as text, on which Ollama's SDK crashes."""
    function = object_in(edit, call, "function")
    given = function.get("arguments")
    if type(given) is str and type(value := parsed(given)) is dict:
        edit.put_right(function, "arguments", given := value)
    arguments = given if type(given) is str else "" if given is None else write(given)
    return CallStart(None, string(call.get("id")) or None, text_in(edit, function, "name"), call, arguments)


def _line(envelope: Json, is_chat: bool, key: str, text: str) -> Json:
    fields = {"message": {"role": "assistant", "content": "", key: text}} if is_chat else {"response": "", key: text}
    return {**envelope, **fields, "done": False}
