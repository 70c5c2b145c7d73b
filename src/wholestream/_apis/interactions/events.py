"""The shape of Interactions events. A reply is a list of steps, each with a start, its deltas and a stop."""

from collections.abc import Iterator
from functools import partial

from wholestream._apis.api import Cut, in_one_piece
from wholestream._apis.described.blocks import index_in
from wholestream._apis.described.contents import CallStart, Contents, Text, arguments_name
from wholestream._apis.edit import Edit
from wholestream._apis.failures import as_error
from wholestream._apis.field_types import object_in, objects_in, text_in, wrong_type
from wholestream._model.finish_reasons import in_common_words
from wholestream._model.json import Json, obj, objects, string, write
from wholestream._model.request import Request

_HOLDERS = {
    "step.delta": "delta",
    "step.start": "step",
    "interaction.created": "interaction",
    "interaction.completed": "interaction",
}
_EVENTS = (*_HOLDERS, "step.stop", "interaction.status_update")
_MEDIA = ("image", "audio", "video", "document")
_LAST_STATUSES = (
    "completed",
    "requires_action",
    "incomplete",
    "budget_exceeded",
    "failed",
    "cancelled",
    "requires_continuation",
)
_ACTING = ("agent", "environment", "background", "webhook_config")  # with these, the server does more than answer


def recognises(event: Json) -> bool:
    holder = _HOLDERS.get(string(event.get("event_type")))
    return holder is not None and type(event.get(holder)) is dict


def is_event(event: Json) -> bool:
    return event.get("event_type") in _EVENTS


def event_name(event: Json) -> bytes:
    return string(event["event_type"]).encode() if is_event(event) else b""


def is_reply(value: Json) -> bool:
    return value.get("object") == "interaction" and type(value.get("steps")) is list


def contents_of(edit: Edit) -> Contents:
    event, contents = edit.event, Contents()
    kind, block = event.get("event_type"), index_in(event)
    if type(kind) is not str and "delta" in event:  # as a side event, its text would be lost in silence
        raise wrong_type("event_type", kind)
    if kind == "step.delta":
        _read_delta(edit, object_in(edit, event, "delta"), block, contents)
    elif kind == "step.start":
        _read_start(edit, object_in(edit, event, "step"), block, contents)
    elif kind == "step.stop":
        contents.stops = block
    elif kind == "interaction.status_update":
        _read_status(event, contents)
    elif kind in _EVENTS:
        interaction = object_in(edit, event, "interaction")
        contents.id, contents.model = string(interaction.get("id")), string(interaction.get("model"))
        if kind == "interaction.completed":
            _read_status(interaction, contents)
            contents.reason = contents.reason or string(interaction.get("status")) or "stop"
            contents.usage, contents.is_final = obj(interaction.get("usage")), True
    return contents


def _read_delta(edit: Edit, delta: Json, block: int, contents: Contents) -> None:
    kind = delta.get("type")
    if delta and type(kind) is not str:  # without it, no reader would know what the delta adds to
        raise wrong_type("delta", delta)
    if kind == "text":
        _add_answer(edit, delta, block, contents)
    elif kind == "thought_summary" and "text" in (summary := object_in(edit, delta, "content")):
        _add_thought(edit, summary, block, contents)
    elif kind == "arguments_delta":
        wrap = partial(_arguments, block)
        contents.add_text(edit, (delta, "arguments", "arguments"), block, arguments_name(block), wrap)
    else:
        contents.other, contents.has_media = delta, kind in _MEDIA


def _read_start(edit: Edit, step: Json, block: int, contents: Contents) -> None:
    """A step may start with the first of its content."""
    kind = step.get("type")
    if type(kind) is not str:
        raise wrong_type("step", step)
    if kind.endswith("_call"):
        given, is_apps = step.get("arguments"), kind == "function_call"
        arguments = string(given) or write(given) if given else ""
        contents.calls = [
            CallStart(block, string(step.get("id")), text_in(edit, step, "name"), step, arguments, is_apps)
        ]
        return
    contents.starts = block
    for part in objects_in(edit, step, "content") if kind == "model_output" else ():
        _add_answer(edit, part, block, contents)
        contents.has_media |= part.get("type") in _MEDIA
    for part in objects_in(edit, step, "summary") if kind == "thought" else ():
        _add_thought(edit, part, block, contents)


def _add_answer(edit: Edit, part: Json, block: int, contents: Contents) -> None:
    contents.add_text(edit, (part, "text", "text"), block, f"steps[{block}].text", partial(_text, block))


def _add_thought(edit: Edit, part: Json, block: int, contents: Contents) -> None:
    contents.add_text(edit, (part, "text", "reasoning"), block, f"steps[{block}].summary", partial(_thought, block))


def _read_status(holder: Json, contents: Contents) -> None:
    status = string(holder.get("status"))
    if status in _LAST_STATUSES:
        contents.reason = in_common_words(status)
    if status == "failed":
        contents.reason = "error"
        contents.failure = as_error(holder.get("error") or holder.get("errors") or "the interaction has failed")


def _delta(block: int, /, **delta: object) -> Json:
    return {"index": block, "delta": delta, "event_type": "step.delta"}


def _text(block: int, text: str) -> Json:
    return _delta(block, text=text, type="text")


def _thought(block: int, text: str) -> Json:
    return _delta(block, content={"text": text, "type": "text"}, type="thought_summary")


def _arguments(block: int, text: str) -> Json:
    return _delta(block, arguments=text, type="arguments_delta")


def texts_of_reply(reply: Json) -> Iterator[Text]:
    for step in objects(reply.get("steps")):
        if step.get("type") == "model_output":
            yield from ((part, "text", "text") for part in objects(step.get("content")))
        yield from ((part, "text", "reasoning") for part in objects(step.get("summary")))


def reply_to_events(reply: Json, cut: Cut = in_one_piece) -> Iterator[Json]:
    interaction = {key: value for key, value in reply.items() if key != "steps"}
    yield {"interaction": interaction | {"status": "in_progress"}, "event_type": "interaction.created"}
    for index, step in enumerate(step for step in objects(reply["steps"]) if step.get("type") != "user_input"):
        deltas = list(_take_deltas(index, step, cut))
        yield {"index": index, "step": step, "event_type": "step.start"}
        yield from deltas
        yield {"index": index, "event_type": "step.stop"}
    yield {"interaction": interaction, "event_type": "interaction.completed"}


def _take_deltas(index: int, step: Json, cut: Cut) -> Iterator[Json]:
    """Take out of a whole step what a stream sends after its start."""
    if step.get("type") == "function_call":
        given, step["arguments"] = step.get("arguments") or {}, {}
        yield from (_arguments(index, piece) for piece in cut(string(given) or write(given)))
    elif step.get("type") == "thought":
        for part in objects(step.pop("summary", None)):
            yield from (_thought(index, piece) for piece in cut(string(part.get("text"))))
    elif step.get("type") == "model_output":
        for part in objects(step.pop("content", None)):
            is_plain = part.keys() == {"type", "text"}
            yield from map(partial(_text, index), cut(string(part["text"]))) if is_plain else [_delta(index, **part)]


def runs_tools(request: Request) -> bool:
    kinds = [tool.get("type") for tool in objects(request.get("tools"))]
    return any(map(request.get, _ACTING)) or any(kind not in ("function", "computer_use") for kind in kinds)
