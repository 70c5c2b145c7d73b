"""Ollama's own API: `/api/chat` and `/api/generate`.

Each event is a line of JSON, and has the shape of a whole reply. Chat has its texts in a `message`, and generate has
them at the top. A call comes whole, in one line.
"""

import re
from collections.abc import Iterable, Sequence
from functools import partial

from wholestream._apis.api import Api, Route
from wholestream._apis.call_writer import CallWriter
from wholestream._apis.choices.native import keep_latest
from wholestream._apis.edit import Edit, Slot
from wholestream._apis.field_types import object_in, objects_in, text_in
from wholestream._apis.generic import (
    ApiFormat,
    CallStart,
    Contents,
    GenericResumeRules,
    GenericRules,
    GenericTranslator,
    TextField,
    join_field,
    parse_arguments,
)
from wholestream._apis.quirks import OLLAMA_SDK
from wholestream._markup.offer import AllowedCall
from wholestream._model.json import Json, copy_fields, obj, string, write
from wholestream._wires.lines import LINES

_ERROR_KEY = re.compile(r"err(?:or|\b|_)|exception|fail", re.IGNORECASE)
_TEXT_KEYS = ("content", "response", "thinking")
_LIST_KEYS = ("tool_calls", "images", "logprobs")


# Telling what a line is.


def recognises(event: Json) -> bool:
    has_reply = type(event.get("message")) is dict or type(event.get("response")) is str
    if not has_reply or "model" not in event:
        return False
    return type(event.get("done")) is bool or _is_last(event)


def is_event(event: Json) -> bool:
    if _has_reply(event):
        return True
    return ("done" in event or "done_reason" in event) and not is_error(event)


def is_error(event: Json) -> bool:
    """The SDK knows only the key `error`, and crashes on a line such as `{"error parsing tool call": …}`."""
    if _has_reply(event):
        return False
    return any(value and _ERROR_KEY.search(key) for key, value in event.items())


def is_reply(value: Json) -> bool:
    return _is_last(value) and recognises(value)


def _has_reply(event: Json) -> bool:
    return "response" in event or type(event.get("message")) is dict


def _is_last(event: Json) -> bool:
    """The line that has the reason is the last even without `done` (`test_ollamas_last_line_needs_only_its_reason`)."""
    if event.get("done") is None:
        return bool(event.get("done_reason"))
    return bool(event["done"])


# Reading a line.


def contents_of(edit: Edit) -> Contents:
    event = edit.event
    contents = Contents()
    if not is_event(event):
        return contents
    contents.model = string(event.get("model"))
    message = object_in(edit, event, "message")

    for holder, key, kind in texts_in(event):
        if holder.get(key) in (None, ""):
            continue
        envelope = copy_fields(event, "model", "created_at")
        if message:
            slot = Slot(holder, key, kind, 0, f"message.{key}", partial(_chat_line, envelope, key))
        else:
            slot = Slot(holder, key, kind, 0, key, partial(_generate_line, envelope, key))
        contents.add_text(edit, slot)

    for call in objects_in(edit, message, "tool_calls"):
        contents.calls.append(_read_call(edit, call))

    image = message.get("images") or event.get("image")
    if image:
        contents.other = {"image": image}
        contents.has_media = True

    if _is_last(event):
        contents.reason = string(event.get("done_reason")) or "stop"
        contents.is_final = True
        contents.usage = {key: value for key, value in event.items() if key.endswith(("_count", "_duration"))}
    return contents


def texts_in(event: Json) -> list[TextField]:
    if message := obj(event.get("message")):
        return [(message, "thinking", "reasoning"), (message, "content", "text")]
    return [(event, "thinking", "reasoning"), (event, "response", "text")]


def _read_call(edit: Edit, call: Json) -> CallStart:
    function = object_in(edit, call, "function")
    arguments = _read_arguments(edit, function)
    name = text_in(edit, function, "name")
    call_id = string(call.get("id")) or None
    return CallStart(block=None, id=call_id, name=name, fields=call, arguments=arguments)


def _read_arguments(edit: Edit, function: Json) -> str:
    """A call's arguments as JSON text. In the line they must be an object, since Ollama's SDK crashes on text.

    See `test_arguments_that_a_gateway_leaves_as_text_become_an_object`.
    """
    sent = function.get("arguments")
    if sent is None:
        return ""
    if type(sent) is not str:
        return write(sent)
    value = parse_arguments(sent)
    if type(value) is not dict:
        return sent
    edit.put_right(function, "arguments", value)
    return write(value)


# Writing lines.


def reply_to_events(reply: Json) -> list[Json]:
    return [reply]


def _chat_line(envelope: Json, key: str, text: str) -> Json:
    return {**envelope, "message": {"role": "assistant", "content": "", key: text}, "done": False}


def _generate_line(envelope: Json, key: str, text: str) -> Json:
    return {**envelope, "response": "", key: text, "done": False}


class OllamaCallWriter(CallWriter):
    """Ends a reply with calls. They get a line before the last one, which says `stop` even after a call."""

    def with_calls(self, events: list[Json], choice: int, calls: Sequence[AllowedCall]) -> list[Json]:
        end = next(position for position, event in enumerate(events) if _is_last(event))
        last_line = events[end]
        tool_calls = []
        for index, call in enumerate(calls):
            function = {"index": index, "name": call.name, "arguments": call.arguments}
            tool_calls.append({"id": call.id, "function": function})

        # Any text of the last line moves to the new one, so that no text follows the calls.
        empty = {"role": "assistant", "content": ""}
        message = empty | obj(last_line.get("message")) | {"tool_calls": tool_calls}
        calls_line = copy_fields(last_line, "model", "created_at") | {"message": message, "done": False}
        last_line["message"] = empty

        kept = [event for event in events[:end] if not _is_emptied(event)]
        return [*kept, calls_line, *events[end:]]


def _is_emptied(event: Json) -> bool:
    """Whether a line has nothing left to say, now that the markup has been taken out of it."""
    if "message" not in event:
        return False
    return not any(value for key, value in obj(event["message"]).items() if key != "role")


# Joining the lines into the reply that would have come unstreamed.


def reply_of(events: Iterable[Json]) -> Json:
    lines = [event for event in events if is_event(event)]
    reply = _join(lines)
    messages = [obj(line["message"]) for line in lines if "message" in line]
    if messages:
        reply["message"] = _join(messages)
    return reply


def history_of(events: Iterable[Json]) -> list[Json]:
    """Generate has no conversation, so its reply is given as a chat message too."""
    reply = reply_of(events)
    if not reply:
        return []
    message = reply.get("message")
    if not message:
        message = {"content": string(reply.get("response"))}
        if reply.get("thinking"):
            message["thinking"] = reply["thinking"]
    return [message | {"role": "assistant"}]


def _join(pieces: list[Json]) -> Json:
    """Texts and lists add up. Of any other field, the latest value counts."""
    whole: Json = {}
    for piece in pieces:
        keep_latest(whole, piece)
    for key in _TEXT_KEYS:
        if key in whole:
            whole[key] = join_field(pieces, key)
    for key in _LIST_KEYS:
        if key in whole:
            whole[key] = _join_lists(pieces, key)
    return whole


def _join_lists(pieces: list[Json], key: str) -> list[object]:
    entries = []
    for piece in pieces:
        if type(piece.get(key)) is list:
            entries += piece[key]
    return entries


def _empty_event(first: Json) -> Json:
    envelope = copy_fields(first, "model", "created_at")
    if "message" in first:
        return _chat_line(envelope, "content", "")
    return _generate_line(envelope, "response", "")


_FORMAT = ApiFormat(
    contents_of=contents_of,
    texts_of_reply=texts_in,
    token_keys=("prompt_eval_count", "eval_count"),
    settings_key="options",
    empty_event=_empty_event,
)

OLLAMA = Api(
    name="ollama",
    routes=(
        Route("/api/chat", fields=("model", "messages"), wire=LINES, streams="by default"),
        Route("/api/generate", fields=("model", "prompt"), wire=LINES, streams="by default"),
    ),
    quirks=OLLAMA_SDK,
    ending='"done": true',
    recognises=recognises,
    is_event=is_event,
    is_error=is_error,
    is_idle=_FORMAT.is_idle,
    answer_in=_FORMAT.answer_in,
    is_reply=is_reply,
    reply_to_events=reply_to_events,
    rules=partial(GenericRules, _FORMAT),
    translator=partial(GenericTranslator, _FORMAT),
    reply_of=reply_of,
    history_of=history_of,
    resume_rules=GenericResumeRules(_FORMAT),
    call_writer=OllamaCallWriter(),
)
