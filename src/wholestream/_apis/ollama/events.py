"""The shape of Ollama's lines. Chat has its texts in a `message`, and generate has them at the top."""

from functools import partial

from wholestream._apis.described.blocks import parsed
from wholestream._apis.described.contents import CallStart, Contents, Text
from wholestream._apis.edit import Edit
from wholestream._apis.field_types import object_in, objects_in, text_in
from wholestream._model.json import Json, copy_fields, obj, string, write


def recognises(event: Json) -> bool:
    has_reply = type(event.get("message")) is dict or type(event.get("response")) is str
    return has_reply and type(event.get("done")) is bool and "model" in event


def is_event(event: Json) -> bool:
    return "done" in event or "response" in event or type(event.get("message")) is dict


def is_reply(value: Json) -> bool:
    return value.get("done") is True and recognises(value)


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
    if event.get("done"):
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
