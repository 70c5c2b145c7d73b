"""Join chat chunks into the reply that would have come unstreamed."""

from base64 import b64decode, b64encode
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import groupby
from typing import Any

from wholestream._apis.chat.chunks import REASONING_FIELDS, TEXTS_OF_A_DETAIL
from wholestream._apis.chat.cursors import DetailCursor, MessageCursor
from wholestream._apis.choices.native import join_chunks, keep_latest
from wholestream._model.json import Json, is_index, obj, objects, string

_TEXTS = ("content", "refusal", *REASONING_FIELDS)
_LABELS = ("role", "type", "id", "channel", "tool_call_id", "name")


def reply_of(events: Iterable[Json]) -> Json:
    return join_chunks(events, "chat.completion", _join_choice)


def _join_choice(pieces: list[Json]) -> Json:
    """A choice's `message`. With a tool's result, it has `messages` instead, as Mistral's has unstreamed."""
    cursor = MessageCursor()
    by_message: dict[int, list[Json]] = {}
    for piece in pieces:
        cursor.follow(piece["delta"])
        delta = piece["delta"]
        if cursor.answered_id:
            delta = delta | {"role": "tool"}
        by_message.setdefault(cursor.number, []).append(delta)
    messages = [_message(deltas) for deltas in by_message.values()]
    if cursor.number:
        return {"messages": messages}
    return {"message": messages[0]}


def call_of(fields: Json, name: str, arguments: str) -> Json:
    key, field = _place_of_arguments(fields)
    function = obj(fields.get(key)) | {"name": name, field: arguments}
    return {"type": key, **fields, key: function}


def _place_of_arguments(call: Json) -> tuple[str, str]:
    if call.get("custom") is not None and not call.get("function"):
        return "custom", "input"
    return "function", "arguments"


def _message(deltas: list[Json]) -> Json:
    message: Json = {"role": "assistant", "content": None}
    values: dict[str, list[Any]] = {}
    labels = set(_LABELS)
    for delta in deltas:
        for key, value in delta.items():
            values.setdefault(key, []).append(value)
        # An unknown string that comes alone is streamed text. Beside known text, it describes that text.
        if delta.get("tool_calls") or any(map(delta.get, _TEXTS)):
            labels.update(key for key, value in delta.items() if key not in _TEXTS and string(value))
    for key, pieces in values.items():
        if said := [piece for piece in pieces if piece]:
            message[key] = _join_field(key, said, is_label=key in labels)
    return message


def _join_field(key: str, pieces: list[Any], *, is_label: bool) -> Any:
    """The value of one field of a message. A label is a string that each delta repeats, and so is not joined."""
    entries = []
    for piece in pieces:
        if isinstance(piece, list):
            entries += piece
    if key == "content":
        return _join_content(pieces)
    if key == "tool_calls":
        return [_join_call(same) for same in _by_index(objects(entries))]
    if key == "reasoning_details":
        return _join_details(objects(entries))
    if key == "thinking_blocks":
        return _join_thinking_blocks(objects(entries))
    if key == "function_call":
        return _join_objects(objects(pieces), ("name", "arguments"))
    if key == "audio":
        return _join_audio(objects(pieces))
    if entries and all(is_index(obj(entry).get("index")) for entry in entries):
        return [_join_objects(same, ()) for same in _by_index(entries)]
    if entries:
        return entries
    if isinstance(pieces[-1], dict):
        return _join_objects(objects(pieces), ())
    if isinstance(pieces[-1], str) and not is_label:
        return "".join(map(string, pieces))
    return pieces[-1]


def _join_objects(pieces: list[Json], streamed: Collection[str]) -> Json:
    """Join objects. The `streamed` fields are texts that come in pieces. Of the others, the latest value counts."""
    joined: Json = {}
    for piece in pieces:
        keep_latest(joined, piece)
    for key in streamed:
        if string(joined.get(key)):
            joined[key] = "".join(string(piece.get(key)) for piece in pieces)
    return joined


def _by_index(entries: list[Json]) -> list[list[Json]]:
    groups: dict[int, list[Json]] = {}
    for entry in entries:
        groups.setdefault(entry["index"], []).append(entry)
    return list(groups.values())


def _join_content(pieces: list[Any]) -> str | list[Json]:
    """Mistral sends its thinking as parts. The content is a list only if it has a part that is not text."""
    parts: list[Json] = []
    for piece in pieces:
        if isinstance(piece, list):
            parts += objects(piece)
        else:
            parts.append({"type": "text", "text": piece})
    joined: list[Json] = []
    for kind, group in groupby(parts, lambda part: part.get("type")):
        same = list(group)
        if kind == "text":
            joined.append(_join_objects(same, ("text",)))
        elif kind == "thinking":
            joined.append(_join_thinking_parts(same))
        else:
            joined += same
    if len(joined) == 1 and joined[0].get("type") == "text":
        return string(joined[0].get("text"))
    return joined


def _join_thinking_parts(parts: list[Json]) -> Json:
    """Join parts whose `thinking` is a text, or a list of parts with a text each."""
    joined = _join_objects(parts, ("thinking",))
    thoughts: list[Json] = []
    for part in parts:
        thoughts += objects(part.get("thinking"))
    if thought := _join_objects(thoughts, ("text",)):
        joined["thinking"] = [thought]
    return joined


def _join_call(pieces: list[Json]) -> Json:
    call = _join_objects(pieces, ())
    del call["index"]
    key, field = _place_of_arguments(call)
    function = _join_objects([obj(piece.get(key)) for piece in pieces], ("name", field))
    call_id = next((piece["id"] for piece in pieces if piece.get("id")), "")
    if not function.get(field):
        function[field] = ""
    call["id"] = call_id
    if not call.get("type"):
        call["type"] = key
    call[key] = function
    return call


def _join_details(entries: list[Json]) -> list[Json]:
    """Join the pieces of each entry of `reasoning_details`, since the next request must have it whole."""
    groups: list[list[Json]] = []
    cursor = DetailCursor()
    for entry in entries:
        if cursor.begins_another(entry):
            groups.append([])
        groups[-1].append(entry)
    return [_join_objects(group, TEXTS_OF_A_DETAIL) for group in groups]


def _join_thinking_blocks(entries: list[Json]) -> list[Json]:
    """LiteLLM streams each of Anthropic's thinking blocks in pieces. Its signature comes last."""
    groups: list[list[Json]] = []
    for entry in entries:
        last = groups[-1][-1] if groups else {}
        is_open = last.get("type") == "thinking" and not last.get("signature")
        if not is_open or entry.get("type") != "thinking":
            groups.append([])
        groups[-1].append(entry)
    return [_join_objects(group, ("thinking",)) for group in groups]


def _join_audio(pieces: list[Json]) -> Json:
    """Each piece of `data` is base64 with padding of its own, so their texts cannot simply be joined."""
    audio = _join_objects(pieces, ("transcript", "data"))
    if audio.get("data"):
        with suppress(ValueError):
            sound = b"".join(b64decode(string(piece.get("data"))) for piece in pieces)
            audio["data"] = b64encode(sound).decode()
    return audio
