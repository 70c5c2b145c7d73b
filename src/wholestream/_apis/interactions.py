"""Google's Interactions API for Gemini.

A stream is `interaction.created`, the steps and `interaction.completed`. A step is a thought, some output, a call or
the result of one. Each has a start, its deltas and a stop.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby

from wholestream._apis.api import Api, Cut, Route, in_one_piece
from wholestream._apis.edit import Edit, Slot
from wholestream._apis.failures import as_error
from wholestream._apis.field_types import object_in, objects_in, text_in, wrong_type
from wholestream._apis.generic import (
    ApiFormat,
    CallStart,
    Contents,
    GenericResumeRules,
    GenericRules,
    GenericTranslator,
    TextField,
    arguments_name,
    index_in,
    join_field,
    parse_arguments,
)
from wholestream._apis.quirks import GOOGLE_INTERACTIONS
from wholestream._model.finish_reasons import in_common_words
from wholestream._model.json import Json, obj, objects, string, write
from wholestream._model.request import Request

_MAIN_FIELDS = {  # by an event's type, the field that has what it says
    "step.delta": "delta",
    "step.start": "step",
    "interaction.created": "interaction",
    "interaction.completed": "interaction",
}
_EVENTS = (*_MAIN_FIELDS, "step.stop", "interaction.status_update")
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
_ACTING_FIELDS = ("agent", "environment", "background", "webhook_config")  # the server then does more than answer
_TOOLS_OF_THE_APP = ("function", "computer_use")


# Telling what an event is.


def recognises(event: Json) -> bool:
    field = _MAIN_FIELDS.get(string(event.get("event_type")))
    if field is not None and type(event.get(field)) is dict:
        return True
    return is_reply(event)


def is_event(event: Json) -> bool:
    return event.get("event_type") in _EVENTS


def event_name(event: Json) -> bytes:
    return string(event["event_type"]).encode() if is_event(event) else b""


def is_reply(value: Json) -> bool:
    return value.get("object") == "interaction" and type(value.get("steps")) is list


# Reading events, replies and requests.


def contents_of(edit: Edit) -> Contents:
    event = edit.event
    kind = event.get("event_type")
    if type(kind) is not str and "delta" in event:  # as a side event, its text would be lost in silence
        raise wrong_type("event_type", kind)
    block = index_in(event)
    contents = Contents()
    if kind == "step.delta":
        _read_delta(edit, object_in(edit, event, "delta"), block, contents)
    elif kind == "step.start":
        _read_start(edit, object_in(edit, event, "step"), block, contents)
    elif kind == "step.stop":
        contents.stopped_block = block
    elif kind == "interaction.status_update":
        _read_status(event, contents)
    elif kind in ("interaction.created", "interaction.completed"):
        interaction = object_in(edit, event, "interaction")
        contents.id = string(interaction.get("id"))
        contents.model = string(interaction.get("model"))
        if kind == "interaction.completed":
            _read_end(interaction, contents)
    return contents


def _read_delta(edit: Edit, delta: Json, block: int, contents: Contents) -> None:
    kind = delta.get("type")
    if delta and type(kind) is not str:  # without a type, no reader would know what the delta adds to
        raise wrong_type("delta", delta)
    if kind == "text":
        _add_answer(edit, delta, block, contents)
        return
    if kind == "arguments_delta":
        wrap = partial(_arguments_event, block)
        contents.add_text(edit, Slot(delta, "arguments", "arguments", block, arguments_name(block), wrap))
        return
    if kind == "thought_summary":
        summary = object_in(edit, delta, "content")
        if "text" in summary:
            _add_thought(edit, summary, block, contents)
            return
    contents.other = delta
    contents.has_media = kind in _MEDIA


def _read_start(edit: Edit, step: Json, block: int, contents: Contents) -> None:
    """A step may start with the first of its content."""
    kind = step.get("type")
    if type(kind) is not str:
        raise wrong_type("step", step)
    if kind.endswith("_call"):
        contents.calls = [_read_call(edit, step, block)]
        return
    contents.started_block = block
    if kind == "model_output":
        for part in objects_in(edit, step, "content"):
            _add_answer(edit, part, block, contents)
            if part.get("type") in _MEDIA:
                contents.has_media = True
    elif kind == "thought":
        for part in objects_in(edit, step, "summary"):
            _add_thought(edit, part, block, contents)


def _read_call(edit: Edit, step: Json, block: int) -> CallStart:
    arguments = ""
    if sent := step.get("arguments"):
        arguments = string(sent) or write(sent)
    name = text_in(edit, step, "name")
    is_for_app = step["type"] == "function_call"
    return CallStart(block, string(step.get("id")), name, step, arguments, is_for_app)


def _add_answer(edit: Edit, part: Json, block: int, contents: Contents) -> None:
    wrap = partial(_text_event, block)
    contents.add_text(edit, Slot(part, "text", "text", block, f"steps[{block}].text", wrap))


def _add_thought(edit: Edit, part: Json, block: int, contents: Contents) -> None:
    wrap = partial(_thought_event, block)
    contents.add_text(edit, Slot(part, "text", "reasoning", block, f"steps[{block}].summary", wrap))


def _read_status(holder: Json, contents: Contents) -> None:
    status = string(holder.get("status"))
    if status == "failed":
        contents.reason = "error"
        contents.failure = as_error(holder.get("error") or holder.get("errors") or "the interaction has failed")
    elif status in _LAST_STATUSES:
        contents.reason = in_common_words(status)


def _read_end(interaction: Json, contents: Contents) -> None:
    _read_status(interaction, contents)
    if not contents.reason:  # this event ends the reply even if its status is unknown or missing
        contents.reason = string(interaction.get("status")) or "stop"
    contents.usage = obj(interaction.get("usage"))
    contents.is_final = True


def texts_of_reply(reply: Json) -> Iterator[TextField]:
    for step in objects(reply.get("steps")):
        if step.get("type") == "model_output":
            for part in objects(step.get("content")):
                yield part, "text", "text"
        for part in objects(step.get("summary")):
            yield part, "text", "reasoning"


def runs_tools(request: Request) -> bool:
    if any(request.get(field) for field in _ACTING_FIELDS):
        return True
    return not all(map(_is_run_by_the_app, objects(request.get("tools"))))


def _is_run_by_the_app(tool: Json) -> bool:
    return tool.get("type") in _TOOLS_OF_THE_APP or tool.get("execution") == "client"


# Writing events.


def reply_to_events(reply: Json, cut: Cut = in_one_piece) -> Iterator[Json]:
    interaction = {key: value for key, value in reply.items() if key != "steps"}
    yield {"interaction": interaction | {"status": "in_progress"}, "event_type": "interaction.created"}
    steps = [step for step in objects(reply["steps"]) if step.get("type") != "user_input"]
    for index, step in enumerate(steps):
        deltas = _take_deltas(index, step, cut)
        yield {"index": index, "step": step, "event_type": "step.start"}
        yield from deltas
        yield {"index": index, "event_type": "step.stop"}
    yield {"interaction": interaction, "event_type": "interaction.completed"}


def _take_deltas(index: int, step: Json, cut: Cut) -> list[Json]:
    """Take out of a whole step what a stream sends after its start, and return that as events."""
    kind = step.get("type")
    deltas = []
    if kind == "function_call":
        arguments = step.get("arguments") or {}
        step["arguments"] = {}
        for piece in cut(string(arguments) or write(arguments)):
            deltas.append(_arguments_event(index, piece))
    elif kind == "thought":
        for part in objects(step.pop("summary", None)):
            for piece in cut(string(part.get("text"))):
                deltas.append(_thought_event(index, piece))
    elif kind == "model_output":
        for part in objects(step.pop("content", None)):
            deltas += _output_to_events(index, part, cut)
    return deltas


def _output_to_events(index: int, part: Json, cut: Cut) -> list[Json]:
    is_plain_text = part.keys() == {"type", "text"}
    if is_plain_text:
        return [_text_event(index, piece) for piece in cut(string(part["text"]))]
    return [_delta_event(index, dict(part))]


def _delta_event(block: int, delta: Json) -> Json:
    return {"index": block, "delta": delta, "event_type": "step.delta"}


def _text_event(block: int, text: str) -> Json:
    return _delta_event(block, {"text": text, "type": "text"})


def _thought_event(block: int, text: str) -> Json:
    return _delta_event(block, {"content": {"text": text, "type": "text"}, "type": "thought_summary"})


def _arguments_event(block: int, text: str) -> Json:
    return _delta_event(block, {"arguments": text, "type": "arguments_delta"})


# Joining the events into the interaction that would have come unstreamed.


def reply_of(events: Iterable[Json]) -> Json:
    interaction: Json = {}
    steps: list[tuple[Json, list[Json]]] = []  # each one's start, and its deltas
    deltas_of: dict[int, list[Json]] = {}  # by index, which counts from 0 again if the SDK continues the reply
    for event in events:
        kind = event.get("event_type")
        index = index_in(event)
        lacks_start = kind == "step.delta" and index not in deltas_of
        if kind == "step.start" or lacks_start:
            start = obj(event.get("step")) or {"type": "model_output"}
            deltas_of[index] = []
            steps.append((start, deltas_of[index]))
        if kind == "step.delta":
            deltas_of[index].append(obj(event.get("delta")))
        elif kind in ("interaction.created", "interaction.completed"):
            interaction |= obj(event.get("interaction"))
    return interaction | {"steps": [_join_step(start, deltas) for start, deltas in steps]}


def history_of(events: Iterable[Json]) -> list[Json]:
    """The steps that are not empty, for a request that has its conversation in `input`.

    A request with a `previous_interaction_id` needs none.
    """
    return [step for step in reply_of(events)["steps"] if step.keys() != {"type"}]


def call_of(start: Json, name: str, arguments: str) -> Json:
    if not arguments:
        return start
    return start | {"arguments": parse_arguments(arguments)}


def _join_step(start: Json, deltas: list[Json]) -> Json:
    step = dict(start)
    if start.get("type") == "model_output":
        if content := _join_parts(objects(start.get("content")) + deltas):
            step["content"] = content
        return step

    summary_pieces = objects(start.get("summary"))
    arguments_pieces = []
    for delta in deltas:
        kind = delta.get("type")
        if kind == "thought_summary":
            summary_pieces.append(obj(delta.get("content")))
        elif kind == "arguments_delta":
            arguments_pieces.append(delta)
        else:  # a signature, or the fields of the server's call or its result
            step |= {key: value for key, value in delta.items() if key != "type"}
    step = call_of(step, "", join_field(arguments_pieces, "arguments"))
    if summary := _join_parts(summary_pieces):
        step["summary"] = summary
    return step


def _join_parts(pieces: list[Json]) -> list[Json]:
    """Neighbouring texts become one part, with the annotations that follow them."""
    parts: list[Json] = []
    for is_text, group in groupby(pieces, lambda piece: piece.get("type") in ("text", "text_annotation_delta")):
        neighbours = list(group)
        if not is_text:
            parts += _with_image_annotations(neighbours)
        elif text := join_field(neighbours, "text"):
            parts.append(_text_part(text, neighbours))
    return parts


def _text_part(text: str, pieces: list[Json]) -> Json:
    part: Json = {"type": "text", "text": text}
    annotations = []
    for piece in pieces:
        annotations += objects(piece.get("annotations"))
    if annotations:
        part["annotations"] = annotations
    return part


def _with_image_annotations(pieces: list[Json]) -> list[Json]:
    """An image's annotations follow it as a delta of their own, but in a request they are a field of the image."""
    parts: list[Json] = []
    for piece in pieces:
        if piece.get("type") != "image_annotation_delta":
            parts.append(piece)
        elif parts:
            image = parts[-1]
            image["annotations"] = objects(image.get("annotations")) + objects(piece.get("annotations"))
    return parts


_FORMAT = ApiFormat(
    contents_of=contents_of,
    texts_of_reply=texts_of_reply,
    token_keys=("total_input_tokens", "total_output_tokens"),
    settings_key="generation_config",
    runs_tools=runs_tools,
)

INTERACTIONS = Api(
    name="interactions",
    routes=(  # shared, since old SDKs get other events there
        Route("/interactions", fields=("agent", "input"), is_shared=True),
        Route("/interactions", fields=("model", "input"), is_shared=True),
    ),
    quirks=GOOGLE_INTERACTIONS,
    ending="interaction.completed",
    recognises=recognises,
    is_event=is_event,
    is_idle=_FORMAT.is_idle,
    answer_in=_FORMAT.answer_in,
    event_name=event_name,
    is_reply=is_reply,
    reply_to_events=reply_to_events,
    rules=partial(GenericRules, _FORMAT),
    translator=partial(GenericTranslator, _FORMAT),
    reply_of=reply_of,
    history_of=history_of,
    call_of=call_of,
    resume_rules=GenericResumeRules(_FORMAT),
)
