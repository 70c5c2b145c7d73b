"""The shape of Cohere's events. Most have a `delta` with a piece of the `message`."""

from collections.abc import Iterator
from functools import partial

from wholestream._apis.api import Cut, in_one_piece
from wholestream._apis.described.blocks import index_in
from wholestream._apis.described.contents import CallStart, Contents, Text, arguments_name
from wholestream._apis.edit import Edit, TextKind
from wholestream._apis.failures import as_error, gave_up
from wholestream._apis.field_types import object_in, text_in
from wholestream._model.finish_reasons import in_common_words
from wholestream._model.json import Json, obj, objects, string

CONTENT_EVENTS = ("content-delta", "content-start")
CALL_EVENTS = ("tool-call-delta", "tool-call-start")
_WITH_MESSAGE = (*CONTENT_EVENTS, *CALL_EVENTS, "tool-plan-delta", "message-start", "citation-start")
_STOPS = ("content-end", "tool-call-end")
_EVENTS = (*_WITH_MESSAGE, *_STOPS, "citation-end", "message-end")
_TEXTS: dict[str, TextKind] = {"thinking": "reasoning", "text": "text"}


def recognises(event: Json) -> bool:
    delta = obj(event.get("delta"))
    if event.get("type") == "message-end":
        return "finish_reason" in delta
    return event.get("type") in _WITH_MESSAGE and type(delta.get("message")) is dict


def is_event(event: Json) -> bool:
    return event.get("type") in _EVENTS


def event_name(event: Json) -> bytes:
    return string(event["type"]).encode() if is_event(event) else b""


def is_reply(value: Json) -> bool:
    return string(value.get("finish_reason")).isupper() and obj(value.get("message")).get("role") == "assistant"


def contents_of(edit: Edit) -> Contents:
    event, contents = edit.event, Contents()
    kind, block = event.get("type"), index_in(event)
    message = object_in(edit, object_in(edit, event, "delta"), "message") if kind in _WITH_MESSAGE else {}
    if kind in CONTENT_EVENTS:
        content = object_in(edit, message, "content")
        contents.starts = block if kind == "content-start" else None
        for key in filter(content.__contains__, _TEXTS):
            wrap = partial(_content, block, key)
            contents.add_text(edit, (content, key, _TEXTS[key]), block, f"content[{block}].{key}", wrap)
    elif kind in CALL_EVENTS:
        _read_call(edit, object_in(edit, message, "tool_calls"), block, contents)
    elif kind == "tool-plan-delta":
        contents.add_text(edit, (message, "tool_plan", "reasoning"), block, "tool_plan", _plan)
    elif kind in _STOPS:
        contents.stops = block
    elif kind in ("citation-start", "citation-end"):
        contents.other = event
    elif kind == "message-start":
        contents.id = string(event.get("id"))
    elif kind == "message-end":
        _read_end(object_in(edit, event, "delta"), contents)
    return contents


def _read_call(edit: Edit, call: Json, block: int, contents: Contents) -> None:
    function = object_in(edit, call, "function")
    if edit.event["type"] == "tool-call-start":
        contents.calls = [CallStart(block, string(call.get("id")), text_in(edit, function, "name"), call)]
    wrap = partial(_arguments, block)
    contents.add_text(edit, (function, "arguments", "arguments"), block, arguments_name(block), wrap)


def _read_end(delta: Json, contents: Contents) -> None:
    """Cohere's SDK raises nothing when the reply has failed."""
    reason = string(delta.get("finish_reason"))
    contents.reason, contents.is_final = in_common_words(reason or "stop"), True
    contents.usage = obj(delta.get("usage"))
    contents.counts = obj(contents.usage.get("tokens") or contents.usage.get("billed_units"))
    if reason in ("ERROR", "TIMEOUT"):
        contents.reason = "error"
        contents.failure = as_error(delta) if delta.get("error") else gave_up("finish reason", reason.lower())


def _event(kind: str, block: int, **message: object) -> Json:
    return {"type": kind, "index": block, "delta": {"message": message}}


def _content(block: int, key: str, text: str) -> Json:
    return _event("content-delta", block, content={key: text})


def _arguments(block: int, text: str) -> Json:
    return _event("tool-call-delta", block, tool_calls={"function": {"arguments": text}})


def _plan(text: str) -> Json:
    return {"type": "tool-plan-delta", "delta": {"message": {"tool_plan": text}}}


def texts_of_reply(reply: Json) -> Iterator[Text]:
    message = obj(reply.get("message"))
    yield message, "tool_plan", "reasoning"
    yield from ((part, key, kind) for part in objects(message.get("content")) for key, kind in _TEXTS.items())
    yield from ((obj(call.get("function")), "arguments", "arguments") for call in objects(message.get("tool_calls")))


def reply_to_events(reply: Json, cut: Cut = in_one_piece) -> Iterator[Json]:
    message = reply["message"]
    yield {"id": reply.get("id"), "type": "message-start", "delta": {"message": {"role": "assistant"}}}
    for index, part in enumerate(objects(message.get("content"))):
        key = "thinking" if "thinking" in part else "text"
        yield _event("content-start", index, content=part | {key: ""})
        yield from (_content(index, key, piece) for piece in cut(string(part.get(key))))
        yield {"type": "content-end", "index": index}
    yield from map(_plan, cut(string(message.get("tool_plan"))))
    for index, call in enumerate(objects(message.get("tool_calls"))):
        function = obj(call.get("function"))
        yield _event("tool-call-start", index, tool_calls=call | {"function": function | {"arguments": ""}})
        yield from (_arguments(index, piece) for piece in cut(string(function.get("arguments"))))
        yield {"type": "tool-call-end", "index": index}
    for index, citation in enumerate(objects(message.get("citations"))):
        yield _event("citation-start", index, citations=citation)
        yield {"type": "citation-end", "index": index}
    yield {"type": "message-end", "delta": {key: value for key, value in reply.items() if key not in ("id", "message")}}
