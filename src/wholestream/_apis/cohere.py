"""Cohere's chat API, version 2.

A stream is `message-start`, the blocks and `message-end`. Most events have a `delta` with a piece of the `message`.
Before its calls the model may write a *tool plan*, which counts as reasoning.
"""

from collections.abc import Iterable, Iterator
from functools import partial

from wholestream._apis.api import Api, Cut, Route, in_one_piece
from wholestream._apis.edit import Edit, Slot, TextKind
from wholestream._apis.failures import as_error, gave_up
from wholestream._apis.field_types import object_in, text_in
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
)
from wholestream._apis.quirks import COHERE_SDK
from wholestream._model.finish_reasons import in_common_words
from wholestream._model.json import Json, obj, objects, string

_CONTENT_EVENTS = ("content-delta", "content-start")
_CALL_EVENTS = ("tool-call-delta", "tool-call-start")
_EVENTS_WITH_MESSAGE = (*_CONTENT_EVENTS, *_CALL_EVENTS, "tool-plan-delta", "message-start", "citation-start")
_STOP_EVENTS = ("content-end", "tool-call-end")
_EVENTS = (*_EVENTS_WITH_MESSAGE, *_STOP_EVENTS, "citation-end", "message-end")
_TEXT_KINDS: dict[str, TextKind] = {"thinking": "reasoning", "text": "text"}  # by their key in a part of the content


# Telling what an event is.


def recognises(event: Json) -> bool:
    kind = event.get("type")
    delta = obj(event.get("delta"))
    if kind == "message-end" and "finish_reason" in delta:
        return True
    if kind in _EVENTS_WITH_MESSAGE and type(delta.get("message")) is dict:
        return True
    return is_reply(event)


def is_event(event: Json) -> bool:
    return event.get("type") in _EVENTS


def event_name(event: Json) -> bytes:
    return string(event["type"]).encode() if is_event(event) else b""


def is_reply(value: Json) -> bool:
    return string(value.get("finish_reason")).isupper() and obj(value.get("message")).get("role") == "assistant"


# Reading events and replies.


def contents_of(edit: Edit) -> Contents:
    event = edit.event
    kind = event.get("type")
    block = index_in(event)
    message: Json = {}
    if kind in _EVENTS_WITH_MESSAGE:
        delta = object_in(edit, event, "delta")
        message = object_in(edit, delta, "message")

    contents = Contents()
    if kind in _CONTENT_EVENTS:
        _read_content(edit, object_in(edit, message, "content"), block, contents)
    elif kind in _CALL_EVENTS:
        _read_call(edit, object_in(edit, message, "tool_calls"), block, contents)
    elif kind == "tool-plan-delta":
        contents.add_text(edit, Slot(message, "tool_plan", "reasoning", block, "tool_plan", _plan_event))
    elif kind in _STOP_EVENTS:
        contents.stopped_block = block
    elif kind in ("citation-start", "citation-end"):
        contents.other = event
    elif kind == "message-start":
        contents.id = string(event.get("id"))
    elif kind == "message-end":
        _read_end(object_in(edit, event, "delta"), contents)
    return contents


def _read_content(edit: Edit, content: Json, block: int, contents: Contents) -> None:
    if edit.event["type"] == "content-start":
        contents.started_block = block
    for key, kind in _TEXT_KINDS.items():
        if key in content:
            wrap = partial(_content_event, block, key)
            contents.add_text(edit, Slot(content, key, kind, block, f"content[{block}].{key}", wrap))


def _read_call(edit: Edit, call: Json, block: int, contents: Contents) -> None:
    function = object_in(edit, call, "function")
    if edit.event["type"] == "tool-call-start":
        name = text_in(edit, function, "name")
        contents.calls = [CallStart(block, string(call.get("id")), name, call)]
    wrap = partial(_arguments_event, block)
    contents.add_text(edit, Slot(function, "arguments", "arguments", block, arguments_name(block), wrap))


def _read_end(delta: Json, contents: Contents) -> None:
    contents.is_final = True
    contents.usage = obj(delta.get("usage"))
    contents.counts = obj(contents.usage.get("tokens") or contents.usage.get("billed_units"))
    reason = string(delta.get("finish_reason"))
    if reason not in ("ERROR", "TIMEOUT"):
        contents.reason = in_common_words(reason or "stop")
        return
    # The reply has failed, and Cohere's SDK would raise nothing.
    contents.reason = "error"
    if delta.get("error"):
        contents.failure = as_error(delta)
    else:
        contents.failure = gave_up("finish reason", reason.lower())


def texts_of_reply(reply: Json) -> Iterator[TextField]:
    message = obj(reply.get("message"))
    yield message, "tool_plan", "reasoning"
    for part in objects(message.get("content")):
        for key, kind in _TEXT_KINDS.items():
            yield part, key, kind
    for call in objects(message.get("tool_calls")):
        yield obj(call.get("function")), "arguments", "arguments"


# Writing events.


def reply_to_events(reply: Json, cut: Cut = in_one_piece) -> Iterator[Json]:
    message = reply["message"]
    yield {"id": reply.get("id"), "type": "message-start", "delta": {"message": {"role": "assistant"}}}
    for index, part in enumerate(objects(message.get("content"))):
        yield from _part_to_events(index, part, cut)
    for piece in cut(string(message.get("tool_plan"))):
        yield _plan_event(piece)
    for index, call in enumerate(objects(message.get("tool_calls"))):
        yield from _call_to_events(index, call, cut)
    for index, citation in enumerate(objects(message.get("citations"))):
        yield _block_event("citation-start", index, citations=citation)
        yield {"type": "citation-end", "index": index}
    ending = {key: value for key, value in reply.items() if key not in ("id", "message")}
    yield {"type": "message-end", "delta": ending}


def _part_to_events(index: int, part: Json, cut: Cut) -> Iterator[Json]:
    key = "thinking" if "thinking" in part else "text"
    yield _block_event("content-start", index, content=part | {key: ""})
    for piece in cut(string(part.get(key))):
        yield _content_event(index, key, piece)
    yield {"type": "content-end", "index": index}


def _call_to_events(index: int, call: Json, cut: Cut) -> Iterator[Json]:
    function = obj(call.get("function"))
    start = call | {"function": function | {"arguments": ""}}
    yield _block_event("tool-call-start", index, tool_calls=start)
    for piece in cut(string(function.get("arguments"))):
        yield _arguments_event(index, piece)
    yield {"type": "tool-call-end", "index": index}


def _block_event(kind: str, block: int, **message: object) -> Json:
    return {"type": kind, "index": block, "delta": {"message": message}}


def _content_event(block: int, key: str, text: str) -> Json:
    return _block_event("content-delta", block, content={key: text})


def _arguments_event(block: int, text: str) -> Json:
    return _block_event("tool-call-delta", block, tool_calls={"function": {"arguments": text}})


def _plan_event(text: str) -> Json:
    return {"type": "tool-plan-delta", "delta": {"message": {"tool_plan": text}}}


# Joining the events into the reply that would have come unstreamed.


def reply_of(events: Iterable[Json]) -> Json:
    reply: Json = {}
    pieces_of_part: dict[int, list[Json]] = {}
    pieces_of_call: dict[int, list[Json]] = {}
    plan = []
    citations = []
    logprobs = []
    for event in events:
        kind = event.get("type")
        delta = obj(event.get("delta"))
        piece = obj(delta.get("message"))
        if kind in _CONTENT_EVENTS:
            pieces_of_part.setdefault(index_in(event), []).append(obj(piece.get("content")))
            if type(event.get("logprobs")) is dict:
                logprobs.append(event["logprobs"])
        elif kind in _CALL_EVENTS:
            pieces_of_call.setdefault(index_in(event), []).append(obj(piece.get("tool_calls")))
        elif kind == "tool-plan-delta":
            plan.append(piece)
        elif kind == "citation-start":
            citations.append(obj(piece.get("citations")))
        elif kind == "message-start":
            reply["id"] = event.get("id")
        elif kind == "message-end":
            reply |= delta

    message = {
        "role": "assistant",
        "content": [_join_part(pieces) for pieces in pieces_of_part.values()],
        "tool_plan": join_field(plan, "tool_plan"),
        "tool_calls": [_join_call(pieces) for pieces in pieces_of_call.values()],
        "citations": citations,
    }
    reply["message"] = _without_empty(message)
    if logprobs:
        reply["logprobs"] = logprobs
    return reply


def history_of(events: Iterable[Json]) -> list[Json]:
    """The reply as a message for the next request, without the parts that have no text."""
    message = reply_of(events)["message"]
    parts = message.get("content", ())
    message["content"] = [part for part in parts if part[part["type"]]]  # a part's type is also the key of its text
    for call in message.get("tool_calls", ()):
        if not call["function"]["arguments"]:
            call["function"]["arguments"] = "{}"  # Cohere takes only a JSON object
    if message["content"] or "tool_calls" in message:
        return [_without_empty(message)]
    return []


def call_of(start: Json, name: str, arguments: str) -> Json:
    return start | {"function": obj(start.get("function")) | {"arguments": arguments}}


def _join_part(pieces: list[Json]) -> Json:
    is_thinking = any("thinking" in piece for piece in pieces)
    key = "thinking" if is_thinking else "text"
    return pieces[0] | {"type": key, key: join_field(pieces, key)}


def _join_call(pieces: list[Json]) -> Json:
    functions = [obj(piece.get("function")) for piece in pieces]
    return call_of(pieces[0], "", join_field(functions, "arguments"))


def _without_empty(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}


_FORMAT = ApiFormat(
    contents_of=contents_of,
    texts_of_reply=texts_of_reply,
    token_keys=("input_tokens", "output_tokens"),
)

COHERE = Api(
    name="cohere",
    routes=(Route("/v2/chat", fields=("model", "messages"), is_shared=True),),
    quirks=COHERE_SDK,
    ending="message-end",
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
